"""`--from auto` for rows, each of which may be in a language of its own: lines, cells, or a list's texts."""

import dataclasses
import os
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Sequence
from concurrent.futures import Future
from contextlib import aclosing, closing
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from dragoman.decoding.scheduling.gathering import Pending, await_in_order, map_in_order, map_streaming
from dragoman.decoding.scheduling.scheduler import Client, Job, Scheduler
from dragoman.errors import DragomanError
from dragoman.files.encodings import check_readable
from dragoman.languages.detection import NearTie, is_target, near_tie, rank_for_translating
from dragoman.model_store.choosing import sole_target
from dragoman.model_store.names import split_pins
from dragoman.paths import file_digest
from dragoman.pipeline.detection.row_languages import (
    RowSample,
    needs_translating,
    odds_in_list,
    unreadable,
)
from dragoman.pipeline.lookup.cache import Store
from dragoman.pipeline.open_routes import NoModelError, OpenRoutes
from dragoman.pipeline.pipeline import Pipeline, TextJob
from dragoman.pipeline.results import Notice, TranslatedSegment, Translation, copied_text
from dragoman.pipeline.session import (
    Session,
    Settings,
    as_candidate,
    is_detected,
    read_glossary,
    source_odds,
)
from dragoman.text.segment import Segment, plain_text

Row = TypeVar("Row", str, Segment)
Result = TypeVar("Result", Translation, TranslatedSegment)
P = TypeVar("P", bound=Pending[Any])

_AHEAD = 1024
_JUDGED_AT_ONCE = 32  # On a thread, which cannot be stopped meanwhile.


class _Judged(NamedTuple, Generic[Row]):
    row: Row
    language: str | None
    """None if it has no words."""
    session: Session | DragomanError | None
    """What translates it, or why nothing can. None if it needs no translating."""
    tie: NearTie | None = None
    """With the target language, for the model to settle."""


class DetectingSession:
    """Stands in for a `Session`, and opens one for each language that it meets.

    A row in the target language is copied. So is one whose language has no model, with a warning.
    """

    is_source_assumed = False

    def __init__(self, routes: OpenRoutes, settings: Settings, sample: str = "") -> None:
        """`sample` holds the first rows, one a line. A row must be surely in another language than theirs."""
        self._routes, self._settings = routes, settings
        self._sessions: dict[str, Session | DragomanError] = {}
        self.options, self.engine_options = settings.options, settings.engine
        self.target = settings.target or sole_target(settings.model)
        self.source: str | None = None
        """The usual language of the rows that need translating, if the sample has any."""
        self._odds = source_odds(settings, self.target)
        # Later these would be taken for the failure of one language, or never be noticed.
        for file in (settings.glossary, *settings.memory_files):
            if isinstance(file, str | os.PathLike):
                check_readable(Path(file))
        self.usual = self._open_usual(sample) if sample else None
        self.memory_files = [Path(file).absolute() for file in settings.memory_files]

    def __getstate__(self) -> dict[str, Any]:
        """The sessions bring their routes along, and `OpenRoutes` would load each model once more."""
        return vars(self) | {"_routes": OpenRoutes(self._routes.settings)}

    def _open_usual(self, sample: str) -> Session | None:
        rows = RowSample(sample.split("\n"), self._odds)
        self.source = rows.usual_language(self.target)
        if self.source is None:
            return None
        session = self._session(self.source)
        if isinstance(session, NoModelError) and rows.is_mostly(self.target):
            self.source = None  # Its rows are strays, each of which gets a warning.
            return None
        if isinstance(session, DragomanError):
            raise session
        self.target = self.target or session.target
        self._odds = rows.odds(self.source, self.target)
        return session

    def expect(self, texts: Sequence[str]) -> None:
        """In place of a sample: the texts of a list, which need have no usual language."""
        self._odds = odds_in_list(texts, self._odds, self.target)

    def _judged(self, text_of: Callable[[Row], str], row: Row) -> _Judged[Row]:
        """It may take a download, so it stands apart from starting the row's job."""
        text = text_of(row)
        tie = near_tie(text, self._odds, self.target)
        if tie and isinstance(session := self._session(tie.source), Session):
            return _Judged(row, tie.source, session, tie)
        guesses = rank_for_translating(text, self._odds, self.target)
        if not guesses:
            return _Judged(row, None, None)
        language = guesses[0].language
        return _Judged(row, language, None if is_target(language, self.target) else self._session(language))

    def _session(self, source: str) -> Session | DragomanError:
        """A failure is kept, so that it is not repeated for every row."""
        if source not in self._sessions:
            try:
                session = self._sessions[source] = self._open(source)
                self.target = self.target or session.target
            except DragomanError as error:
                self._sessions[source] = error
        return self._sessions[source]

    def _open(self, source: str) -> Session:
        try:
            named = as_candidate(source, self._settings)
        except DragomanError as error:
            raise NoModelError(str(error)) from error
        return self._routes.session(self._settings.with_detected(named).updated({"target": self.target}))

    def texts(
        self,
        texts: Iterable[str],
        journal: Store | None = None,
        *,
        streaming: bool = False,
        job: TextJob = Pipeline.text,
    ) -> Generator[Translation, None, None]:
        dispatcher = _Dispatcher(
            str, partial(self._pipeline, journal), partial(_in_language, job), copied_text
        )
        return self._run(texts, dispatcher, streaming)

    async def atexts(self, texts: Sequence[str], job: TextJob) -> AsyncGenerator[Translation, None]:
        """The same for an event loop."""
        import asyncio

        dispatcher = _Dispatcher(str, Session.pipeline, partial(_in_language, job), copied_text)
        for start in range(0, len(texts), _AHEAD):
            judged: list[_Judged[str]] = []
            for first in range(start, min(start + _AHEAD, len(texts)), _JUDGED_AT_ONCE):
                some = (self._judged(str, text) for text in texts[first : first + _JUDGED_AT_ONCE])
                await asyncio.to_thread(judged.extend, some)
            submit = partial(dispatcher.submit, start=Scheduler.submit)
            async with aclosing(await_in_order(submit, judged, _AHEAD)) as results:
                async for result in results:
                    yield result
        dispatcher.refuse_if_unread()

    def segments(
        self, segments: Iterable[Segment], journal: Store | None = None, *, cautious: bool = False
    ) -> Generator[TranslatedSegment, None, None]:
        pipeline_of = Session.cautious_pipeline if cautious else partial(self._pipeline, journal)
        dispatcher = _Dispatcher(
            plain_text,
            pipeline_of,
            lambda pipeline, segment, _: pipeline.segment(segment),
            lambda segment, warnings, _: TranslatedSegment(segment, warnings),
        )
        return self._run(segments, dispatcher)

    def _pipeline(self, journal: Store | None, session: Session) -> Pipeline:
        """A journal's entries are those of one model."""
        return session.pipeline(journal if session is self.usual else None)

    def _run(
        self, rows: Iterable[Row], dispatcher: "_Dispatcher[Row, Result]", streaming: bool = False
    ) -> Generator[Result, None, None]:
        """In order, with every language's rows in flight together."""
        in_order = map_streaming if streaming else map_in_order
        judged = map(partial(self._judged, dispatcher.text_of), rows)
        with closing(in_order(partial(dispatcher.submit, start=Scheduler.start), judged, _AHEAD)) as results:
            check = self.usual.target_check if self.usual else None
            yield from check.checked(results) if check else results
        dispatcher.refuse_if_unread()

    def wrong_language(self, text: str) -> str | None:
        return None

    @cached_property
    def identity(self) -> dict[str, Any]:
        """With no usual language, nothing has been opened yet, so the model and glossary count as given."""
        candidates = {"candidates": list(self._settings.candidates)} if self._settings.candidates else {}
        if self.usual:
            return self.usual.identity | candidates
        model, glossary = self._settings.model, self._settings.glossary
        if isinstance(glossary, str | os.PathLike):
            file = Path(glossary)
            terms = file_digest(file) if file.is_file() else None  # A pipe can be read only once.
        else:
            given = read_glossary(self._settings, None, None)
            terms = given.digest if given else None
        name = Path(split_pins(os.fspath(model))[0]).name if isinstance(model, str | os.PathLike) else None
        return self.options.identity | {
            "target": self.target,
            "model's name": name,
            "glossary's terms": terms,
            **candidates,
        }


RowSession = Session | DetectingSession


def session_for(
    routes: OpenRoutes, settings: Settings, sample: Callable[[], str], *, has_rows: bool
) -> RowSession:
    """For a file. Rows may each be in a language of their own, and their `sample` has one a line."""
    if has_rows and is_detected(settings.source):
        return DetectingSession(routes, settings, sample())
    return routes.session(settings, sample)


@dataclasses.dataclass
class _Dispatcher(Generic[Row, Result]):
    """One call's rows, each of which is handed to its language's engine or is copied."""

    text_of: Callable[[Row], str]
    pipeline_of: Callable[[Session], Pipeline]
    job: Callable[[Pipeline, Row, str], Job[Result]]
    copied: Callable[[Row, tuple[Notice, ...], str | None], Result]
    """These two also get the row's language."""
    _has_translated: bool = False
    _unread: int = 0
    """The rows whose language has no session."""
    _in_target: int = 0
    _submitted: int = 0
    _first_unread: DragomanError | None = None
    _pipelines: dict[str, tuple[Pipeline, Client]] = dataclasses.field(default_factory=dict)

    def submit(
        self, judged: _Judged[Row], start: Callable[[Scheduler, Job[Result], Client], P]
    ) -> "P | Future[Result]":
        row, language, session, tie = judged
        self._submitted += 1
        if language is None or session is None:
            self._in_target += language is not None
            return _done(self.copied(row, (), language))
        if isinstance(session, DragomanError):
            self._unread += 1
            if self._first_unread is None:
                self._first_unread = session
                if isinstance(session, NoModelError):  # Any other is no row's fault.
                    session.index = self._submitted - 1
            return _done(self.copied(row, (unreadable(language, session),), language))
        self._in_target += tie is not None  # The count is only read if no row turns out to need translating.
        if language not in self._pipelines:
            self._pipelines[language] = self.pipeline_of(session), Client(session.options.batch_size)
        pipeline, client = self._pipelines[language]
        return start(
            session.route.engine.scheduler, self._translate(row, language, tie, session, pipeline), client
        )

    def _translate(
        self, row: Row, language: str, tie: NearTie | None, session: Session, pipeline: Pipeline
    ) -> Job[Result]:
        if tie and not (yield from needs_translating(self.text_of(row), tie, session.route)):
            return self.copied(row, (), session.target)
        self._has_translated = True
        return (yield from self.job(pipeline, row, language))

    def refuse_if_unread(self) -> None:
        """Once the last result is in: if no row was translated, and most have no session."""
        error = self._first_unread
        are_strays = isinstance(error, NoModelError) and self._unread <= self._in_target
        if error and not (self._has_translated or are_strays):
            raise error


def _in_language(job: TextJob, pipeline: Pipeline, text: str, language: str) -> Job[Translation]:
    """A model may read several languages in one direction, or state none."""
    return dataclasses.replace((yield from job(pipeline, text)), language=language)


def _done(result: Result) -> "Future[Result]":
    future: Future[Result] = Future()
    future.set_result(result)
    return future
