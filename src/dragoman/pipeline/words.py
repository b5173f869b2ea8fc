"""Words, as the units that are aligned, and where a vocabulary's pieces lie in a text."""

import bisect
import functools
import itertools
import re
from collections.abc import Sequence

from dragoman.model_store.vocabulary import BYTE_PIECE

Range = tuple[int, int]

UNSPACED = (
    r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff"
)
"""Scripts with no space between words, for a character class: Thai to Khmer, Chinese, Japanese."""
# `\w` lacks the combining marks: accents, and the vowel signs of Hebrew, Arabic and India's scripts.
_MARKS = r"\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0981-\u0dff"
_SPACE_SIGNS = "▁Ġ"


@functools.cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    return re.compile(f"[{UNSPACED}]"), re.compile(rf"\d+|(?:[^\W\d_{UNSPACED}]|[{_MARKS}])+|\S")


def is_unspaced(character: str) -> bool:
    return character >= "\u0e00" and bool(_patterns()[0].match(character))


def in_word(character: str) -> bool:
    """Whether this character joins its neighbours into one word."""
    return character.isalnum() and not is_unspaced(character)


def word_ranges(text: str) -> list[Range]:
    """Each run of letters, run of digits, and other visible character."""
    return [match.span() for match in _patterns()[1].finditer(text)]


def piece_ranges(pieces: Sequence[str], text: str) -> list[Range]:
    """Where each piece lies in the text that they spell. A piece that is only a space gets what follows.

    Pieces and text are laid side by side by their bytes other than spaces, which works for every kind of
    vocabulary. If the totals differ, because something was normalised, the pieces are stretched to fit.
    """
    places = [index for index, character in enumerate(text) if not character.isspace()]
    if not places:
        return [(0, 0)] * len(pieces)
    ends = list(itertools.accumulate(len(text[index].encode(errors="replace")) for index in places))
    bare = ["x" if BYTE_PIECE.fullmatch(piece) else piece.strip(_SPACE_SIGNS) for piece in pieces]
    # A byte-level vocabulary writes each byte as one character.
    measures = [len(piece.encode()) for piece in bare], [len(piece) for piece in bare]
    sizes = min(measures, key=lambda sizes: abs(sum(sizes) - ends[-1]))
    total = max(sum(sizes), 1)

    def place(byte: int) -> int:
        return places[min(bisect.bisect_right(ends, byte * ends[-1] // total), len(places) - 1)]

    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [(place(start), place(max(start, end - 1)) + 1) for start, end in bounds]
