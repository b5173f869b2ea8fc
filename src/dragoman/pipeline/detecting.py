"""`--from auto` for rows, each of which may be in a language of its own: lines, cells, or a list's texts."""

import os
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from dragoman.decoding.engine import EnginePool
from dragoman.decoding.scheduling.gathering import Pending, map_in_order, map_streaming
from dragoman.decoding.scheduling.scheduler import Client, Job
from dragoman.errors import DragomanError
from dragoman.files.encodings import check_readable
from dragoman.languages.detection import NearTie, Odds, near_tie, rank_languages
from dragoman.model_store.choosing import sole_target, source_languages
from dragoman.model_store.names import split_pins
from dragoman.paths import file_digest
from dragoman.pipeline.lookup.cache import Store
from dragoman.pipeline.pipeline import Pipeline
from dragoman.pipeline.results import Notice, Sentence, TranslatedSegment, Translation
from dragoman.pipeline.row_languages import RowSample, is_target, needs_translating, odds_in_list, unreadable
from dragoman.pipeline.session import (
    Session,
    Settings,
    find_route,
    is_auto,
    open_route,
    open_session,
    read_glossary,
    refuse_translated,
)
from dragoman.text.segment import Segment, plain_text

if TYPE_CHECKING:
    from dragoman.pipeline.direct import Direct
    from dragoman.pipeline.pivot import Pivot

Row = TypeVar("Row", str, Segment)
Result = TypeVar("Result", Translation, TranslatedSegment)
RouteFrom = Callable[[str], "Direct | Pivot"]

_AHEAD = 1024


class DetectingSession:
    """Stands in for a `Session`, and opens one for each language that it meets.

    A row in the target language is copied. So is one whose language has no model, with a warning.
    """

    is_source_assumed = False

    def __init__(self, settings: Settings, route_from: RouteFrom | None = None, sample: str = "") -> None:
        """`sample` holds the first rows, one a line. A row must be surely in another language than theirs."""
        self._settings, self._route_from, self._engines = settings, route_from, EnginePool(settings.engine)
        self._sessions: dict[str, Session | DragomanError] = {}
        self.options, self.engine_options = settings.options, settings.engine
        self.target = settings.target or sole_target(settings.model)
        self.source: str | None = None
        """The usual language of the rows that need translating, if the sample has any."""
        self._odds = Odds.of_sources(source_languages(settings.model), self.target)
        self._is_sample_in_target = False
        self.usual = self._open_usual(sample) if sample else None
        self.memory_files = [Path(file).absolute() for file in settings.memory_files]

    def _open_usual(self, sample: str) -> Session | None:
        rows = RowSample(sample.split("\n"), self._odds)
        self._is_sample_in_target, self.source = rows.has(self.target), rows.usual_language(self.target)
        if self.source is None:
            return None
        session = self._session(self.source)
        if isinstance(session, DragomanError):
            raise session
        self.target = self.target or session.target
        self._odds = rows.odds(self.source, self.target)
        return session

    def expect(self, texts: Sequence[str]) -> None:
        """In place of a sample: the texts of a list, which need have no usual language."""
        self._odds = odds_in_list(texts, self._odds, self.target)

    def _language_of(self, text: str) -> tuple[str | None, NearTie | None]:
        """None for a text without words, or in the target language. The model is to settle a tie."""
        tie = near_tie(text, self._odds, self.target)
        if tie and isinstance(self._session(tie.source), Session):
            return tie.source, tie
        guesses = rank_languages(text, self._odds)
        is_foreign = guesses and not is_target(guesses[0].language, self.target)
        return guesses[0].language if is_foreign else None, None

    def _session(self, source: str) -> Session | DragomanError:
        """A failure is kept, so that it is not repeated for every row."""
        if source not in self._sessions:
            settings = self._settings.updated(
                {"source": source, "target": self._settings.target or self.target}
            )
            try:
                if self._route_from:
                    route = self._route_from(source)
                else:
                    route = open_route(find_route(settings), self._engines)
                session = self._sessions[source] = open_session(settings, route)
                self.target = self.target or session.target
            except DragomanError as error:
                self._sessions[source] = error
        return self._sessions[source]

    def texts(
        self,
        texts: Iterable[str],
        journal: Store | None = None,
        *,
        streaming: bool = False,
        unwraps: bool = False,
    ) -> Generator[Translation, None, None]:
        job = Pipeline.wrapped_text if unwraps else Pipeline.text
        return self._run(texts, str, partial(self._pipeline, journal), job, _copied_text, streaming)

    def segments(
        self, segments: Iterable[Segment], journal: Store | None = None, *, cautious: bool = False
    ) -> Generator[TranslatedSegment, None, None]:
        pipeline_of = Session.cautious_pipeline if cautious else partial(self._pipeline, journal)
        return self._run(segments, plain_text, pipeline_of, Pipeline.segment, TranslatedSegment)

    def _pipeline(self, journal: Store | None, session: Session) -> Pipeline:
        """A journal's entries are those of one model."""
        return session.pipeline(journal if session is self.usual else None)

    def _run(
        self,
        rows: Iterable[Row],
        text_of: Callable[[Row], str],
        pipeline_of: Callable[[Session], Pipeline],
        job: Callable[[Pipeline, Row], Job[Result]],
        copied: Callable[[Row, tuple[Notice, ...]], Result],
        streaming: bool = False,
    ) -> Generator[Result, None, None]:
        """In order, with every language's rows in flight together."""
        pipelines: dict[str, tuple[Pipeline, Client]] = {}
        failures: list[DragomanError] = []

        has_translated = False

        def with_session(row: Row) -> tuple[Row, str | None, NearTie | None]:
            source, tie = self._language_of(text_of(row))
            if source:
                self._session(source)  # It may take a download, which `submit` must not wait for.
            return row, source, tie

        def translate(row: Row, tie: NearTie | None, session: Session, pipeline: Pipeline) -> Job[Result]:
            nonlocal has_translated
            if tie and not (yield from needs_translating(text_of(row), tie, session.route)):
                return copied(row, ())
            has_translated = True
            return (yield from job(pipeline, row))

        def submit(each: tuple[Row, str | None, NearTie | None]) -> Pending[Result]:
            row, source, tie = each
            if source is None:
                return _done(copied(row, ()))
            session = self._session(source)
            if isinstance(session, DragomanError):
                failures[1:] = [session]
                return _done(copied(row, (unreadable(source, session),)))
            if source not in pipelines:
                pipelines[source] = pipeline_of(session), Client(self.options.batch_size)
            pipeline, client = pipelines[source]
            return session.route.engine.scheduler.start(translate(row, tie, session, pipeline), client)

        in_order = map_streaming if streaming else map_in_order
        with closing(in_order(submit, map(with_session, rows), _AHEAD)) as results:
            check = self.usual.target_check if self.usual else None
            yield from check.checked(results) if check else results
        if failures and not has_translated:
            raise failures[0]
        if self._is_sample_in_target and not has_translated:
            refuse_translated(self.target, self.target)

    def wrong_language(self, text: str) -> str | None:
        return None

    @cached_property
    def identity(self) -> dict[str, Any]:
        """With no usual language, nothing has been opened yet, so the model and glossary count as given."""
        if self.usual:
            return self.usual.identity
        model, glossary = self._settings.model, self._settings.glossary
        if isinstance(glossary, str | os.PathLike):
            file = Path(glossary)
            check_readable(file)
            terms = file_digest(file) if file.is_file() else None  # A pipe can be read only once.
        else:
            given = read_glossary(self._settings, None, None)
            terms = given.digest if given else None
        name = Path(split_pins(os.fspath(model))[0]).name if isinstance(model, str | os.PathLike) else None
        return self.options.identity | {
            "target": self.target,
            "model's name": name,
            "glossary's terms": terms,
        }


RowSession = Session | DetectingSession


def open_for_rows(settings: Settings, sample: Callable[[], str]) -> RowSession:
    """`sample` gives the first rows, one a line."""
    return DetectingSession(settings, sample=sample()) if is_auto(settings.source) else open_session(settings)


def _done(result: Result) -> "Future[Result]":
    future: Future[Result] = Future()
    future.set_result(result)
    return future


def _copied_text(text: str, warnings: tuple[Notice, ...]) -> Translation:
    return Translation(text, text, (Sentence(text, text, 0, 0, 0.0, warnings=warnings),) if warnings else ())
