"""What every file format is reduced to: text with marks in it that a translation must carry along."""

from dataclasses import dataclass, field
from typing import Literal

_SHOWN = {"open": "", "close": "", "atom": "▪", "point": ""}


@dataclass(frozen=True)
class Mark:
    """Something in a text that is not to be translated.

    - `open` and `close` with one key surround words (bold, a link). They come back properly nested, around
      the translation of those words.
    - `atom` stands in the sentence like a word (inline code, an image, a variable).
    - `point` is a place between words that the model never sees (a line break, a bookmark, the start of the
      next subtitle cue). Points come back in their order, at the matching place.

    Every mark of a segment is in its translation exactly once.
    """

    kind: Literal["open", "close", "atom", "point"]
    key: int
    """The caller's name for it: unique in the segment, but for the two ends of a pair."""
    spelling: str = field(default="", compare=False)
    """For an atom: a placeholder as the file writes it (`%d`), or a number. It tells if it is a quantity."""
    count: int | None = field(default=None, compare=False)
    """For an atom that a number fills: one for the model to read there, which chooses the plural form."""


Segment = tuple[str | Mark, ...]
"""A paragraph, a table cell, a message. Its strings are plain text, with no escapes of any format."""


def plain_text(segment: Segment) -> str:
    """With placeholders as the file spells them, and a square for code or a picture."""
    return "".join(part if isinstance(part, str) else part.spelling or _SHOWN[part.kind] for part in segment)
