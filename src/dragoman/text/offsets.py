"""A text with some stretches replaced, which remembers what became of each place."""

import bisect
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from dragoman.text.words import Range

Stretch = tuple[int, int, *tuple[Any, ...]]
"""A range, or anything that begins with one: an edit, a span, a term."""


class Edit(NamedTuple):
    start: int
    end: int
    text: str


Original = TypeVar("Original", str, bytes, list[str])
New = TypeVar("New")


def splice(
    original: Original, edits: Iterable[tuple[int, int, New]], start: int = 0, end: int | None = None
) -> Iterator[Original | New]:
    """By turns, what stays of `original[start:end]` and what an edit puts in. `edits` are in order."""
    for edit_start, edit_end, new in edits:
        yield original[start:edit_start]
        yield new
        start = max(start, edit_end)  # Two deletions may share a separator.
    yield original[start:end]


class OffsetMap:
    old: Sequence[Range] = ()
    new: Sequence[Range] = ()
    """Where each edit's text now stands."""

    def __init__(self, original: str, edits: Iterable[Edit] = ()) -> None:
        """`edits` are in order, and do not overlap."""
        self.original = self.text = original
        if edits == ():
            return
        edits, old, new, shift = list(edits), [], [], 0
        for start, end, text in edits:
            old.append((start, end))
            new.append((start + shift, start + shift + len(text)))
            shift += len(text) - (end - start)
        self.old, self.new, self.text = old, new, "".join(splice(original, edits))

    def forward(self, stretch: Range) -> Range:
        """What a stretch of the original became. Part of an edit stands for all of it."""
        return _carry(stretch, self.old, self.new)

    def backward(self, stretch: Range) -> Range:
        """Where a stretch of the new text came from."""
        return _carry(stretch, self.new, self.old)

    def without(self, cuts: Iterable[Range]) -> "OffsetMap":
        """With these stretches of the original left out too, unless they hold part of an edit."""
        edits = [Edit(*old, self.text[slice(*new)]) for old, new in zip(self.old, self.new, strict=True)]
        deletions = [Edit(*cut, "") for cut in cuts if not overlaps(cut, edits)]
        return OffsetMap(self.original, sorted(edits + deletions))


def overlaps(stretch: Range, others: Sequence[Stretch]) -> bool:
    """`others` are in order."""
    index = bisect.bisect_right(others, stretch[0], key=lambda other: other[1])
    return index < len(others) and others[index][0] < stretch[1]


def blanked(text: str, stretches: Iterable[Stretch], filler: str = " ") -> str:
    """The text at the same length, with these stretches filled in."""
    if not stretches:
        return text
    return OffsetMap(
        text, sorted(Edit(start, end, filler * (end - start)) for start, end, *_ in stretches)
    ).text


def _carry(stretch: Range, here: Sequence[Range], there: Sequence[Range]) -> Range:
    if not here:
        return stretch
    start, end = stretch
    # The last edit that begins at or before the first character, and the same for the last character.
    first = bisect.bisect_right(here, start, key=lambda edit: edit[0]) - 1
    last = bisect.bisect_left(here, end, key=lambda edit: edit[0]) - 1
    if first >= 0:
        start = there[first][0] if start < here[first][1] else start + there[first][1] - here[first][1]
    if last >= 0:
        end = there[last][1] + max(end - here[last][1], 0)
    return start, max(start, end)


def compose(text: str) -> OffsetMap:
    """The text with each letter and its accents as one character, where Unicode has one (NFC)."""
    return OffsetMap(text, () if unicodedata.is_normalized("NFC", text) else _compositions(text))


def _compositions(text: str) -> Iterator[Edit]:
    start = 0
    for end in range(1, len(text) + 1):
        following = text[end : end + 1] or " "
        # Korean's vowels and final consonants compose as accents do.
        if unicodedata.category(following)[0] != "M" and not "\u1160" <= following <= "\u11ff":
            # No real letter has this many accents, and ordering them takes quadratic time.
            if 1 < end - start < 32 and not unicodedata.is_normalized("NFC", text[start:end]):
                yield Edit(start, end, unicodedata.normalize("NFC", text[start:end]))
            start = end
