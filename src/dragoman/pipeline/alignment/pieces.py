"""Where a vocabulary's pieces lie in the text that they spell."""

import functools
import itertools
import re
from collections.abc import Sequence

import numpy as np

from dragoman.model_store.vocabulary import BYTE_PIECE
from dragoman.text.words import Range

_SPACE_MARKERS = "▁Ġ"
_OTHER_SPACE = re.compile(r"[^\S ]")


def piece_ranges(pieces: Sequence[str], text: str) -> list[Range]:
    """A piece that is only a space gets what follows.

    Pieces and text are laid side by side by their bytes other than spaces, which works for every kind of
    vocabulary. If the totals differ, because something was normalised, the pieces are stretched to fit.
    """
    places = _places_of_bytes(text)
    if not (places and pieces):
        return [(0, 0)] * len(pieces)
    size = len(places)
    sizes = min(zip(*map(_measures, pieces), strict=True), key=lambda sizes: abs(sum(sizes) - size))
    total = max(sum(sizes), 1)
    if total != size:
        places = [places[byte * size // total] for byte in range(total)] + places[-1:]
    places.append(places[-1])
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [(places[start], places[end - 1 if end > start else start] + 1) for start, end in bounds]


def _places_of_bytes(text: str) -> list[int]:
    """For each byte of the text in UTF-8, but for white space: the offset of its character."""
    if not text.isprintable():  # The plain space is the only printable white space.
        text = _OTHER_SPACE.sub(" ", text)
    data = np.frombuffer(text.encode(errors="replace"), np.uint8)
    visible = (data != ord(" ")).nonzero()[0]
    if text.isascii():
        return visible.tolist()
    begins_character = data & 0xC0 != 0x80
    return (begins_character.cumsum()[visible] - 1).tolist()


@functools.lru_cache(maxsize=1 << 15)
def _measures(piece: str) -> tuple[int, int]:
    """The bytes that it may stand for. A byte-level vocabulary writes each byte as one character."""
    bare = "x" if BYTE_PIECE.fullmatch(piece) else piece.strip(_SPACE_MARKERS)
    return len(bare.encode()), len(bare)
