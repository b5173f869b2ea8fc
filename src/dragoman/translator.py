"""The public face of a session."""

import itertools
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import aclosing, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

from dragoman.decoding.engine import BackendName, EngineOptions, Precision
from dragoman.decoding.in_memory import in_memory
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.errors import DragomanError, warn
from dragoman.languages.codes import known_language
from dragoman.paths import PathLike
from dragoman.pipeline.detecting import DetectingSession, NoModelError, RowSession
from dragoman.pipeline.lookup.recent import Recent
from dragoman.pipeline.open_routes import OpenRoutes
from dragoman.pipeline.pipeline import Pipeline
from dragoman.pipeline.results import Notice, Translation, copied_text
from dragoman.pipeline.row_languages import ROWS_JUDGED
from dragoman.pipeline.rows import Errors, Rows, strings_of, warn_of_text
from dragoman.pipeline.session import (
    AUTO,
    Keywords,
    Session,
    Settings,
    detect_source,
    is_detected,
    open_session,
    source_odds,
)
from dragoman.pipeline.wrong_language import sample_of, with_language_checked, wrong_language
from dragoman.progress import Progress, progress_as_asked

if TYPE_CHECKING:
    from torch.nn import Module

    from dragoman.pipeline.rows import PolarsColumn

_DETAILS = {"align": True, "near_matches": True}


class TextKeywords(Keywords, total=False):
    prefix: str
    errors: Errors
    progress: Progress | bool | None


class Translator:
    """Translates one language pair: with one model, or with two through English.

    `model` is a folder or a name; or a PyTorch module, which is run as it is, with its hooks; or a list of
    those, whose predictions are averaged.

    With `source="auto"` each text's language is detected, and the target is English unless it is named.
    A list, such as `source=["pt", "es"]`, detects among those candidates.

    It is safe across threads, survives a fork, pickles, and uses no CPU while idle. `close`, or the end of a
    `with` block, gives back its threads and memory.
    """

    source: str | None
    """The source language's code, if the model states one, or "auto"."""
    target: str | None
    """The target language's code, if the model states one."""

    def __init__(
        self,
        model: "PathLike | Module | Sequence[PathLike | Module] | None" = None,
        *,
        source: str | Iterable[str] | None = None,
        target: str | None = None,
        threads: int | None = None,
        backend: BackendName | None = None,
        device: str | None = None,
        precision: Precision | None = None,
        exact: bool = False,
    ) -> None:
        _refuse_language_as_model(model)
        if not isinstance(source, str | None):
            source = "".join(f"{each}," for each in source) or ","
        self._detects = is_detected(source)
        if self._detects:
            target = target or "en"
        if isinstance(model, str | os.PathLike | None):
            engine = EngineOptions(backend, device, threads, precision, exact)
            settings = Settings(model, source, target, engine)
        elif backend == "native":
            raise DragomanError("Only PyTorch can run a module or an ensemble. Leave out backend='native'.")
        else:
            engine = EngineOptions(backend or "torch", device, threads, precision, exact)
            settings = Settings(in_memory(model, device, precision), source, target, engine)
        self._open_routes: OpenRoutes | None = OpenRoutes(settings)
        self._latest_settings = Recent(1)
        if self._detects:
            self.source, self.target = AUTO, target
            if settings.candidates:
                source_odds(settings)  # It refuses one that cannot be detected.
        else:
            route = self._routes.route(source)
            self.source, self.target = route.source, route.target
            if model is None:
                model = [
                    hop.engine.folder.config.imported_from or hop.engine.folder.path for hop in route.hops
                ]
        self._described = _described(model, list(settings.candidates) or self.source, self.target, engine)

    def __repr__(self) -> str:
        return f"<Translator {self._described}{'' if self._open_routes else ' closed'}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Give back the threads and the memory. Calls that have begun go on, and later ones are refused."""
        routes, self._open_routes, self._latest_settings = self._open_routes, None, Recent(1)
        if routes:
            routes.close()

    @property
    def _routes(self) -> OpenRoutes:
        routes = self._open_routes
        if routes is None:
            raise DragomanError(
                "This Translator is closed. Make a new one, or use it inside its `with` block."
            )
        return routes

    @overload
    def translate(self, text: str, **keywords: Unpack[TextKeywords]) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, text: None, **keywords: Unpack[TextKeywords]) -> None: ...
    @overload
    def translate(self, text: float, **keywords: Unpack[TextKeywords]) -> float: ...
    @overload
    def translate(self, text: "PolarsColumn", **keywords: Unpack[TextKeywords]) -> "PolarsColumn": ...
    @overload
    def translate(self, text: Iterable[str], **keywords: Unpack[TextKeywords]) -> list[str]: ...
    @overload
    def translate(self, text: Iterable[str | None], **keywords: Unpack[TextKeywords]) -> list[str | None]: ...
    @overload
    def translate(self, text: Iterable[object], **keywords: Unpack[TextKeywords]) -> list[Any]: ...

    def translate(self, text: object, **keywords: Unpack[TextKeywords]) -> Any:
        """Translate a string, or each string of a list or a column. None and NaN come back as they are.

        Several texts give a list, but a Polars column gives a Polars column. Line ends and the space between
        sentences are kept. A sentence that is wrapped over several lines is translated whole, and keeps its
        number of lines.

        - `beam` and `length_penalty` default to the model's. A beam of 1 is greedy search.
        - `batch_size` is how many sentences are in flight at once. It changes no translation.
        - `split=False` gives the model each line whole.
        - `glossary` is a `Glossary`, a mapping from terms to their translations, or a file of them.
          `glossary_columns` and `glossary_encoding` say how to read a file, as in `Glossary.read`.
        - `memory` is a `Memory`, a translation memory's file, or a list of files. What it has approved is
          used as it is, and steers the wording of similar sentences, unless `steer=False`.
        - `prefix` is how the translation must begin. End it with a space if its last word is complete.
        - `raw=True` gives the model's own output for each line, with no text handling.
        - With a `sample_seed`, each translation is drawn at random, by the model's probabilities.
        - `progress=True` shows a bar. A function is called with the texts done and their total.
        - `errors="keep"` gives back a text that cannot be translated as it is, with a warning, and goes on.

        A translation that deserves a look gives a `DragomanWarning`, which has the text's `index`.
        """
        call = _Call(self, text, keywords)
        return call.rows.gathered(list(call.outcomes()))

    @overload
    async def atranslate(self, text: str, **keywords: Unpack[TextKeywords]) -> str: ...  # type: ignore[overload-overlap]
    @overload
    async def atranslate(self, text: None, **keywords: Unpack[TextKeywords]) -> None: ...
    @overload
    async def atranslate(self, text: float, **keywords: Unpack[TextKeywords]) -> float: ...
    @overload
    async def atranslate(self, text: "PolarsColumn", **keywords: Unpack[TextKeywords]) -> "PolarsColumn": ...
    @overload
    async def atranslate(self, text: Iterable[str], **keywords: Unpack[TextKeywords]) -> list[str]: ...
    @overload
    async def atranslate(
        self, text: Iterable[str | None], **keywords: Unpack[TextKeywords]
    ) -> list[str | None]: ...
    @overload
    async def atranslate(self, text: Iterable[object], **keywords: Unpack[TextKeywords]) -> list[Any]: ...

    async def atranslate(self, text: object, **keywords: Unpack[TextKeywords]) -> Any:
        """`translate` for asyncio. Concurrent calls share batches, and cancelling one stops its work."""
        import asyncio

        call = await asyncio.to_thread(_Call, self, text, keywords)  # It may read a glossary or a memory.
        return call.rows.gathered(await call.awaited_outcomes())

    @overload
    def stream(self, lines: Iterable[str], **keywords: Unpack[TextKeywords]) -> Iterator[str]: ...
    @overload
    def stream(
        self, lines: Iterable[str | None], **keywords: Unpack[TextKeywords]
    ) -> Iterator[str | None]: ...
    @overload
    def stream(self, lines: Iterable[object], **keywords: Unpack[TextKeywords]) -> Iterator[Any]: ...

    def stream(self, lines: Iterable[object], **keywords: Unpack[TextKeywords]) -> Iterator[Any]:
        """Yield each translation, in order, as soon as it is ready. A background thread reads `lines`."""
        if isinstance(lines, str):
            raise DragomanError("stream() takes an iterable of lines. For one string, call translate().")
        return _Call(self, lines, keywords, streaming=True).outcomes()

    @overload
    def details(self, text: str, *, n_best: int = 1, **keywords: Unpack[TextKeywords]) -> Translation: ...  # type: ignore[overload-overlap]
    @overload
    def details(self, text: None, *, n_best: int = 1, **keywords: Unpack[TextKeywords]) -> None: ...
    @overload
    def details(self, text: float, *, n_best: int = 1, **keywords: Unpack[TextKeywords]) -> float: ...
    @overload
    def details(
        self, text: Iterable[str], *, n_best: int = 1, **keywords: Unpack[TextKeywords]
    ) -> list[Translation]: ...
    @overload
    def details(
        self, text: Iterable[str | None], *, n_best: int = 1, **keywords: Unpack[TextKeywords]
    ) -> list[Translation | None]: ...
    @overload
    def details(
        self, text: Iterable[object], *, n_best: int = 1, **keywords: Unpack[TextKeywords]
    ) -> list[Any]: ...

    def details(self, text: object, *, n_best: int = 1, **keywords: Unpack[TextKeywords]) -> Any:
        """What `translate` gives, with the source's language, and for each sentence a confidence, word
        alignments, warnings, and up to `n_best - 1` alternatives."""
        call = _Call(self, text, keywords, n_best=n_best)
        outcomes = list(call.outcomes())
        return outcomes[0] if call.rows.is_single else outcomes

    def score(self, sources: Sequence[str], targets: Sequence[str]) -> list[float]:
        """The natural logarithm of each target's probability given its source, end token included."""
        if isinstance(sources, str) or isinstance(targets, str) or len(sources) != len(targets):
            raise DragomanError("score() takes two lists of equal length: sources and their translations.")
        model = session_of(self).one_model("A score")
        return list(model.engine.run(map(model.score, strings_of(sources), strings_of(targets))))

    def _settings_with(self, keywords: Mapping[str, Any]) -> Settings:
        """A loop passes the same objects at each call, and they are checked once."""
        settings = self._routes.settings
        if not keywords:
            return settings
        # The kept settings hold the objects, so no others can have these ids.
        given = [(name, id(value)) for name, value in keywords.items()]
        return self._latest_settings.get(None, given, partial(settings.updated, keywords, TextKeywords))


class _Call:
    """One call's texts on their way through a session. With `n_best`, they come back with details."""

    def __init__(
        self,
        translator: Translator,
        given: object,
        keywords: TextKeywords,
        *,
        streaming: bool = False,
        n_best: int | None = None,
    ) -> None:
        routes, self._streaming, self._details = translator._routes, streaming, n_best is not None
        self._progress, errors = keywords.pop("progress", None), keywords.pop("errors", "raise")
        settings = translator._settings_with(keywords)
        if self._details:
            settings = settings.updated({"n_best": n_best, **_DETAILS})
        self.rows = Rows(given, errors, streaming=streaming)
        self._texts = self.rows.texts
        self._job = Pipeline.text if streaming else Pipeline.wrapped_text
        self._check: Callable[[str], Iterable[str]] | None = None
        self._session: RowSession
        if translator._detects:
            self._session = DetectingSession(settings, routes.route)
            if not streaming:
                self._session.expect(list(itertools.islice(filter(None, self._texts), ROWS_JUDGED)))
        else:
            self._session = open_session(settings, routes.route(settings.source))
            if self._session.is_source_assumed and not settings.options.raw:
                self._check_language()
        # Only the last text shows whether those without a model are copied or refused.
        self._held: list[tuple[Any, ...]] | None = [] if translator._detects and not streaming else None

    def _check_language(self) -> None:
        check = partial(wrong_language, name="The text", session=self._session, option="source='{}'")
        if self.rows.keeps_failed:  # A refusal must then be of one text, and not of all.
            self._check = check
        elif self._streaming:
            self._texts = with_language_checked(self._texts, check, warn, streaming=True)
        else:
            for message in check(sample_of(filter(None, self._texts))):
                warn(message, "language")

    def _text_job(self, pipeline: Pipeline, text: str) -> Job[Translation]:
        """A failure is a result, so that the texts after it can go on."""
        try:
            if self._check:
                list(self._check(text))
            return (yield from self._job(pipeline, text))
        except DragomanError as error:
            return copied_text(text, (Notice("failed", str(error)),), None)

    def outcomes(self) -> Generator[Any, None, None]:
        results = self._session.texts(self._texts, streaming=self._streaming, job=self._text_job)
        with self._taking() as take, closing(results):
            yield from map(take, results)

    async def awaited_outcomes(self) -> list[Any]:
        outcomes = []
        with self._taking() as take:
            async with aclosing(self._session.atexts(list(self._texts), self._text_job)) as results:
                async for result in results:
                    outcomes.append(take(result))
        return outcomes

    @contextmanager
    def _taking(self) -> Iterator[Callable[[Translation], Any]]:
        """A function that turns each result in turn into what the caller gets."""
        rows, held, positions = self.rows, self._held, itertools.count()
        tell = warn if held is None else lambda *warning: held.append(warning)

        def take(result: Translation) -> Any:
            index = next(positions)
            outcome = rows.outcome(index, result, self._details, tell)
            if show:
                show(index + 1, rows.total)
            return outcome

        with progress_as_asked(self._progress, "text", rows.total) as show:
            try:
                yield take
            except NoModelError as error:
                if not rows.keeps_failed:
                    raise rows.error_at(error.index or 0, str(error)) from None
        for warning in held or ():
            warn(*warning)


def _described(model: object, source: object, target: str | None, engine: EngineOptions) -> str:
    """For `repr`: the models, the languages, and whatever else is not the default."""
    models = [] if model is None else model if isinstance(model, list | tuple) else [model]
    names = [
        os.fspath(each) if isinstance(each, str | os.PathLike) else type(each).__name__ for each in models
    ]
    shown = {"model": " + ".join(names), "source": source, "target": target, **vars(engine)}
    return " ".join(f"{name}={value!r}" for name, value in shown.items() if value)


def _refuse_language_as_model(model: object) -> None:
    if isinstance(model, str) and known_language(model) and not Path(model).exists():
        raise DragomanError(
            f"'{model}' is a language, not a model. To translate into it, write Translator(target='{model}')."
        )


def settings_of(translator: Translator, keywords: Mapping[str, Any]) -> Settings:
    return translator._routes.settings.updated(keywords, Keywords)


def session_of(
    translator: Translator,
    keywords: Mapping[str, Any] | None = None,
    sample: Callable[[], str] | None = None,
    **changes: Any,
) -> Session:
    """For the public functions that take a `Translator` and `Keywords`. All below them takes a `Session`.

    `sample` gives some of the text, to detect its language by. `changes` are the function's own options.
    """
    settings = settings_of(translator, keywords or {}).updated(changes)
    source = settings.source
    if translator._detects and sample:
        source = detect_source(sample(), settings)
    return open_session(settings, translator._routes.route(source or settings.source, sample))


def row_session_of(
    translator: Translator, keywords: Mapping[str, Any], sample: Callable[[], str], **changes: Any
) -> RowSession:
    """The same for rows, whose languages are detected one by one."""
    if not translator._detects:
        return session_of(translator, keywords, **changes)
    return DetectingSession(
        settings_of(translator, keywords).updated(changes), translator._routes.route, sample()
    )


def warn_and_unwrap(results: Generator[Translation, None, None]) -> Iterator[str]:
    with closing(results):
        for index, result in enumerate(results):
            warn_of_text(index, result)
            yield result.translation
