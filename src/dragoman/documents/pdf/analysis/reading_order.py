"""Puts a page's blocks in reading order."""

import math
from collections.abc import Callable, Sequence

from dragoman.documents.pdf.analysis.blocks import Block
from dragoman.documents.pdf.geometry import Rect

_DEEPEST, _LARGEST_STRIP = 5, 500


def in_reading_order(blocks: Sequence[Block], depth: int = 0) -> list[Block]:
    """Strips of the page are read downwards, and a strip's columns from the left. Cells go as painted."""
    strips: list[list[Block]] = []
    for strip in _apart(blocks, lambda rect: (-rect.top, -rect.bottom)):
        if strips and _are_columns(strips[-1], strip):
            strips[-1] += strip
        else:
            strips.append(strip)
    ordered = []
    for strip in strips:
        columns = _with_cells_joined(_apart(strip, _across))
        is_table = 2 * sum(map(_is_in_row, strip)) > len(strip) and not any(map(_is_long, strip))
        if len(columns) == 1 or is_table or depth == _DEEPEST:
            ordered += sorted(strip, key=_painted)
        else:
            ordered += [block for column in columns for block in in_reading_order(column, depth + 1)]
    return ordered


def _with_cells_joined(columns: Sequence[list[Block]]) -> list[list[Block]]:
    """Cells that were each painted just after their neighbour on the left belong to its column."""
    joined: list[list[Block]] = []
    for column in columns:
        ends = {block.lines[-1].order + 1 for block in joined[-1] if _is_in_row(block)} if joined else set()
        if all(_is_in_row(block) and len(block.lines) == 1 and _painted(block) in ends for block in column):
            joined[-1] += column
        else:
            joined.append(column)
    return joined


def _painted(block: Block) -> int:
    return block.lines[0].order


def _is_in_row(block: Block) -> bool:
    return block.lines[0].is_in_row or block.lines[-1].is_in_row


def _is_in_column(block: Block) -> bool:
    if not block.column or _is_in_row(block):
        return False
    return len(block.lines) > 1 or block.rect.left - block.column[0] < 3.5 * block.size


def _is_long(block: Block) -> bool:
    return len(block.lines) > 3 and not _is_in_row(block)


def _across(rect: Rect) -> tuple[float, float]:
    return rect.left, rect.right


def _apart(blocks: Sequence[Block], span: Callable[[Rect], tuple[float, float]]) -> list[list[Block]]:
    """In groups that have white space between them along one axis. A table is never divided."""
    groups: list[list[Block]] = []
    reach = -math.inf
    for block in sorted(blocks, key=lambda block: span(block.table or block.rect)):
        start, end = span(block.table or block.rect)
        if start > reach:
            groups.append([])
        groups[-1].append(block)
        reach = max(reach, end)
    return groups


def _are_columns(above: list[Block], below: list[Block]) -> bool:
    """Whether a gutter runs through both, and they hold running text or were painted in turns."""
    if len(above) > _LARGEST_STRIP:
        return False
    first, second = list(map(_painted, above)), list(map(_painted, below))
    in_turns = min(second) < max(first) and min(first) < max(second)
    has_text = all(any(map(_is_in_column, strip)) for strip in (above, below))
    # What is painted later and starts in the first column again has left the columns behind.
    starts_anew = max(first) < min(second) and min(block.rect.left for block in below) < min(
        block.rect.right for block in above
    )
    return (in_turns or (has_text and not starts_anew)) and len(_apart([*above, *below], _across)) > 1
