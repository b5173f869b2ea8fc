"""Stacks a page's lines into blocks: as much of a paragraph, heading, item or cell as stands together."""

import itertools
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from dragoman.documents.pdf.analysis.frames import Frame, TextLine
from dragoman.documents.pdf.analysis.labels import without_loose_labels
from dragoman.documents.pdf.analysis.paragraph_ends import LINKING_WORD, PROSE_WIDTH, cut_stack, is_bold
from dragoman.documents.pdf.analysis.spelling import is_script
from dragoman.documents.pdf.geometry import Rect
from dragoman.documents.pdf.layout import Role
from dragoman.documents.token_groups import ends_sentence

Kept = Literal["", "text", "code", "unreadable"]
_MOST_INITIALS = 20


@dataclass(eq=False, slots=True)
class Block:
    page: int
    frame: Frame
    lines: list[TextLine]
    role: Role = "body"
    kept: Kept = ""
    column: tuple[float, float] | None = None
    table: Rect | None = None
    cell: Rect | None = None
    """Around the table and the cell in which it stands, if any."""
    sides: tuple[float, float] = (-math.inf, math.inf)
    initial: TextLine | None = None
    """A large first letter beside its lines."""
    text: str = field(default="", init=False)
    rect: Rect = field(default=Rect(0, 0, 0, 0), init=False)
    size: float = field(default=0.0, init=False)

    def measure(self) -> None:
        self.text = " ".join(line.text for line in self.lines)
        left, right = min(line.left for line in self.lines), max(line.right for line in self.lines)
        self.rect = Rect(left, self.lines[-1].rect.bottom, right, self.lines[0].rect.top)
        self.size = statistics.median_high(line.size for line in self.lines)

    @property
    def is_bold(self) -> bool:
        return all(is_bold(line, self.frame) for line in self.lines)


def find_blocks(lines: Sequence[TextLine], frame: Frame, page: int) -> tuple[list[Block], list[Rect]]:
    """In the order of painting, and the places of the bullets and numbers that are taken off their lines."""
    lines = without_loose_labels(lines, frame)
    for before, after in itertools.pairwise(lines):
        if abs(before.baseline - after.baseline) < 0.8 * before.size and after.left > before.right:
            before.is_in_row = after.is_in_row = True
    frame.index(lines)
    blocks = [Block(page, frame, part) for stack in _stacks(lines, frame) for part in cut_stack(stack, frame)]
    blocks = _with_initials(sorted(blocks, key=lambda block: block.lines[0].order))
    for block in blocks:
        block.measure()
    return blocks, [line.label_rect for line in lines if line.label_rect]


def _stacks(lines: Sequence[TextLine], frame: Frame) -> Iterator[list[TextLine]]:
    """Lines of one size below one another. Cells are painted row by row, which keeps the rows apart."""
    following: dict[TextLine, TextLine] = {}
    for line, painted_next in itertools.pairwise(lines):
        if _may_follow(line, painted_next, frame):
            following[line] = painted_next
    claimed = set(following.values())
    for line in lines:
        if line not in following and not ends_sentence(line.text):
            below = [other for other in frame.neighbours(line, -1) if other not in claimed]
            if below and _runs_on_unordered(line, below[0]) and _may_follow(line, below[0], frame):
                following[line] = below[0]
                claimed.add(below[0])
    for line in lines:
        if line not in claimed:
            stack = [line]
            while stack[-1] in following:
                stack.append(following[stack[-1]])
            yield stack


def _runs_on_unordered(line: TextLine, below: TextLine) -> bool:
    """For a line that was not painted next, as in a table that is printed line by line."""
    if abs(line.left - below.left) > 2 * line.size:
        return False
    if line.width > PROSE_WIDTH * line.size and not (line.is_in_row and below.is_in_row):
        return True
    is_long = line.text.count(" ") >= 2
    if below.is_in_row:  # It may as well be the next row's cell.
        is_wrapped = line.text.endswith(("-", ",")) or (is_long and line.text[0].isupper())
        is_wrapped = is_wrapped and line.runs[-1].show.font is below.runs[0].show.font
    else:
        is_wrapped = is_long or bool(LINKING_WORD.search(line.text[-8:]))
    return is_wrapped and below.text[0].islower()


def _may_follow(line: TextLine, below: TextLine, frame: Frame) -> bool:
    size = max(line.size, below.size)
    if not 0.75 * size < line.baseline - below.baseline < 2.6 * size or line.is_leader or below.is_leader:
        return False
    left, right = max(line.left, below.left), min(line.right, below.right)
    # A last line may end within the first line's indent.
    is_short_end = below.left < line.left and not below.is_in_row
    if right - left < -2 * size * is_short_end:
        return False
    if abs(line.size - below.size) > 0.06 * size:
        sizes = {round(run.size, 1) for run in line.runs[-3:] if not is_script(run, line)}
        if not sizes & {round(run.size, 1) for run in below.runs if not is_script(run, below)}:
            return False
    low, high = below.baseline + 0.6 * size, line.baseline - 0.05 * size
    for rect, drawing in frame.drawings.between(low, high):
        if drawing.kind in ("rule", "field") and low < rect.top and rect.bottom < high:
            is_across = rect.left < min(left, right) + 1 and rect.right > max(left, right) - 1
            is_underline = (
                rect.top > high - 0.42 * size
                and rect.left > line.left - 1
                and rect.right < line.right + 0.4 * size
            )
            if is_across and rect.width > rect.height and (not is_underline or frame.is_border(rect)):
                return False
    return True


def _with_initials(blocks: list[Block]) -> list[Block]:
    letters = [block for block in blocks if len(block.lines) == len(block.lines[0].text) == 1]
    taken = set()
    for block in [block for block in letters if block.lines[0].text.isupper()][:_MOST_INITIALS]:
        letter = block.lines[0]
        for other in blocks:
            first = other.lines[0]
            is_beside = -0.5 < (first.left - letter.right) / first.size < 1.5 and first.text[0].isalpha()
            is_level = -0.1 < (first.baseline - letter.baseline) / letter.size < 0.8
            if (
                is_beside
                and is_level
                and letter.size > 1.8 * first.size
                and len(other.lines) > 1
                and not other.initial
            ):
                other.initial = letter
                taken.add(block)
                break
    return [block for block in blocks if block not in taken]
