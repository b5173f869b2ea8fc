"""Says what each block of a document is: a running head, a heading, a cell, or something to be kept."""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from dragoman.documents.pdf.analysis.blocks import Block
from dragoman.documents.pdf.analysis.prose import (
    FUNCTIONS,
    is_formula,
    is_monospaced,
    is_quantity,
    looks_like_code,
    reads_as_prose,
    unknown_share,
    unordered_share,
    word_set,
    words_in,
)
from dragoman.documents.pdf.analysis.spelling import is_script
from dragoman.documents.pdf.layout import is_watermark
from dragoman.documents.token_groups import ends_sentence

_MOST_HEADS = 5
_MARGIN = 0.16
"""Of a page's height."""
_REFERENCES = re.compile(
    r"(?:references?(?: cited| and notes)?|bibliograph(?:y|ie)|bibliograf[ií]a|(?:works|literature) cited"
    r"|literatur(?:verzeichnis)?|r[eé]f[eéê]r[eéê]nc(?:es|ias)(?: bibliogr\w+)?"
    r"|(?:список )?литератур[аы]|βιβλιογραφία|参考文献|參考文獻|참고 ?문헌)(?: [IVX]{1,4})?:?",
    re.I,
)
_ABSTRACT = re.compile(r"(?:abstract|resum(?:o|en)|résumé|zusammenfassung|аннотация|摘要)\b", re.I)
_CITATION = re.compile(r"\b(?:1[5-9]|20)\d\d[a-z]?\b|https?:|doi\b", re.I)
_PARTICLES = word_set("de da do dos del della di van von der den la le bin al")
_BODIES = re.compile(
    r"univers|institut|depart|school|college|cent(?:er|re)|laborator|research|facult|division|office|report",
    re.I,
)


def _body_size(blocks: Sequence[Block]) -> float:
    sizes: Counter[float] = Counter()
    for block in blocks:
        sizes[round(block.size, 1)] += len(block.text)
    return max(sizes, key=sizes.__getitem__, default=10.0)


def assign_roles(blocks: Sequence[Block]) -> None:
    """`blocks` are all of a document's, in reading order."""
    size = _body_size(blocks)
    monospaced = {block for block in blocks if all(map(is_monospaced, block.lines))}
    is_typed = _is_typed(blocks, monospaced)
    for block in blocks:
        if unknown_share(block.lines) > 0.25 or unordered_share(block.text) > 0.5:
            block.kept = "unreadable"
        elif block in monospaced and any(map(str.isalpha, block.text)) and _is_code(block, is_typed):
            block.kept = "text" if all(run.show.font.is_math for run in block.lines[0].runs) else "code"
        elif not any(words_in(line) and not (is_formula(line) or is_quantity(line)) for line in block.lines):
            block.kept = "text"
        if is_watermark(block.lines[0].runs):
            block.role = "margin"
        elif _is_cell(block):
            block.role = "cell"
        elif _is_heading(block, size):
            block.role = "heading"
        elif block.lines[0].label:
            block.role = "item"
    _find_running_heads(blocks, size)
    _keep_parts_of_formulas(blocks)
    _keep_bibliographies(blocks)
    _keep_authors(list(itertools.takewhile(lambda block: block.page == blocks[0].page, blocks)))


def _is_typed(blocks: Sequence[Block], monospaced: Collection[Block]) -> bool:
    """Whether a typewriter's font is the document's usual one, and so no sign of code."""
    typed = sum(len(block.text) for block in monospaced)
    others = sum(len(block.text) for block in blocks) - typed
    sentences = sum(len(block.text) for block in monospaced if reads_as_prose(block.text))
    code = sum(len(block.text) for block in monospaced if looks_like_code(block.text))
    return sentences > max(others, 0.3 * typed) or (others < 0.05 * typed and code < 0.15 * typed)


def _is_code(block: Block, is_typed: bool) -> bool:
    return looks_like_code(block.text) if is_typed else not reads_as_prose(block.text)


def _is_cell(block: Block) -> bool:
    first = block.lines[0]
    if block.table:
        return True
    if first.is_in_row or block.lines[-1].is_in_row:
        return len(block.lines) < 4 or block.rect.width < 15 * block.size
    walls = block.frame.walls(first.middle)
    return (
        len({round(wall / 4) for wall in walls}) > 2 and min(walls) < first.left and max(walls) > first.right
    )


def _is_heading(block: Block, size: float) -> bool:
    if len(block.lines) > 3 or len(block.text) > 200:
        return False
    is_sentence = ends_sentence(block.text) and len(block.text) > 60
    return (block.size > 1.15 * size and not is_sentence) or (
        block.size > 0.95 * size and not ends_sentence(block.text) and block.is_bold
    )


def _find_running_heads(blocks: Sequence[Block], size: float) -> None:
    """Near a page's top or bottom: what other pages have in the same place, and what stands alone there."""
    places: defaultdict[tuple[str, int], list[Block]] = defaultdict(list)
    for _, group in itertools.groupby(blocks, lambda block: block.frame):
        page = list(group)
        for side in (1, -1):
            inwards = sorted(page, key=functools.partial(_from_edge, side))[: _MOST_HEADS + 1]
            depths = [_from_edge(side, block) for block in inwards]
            for block, depth in zip(inwards, depths, strict=True):
                inner = depth + block.rect.height
                if (
                    len(block.lines) > 2
                    or block.size > 1.15 * size
                    or inner > _MARGIN * block.frame.crop.height
                ):
                    continue
                is_in_table = block.table is not None and block.table.height > 3 * block.size
                if is_in_table or sum(each < inner for each in depths) > _MOST_HEADS:
                    continue
                places[re.sub(r"\d+", "", block.text), round(block.rect.top / 4)].append(block)
                gap = min((each - inner for each in depths if each > depth + block.size), default=0)
                if depth < depths[0] + block.size and gap > 1.2 * block.size and _may_be_head(block):
                    block.role = "margin"
    for same in places.values():
        if len({block.page for block in same}) > 1:
            for block in same:
                block.role = "margin"


def _from_edge(side: int, block: Block) -> float:
    """From the page's top (1) or bottom (-1)."""
    return block.frame.crop.top - block.rect.top if side > 0 else block.rect.bottom - block.frame.crop.bottom


def _may_be_head(block: Block) -> bool:
    is_sentence = (
        block.text[0].islower()
        or ends_sentence(block.text)
        or block.rect.width > 0.6 * block.frame.crop.width
    )
    return len(block.lines) == 1 and block.role not in ("heading", "item") and not is_sentence


def _keep_parts_of_formulas(blocks: Sequence[Block]) -> None:
    """A word or two within a displayed formula are its numerator, its limit or one of its cases."""
    painted = sorted(blocks, key=lambda block: (block.page, block.frame.angle, block.lines[0].order))
    for at, block in enumerate(painted):
        if block.kept or len(block.lines) > 1 or len(words_in(block.lines[0])) > 6:
            continue
        parts = [
            other
            for other in painted[max(at - 4, 0) : at + 5]
            if other.kept == "text"
            and other.frame is block.frame
            and _has_math(other)
            and _reaches(other, block)
        ]
        if parts and _is_part(block, parts):
            block.kept = "text"


def _has_math(block: Block) -> bool:
    return any(run.show.font.is_math for run in block.lines[0].runs) or "=" in block.text


def _reaches(part: Block, block: Block) -> bool:
    shared = part.rect.within(block.rect)
    return shared.width > -6 * block.size and shared.height > -0.5 * block.size


def _is_part(block: Block, parts: Sequence[Block]) -> bool:
    line = block.lines[0]
    words = words_in(line)
    if set(words) <= FUNCTIONS or _is_half_of_fraction(block, parts):
        return True
    if len(words) > 2:
        return False
    is_displayed = not block.column or block.rect.left > block.column[0] + block.size
    has_large_sign = any(run.show.font.has_large_signs for part in parts for run in part.lines[0].runs)
    if is_displayed and has_large_sign and block.role != "heading":
        return True
    shared = [part.rect.within(block.rect) for part in parts]
    touches = any(rect.width > -0.4 * block.size and rect.height > -0.15 * block.size for rect in shared)
    return (
        touches and is_displayed and (_has_math(block) or block.size < 0.9 * max(part.size for part in parts))
    )


def _is_half_of_fraction(block: Block, parts: Sequence[Block]) -> bool:
    """It is centred on a bar that goes on from another part, at the height of an equals sign."""
    rect, size = block.rect, block.size
    return any(
        drawing.kind == "rule"
        and abs(bar.left + bar.right - rect.left - rect.right) < 0.3 * size
        and bar.width > rect.width - 0.3 * size
        and 0.1 < (bar.bottom - part.lines[0].baseline) / size < 0.4
        and bar.within(part.rect).width > -size
        for bar, drawing in block.frame.drawings.between(rect.bottom - 0.5 * size, rect.top + 0.5 * size)
        for part in parts
    )


def _keep_bibliographies(blocks: Sequence[Block]) -> None:
    for at, heading in enumerate(blocks):
        if not _REFERENCES.fullmatch(heading.text) or heading.role in ("cell", "margin"):
            continue
        entries: list[Block] = []
        since_citation = 0
        for index in range(at + 1, len(blocks)):
            block = blocks[index]
            if block.role == "margin" or (block.kept and not entries):
                continue
            if block.role == "heading" or _REFERENCES.fullmatch(block.text) or since_citation > 5:
                break
            if abs(block.size - (entries[0] if entries else block).size) < 0.2 * block.size:
                entries.append(block)
                since_citation = 0 if _CITATION.search(block.text) else since_citation + 1
        # What follows the last year is the end of that entry, or else no entry at all.
        tail = entries[len(entries) - since_citation :]
        cited = entries[: len(entries) - since_citation]
        for block in [*cited, *itertools.takewhile(functools.partial(_ends_entry, cited), tail)]:
            block.kept = block.kept or "text"


def _ends_entry(cited: Sequence[Block], block: Block) -> bool:
    if not cited:
        return False
    last = cited[-1]
    is_close = block.page == last.page and 0 < last.rect.bottom - block.rect.top < 0.5 * block.size
    return is_close or bool(block.lines[0].label and any(each.lines[0].label for each in cited))


def _keep_authors(first_page: Sequence[Block]) -> None:
    """Names between a title and its abstract. Without an abstract, it takes a list of names to be sure."""
    upright = [block for block in first_page if not block.kept and block.frame is first_page[0].frame]
    if not upright:
        return
    title = max(upright, key=lambda block: block.size)
    below = upright[upright.index(title) + 1 :][:40]
    abstract = next((at for at, block in enumerate(below) if _ABSTRACT.match(block.text)), None)
    common = {word for block in first_page for word in block.text.split() if word.islower()} - _PARTICLES
    for block in below[: 2 if abstract is None else abstract]:
        names = _names(block)
        people = sum(not any(word.lower() in common for word in name if len(word) > 2) for name in names)
        if people >= max(3 if abstract is None else 1, 0.7 * len(names)):
            block.kept = "text"


def _names(block: Block) -> list[list[str]]:
    """The words of each, if it has the shape of a list of names."""
    text = " ".join(
        "".join(
            "," if is_script(run, line) or run.show.font.is_math else " " * space + run.text
            for run, space in zip(line.runs, line.spaces, strict=True)
        )
        for line in block.lines
    )
    names = [name.split() for name in re.split(r"[,·&*†‡]| (?:and|und|et|e|y) ", text[:2000]) if name.strip()]
    are_names = all(
        2 <= len(name) <= 4 and all(word[0].isupper() or word in _PARTICLES for word in name)
        for name in names
    )
    return names if are_names and not _BODIES.search(text) and not any(map(str.isdigit, text)) else []
