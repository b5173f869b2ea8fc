"""A translation's words, measured, and broken into lines."""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dragoman.documents.pdf.fonts.shaping import Fonts
from dragoman.documents.pdf.layout import ASCENT, DESCENT, Atom, Paragraph, Style
from dragoman.documents.pdf.typesetting.line_breaks import break_points
from dragoman.text.segment import Mark, Segment

NARROWEST_SPACE = 0.8
"""In a justified line, as a share of a space's own width."""
_BREAKS_TRIED = 5
_ATOM = "x"
"""What stands for an atom while breaks are sought: it clings to its neighbours as a letter does."""
_SPACES = re.compile(r"[^\S\u00a0\u2007\u202f]+")
_LONG_WORD = re.compile(r"[!-~]{24,}")
_JOINT = re.compile(r"[/_&=?-](?=[\w%]{2})|\w{2}(?=[%.]\w{2})")
"""Where an address or a path may break, lest a whole paragraph shrink for its sake."""


class Fragment(NamedTuple):
    """An atom, a space, or a stretch of a word in one style. Widths are at the source's size."""

    content: str | Atom
    style: Style
    width: float


class Word(NamedTuple):
    """What stands between two places where a line may break."""

    fragments: Sequence[Fragment]
    width: float
    space: Fragment | None
    """The one after it, which takes no room at the end of a line."""


def measured_words(paragraph: Paragraph, segment: Segment, fonts: Fonts) -> list[Word]:
    stretches = list(_stretches(paragraph, segment))
    text = "".join(content if isinstance(content, str) else _ATOM for content, _ in stretches)
    within = (at.end() for each in _LONG_WORD.finditer(text) for at in _JOINT.finditer(text, *each.span()))
    breaks = sorted({*break_points(text), *within, len(text)})
    words: list[Word] = []
    fragments: list[Fragment] = []
    at, end = 0, iter(breaks)
    stop = next(end)
    for content, style in stretches:
        start, length = at, len(content) if isinstance(content, str) else 1
        while at < start + length:
            until = min(stop, start + length)
            if isinstance(content, str):
                letters = text[at:until].rstrip(" ")
                for each in filter(None, (letters, text[at + len(letters) : until])):
                    fragments.append(Fragment(each, style, fonts.width(each, style.face) * style.size))
            else:
                fragments.append(Fragment(content, style, content.rect.width))
            at = until
            if at == stop:
                space = fragments.pop() if fragments[-1].content == " " else None
                if fragments:
                    words.append(Word(fragments, sum([each.width for each in fragments]), space))
                fragments, stop = [], next(end, stop)
    return words


def _stretches(paragraph: Paragraph, segment: Segment) -> Iterator[tuple[str | Atom, Style]]:
    """With single spaces. The source's steps from box to box mean nothing, since the words flow anew."""
    style, is_after_space = paragraph.style, True
    for part in _with_marks_clinging(paragraph, segment):
        if isinstance(part, str):
            text = _SPACES.sub(" ", part)
            text = text.lstrip(" ") if is_after_space else text
            if text:
                is_after_space = text.endswith(" ")
                yield text, style
        elif part.kind == "atom" or (part.kind == "point" and part.key in paragraph.atoms):
            is_after_space = False
            yield paragraph.atoms[part.key], style
        elif part.kind != "point":
            style = paragraph.styles[part.key] if part.kind == "open" else paragraph.style


def _with_marks_clinging(paragraph: Paragraph, segment: Segment) -> list[str | Mark]:
    """A note's mark comes before any space that the translation has put in front of it."""
    parts: list[str | Mark] = []
    for part in segment:
        is_note = isinstance(part, Mark) and part.kind == "point" and part.key in paragraph.atoms
        before = parts[-1] if parts else None
        if is_note and isinstance(before, str) and before[-1:].isspace():
            parts[-1:] = [before.rstrip(), part, " "]
        else:
            parts.append(part)
    return parts


def _reach(fragment: Fragment) -> tuple[float, float]:
    content, style, _ = fragment
    if isinstance(content, Atom):
        return content.rect.top - content.baseline, content.baseline - content.rect.bottom
    return ASCENT * style.size, DESCENT * style.size


class Text:
    """Words in a row, with the sums that break them into lines at the cost of one search for each line."""

    def __init__(self, words: Sequence[Word], size: float, is_justified: bool) -> None:
        self.words = words
        share = NARROWEST_SPACE if is_justified else 1.0
        steps = (word.width + (word.space.width * share if word.space else 0.0) for word in words)
        self.starts = list(itertools.accumulate(steps, initial=0.0))
        self._ends = [start + word.width for start, word in zip(self.starts, words, strict=False)]
        self._tall = [
            (at, *_reach(each))
            for at, word in enumerate(words)
            for each in word.fragments
            if isinstance(each.content, Atom) or each.style.size > 1.1 * size
        ]

    def line_end(self, start: int, width: float) -> int:
        """The first word that does not fit on a line that begins with word `start`."""
        return bisect.bisect_right(self._ends, self.starts[start] + width + 0.01, start)

    def even_ends(self, start: int, stop: int, widths: Sequence[float]) -> list[int]:
        """Ends for lines of these widths, which can hold the words, that leave no line much looser than it
        need be. Filling one line after another may leave a long word's whole room empty in the next."""
        best: dict[int, tuple[float, list[int]]] = {start: (0.0, [])}
        for number, width in enumerate(widths, 1):
            before, best = best, {}
            is_last = number == len(widths)
            for first, (cost, ends) in sorted(before.items())[-_BREAKS_TRIED:]:
                most = min(self.line_end(first, width), stop)
                for end in range(max(first + 1, most - 2), most + 1):
                    spare = width - self._ends[end - 1] + self.starts[first]
                    is_free = is_last and stop == len(self.words)
                    total = cost + (0.0 if is_free else spare / max(1, end - first - 1)) ** 2
                    if end not in best or total < best[end][0]:
                        best[end] = total, [*ends, end]
        return best[stop][1] if stop in best else []

    def reach(self, start: int, stop: int) -> tuple[float, float]:
        """How far the atoms and large letters among these words reach above and below the baseline."""
        if not self._tall:
            return 0.0, 0.0
        among = self._tall[bisect.bisect(self._tall, (start,)) : bisect.bisect(self._tall, (stop,))]
        return max((each[1] for each in among), default=0.0), max((each[2] for each in among), default=0.0)
