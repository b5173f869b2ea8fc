"""The public face of a session."""

import itertools
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, overload

from dragoman.decoding.engine import EngineOptions
from dragoman.decoding.in_memory import in_memory
from dragoman.errors import DragomanError, warn
from dragoman.languages.codes import known_language
from dragoman.paths import PathLike
from dragoman.pipeline.checks.faults import warn_of
from dragoman.pipeline.detecting import DetectingSession, RowSession
from dragoman.pipeline.lookup.recent import Recent
from dragoman.pipeline.open_routes import OpenRoutes
from dragoman.pipeline.results import Translation
from dragoman.pipeline.row_languages import ROWS_JUDGED
from dragoman.pipeline.session import (
    AUTO,
    Keywords,
    Session,
    Settings,
    detect_source,
    is_auto,
    open_session,
    refuse_translated,
)
from dragoman.pipeline.wrong_language import with_language_checked, wrong_language

if TYPE_CHECKING:
    from torch.nn import Module


class TextKeywords(Keywords, total=False):
    prefix: str


class Translator:
    """Translates one language pair: with one model, or with two through English.

    `model` is a folder or a name; or a PyTorch module, which is run as it is, with its hooks; or a list of
    those, whose predictions are averaged.

    With `source="auto"` each text's language is detected, and the target is English unless it is named.

    It is safe across threads, survives a fork, pickles, and uses no CPU while idle.
    """

    def __init__(
        self,
        model: "PathLike | Module | Sequence[PathLike | Module] | None" = None,
        *,
        source: str | None = None,
        target: str | None = None,
        threads: int | None = None,
        backend: str | None = None,
        device: str | None = None,
        precision: str | None = None,
        exact: bool = False,
    ) -> None:
        _refuse_language_as_model(model)
        self._detects = is_auto(source)
        if self._detects:
            source, target = AUTO, target or "en"
        if isinstance(model, str | os.PathLike | None):
            engine = EngineOptions(backend, device, threads, precision, exact)
            settings = Settings(model, source, target, engine)
        elif backend == "native":
            raise DragomanError("Only PyTorch can run a module or an ensemble. Leave out backend='native'.")
        else:
            engine = EngineOptions(backend or "torch", device, threads, precision, exact)
            settings = Settings(in_memory(model, device, precision), source, target, engine)
        self._routes = OpenRoutes(settings)
        self._latest_settings = Recent(1)
        if not self._detects:
            self._routes.route(source)

    @property
    def _settings(self) -> Settings:
        return self._routes.settings

    @property
    def source(self) -> str | None:
        """The source language's code, if the model states one, or "auto"."""
        return AUTO if self._detects else self._routes.route(self._settings.source).source

    @property
    def target(self) -> str | None:
        """The target language's code, if the model states one."""
        return self._settings.target if self._detects else self._routes.route(self._settings.source).target

    @overload
    def translate(self, text: str, **keywords: Unpack[TextKeywords]) -> str: ...  # type: ignore[overload-overlap]

    @overload
    def translate(self, text: Iterable[str], **keywords: Unpack[TextKeywords]) -> list[str]: ...

    def translate(self, text: str | Iterable[str], **keywords: Unpack[TextKeywords]) -> str | list[str]:
        """Translate a string, or each string of a list. Line ends and the space between sentences are kept.

        A sentence that is wrapped over several lines is translated whole, and keeps its number of lines.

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

        A translation that deserves a look gives a `DragomanWarning`.
        """
        found = self._run(text, self._settings_with(keywords))
        if self._detects:  # Only the last text shows whether those without a model are copied or refused.
            found = (each for each in list(found))
        results = list(warn_and_unwrap(found))
        return results[0] if isinstance(text, str) else results

    def stream(self, lines: Iterable[str], **keywords: Unpack[TextKeywords]) -> Iterator[str]:
        """Yield each translation, in order, as soon as it is ready. A background thread reads `lines`."""
        if isinstance(lines, str):
            raise DragomanError("stream() takes an iterable of lines. For one string, call translate().")
        return warn_and_unwrap(self._run(lines, self._settings_with(keywords), streaming=True))

    @overload
    def details(self, text: str, *, n_best: int = 1, **keywords: Unpack[TextKeywords]) -> Translation: ...  # type: ignore[overload-overlap]

    @overload
    def details(
        self, text: Iterable[str], *, n_best: int = 1, **keywords: Unpack[TextKeywords]
    ) -> list[Translation]: ...

    def details(
        self, text: str | Iterable[str], *, n_best: int = 1, **keywords: Unpack[TextKeywords]
    ) -> Translation | list[Translation]:
        """What `translate` gives, and for each sentence a confidence, word alignments, warnings, and up to
        `n_best - 1` alternatives."""
        details = {"n_best": n_best, "align": True, "near_matches": True}
        results = list(self._run(text, self._settings_with(keywords).updated(details)))
        return results[0] if isinstance(text, str) else results

    def score(self, sources: Sequence[str], targets: Sequence[str]) -> list[float]:
        """The natural logarithm of each target's probability given its source, end token included."""
        if isinstance(sources, str) or isinstance(targets, str) or len(sources) != len(targets):
            raise DragomanError("score() takes two lists of equal length: sources and their translations.")
        model = session_of(self).one_model("A score")
        return list(model.engine.run(map(model.score, _strings(sources), _strings(targets))))

    def _settings_with(self, keywords: Mapping[str, Any]) -> Settings:
        """A loop passes the same objects at each call, and they are checked once."""
        settings = self._settings
        if not keywords:
            return settings
        # The kept settings hold the objects, so no others can have these ids.
        given = [(name, id(value)) for name, value in keywords.items()]
        return self._latest_settings.get(None, given, partial(settings.updated, keywords, TextKeywords))

    def _run(
        self, texts: str | Iterable[str], settings: Settings, streaming: bool = False
    ) -> Generator[Translation, None, None]:
        strings = _strings(texts)
        if self._detects:
            detecting = DetectingSession(settings, self._routes.route)
            if not streaming:
                first = list(itertools.islice(strings, ROWS_JUDGED))
                detecting.expect(first)
                strings = itertools.chain(first, strings)
            return detecting.texts(strings, streaming=streaming, unwraps=not streaming)
        session = open_session(settings, self._routes.route(settings.source))
        if session.is_source_assumed and not settings.options.raw:
            check = partial(wrong_language, name="The text", session=session, option="source='{}'")
            strings = with_language_checked(strings, check, warn, streaming)
        return session.texts(strings, streaming=streaming, unwraps=not streaming)


def _refuse_language_as_model(model: object) -> None:
    if isinstance(model, str) and known_language(model) and not Path(model).exists():
        raise DragomanError(
            f"'{model}' is a language, not a model. To translate into it, write Translator(target='{model}')."
        )


def settings_of(translator: Translator, keywords: Mapping[str, Any]) -> Settings:
    return translator._settings.updated(keywords, Keywords)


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
        source = detect_source(sample(), settings.model)
        refuse_translated(source, settings.target)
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


def _strings(text: str | Iterable[str]) -> Iterator[str]:
    # Going through a table gives the names of its columns. Its class is asked, as a row answers to any label.
    if hasattr(type(text), "columns"):
        raise DragomanError(
            f"A {type(text).__name__} is a table, and cannot be translated whole. "
            'Give one column, as in table["text"].'
        )
    for each in [text] if isinstance(text, str | bytes | Mapping) or not isinstance(text, Iterable) else text:
        if not isinstance(each, str):
            raise DragomanError(f"Only strings can be translated, not {type(each).__name__}.")
        yield each


def warn_and_unwrap(results: Generator[Translation, None, None]) -> Iterator[str]:
    with closing(results):
        for number, result in enumerate(results, 1):
            line, counted = 1, 0
            for sentence in result.sentences:
                if sentence.warnings:
                    line += result.source.count("\n", counted, sentence.source_start)
                    counted = sentence.source_start
                    place = f", line {line}" if "\n" in result.source else ""
                    warn_of(f"text {number}{place}", sentence.warnings, number - 1)
            yield result.translation
