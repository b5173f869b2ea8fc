"""Finds how a block is aligned, and the column in which it stands."""

import itertools
import statistics
from collections.abc import Sequence

from dragoman.documents.pdf.analysis.blocks import Block
from dragoman.documents.pdf.layout import Align, Drawing, Line, TextBox

_MOST_COLUMNS = 200


def find_columns(blocks: Sequence[Block]) -> None:
    """For those of one frame. A block's column is that of the nearest running text that is as wide as it."""
    wide = [block for block in blocks if len(block.lines) > 2 and block.rect.width > 12 * block.size]
    for block in blocks:
        left, bottom, right, top = block.rect
        around = [
            other.rect
            for other in wide[:_MOST_COLUMNS]
            if other.rect.left < left + 0.5 * block.size and other.rect.right > right - 1.5 * block.size
        ]
        if around:
            nearest = min(around, key=lambda rect: max(rect.bottom - top, bottom - rect.top, 0))
            block.column = min(nearest.left, left), max(nearest.right, right)


def text_box(block: Block, drawings: Sequence[Drawing], *, is_chained: bool) -> TextBox:
    steps = [a.baseline - b.baseline for a, b in itertools.pairwise(block.lines)]
    runs = [run for line in filter(None, [block.initial, *block.lines]) for run in (*line.runs, *line.others)]
    lines = [Line(line.left, line.right, line.baseline) for line in block.lines]
    rect = block.rect
    if block.initial:
        rect = rect._replace(left=min(rect.left, block.initial.left))
        lines = [line._replace(left=rect.left) for line in lines]
    leading = statistics.median_low(steps) if steps else 1.2 * block.size
    column = None if block.role == "cell" else block.column
    align = _alignment(block)
    if is_chained and align in ("centre", "right"):
        align = "left"
    own = list(dict.fromkeys(drawings))
    return TextBox(
        block.page, block.frame.angle, lines, rect, block.size, leading, align, runs, own, column, block.sides
    )


def _alignment(block: Block) -> Align:
    lines, near = block.lines, 0.12 * block.size
    if len(lines) == 1:
        return _of_one_line(block)

    def are_even(values: Sequence[float], within: float) -> bool:
        return max(values) - min(values) < within

    lefts, rights = [line.left for line in lines], [line.right for line in lines]
    is_centred = are_even([line.left + line.right for line in lines], 0.7 * block.size)
    is_indented = len(lines) == 2 and 0 < lefts[0] - lefts[1] < 3 * block.size
    is_indented = is_indented and block.column is not None and lefts[1] - block.column[0] < near
    if is_centred and not are_even(lefts, 3 * near) and not is_indented:
        return "centre"
    if are_even(rights, near) and not are_even(lefts[1:] if len(lines) > 2 else lefts, near):
        return "justify" if is_indented else "right"
    if len(lines) > 2:
        flush = sum(block.rect.right - right < 2.5 * near for right in rights[:-1])
        return "justify" if flush >= max(2, 0.8 * (len(lines) - 1)) else "left"
    is_flush = block.column and abs(block.column[1] - rights[0]) < near and block.role != "cell"
    above = block.frame.neighbours(lines[0], 1) + block.frame.neighbours(lines[1], -1)
    return (
        "justify" if is_flush and any(abs(other.right - rights[0]) < near / 2 for other in above) else "left"
    )


def _is_centred_on_its_ground(block: Block) -> bool:
    """As the label of a button is, or that of a box in a diagram."""
    line, frame = block.lines[0], block.frame
    others = frame.neighbours(line, 1) + frame.neighbours(line, -1)
    if any(abs(other.left - line.left) < 0.1 * block.size for other in others):
        return False
    middle = line.baseline + 0.3 * block.size
    margins = [
        (line.left - rect.left, rect.right - line.right)
        for rect, drawing in frame.drawings.at(middle)
        if drawing.kind in ("fill", "shape") and rect.bottom < middle < rect.top
    ]
    before, after = min((each for each in margins if min(each) > 0), key=sum, default=(0.0, 0.0))
    return before > 0.4 * block.size and abs(before - after) < 0.15 * block.size


def _of_one_line(block: Block) -> Align:
    line, frame, size = block.lines[0], block.frame, block.size
    if _is_centred_on_its_ground(block):
        return "centre"
    if line.label or (block.column and block.role != "cell" and line.left - block.column[0] < 0.1 * size):
        return "left"
    votes = {"left": 0, "right": 0, "centre": 0}
    for other in frame.lines.between(line.baseline - 5 * size, line.baseline + 5 * size):
        if other is not line and other.left < line.right and other.right > line.left:
            left, right = other.left - line.left, other.right - line.right
            if abs(left) < 0.1 * size:
                votes["left"] += abs(right) > 0.1 * size
            elif abs(right) < 0.1 * size:
                votes["right"] += 1
            elif abs(left + right) < 0.12 * size:
                votes["centre"] += 1
    if cell := frame.cell_around(line):
        left, right = line.left - cell[0], cell[1] - line.right
        if abs(left - right) < 0.4 * size and (left > 0.7 * size or votes["centre"] >= votes["left"]):
            return "centre"
        return "right" if right < min(left, size) and votes["right"] >= votes["left"] else "left"
    if votes["left"] and votes["left"] >= max(votes.values()):
        return "left"
    for left, right in filter(None, [block.column, (frame.crop.left, frame.crop.right)]):
        if line.left - left > 1.5 * size and abs(line.left - left - (right - line.right)) < size:
            return "centre"
    if votes["centre"] > votes["right"]:
        return "centre"
    is_at_edge = (
        block.column and block.column[1] - line.right < 0.2 * size and line.left - block.column[0] > 4 * size
    )
    is_far_right = (
        line.left > frame.crop.left + 0.55 * frame.crop.width
        and line.right > frame.crop.left + 0.84 * frame.crop.width
    )
    is_indented = block.column and line.left - block.column[0] < 4 * size
    return (
        "right"
        if (votes["right"] and not is_indented) or is_at_edge or (is_far_right and not is_indented)
        else "left"
    )
