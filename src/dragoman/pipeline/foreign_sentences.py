"""Copies a sentence in another language, such as a quotation, of which a model would make nonsense."""

import re
from typing import TYPE_CHECKING

from dragoman.languages.detection import is_surely_not, is_translated, looks_foreign
from dragoman.pipeline.lookup.cache import Query
from dragoman.pipeline.results import Notice, Parts

if TYPE_CHECKING:
    from dragoman.pipeline.direct import Direct

FOREIGN = Notice("untranslated", "This sentence is not in the source language, so it was copied.")
_UNSURE = 0.7
_COPIED_SHARE = 0.5
_WORD = re.compile(r"(?<!\S)[^\W\d_]+(?=[.,;:!?]*(?!\S))")  # No part of a placeholder or an address.


def unless_foreign(model: "Direct", target: str | None, query: Query, parts: Parts) -> Parts:
    """`parts` are the sentence's translation, and `model` is the one that read it.

    A sentence that is in the language `target` already needs no warning.

    A model copies such a sentence or is unsure of it, so ordinary text never waits for the identifier.
    """
    sentence, source = query.sentence, model.source
    if not (source and parts) or query.options.prefix or parts[0][1].origin == "memory":
        return parts
    is_suspect = any(
        result.warnings or result.confidence < _UNSURE or _is_mostly_copied(sentence, result.translation)
        for _, result in parts
    )
    if target:
        is_echoed = _keeps_half(sentence, " ".join(result.translation for _, result in parts))
        if (is_echoed or is_suspect) and is_translated(sentence, source, target, surely=not is_echoed):
            return [(place, copy._replace(warnings=(), confidence=1.0)) for place, copy in model.copy(query)]
    encode = model.engine.folder.vocabulary.encode
    if is_suspect and looks_foreign(sentence, source, encode) and is_surely_not(sentence, source):
        return [(place, copy._replace(warnings=(FOREIGN,))) for place, copy in model.copy(query)]
    return parts


def _keeps_half(sentence: str, translation: str) -> bool:
    """Of its words, of which some must be no names."""
    words, kept = set(_WORD.findall(sentence)), set(_WORD.findall(translation))
    return _ordinary(words) > 0 and len(words & kept) >= _COPIED_SHARE * len(words)


def _is_mostly_copied(sentence: str, translation: str) -> bool:
    words = set(sentence.split())
    copied = _ordinary(words.intersection(translation.split()))
    return copied > 1 and copied > _COPIED_SHARE * _ordinary(words)


def _ordinary(words: set[str]) -> int:
    """How many are no names, codes or addresses, which are copied from any language."""
    return sum(word.isalpha() and word.islower() for word in words)
