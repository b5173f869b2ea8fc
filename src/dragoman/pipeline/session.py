"""From a model's name or a pair of languages to a pipeline."""

import os
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from dragoman.decoding.engine import Engine, EngineOptions
from dragoman.errors import DragomanError
from dragoman.languages.codes import OTHER_SCRIPT, known_language, language_fit, language_name
from dragoman.model_store.choosing import choose_models, default_routes
from dragoman.model_store.directions import choose_direction
from dragoman.model_store.locate import locate
from dragoman.pipeline.pipeline import Pipeline
from dragoman.text.words import is_unspaced

if TYPE_CHECKING:
    from dragoman.pipeline.lookup.memory import TranslationMemory

MemoryFiles = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
AUTO = "auto"
"""In place of a source language: the text itself is to tell it."""

_FEWEST_WORDS = 6
_COMMON_ENGLISH = frozenset(
    [
        "the",
        "of",
        "and",
        "to",
        "is",
        "that",
        "for",
        "with",
        "you",
        "your",
        "are",
        "was",
        "this",
        "it",
        "be",
        "not",
        "have",
        "from",
    ]
)
_ENGLISH_SHARE = 0.08  # English prose has a quarter of its words in that set.
_MOST_TOKENS_PER_WORD = 1.7
_SURE = 95


def open_pipeline(
    model: str | os.PathLike[str] | None,
    source: str | None,
    target: str | None,
    options: EngineOptions,
    sample: Callable[[], str] | None = None,
) -> Pipeline:
    """With no model, the languages choose one, or two through English. `sample` gives some of the text."""
    if is_auto(source):
        if sample is None:
            raise DragomanError("Here the language cannot be detected. Name it with --from.")
        source = detect_source(sample(), model)
        if source and target and language_fit(target, source) > OTHER_SCRIPT:
            raise DragomanError(f"The text seems to be {language_name(source)} already. If not, name --from.")
    if model is None:
        route = choose_models(source, target)
    else:
        folder = locate(model)
        route = [(folder, choose_direction(folder, source, target))]
    first, *rest = (Pipeline(Engine(folder, options), direction) for folder, direction in route)
    if not rest:
        return first
    from dragoman.pipeline.pivot import Pivot

    return Pivot(first, *rest)


def is_auto(source: str | None) -> bool:
    return isinstance(source, str) and source.strip().lower() == AUTO


def detect_source(text: str, model: str | os.PathLike[str] | None) -> str | None:
    """None for a text with no letters. Doubt goes to the languages of the models at hand."""
    from dragoman.languages.detection import detect_language

    if model is None:
        expected = {"en", *(source for source, _ in default_routes())}
    else:
        expected = {each.source for each in locate(model).config.directions if each.source}
    guess = detect_language(text, expected)
    return guess.language if guess else None


def other_language(text: str, pipeline: Pipeline) -> str | None:
    """The language that a text is surely in, if that is not the pipeline's source.

    The identifier takes longer to load than most jobs do, so it is asked only about a text that looks wrong.
    """
    source, words = known_language(pipeline.source or ""), re.findall(r"[^\W\d_]+", text.lower())
    if not source or max(len(words), sum(map(is_unspaced, text[:100])) / 2) < _FEWEST_WORDS:
        return None
    looks_english = sum(word in _COMMON_ENGLISH for word in words) >= _ENGLISH_SHARE * len(words)
    if looks_english == (source == "en"):
        tokens = len(pipeline.engine.folder.vocabulary.encode(" ".join(words)))
        if looks_english or tokens <= _MOST_TOKENS_PER_WORD * len(words):
            return None
    from dragoman.languages.detection import can_detect, detect_language

    guess = detect_language(text, [source]) if can_detect(source) else None
    return (
        guess.language
        if guess and guess.confidence >= _SURE and not language_fit(source, guess.language)
        else None
    )


def open_memory(files: MemoryFiles | None, pipeline: Pipeline) -> "TranslationMemory | None":
    """The units of the pipeline's direction."""
    if not files:
        return None
    listed = files if isinstance(files, list | tuple) else [files]
    if not all(isinstance(each, str | os.PathLike) for each in listed):
        raise DragomanError("A translation memory is given as a path, or as a list of paths.")
    from dragoman.pipeline.lookup.memory import TranslationMemory

    return TranslationMemory.open(files, pipeline.source, pipeline.target)
