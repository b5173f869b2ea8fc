"""Puts a page's blocks in reading order, and follows a sentence from one column or page to the next."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

from dragoman.documents.pdf.blocks import Block
from dragoman.documents.pdf.frames import TextLine
from dragoman.documents.pdf.layout import Face, Rect
from dragoman.documents.pdf.paragraph_ends import first_word_width
from dragoman.documents.token_groups import ends_sentence

_CAPTION = re.compile(
    r"(?:fig(?:ure|ura|\.)?|tab(?:le(?:au)?|ela|la|elle|\.)|algorithm|listing|exhibit|chart|abb(?:ildung|\.)"
    r"|рис(?:унок|\.)|таблица|[图圖図表]|그림|표) ?[A-Z]?[\dIVX][\d.-]*(?:[:.—–\s]|$)",
    re.I,
)
_FARTHEST = 400
"""How many blocks may lie between the two halves of a sentence. A table has many."""
_MOST_DOUBTS = 3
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
    """In groups that have white space between them along one axis."""
    groups: list[list[Block]] = []
    reach = -math.inf
    for block in sorted(blocks, key=lambda block: span(block.rect)):
        start, end = span(block.rect)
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


def chains(blocks: Sequence[Block]) -> list[list[Block]]:
    """Each paragraph's blocks. `blocks` are all of a document's, in reading order."""
    found: list[list[Block]] = []
    chain_of: dict[Block, list[Block]] = {}
    for at, block in enumerate(blocks):
        if block not in chain_of:
            found.append([block])
        chain = chain_of.get(block, found[-1])
        if _is_open(block):
            rest = _rest_of(block, blocks[at + 1 : at + _FARTHEST])
            if rest and rest not in chain_of:
                chain.append(rest)
                chain_of[rest] = chain
    return found


def _is_open(block: Block) -> bool:
    if block.kept or block.role not in ("body", "item") or block.rect.width < 8 * block.size:
        return False
    last = block.lines[-1]
    text = "".join(run.text for run in last.runs[-8:] if run.baseline < last.baseline + 0.2 * last.size)
    is_cited = last.text.endswith(("et al.", "e.g.", "i.e."))
    return is_cited or not (ends_sentence(last.text) or ends_sentence(text) or text.endswith((":", "：")))


def _face(line: TextLine) -> Face:
    faces = Counter(run.show.font.face for run in line.runs if not run.show.font.is_math)
    return max(faces, key=faces.__getitem__, default=line.runs[0].show.font.face)


def _rest_of(block: Block, later: Sequence[Block]) -> Block | None:
    """The next block of the same kind of text, past notes, running heads and floats, if it carries on."""
    if not _ends_full(block, None) or (later and _is_displayed_after(block, later[0])):
        return None
    doubts = (
        0  # After anything that could have ended the sentence, only a small letter shows that it goes on.
    )
    for other in later:
        if other.page > block.page + 2 or doubts > _MOST_DOUBTS:
            return None
        if other.kept or other.role in ("margin", "cell") or other.frame.angle != block.frame.angle:
            continue
        first = other.lines[0]
        is_lower = first.text[0].islower() and not first.label
        is_alike = abs(other.size - block.size) < 0.03 * block.size
        if other.role == "heading" and not (is_lower and is_alike):
            doubts += _MOST_DOUBTS + 1 if first.label else 1
        elif not is_alike or _CAPTION.match(other.text):
            continue
        elif not first.label and (is_lower or not doubts) and _carries_on(block, other):
            return other
        elif len(other.lines) > 1 or first.label or ends_sentence(other.text):
            doubts += 1 if len(other.lines) < 4 or first.label else _MOST_DOUBTS + 1
    return None


def _gap_below(block: Block, other: Block) -> float | None:
    """In type sizes, if `other` is lower down in the same column."""
    gap = (block.rect.bottom - other.rect.top) / block.size
    return gap if other.page == block.page and gap > -1 and block.rect.within(other.rect).width > 0 else None


def _is_displayed_after(block: Block, other: Block) -> bool:
    """A formula or code keeps its place in the sentence, so the words on each side of it stay apart."""
    gap = _gap_below(block, other)
    return (
        bool(other.kept)
        and gap is not None
        and gap < 2.5
        and other.role != "margin"
        and not other.text.isdigit()
    )


def _ends_full(block: Block, next_line: TextLine | None) -> bool:
    last = block.lines[-1]
    right = max(block.rect.right, block.column[1] if block.column and len(block.lines) < 3 else 0)
    needed = first_word_width(next_line) if next_line else 12 * block.size
    is_long = len(block.lines) > 1 or block.rect.width > 15 * block.size or bool(block.column)
    return is_long and right - last.right < needed + block.size + 0.04 * block.rect.width


def _carries_on(block: Block, other: Block) -> bool:
    last, first = block.lines[-1], other.lines[0]
    if not _ends_full(block, first) or _face(first).family != _face(last).family:
        return False
    is_slide = block.frame.crop.width > block.frame.crop.height and len(block.lines) < 4
    if other.page != block.page and is_slide:
        return False
    gap = _gap_below(block, other)
    if gap is not None and gap < 0.6 and first.runs[0].show.font is not last.runs[-1].show.font:
        return False  # It is the next entry of a glossary.
    if first.text[0].islower():
        return len(other.lines) > 1 or ends_sentence(other.text) or other.rect.width > 0.6 * block.rect.width
    if gap is not None:  # The lines have become shorter or longer, beside a picture.
        return (
            gap < 0.6
            and min(len(block.lines), len(other.lines)) > 1
            and abs(first.left - last.left) > 5 * block.size
        )
    is_indented = len(other.lines) > 1 and first.left > other.lines[1].left + 0.5 * block.size
    is_as_wide = len(other.lines) == 1 or abs(other.rect.width - block.rect.width) < 0.2 * block.rect.width
    is_sentence = len(other.lines) > 1 or ends_sentence(other.text)
    is_further_on = other.page > block.page or other.rect.top > block.rect.bottom
    return (
        is_further_on
        and not is_indented
        and is_as_wide
        and is_sentence
        and _face(first).bold == _face(last).bold
    )
