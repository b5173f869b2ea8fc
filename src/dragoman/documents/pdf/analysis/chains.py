"""Follows a paragraph from one column or page to the next."""

import re
from collections import Counter
from collections.abc import Sequence

from dragoman.documents.pdf.analysis.blocks import Block
from dragoman.documents.pdf.analysis.frames import TextLine
from dragoman.documents.pdf.analysis.paragraph_ends import first_word_width
from dragoman.documents.pdf.layout import Face
from dragoman.documents.token_groups import ends_sentence

_CAPTION = re.compile(
    r"(?:fig(?:ure|ura|\.)?|tab(?:le(?:au)?|ela|la|elle|\.)|algorithm|listing|exhibit|chart|abb(?:ildung|\.)"
    r"|рис(?:унок|\.)|таблица|[图圖図表]|그림|표) ?[A-Z]?[\dIVX][\d.-]*(?:[:.—–\s]|$)",
    re.I,
)
_FARTHEST = 400
"""How many blocks may lie between the two halves of a sentence. A table has many."""
_MOST_DOUBTS = 3


def find_chains(blocks: Sequence[Block]) -> list[list[Block]]:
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
    # After anything that could have ended the sentence, only a small letter shows that it goes on.
    doubts = 0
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
