"""The public face of a session."""

import gc
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

from dragoman.decoding.cores import thread_count
from dragoman.decoding.engine import BackendName, EngineOptions, Precision
from dragoman.decoding.in_memory import in_memory
from dragoman.errors import DragomanError
from dragoman.languages.codes import known_language, language_tag, split_pair
from dragoman.model_store.choosing import check_language
from dragoman.paths import PathLike
from dragoman.pipeline.call import Call
from dragoman.pipeline.lookup.recent import Recent
from dragoman.pipeline.open_routes import OpenRoutes
from dragoman.pipeline.results import Translation
from dragoman.pipeline.rows import Errors, Rows, strings_of
from dragoman.pipeline.session import AUTO, Keywords, Session, Settings, is_detected, source_odds
from dragoman.progress import Progress

if TYPE_CHECKING:
    from torch.nn import Module

    from dragoman.pipeline.rows import PolarsColumn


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

    source: str | None = None
    """The source language's code, if the model states one, or "auto"."""
    target: str | None = None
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
        if not isinstance(target, str | None):
            raise DragomanError(
                f"The target is one language's code, not {target!r}. Make a Translator for each language."
            )
        if not isinstance(source, str | None):
            source = _candidates(source)
        if is_detected(source):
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
        if is_detected(source):
            self.source, self.target = AUTO, target
            # No model is opened yet, and later these mistakes would pass for a language that has none.
            source_odds(settings)
            thread_count(threads)
            if model is None and target:
                check_language(language_tag(target))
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

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        import asyncio

        await asyncio.to_thread(self.close)

    def close(self) -> None:
        """Give back the threads and the memory. Calls that have begun go on, and later ones are refused."""
        routes, self._open_routes, self._latest_settings = self._open_routes, None, Recent(1)
        if routes:
            routes.close()
            del routes
            gc.collect()  # Cycles hold a vocabulary's tables, and all that a caught exception has seen.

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
        call = self._call(self._routes, text, keywords)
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

        # On a thread, since it may read a glossary or a memory. `close` may come before that thread runs.
        call = await asyncio.to_thread(self._call, self._routes, text, keywords)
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
        return self._call(self._routes, lines, keywords, streaming=True).outcomes()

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
        details = {"n_best": n_best, "align": True, "near_matches": True}
        call = self._call(self._routes, text, keywords, details=details)
        outcomes = list(call.outcomes())
        return outcomes[0] if call.rows.is_single else outcomes

    def score(self, sources: Sequence[str], targets: Sequence[str]) -> list[float]:
        """The natural logarithm of each target's probability given its source, end token included."""
        if isinstance(sources, str) or isinstance(targets, str) or len(sources) != len(targets):
            raise DragomanError("score() takes two lists of equal length: sources and their translations.")
        model = session_of(self).one_model("A score")
        jobs = map(model.score, strings_of(sources, "Source"), strings_of(targets, "Target"))
        return list(model.engine.run(jobs))

    def _call(
        self,
        routes: OpenRoutes,
        given: object,
        keywords: TextKeywords,
        *,
        streaming: bool = False,
        details: Mapping[str, Any] | None = None,
    ) -> Call:
        progress, errors = keywords.pop("progress", None), keywords.pop("errors", "raise")
        settings = self._settings_with(routes.settings, keywords)
        if details:
            settings = settings.updated(details)
        return Call(Rows(given, errors, streaming=streaming), routes, settings, progress, bool(details))

    def _settings_with(self, settings: Settings, keywords: Mapping[str, Any]) -> Settings:
        """A loop passes the same objects at each call, and they are checked once."""
        if not keywords:
            return settings
        # The kept settings hold the objects, so no others can have these ids.
        given = [(name, id(value)) for name, value in keywords.items()]
        return self._latest_settings.get(None, given, partial(settings.updated, keywords, TextKeywords))


def _candidates(source: object) -> str:
    """As `--from` takes them."""
    codes = list(source) if isinstance(source, Iterable) else []
    if not codes or not all(isinstance(each, str) for each in codes):
        raise DragomanError(
            f"The source is a language's code, 'auto', or a list of codes, not {codes or source!r}."
        )
    return "".join(f"{each}," for each in codes)


def _described(model: object, source: object, target: str | None, engine: EngineOptions) -> str:
    """For `repr`: the models, the languages, and whatever else is not the default."""
    models = [] if model is None else model if isinstance(model, list | tuple) else [model]
    names = [
        os.fspath(each) if isinstance(each, str | os.PathLike) else type(each).__name__ for each in models
    ]
    shown = {"model": " + ".join(names), "source": source, "target": target, **vars(engine)}
    return " ".join(f"{name}={value!r}" for name, value in shown.items() if value)


def _refuse_language_as_model(model: object) -> None:
    is_language = isinstance(model, str) and known_language(model) and "en" not in (split_pair(model) or ())
    if is_language and not Path(str(model)).exists():
        raise DragomanError(
            f"'{model}' is a language, not a model. To translate into it, write Translator(target='{model}')."
        )


def routes_of(translator: Translator) -> OpenRoutes:
    return translator._routes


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
    return translator._routes.session(settings_of(translator, keywords or {}).updated(changes), sample)
