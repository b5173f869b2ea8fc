"""The public face of the pipeline."""

import itertools
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any, TypedDict, Unpack, overload

from dragoman.decoding.engine import EngineOptions
from dragoman.errors import DragomanError
from dragoman.languages.codes import OTHER_SCRIPT, language_fit
from dragoman.pipeline.checks.faults import warn_of
from dragoman.pipeline.lookup.cache import SentenceCache
from dragoman.pipeline.lookup.glossary import Glossary
from dragoman.pipeline.options import Options
from dragoman.pipeline.pipeline import Pipeline
from dragoman.pipeline.results import Translation
from dragoman.pipeline.session import AUTO, MemoryFiles, detect_source, is_auto, open_memory, open_pipeline

GlossaryLike = Glossary | Mapping[str, str] | str | os.PathLike[str]


class Translator:
    """Translates one language pair: with one model, or with two through English.

    With `source="auto"` each text's language is detected, and the target is English unless it is named.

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
        self._model, self._target = model, target
        self._engine = EngineOptions(backend, device, threads, precision, exact)
        self._pipeline = None if is_auto(source) else open_pipeline(model, source, target, self._engine)
        self._detected: dict[str, Pipeline] = {}

    @property
    def source(self) -> str | None:
        """The source language's code, if the model states one, or "auto"."""
        return self._pipeline.source if self._pipeline else AUTO

    @property
    def target(self) -> str | None:
        """The target language's code, if the model states one."""
        return self._pipeline.target if self._pipeline else self._target or "en"

    @overload
    def translate(self, text: str, **settings: Unpack["_TextSettings"]) -> str: ...  # type: ignore[overload-overlap]

    @overload
    def translate(self, text: Iterable[str], **settings: Unpack["_TextSettings"]) -> list[str]: ...

    def translate(
        self,
        text: str | Iterable[str],
        *,
        beam: int | None = None,
        batch_size: int | None = None,
        split: bool = True,
        glossary: GlossaryLike | None = None,
        length_penalty: float | None = None,
        memory: MemoryFiles | None = None,
        prefix: str = "",
        raw: bool = False,
        sample_seed: int | None = None,
    ) -> str | list[str]:
        """Translate a string, or each string of a list. Line ends and the space between sentences are kept.

        - `beam` and `length_penalty` default to the model's. A beam of 1 is greedy search.
        - `batch_size` is how many sentences are in work at once. It changes no translation.
        - `split=False` gives the model each line whole.
        - `glossary` is a `Glossary`, a mapping from terms to their translations, or a file of them.
        - `memory` is a translation memory's file, or a list of them. What it has approved is used as it is.
        - `prefix` is how the translation must begin. End it with a space if its last word is complete.
        - `raw=True` gives the model's own output for each line, with no text handling.
        - With a `sample_seed`, each translation is drawn at random, by the model's probabilities.

        A translation that deserves a look gives a `DragomanWarning`.
        """
        results = list(
            warn_and_unwrap(
                self._run(
                    text,
                    glossary,
                    memory,
                    beam=beam,
                    batch_size=batch_size,
                    split=split,
                    length_penalty=length_penalty,
                    prefix=prefix,
                    raw=raw,
                    sample_seed=sample_seed,
                )
            )
        )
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
        memory: MemoryFiles | None = None,
        raw: bool = False,
        sample_seed: int | None = None,
    ) -> Iterator[str]:
        """Yield each translation, in order, as soon as it is ready. A background thread reads `lines`."""
        if isinstance(lines, str):
            raise DragomanError("stream() takes an iterable of lines. For one string, call translate().")
        return warn_and_unwrap(
            self._run(
                lines,
                glossary,
                memory,
                streaming=True,
                beam=beam,
                batch_size=batch_size,
                split=split,
                length_penalty=length_penalty,
                raw=raw,
                sample_seed=sample_seed,
            )
        )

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
        memory: MemoryFiles | None = None,
        prefix: str = "",
    ) -> Translation | list[Translation]:
        """What `translate` gives, and for each sentence a confidence, word alignments, warnings, and up to
        `n_best - 1` other wordings."""
        results = list(
            self._run(
                text,
                glossary,
                memory,
                beam=beam,
                batch_size=batch_size,
                split=split,
                length_penalty=length_penalty,
                prefix=prefix,
                n_best=n_best,
                align=True,
                near_matches=True,
            )
        )
        return results[0] if isinstance(text, str) else results

    def score(self, sources: Sequence[str], targets: Sequence[str]) -> list[float]:
        """The natural logarithm of each target's probability given its source, end token included."""
        if isinstance(sources, str) or isinstance(targets, str) or len(sources) != len(targets):
            raise DragomanError("score() takes two lists of equal length: sources and their translations.")
        pipeline = pipeline_of(self)
        return list(pipeline.engine.run(map(pipeline.score, _strings(sources), _strings(targets))))

    def _run(
        self,
        texts: str | Iterable[str],
        glossary: GlossaryLike | None,
        memory: MemoryFiles | None,
        streaming: bool = False,
        **settings: Any,
    ) -> Generator[Translation, None, None]:
        def through(pipeline: Pipeline | None, own: Iterable[str]) -> Generator[Translation, None, None]:
            if pipeline is None:
                return (Translation(text, text, ()) for text in own)
            options = options_for(pipeline, glossary, **settings)
            cache = SentenceCache(open_memory(memory, pipeline))
            return pipeline.translate_texts(own, options, cache, streaming=streaming)

        def each_from_its_language() -> Generator[Translation, None, None]:
            for pipeline, own in itertools.groupby(_strings(texts), self._pipeline_for):
                yield from through(pipeline, own)

        return through(self._pipeline, _strings(texts)) if self._pipeline else each_from_its_language()

    def _pipeline_for(self, text: str) -> Pipeline | None:
        """None for a text that has no words, or is in the target language already."""
        source = detect_source(text, self._model)
        if source is None or language_fit(self.target or "en", source) > OTHER_SCRIPT:
            return None
        if source not in self._detected:
            self._detected[source] = open_pipeline(self._model, source, self.target, self._engine)
        return self._detected[source]


class _Settings(TypedDict, total=False):
    beam: int | None
    batch_size: int | None
    split: bool
    glossary: GlossaryLike | None
    length_penalty: float | None
    memory: MemoryFiles | None
    prefix: str


class _TextSettings(_Settings, total=False):
    raw: bool
    sample_seed: int | None


def pipeline_of(translator: Translator, sample: Callable[[], str] | None = None) -> Pipeline:
    """For the public functions that take a `Translator`. Everything below them takes a `Pipeline`."""
    if translator._pipeline:
        return translator._pipeline
    detected = translator._pipeline_for(sample()) if sample else None
    return detected or open_pipeline(translator._model, AUTO, translator.target, translator._engine, sample)


def options_for(pipeline: Pipeline, glossary: GlossaryLike | None, **settings: Any) -> Options:
    """From a public function's keywords. The pipeline's languages choose a glossary file's columns."""
    if isinstance(glossary, Mapping):
        glossary = Glossary(glossary)
    elif isinstance(glossary, str | os.PathLike):
        glossary = Glossary.read(glossary, source=pipeline.source, target=pipeline.target)
    elif not isinstance(glossary, Glossary | None):
        raise DragomanError(f"A glossary is a Glossary, a mapping or a path, not {type(glossary).__name__}.")
    return Options(glossary=glossary, **settings)


def _strings(text: str | Iterable[str]) -> Iterator[str]:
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
                    warn_of(f"text {number}{place}", sentence.warnings)
            yield result.translation
