"""Writes a PDF's text in reading order, as plain text or as Markdown."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import quote

from dragoman.documents.pdf.analysis.prose import UNORDERED
from dragoman.documents.pdf.geometry import Rect, lines_up
from dragoman.documents.pdf.layout import UNKNOWN, Atom, KeptText, Layout, Paragraph, Style
from dragoman.documents.pdf.objects import entry
from dragoman.text.segment import Segment

_SYNTAX = re.compile(r"[\\`*\[\]<|~$]|(?<!\w)_|_(?!\w)|&(?=#?\w+;)")
_BLOCK_START = re.compile(r"^(?:(\d+)(?=[.)](?:\s|$))|(?=[#>+=-]))")
_NUMBERED = re.compile(r"\d{1,9}[.)]")
_LIST_ITEM = re.compile(r"(?:-|\d{1,2}[.)]) ")
_INDENT = 9, 60
"""In points. Less is the width of another digit in an item's number, and more is another column."""
_WEB = re.compile(r"https?:|mailto:", re.I)
_BARE_PIPE, _PIPE = r"(?<!\\)\|", r"\\|"
_UNORDERED_WORDS = re.compile(f"{UNORDERED.pattern}+(?: {UNORDERED.pattern}+)*")
_MOST_COLUMNS = 64
_ROWS_COMPARED = 5


class _Item(NamedTuple):
    text: str
    role: str
    page: int
    rect: Rect
    cell: Rect | None


def as_text(layout: Layout, translated: Sequence[Segment], markdown: bool) -> str:
    """`translated` has a segment for each of its paragraphs. Running heads are given once."""
    segments = dict(zip(layout.paragraphs, translated, strict=True))
    sizes = {round(each.style.size) for each in layout.paragraphs if each.role == "heading"}
    levels = {size: min(level, 4) for level, size in enumerate(sorted(sizes, reverse=True), 1)}
    items, heads = [], set()
    for each in layout.contents:
        if isinstance(each, KeptText):
            kept = each._replace(text=_readable(each.text))
            text = kept.text if kept.role == "code" else _kept(kept, markdown)
            item = _Item(text, each.role, each.page, each.cell or each.rect, each.cell)
        else:
            level = levels[round(each.style.size)] if each.role == "heading" else 0
            text = _paragraph(each, segments[each] or each.segment, level, markdown)
            box = each.boxes[0]
            rect = box.rect._replace(left=box.lines[0].left) if each.role == "item" else box.rect
            item = _Item(text, each.role, box.page, each.cell or rect, each.cell)
        if item.role == "margin":
            head = re.sub(r"\d+", "", item.text)
            if head in heads or not any(map(str.isalpha, head)):
                continue
            heads.add(head)
        items.append(item)
    parts: list[str] = []
    for role, group in itertools.groupby(items, lambda item: item.role):
        own = list(group)
        if role == "cell":
            parts += [_table(rows, markdown) for rows in _tables(own)]
        elif role == "code":
            parts.append(_listing(own, markdown))
        elif role == "item":
            parts += _nested(own)
        else:
            parts += [item.text for item in own]
    return "\n\n".join(parts) + "\n" * bool(parts)


def _nested(items: Sequence[_Item]) -> Iterator[str]:
    """An item that starts a little further right than the one above is in a list under that."""
    outer: list[_Item] = []
    for item in items:
        is_listed = bool(_LIST_ITEM.match(item.text))
        while outer and not (is_listed and _INDENT[0] < item.rect.left - outer[-1].rect.left < _INDENT[1]):
            outer.pop()
        yield "    " * len(outer) + item.text
        outer += [item] * is_listed


def _readable(source: str) -> str:
    """Without words that would read backwards, or have their vowels out of place."""
    return _UNORDERED_WORDS.sub(UNKNOWN, source)


def _escaped(text: str) -> str:
    return _SYNTAX.sub(r"\\\g<0>", text)


def _as_block(text: str) -> str:
    """So that it does not begin a list, a heading or a quotation."""
    return _BLOCK_START.sub(lambda found: f"{found[1] or ''}\\", text)


def _ticks(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(each) + 1 for each in re.findall("`+", text))])


def _kept(kept: KeptText, markdown: bool) -> str:
    if not markdown:
        return kept.text
    return _escaped(kept.text) if kept.role == "cell" else _as_block(_escaped(kept.text))


def _listing(blocks: Sequence[_Item], markdown: bool) -> str:
    """Each block is indented as it is on the page, where all its characters have one width."""
    lines, edge = [], min(block.rect.left for block in blocks)
    for block in blocks:
        own = block.text.split("\n")
        indent = round((block.rect.left - edge) * max(map(len, own)) / max(block.rect.width, 1))
        lines += [" " * min(max(indent, 0), 80) + line for line in own]
    text = "\n".join(lines)
    return f"{_ticks(text, 3)}\n{text}\n{_ticks(text, 3)}" if markdown else text


def _paragraph(paragraph: Paragraph, segment: Segment, level: int, markdown: bool) -> str:
    text, label = " ".join("".join(_inline(paragraph, segment, markdown)).split()), paragraph.label
    if label and not any(map(str.isalnum, label)) and not re.match("[*∗†‡§¶]", label):
        label = "-"
    if not markdown:
        return f"{label} {text}".strip()
    if not level and (label == "-" or _NUMBERED.fullmatch(label)):
        return f"{label} {_as_block(text)}"
    text = f"{_escaped(label)} {text}".strip()
    return f"{'#' * level} {text}" if level else text if paragraph.role == "cell" else _as_block(text)


def _inline(paragraph: Paragraph, segment: Segment, markdown: bool) -> Iterator[str]:
    held: list[str] = []
    for part in segment:
        if isinstance(part, str):
            held.append(_escaped(part) if markdown else part)
        elif part.key in paragraph.atoms:
            held.append(_atom(paragraph.atoms[part.key], markdown))
        elif part.kind != "point":
            text, held = "".join(held), []
            is_styled = markdown and part.kind == "close"
            yield _styled(text, paragraph.styles[part.key], paragraph.style) if is_styled else text
    yield from held


def _styled(text: str, style: Style, base: Style) -> str:
    words = text.strip()
    if not words:
        return text
    stars = "**" * (style.face.bold > base.face.bold) + "*" * (style.face.italic > base.face.italic)
    marked = f"~~{words}~~" if style.strike else words
    marked = stars + marked + stars
    address = entry(style.links[0].annotation, "/A", "/URI") if style.links else None
    if isinstance(address, str) and _WEB.match(address):
        marked = f"[{marked}]({quote(address, safe='%/:?#@!$&*+,;=~')})"
    return text.replace(words, marked, 1)


def _atom(atom: Atom, markdown: bool) -> str:
    if markdown and all(run.show.font.face.family == "mono" for run in atom.runs):
        ticks, space = _ticks(atom.text, 1), " " * ("`" in atom.text)
        return f"{ticks}{space}{atom.text}{space}{ticks}"
    return _escaped(_readable(atom.text)) if markdown else _readable(atom.text)


def _tables(cells: Sequence[_Item]) -> list[list[list[_Item]]]:
    """The rows of each. Another begins after an unusual gap, if its cells do not line up with the last's."""
    rows = _rows(cells)
    tables, widest = [[rows[0]]], 0.0
    for above, row in itertools.pairwise(rows):
        gap = min(cell.rect.bottom for cell in above) - max(cell.rect.top for cell in row)
        height = min(cell.rect.height for cell in (*above, *row))
        usual = max(0.5 * height, 1.3 * widest) if tables[-1][1:] else 1.5 * height
        is_apart = row[0].page != above[0].page or not -3 * height < gap <= usual
        earlier = [cell.rect for each in tables[-1][-_ROWS_COMPARED:] for cell in each]
        in_line = [any(lines_up(cell.rect, other) for other in earlier) for cell in row]
        if len(tables[-1]) == 1:  # Headings are often aligned otherwise than what stands under them.
            is_new = is_apart and len(row) != len(above) and not all(in_line)
        else:
            is_new = (is_apart and not all(in_line)) or (
                len(row) > 2 and len(tables[-1]) > 2 and not any(in_line)
            )
        if is_new:
            tables.append([])
            gap = widest = 0.0
        tables[-1].append(row)
        widest = max(widest, gap)
    return tables


def _rows(cells: Sequence[_Item]) -> list[list[_Item]]:
    """The paragraphs of one cell are joined."""
    rows = [[cells[0]]]
    for before, cell in itertools.pairwise(cells):
        if cell.cell and cell.cell is before.cell:
            rows[-1][-1] = cell._replace(text=f"{rows[-1][-1].text} {cell.text}")
        elif cell.page != before.page or cell.rect.left < before.rect.right - 1:
            rows.append([cell])
        else:
            rows[-1].append(cell)
    return rows


def _table(rows: Sequence[Sequence[_Item]], markdown: bool) -> str:
    columns = [cell.rect for cell in max(rows, key=len)]
    if len(rows) == 1 or not 1 < len(columns) <= _MOST_COLUMNS:
        lines = ("\t".join(cell.text for cell in row) for row in rows)
        return "\n\n".join(map(_as_block, lines)) if markdown else "\n".join(lines)
    grid = [_in_columns(row, columns) for row in rows]
    if not markdown:
        return "\n".join("\t".join(row).rstrip("\t") for row in grid)
    grid.insert(1, ["---"] * len(columns))
    return "\n".join(f"| {' | '.join(re.sub(_BARE_PIPE, _PIPE, text) for text in row)} |" for row in grid)


def _in_columns(row: Sequence[_Item], columns: Sequence[Rect]) -> list[str]:
    """A row with fewer cells than the fullest has each below the column that it is nearest to."""
    texts, first = [""] * len(columns), 0
    for left_over, cell in zip(range(len(row) - 1, -1, -1), row, strict=True):
        free = range(first, len(columns) - left_over)
        place = max(free, key=lambda at: columns[at].within(cell.rect).width)
        texts[place], first = cell.text, place + 1
    return texts
