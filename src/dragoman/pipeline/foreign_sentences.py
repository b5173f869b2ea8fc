"""Copies a sentence in another language, such as a quotation, of which a model would make nonsense."""

from typing import TYPE_CHECKING

from dragoman.languages.detection import is_surely_not, looks_foreign
from dragoman.pipeline.lookup.cache import Query
from dragoman.pipeline.results import Notice, Parts

if TYPE_CHECKING:
    from dragoman.pipeline.direct import Direct

FOREIGN = Notice("untranslated", "This sentence is not in the source language, so it was copied.")
_UNSURE = 0.7
_COPIED_SHARE = 0.5


def unless_foreign(model: "Direct", query: Query, parts: Parts) -> Parts:
    """`parts` are the sentence's translation, and `model` is the one that read it.

    A model copies such a sentence or is unsure of it, so ordinary text never waits for the identifier.
    """
    is_suspect = any(
        result.warnings
        or result.confidence < _UNSURE
        or _is_mostly_copied(query.sentence, result.translation)
        for _, result in parts
    )
    if not (is_suspect and model.source) or query.options.prefix or parts[0][1].origin == "memory":
        return parts
    sentence, vocabulary = query.sentence, model.engine.folder.vocabulary
    if looks_foreign(sentence, model.source, vocabulary.encode) and is_surely_not(sentence, model.source):
        return [(place, copy._replace(warnings=(FOREIGN,))) for place, copy in model.copy(query)]
    return parts


def _is_mostly_copied(sentence: str, translation: str) -> bool:
    words = set(sentence.split())
    copied = _ordinary(words.intersection(translation.split()))
    return copied > 1 and copied > _COPIED_SHARE * _ordinary(words)


def _ordinary(words: set[str]) -> int:
    """How many are no names, codes or addresses, which are copied from any language."""
    return sum(word.isalpha() and word.islower() for word in words)
