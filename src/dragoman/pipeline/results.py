"""What a translation comes back as. Offsets count characters (code points), as Python's slices do."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from dragoman.errors import NoticeKind, warn
from dragoman.pipeline.alignment.links import WordAlignment
from dragoman.text.segment import Segment
from dragoman.text.words import Range

JSON_VERSION = 1
_LINE_ENDS = re.compile("[\x85\u2028\u2029]")  # To some readers. JSON itself leaves them bare.

Origin = Literal["model", "memory"]


@dataclass(frozen=True)
class Notice:
    """A reason for a reviewer to look at a sentence. The message never quotes the text."""

    kind: NoticeKind
    message: str


@dataclass(frozen=True)
class Alternative:
    """Another translation of a sentence."""

    translation: str
    confidence: float


@dataclass(frozen=True)
class Alignment:
    """A word of a sentence's translation and the source word behind it, each as (start, end)."""

    source: tuple[int, int]
    translation: tuple[int, int]


@dataclass(frozen=True)
class NearMatch:
    """A unit of a translation memory that is like a sentence, but is no exact match."""

    source: str
    translation: str
    similarity: float
    """From 0 to 1."""


@dataclass(frozen=True)
class Sentence:
    """One sentence of a text, with what is known about its translation."""

    source: str
    translation: str
    source_start: int
    """Where it begins in the whole source."""
    translation_start: int
    """Where it begins in the whole translation."""
    confidence: float
    """From 0 to 1: the geometric mean of the probabilities that the model gave its tokens."""
    alternatives: tuple[Alternative, ...] = ()
    """The runners-up, best first, each different from `translation`."""
    alignments: tuple[Alignment, ...] = ()
    """Offsets are within this sentence."""
    warnings: tuple[Notice, ...] = ()
    origin: Origin = "model"
    near_matches: tuple[NearMatch, ...] = ()
    steered_by: tuple[NearMatch, ...] = ()
    """The approved pairs that steered its search, the most alike first."""


@dataclass(frozen=True)
class Translation:
    """A text and its translation, sentence by sentence. What lies between the sentences is copied."""

    source: str
    translation: str
    sentences: tuple[Sentence, ...]
    language: str | None = None
    """The source's: the one that was detected, or else the model's. None where neither tells."""

    @property
    def warnings(self) -> tuple[Notice, ...]:
        return tuple([notice for sentence in self.sentences for notice in sentence.warnings])

    def to_json(self) -> str:
        """One line of JSON, with the names of these classes' fields."""
        line = json.dumps({"version": JSON_VERSION, **vars(self)}, ensure_ascii=False, default=vars)
        return _LINE_ENDS.sub(lambda found: f"\\u{ord(found[0]):04x}", line)


def copied_text(text: str, warnings: tuple[Notice, ...], language: str | None) -> Translation:
    """In place of a translation. The warnings say why."""
    sentences = (Sentence(text, text, 0, 0, 0.0, warnings=warnings),) if warnings else ()
    return Translation(text, text, sentences, language)


@dataclass(frozen=True)
class TranslatedSegment:
    segment: Segment
    warnings: tuple[Notice, ...] = ()
    confidence: float = 1.0
    """That of its least certain sentence."""
    origin: Origin = "model"
    """The memory only if all of its sentences came from there."""
    near_matches: tuple[NearMatch, ...] = ()
    steered_by: tuple[NearMatch, ...] = ()


class SentenceResult(NamedTuple):
    translation: str
    confidence: float
    warnings: tuple[Notice, ...] = ()
    alternatives: tuple[Alternative, ...] = ()
    copied: tuple[tuple[Range, Range], ...] = ()
    """Each protected span's place in the sentence and in the translation."""
    alignment: WordAlignment | None = None
    origin: Origin = "model"
    near_matches: tuple[NearMatch, ...] = ()
    steered_by: tuple[NearMatch, ...] = ()


Parts = list[tuple[Range, SentenceResult]]
"""The translated stretches of a text, in order. A sentence has one, unless it is too long."""


def warn_of(place: str, notices: Iterable[Notice], index: int | None = None) -> None:
    for message, kind in warnings_at(place, notices):
        warn(message, kind, index)


def warnings_at(place: str, notices: Iterable[Notice]) -> list[tuple[str, NoticeKind]]:
    return [(f"{place}: {notice.message}", notice.kind) for notice in dict.fromkeys(notices)]
