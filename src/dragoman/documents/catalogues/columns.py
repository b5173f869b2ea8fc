"""Chosen columns of a CSV or TSV table. Every other cell is copied as it is written."""

import csv
import functools
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dragoman.documents.catalogues.keyed import KeyedFile, Keys, Value, keyed_reader
from dragoman.documents.document import Source
from dragoman.errors import ColumnsError, DragomanError
from dragoman.files.encodings import decode
from dragoman.files.lines import Layout
from dragoman.files.tables import table_dialect
from dragoman.text.words import Range

_HEADER_ROWS = 30
_MOST_LISTED = 60
_IDENTIFIER = re.compile(r"id|key|sku|slug|handle|.*[ _]id")
_FORMULA_STARTS = tuple("=+-@")


class _LocatedRow(NamedTuple):
    line: int
    cells: list[str]
    spans: list[Range]

    @property
    def headings(self) -> list[str]:
        return [_folded(cell) for cell in self.cells]


@keyed_reader
def read(source: Source) -> KeyedFile:
    # Line ends stay as they are: Excel ends a row with CRLF, and a line in a cell with LF.
    decoded = decode(source.data, source.name, source.encoding, warn=source.warn)
    lines = io.StringIO(decoded.text, newline="").readlines()
    separator, quotes = table_dialect(line.rstrip("\r\n") for line in lines)
    rows = list(_rows(decoded.text, lines, separator, quotes, source.name))
    header, chosen = _choose(rows, source)
    _refuse_ragged(rows, header, source.name, separator)
    naming = [
        index for index, name in enumerate(header.headings if header else []) if _IDENTIFIER.fullmatch(name)
    ]
    keys, values = Keys(), []
    for row in rows:
        if header and (row.line <= header.line or row.cells == header.cells):
            continue
        others = [index for index in range(len(row.cells)) if index not in chosen]
        name = "|".join(row.cells[index] for index in [i for i in others if i in naming] or others)
        for index, column in chosen.items():
            if index < len(row.cells):
                cell, span = row.cells[index], row.spans[index]
                is_quoted, first = decoded.text.startswith('"', span[0]), cell.lstrip()[:1]
                write = functools.partial(_serialise, separator, quotes, is_quoted and quotes, first)
                values.append(
                    Value(
                        keys.unique(f"{name}[{column}]"), cell, span, row.line, write, is_setting=first == "="
                    )
                )
    return KeyedFile(decoded.text, values, Layout(has_bom=decoded.has_bom).encode)


def _rows(text: str, lines: Sequence[str], separator: str, quotes: bool, name: str) -> Iterator[_LocatedRow]:
    reader = csv.reader(
        lines,
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    done = start = 0
    try:
        for cells in reader:
            spans, at = [], start
            for cell in cells:
                while text.startswith(" ", at):
                    at += 1
                end = at + len(cell) + (2 + cell.count('"') if quotes and text.startswith('"', at) else 0)
                spans.append((at, end))
                at = end + 1
            yield _LocatedRow(done + 1, cells, spans)
            start += sum(map(len, lines[done : reader.line_num]))
            done = reader.line_num
    except csv.Error as error:
        raise DragomanError(
            f"{name}, line {done + 1}: a quoted cell is not closed properly, or is too long ({error}). "
            'Put the whole cell in quotation marks, and write one inside it as "".'
        ) from error


def _folded(heading: str) -> str:
    return " ".join(heading.casefold().split())


def _choose(rows: Sequence[_LocatedRow], source: Source) -> tuple[_LocatedRow | None, dict[int, str]]:
    """The header, which may follow a title, and the columns' names by index. Numbers need no header."""
    wanted = [_folded(column) for column in source.columns]
    if not wanted:
        raise _refusal(f"{source.name} is a table. Name the columns to translate with --columns.", rows)
    if all(column.isdecimal() for column in wanted):
        widest = max((len(row.cells) for row in rows), default=0)
        if not all(1 <= int(column[:9]) <= widest for column in wanted):
            raise DragomanError(f"{source.name} has columns 1 to {widest}. Choose among them.")
        return None, {int(column) - 1: column for column in wanted}
    for row in rows[:_HEADER_ROWS]:
        if set(wanted) <= set(row.headings):
            return row, {index: name for index, name in enumerate(row.headings) if name in wanted}
    raise _refusal(f"{source.name} has no header with the columns {_listed(source.columns)}.", rows)


def _refusal(fault: str, rows: Sequence[_LocatedRow]) -> ColumnsError:
    fullest = max(
        (row.cells for row in rows[:_HEADER_ROWS]), key=lambda cells: sum(map(bool, cells)), default=[]
    )
    return ColumnsError(f"{fault} Choose among {_listed(fullest)}, or give numbers from 1.", fullest)


def _listed(headings: Sequence[str]) -> str:
    return ", ".join(repr(heading[:30]) for heading in headings[:_MOST_LISTED])


def _refuse_ragged(
    rows: Sequence[_LocatedRow], header: _LocatedRow | None, name: str, separator: str
) -> None:
    """In a row with a cell too many or too few, nobody can tell which cell belongs to which column.

    A row of one cell is a title or a note. Empty cells may be left over at the end, as exports leave them.
    """
    start = header.line if header else 0
    body = [row for row in rows if row.line > start and len(row.cells) > 1 and any(row.cells)]
    if not body:
        return
    usual = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    width = len(header.cells) if header else usual
    named = (
        max(index for index, cell in enumerate(header.cells, 1) if cell or index == 1) if header else width
    )
    for row in body:
        if any(row.cells[width:]) or len(row.cells) > max(width, usual) or len(row.cells) < named:
            raise DragomanError(
                f"{name}, line {row.line} has {len(row.cells)} cells where the table has {width}, so its "
                f"columns may have shifted. Put a cell that holds {separator!r} in quotation marks, "
                "and write out the empty ones."
            )


def _serialise(separator: str, quotes: bool, is_quoted: bool, source_start: str, text: str) -> str:
    """A cell starts as a formula does only if the source has the same `source_start`, as in `- item`."""
    if text.lstrip().startswith(_FORMULA_STARTS) and text.lstrip()[0] != source_start:
        text = "'" + text
    special = separator + "\r\n" + ('"' if quotes else "")
    if is_quoted or text.startswith('"') or any(character in text for character in special):
        return '"' + text.replace('"', '""') + '"'
    return text
