"""Chosen columns of a CSV or TSV table. Every other cell is copied as it is written."""

import csv
import functools
import io
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dragoman.documents.catalogues.keyed import KeyedFile, Keys, Value, keyed_reader
from dragoman.documents.document import Source
from dragoman.errors import DragomanError
from dragoman.files.encodings import decode
from dragoman.files.lines import Layout
from dragoman.files.tables import table_dialect
from dragoman.text.words import Range

_HEADER_ROWS = 30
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
    if not source.columns:
        raise DragomanError(f"{source.name} is a table. Name the columns to translate with --columns.")
    # Line ends stay as they are: Excel ends a row with CRLF, and a line in a cell with LF.
    decoded = decode(source.data, source.name, source.encoding, warn=source.warn)
    lines = io.StringIO(decoded.text, newline="").readlines()
    separator, quotes = table_dialect(line.rstrip("\r\n") for line in lines)
    rows = list(_rows(decoded.text, lines, separator, quotes, source.name))
    header, chosen = _choose(rows, source)
    naming = [
        index for index, name in enumerate(header.headings if header else []) if _IDENTIFIER.fullmatch(name)
    ]
    keys, values = Keys(), []
    for row in rows:
        if header and (row.line <= header.line or row.cells == header.cells):
            continue
        if header and any(row.cells[len(header.cells) :]):
            source.warn(
                f"{source.name}, line {row.line} has more cells than the header, so its columns may have "
                f"shifted. Put a cell that holds {separator!r} in quotation marks."
            )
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
    if all(column.isdecimal() for column in wanted):
        widest = max((len(row.cells) for row in rows), default=0)
        if not all(1 <= int(column[:9]) <= widest for column in wanted):
            raise DragomanError(f"{source.name} has columns 1 to {widest}. Choose among them.")
        return None, {int(column) - 1: column for column in wanted}
    for row in rows[:_HEADER_ROWS]:
        if set(wanted) <= set(row.headings):
            return row, {index: name for index, name in enumerate(row.headings) if name in wanted}
    fullest = max(
        (row.cells for row in rows[:_HEADER_ROWS]), key=lambda cells: sum(map(bool, cells)), default=[]
    )
    raise DragomanError(
        f"{source.name} has no header with the columns {list(source.columns)}. "
        f"Choose among {[cell[:30] for cell in fullest[:20]]}, or give numbers from 1."
    )


def _serialise(separator: str, quotes: bool, is_quoted: bool, source_start: str, text: str) -> str:
    """A cell starts as a formula does only if the source has the same `source_start`, as in `- item`."""
    if text.lstrip().startswith(_FORMULA_STARTS) and text.lstrip()[0] != source_start:
        text = "'" + text
    special = separator + "\r\n" + ('"' if quotes else "")
    if is_quoted or text.startswith('"') or any(character in text for character in special):
        return '"' + text.replace('"', '""') + '"'
    return text
