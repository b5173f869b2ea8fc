"""Phrase-structure trees: as a bracketed line, and as an SVG picture."""

import html
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

ROOT = "TOP"
"""Labels an outer bracket that holds several phrases. It is never scored."""
DEEPEST = 200
"""Far beyond any treebank, and within Python's limit on recursion."""
_FONT_SIZE = 14
_LETTER = 8.5  # The advance of a monospaced font of that size.
_GAP = 14
_ROW = 38
_MARGIN = 20


@dataclass(frozen=True)
class Tree:
    """A phrase with its `children`, or a part of speech with its `word`. `str` gives one bracketed line."""

    label: str
    children: tuple["Tree", ...] = ()
    word: str | None = None

    def __str__(self) -> str:
        inside = " ".join(map(str, self.children)) if self.word is None else escape(self.word)
        return f"({self.label} {inside})"

    @property
    def leaves(self) -> list["Tree"]:
        return [self] if self.word is not None else [leaf for each in self.children for leaf in each.leaves]

    @property
    def words(self) -> list[str]:
        return [leaf.word or "" for leaf in self.leaves]

    def to_svg(self) -> str:
        """A drawing of the tree. A notebook displays it."""
        return draw([self])

    _repr_svg_ = to_svg


def escape(word: str) -> str:
    """A word as it can stand between brackets."""
    return word.replace("(", "-LRB-").replace(")", "-RRB-")


def draw(trees: Sequence[Tree]) -> str:
    """The trees one under another, each with its words along the bottom and phrases above them."""
    canvas = _Canvas()
    width, top = 2.0 * _MARGIN, _MARGIN + _FONT_SIZE
    for tree in trees:
        canvas.left, canvas.bottom = _MARGIN, top + _ROW * _height(tree)
        canvas.add(tree)
        width, top = max(width, canvas.left + _MARGIN), canvas.bottom + _ROW + _MARGIN
    size = f'width="{width:.0f}" height="{top - _MARGIN}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {width:.0f} {top - _MARGIN}" '
        f'font-family="monospace" font-size="{_FONT_SIZE}" text-anchor="middle">\n'
        f'<rect {size} fill="white"/>\n<path d="{"".join(canvas.lines)}" stroke="#888" fill="none"/>\n'
        f"{''.join(canvas.texts)}</svg>\n"
    )


@dataclass
class _Canvas:
    left: float = 0
    """Where the next word's column begins."""
    bottom: int = 0
    """The words' baseline."""
    texts: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)

    def add(self, tree: Tree, least_width: float = 0) -> tuple[float, float]:
        """Draw the tree, and return the place of its label."""
        width = max(least_width, _width(tree.label))
        if tree.word is None:
            below = [self.add(child, width / len(tree.children)) for child in tree.children]
        else:
            width = max(width, _width(tree.word))
            below = [(self.left + width / 2, self.bottom)]
            self._write(tree.word, *below[0], "black")
            self.left += width + _GAP
        x, y = (below[0][0] + below[-1][0]) / 2, min(y for _, y in below) - _ROW
        self._write(tree.label, x, y, "#1a56a0" if tree.word is None else "#666")
        # Down to the next row, then straight on, so that no line crosses a sibling's phrase.
        self.lines += [
            f"M{x:.0f} {y + 5:.0f}L{to:.0f} {y + _ROW - _FONT_SIZE:.0f}V{depth - _FONT_SIZE:.0f}"
            for to, depth in below
        ]
        return x, y

    def _write(self, text: str, x: float, y: float, colour: str) -> None:
        allowed = "".join(each if each.isprintable() or _is_joiner(each) else "\ufffd" for each in text)
        self.texts.append(f'<text x="{x:.0f}" y="{y:.0f}" fill="{colour}">{html.escape(allowed)}</text>\n')


def _is_joiner(character: str) -> bool:
    return unicodedata.category(character) == "Cf"


def _height(tree: Tree) -> int:
    return 1 + max(map(_height, tree.children), default=0)


def _width(text: str) -> float:
    return _LETTER * sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text)
