"""Finds tables, ruled or not, by how they are painted: cell by cell, in rows whose columns line up."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from dragoman.documents.pdf.analysis.blocks import Block
from dragoman.documents.pdf.geometry import Rect, around, lines_up
from dragoman.documents.token_groups import has_letters

_MOST_LINES = 12
"""In a cell. Longer text beside other text is a column of the page."""
_MOST_CELLS = 64
_NEAR_ROWS = 8

# All in type sizes.
_ROW_GAP = 3.0
_GUTTER = 0.5
_WRAPPED_GUTTER = 0.8, 1.2
"""Lines that end near the next column would be read on into it, so there the source's gutter stays."""


class _Cell(NamedTuple):
    blocks: list[Block]
    rect: Rect


def find_tables(blocks: Sequence[Block]) -> None:
    """For those of one frame, in the order of painting. Each cell is told its table, and its room there."""
    for rows in _tables(_rows(blocks)):
        cells = [cell for row in rows for cell in row]
        table = around(cell.rect for cell in cells)
        for at, row in enumerate(rows):
            near = rows[max(at - _NEAR_ROWS, 0) : at + _NEAR_ROWS]
            pairs = [(a.rect, b.rect) for each in near for a, b in itertools.pairwise(each)]
            for cell in row:
                for block in cell.blocks:
                    block.table, block.cell = table, cell.rect
                    if has_letters(block.text) and not block.frame.cell_around(block.lines[0]):
                        block.sides = _sides(block, pairs)


def _rows(blocks: Sequence[Block]) -> Iterator[list[_Cell]]:
    row: list[_Cell] = []
    for block, after in itertools.zip_longest(blocks, blocks[1:]):
        if row and _is_beside(row, block.rect):
            row.append(_Cell([block], block.rect))
        elif row and _is_more_of_cell(row, block, after):
            row[-1] = _Cell([*row[-1].blocks, block], around([row[-1].rect, block.rect]))
        else:
            if row:
                yield row
            row = [_Cell([block], block.rect)]
    if row:
        yield row


def _is_beside(row: Sequence[_Cell], rect: Rect) -> bool:
    """A cell that is centred in a tall row may be level only with the gap between two lines."""
    if rect.left < row[-1].rect.right or len(row) == _MOST_CELLS:
        return False
    return around(cell.rect for cell in row).within(rect).height > -0.4 * row[-1].blocks[0].size


def _is_more_of_cell(row: Sequence[_Cell], block: Block, after: Block | None) -> bool:
    """A second paragraph. The next row would start in the first column, or have a cell level with it."""
    last = row[-1].rect
    if len(row) == 1 or block.rect.left < row[-2].rect.right or len(row[-1].blocks) == _MOST_LINES:
        return False
    starts_row = after and after.rect.left > block.rect.right and after.rect.top < last.bottom
    if starts_row or not (0 <= last.bottom - block.rect.top < 2 * block.size and lines_up(block.rect, last)):
        return False
    # A total may have a row to itself, but words below words go on.
    is_in_row = block.rect.top > min(cell.rect.bottom for cell in row)
    return is_in_row or (has_letters(block.text) and has_letters(row[-1].blocks[-1].text))


def _tables(rows: Iterable[list[_Cell]]) -> Iterator[list[list[_Cell]]]:
    table: list[list[_Cell]] = []
    for row in rows:
        is_row = len(row) > 1 and all(map(_may_be_cell, row)) and not _is_list(row)
        if table and not (is_row and _follows(row, table[-1])):
            if len(table) > 1:
                yield table
            table = []
        if is_row:
            table.append(row)
    if len(table) > 1:
        yield table


def _may_be_cell(cell: _Cell) -> bool:
    lines = [line for block in cell.blocks for line in block.lines]
    has_large_sign = any(run.show.font.has_large_signs for line in lines for run in line.runs)
    return len(lines) <= _MOST_LINES and not (has_large_sign or any(line.is_leader for line in lines))


def _is_list(row: Sequence[_Cell]) -> bool:
    """The number of a long row is read as its first cell's label."""
    cells = row[1:] if len(row) > 2 else row
    return any(block.lines[0].label for cell in cells for block in cell.blocks)


def _follows(row: Sequence[_Cell], above: Sequence[_Cell]) -> bool:
    """It is the next one down, and two of its cells stand under two of the other's."""
    size = row[0].blocks[0].size
    gap = min(cell.rect.bottom for cell in above) - max(cell.rect.top for cell in row)
    pairs = [
        (upper, lower)
        for upper, a in enumerate(above)
        for lower, b in enumerate(row)
        if a.rect.left < b.rect.right + size and b.rect.left < a.rect.right + size
    ]
    counts = [len(set(side)) for side in zip(*pairs, strict=True)]
    return -1.5 * size < gap < _ROW_GAP * size and min(counts, default=0) > 1


def _sides(block: Block, neighbours: Sequence[tuple[Rect, Rect]]) -> tuple[float, float]:
    """Short of the columns beside its own, even where its own row has nothing in them."""
    own = block.rect
    before = [(a, b) for a, b in neighbours if a.right <= own.left and b.within(own).width > 0]
    after = [(a, b) for a, b in neighbours if b.left >= own.right and a.within(own).width > 0]
    narrowest = min((b.left - a.right for a, b in before + after), default=0.0)
    least, most = (each * block.size for each in _WRAPPED_GUTTER)
    gutter = min(max(narrowest, least), most) if len(block.lines) > 1 else _GUTTER * block.size
    left = max((a.right for a, _ in before), default=-math.inf)
    return left + gutter, min((b.left for _, b in after), default=math.inf) - gutter
