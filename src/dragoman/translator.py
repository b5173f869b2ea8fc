"""The public Translator: ties text, decoding and a model folder together."""

import os
import warnings
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import TypedDict, Unpack, overload

from dragoman.decoding.engine import EngineOptions, Runtime
from dragoman.errors import DragomanError, DragomanWarning
from dragoman.model_store.directions import choose_direction
from dragoman.model_store.locate import default_model, locate
from dragoman.pipeline.glossary import Glossary
from dragoman.pipeline.options import Options
from dragoman.pipeline.pipeline import Pipeline
from dragoman.pipeline.results import Translation

GlossaryLike = Glossary | Mapping[str, str] | str | os.PathLike[str]


class Translator:
    """Translates with one model, for one language pair.

    It is safe across threads, survives a fork, pickles, and uses no CPU while idle.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        source: str | None = None,
        target: str | None = None,
        threads: int | None = None,
        backend: str | None = None,
        device: str | None = None,
        precision: str | None = None,
        exact: bool = False,
    ) -> None:
        engine = EngineOptions(backend, device, threads, precision, exact)
        folder = locate(default_model(source, target) if model is None else model)
        self._pipeline = Pipeline(Runtime(folder, choose_direction(folder, source, target), engine))

    @property
    def source(self) -> str | None:
        """The source language's code, if the model states one."""
        return self._pipeline.runtime.direction.source

    @property
    def target(self) -> str | None:
        """The target language's code, if the model states one."""
        return self._pipeline.runtime.direction.target

    @overload
    def translate(self, text: str, **settings: Unpack["_Settings"]) -> str: ...  # type: ignore[overload-overlap]

    @overload
    def translate(self, text: Iterable[str], **settings: Unpack["_Settings"]) -> list[str]: ...

    def translate(
        self,
        text: str | Iterable[str],
        *,
        beam: int | None = None,
        batch_size: int | None = None,
        split: bool = True,
        glossary: GlossaryLike | None = None,
        length_penalty: float | None = None,
    ) -> str | list[str]:
        """Translate a string, or each string of a list. Line ends and the space between sentences are kept.

        - `beam` and `length_penalty` default to the model's. A beam of 1 is greedy search.
        - `batch_size` is how many sentences are in work at once. It changes no translation.
        - `split=False` gives the model each line whole.
        - `glossary` is a `Glossary`, a mapping from terms to their translations, or a CSV or TSV file.

        A translation that deserves a look gives a `DragomanWarning`.
        """
        options = Options(beam, length_penalty, split, glossary_for(self, glossary))
        results = list(_warn_and_unwrap(self._run(_several(text), options, batch_size)))
        return results[0] if isinstance(text, str) else results

    def stream(
        self,
        lines: Iterable[str],
        *,
        beam: int | None = None,
        batch_size: int | None = None,
        split: bool = True,
        glossary: GlossaryLike | None = None,
        length_penalty: float | None = None,
    ) -> Iterator[str]:
        """Yield each translation, in order, as soon as it is ready. A background thread reads `lines`."""
        if isinstance(lines, str):
            raise DragomanError("stream() takes an iterable of lines. For one string, call translate().")
        options = Options(beam, length_penalty, split, glossary_for(self, glossary))
        return _warn_and_unwrap(self._run(lines, options, batch_size, streaming=True))

    @overload
    def details(self, text: str, *, n_best: int = 1, **settings: Unpack["_Settings"]) -> Translation: ...  # type: ignore[overload-overlap]

    @overload
    def details(
        self, text: Iterable[str], *, n_best: int = 1, **settings: Unpack["_Settings"]
    ) -> list[Translation]: ...

    def details(
        self,
        text: str | Iterable[str],
        *,
        n_best: int = 1,
        beam: int | None = None,
        batch_size: int | None = None,
        split: bool = True,
        glossary: GlossaryLike | None = None,
        length_penalty: float | None = None,
    ) -> Translation | list[Translation]:
        """What `translate` gives, and for each sentence a confidence, word alignments, warnings, and up to
        `n_best - 1` other wordings."""
        options = Options(beam, length_penalty, split, glossary_for(self, glossary), n_best, align=True)
        results = list(self._run(_several(text), options, batch_size))
        return results[0] if isinstance(text, str) else results

    def score(self, sources: Sequence[str], targets: Sequence[str]) -> list[float]:
        """The natural logarithm of each target's probability given its source, end token included."""
        if isinstance(sources, str) or isinstance(targets, str) or len(sources) != len(targets):
            raise DragomanError("score() takes two lists of equal length: sources and their translations.")
        return list(self._pipeline.run(map(self._pipeline.score, sources, targets)))

    def _run(
        self, texts: Iterable[str], options: Options, batch_size: int | None, *, streaming: bool = False
    ) -> Generator[Translation, None, None]:
        jobs = (self._pipeline.text(_checked(text), options) for text in texts)
        return self._pipeline.run(jobs, batch_size, streaming=streaming)


class _Settings(TypedDict, total=False):
    beam: int | None
    batch_size: int | None
    split: bool
    glossary: GlossaryLike | None
    length_penalty: float | None


def pipeline_of(translator: Translator) -> Pipeline:
    """The way in for the rest of this package: documents, the server and the command line."""
    return translator._pipeline


def glossary_for(translator: Translator, given: GlossaryLike | None) -> Glossary | None:
    """A file's columns are chosen by the translator's languages."""
    if given is None or isinstance(given, Glossary):
        return given
    if isinstance(given, Mapping):
        return Glossary(given)
    if not isinstance(given, str | os.PathLike):
        raise DragomanError(f"A glossary is a Glossary, a mapping or a path, not {type(given).__name__}.")
    return Glossary.read(given, source=translator.source, target=translator.target)


def _several(text: str | Iterable[str]) -> Iterable[str]:
    return [text] if isinstance(text, str | bytes) or not isinstance(text, Iterable) else text


def _checked(text: object) -> str:
    if not isinstance(text, str):
        raise DragomanError(f"Only strings can be translated, not {type(text).__name__}.")
    return text


def _warn_and_unwrap(results: Generator[Translation, None, None]) -> Iterator[str]:
    with closing(results):
        for number, result in enumerate(results, 1):
            for message in _messages(result, number):
                # `warn` would remember each message, and so grow with a stream.
                warnings.warn_explicit(message, DragomanWarning, "dragoman", 0, module="dragoman")
            yield result.translation


def _messages(result: Translation, number: int) -> Iterator[str]:
    line, counted = 1, 0
    for sentence in result.sentences:
        for notice in (each for each in sentence.warnings if each.serious):
            line += result.source.count("\n", counted, sentence.source_start)
            counted = sentence.source_start
            place = f", line {line}" if "\n" in result.source else ""
            yield f"text {number}{place}: {notice.message}"
