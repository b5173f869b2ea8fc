"""Chosen columns of a CSV or TSV table. Every other cell is copied as it is written."""

import csv
import functools
import io
import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from dragoman.documents.catalogues.keyed import KeyedFile, KeyedReader, Keys, Value
from dragoman.documents.document import Source
from dragoman.documents.headings import HEADER_ROWS, columns_error, folded, listed
from dragoman.errors import ColumnsError, DragomanError
from dragoman.files.encodings import decode
from dragoman.files.lines import Layout
from dragoman.files.tables import table_dialect
from dragoman.text.words import Range

_MOST_COMPARED = 2500
_IDENTIFIER = re.compile(r"id|key|sku|slug|handle|.*[ _]id")
_FORMULA_STARTS = tuple("=+-@")
_MISSING = frozenset({"null", "NULL", "nan", "NaN", "NA", "<NA>", "NaT", "#N/A", "\\N"})
"""What programs write for a cell that has no value. `None` may as well be a label."""


class LocatedRow(NamedTuple):
    line: int
    cells: list[str]
    spans: list[Range]

    @property
    def headings(self) -> list[str]:
        return [folded(cell) for cell in self.cells]


RowName = tuple[str, int]
"""What a row's other cells call it, and its number among the rows that they call so."""


class Table:
    """A row is known by its identifier, or else by all the cells that are not translated.

    A target is read beside its `original`, and takes the names of its rows and columns from that.
    """

    def __init__(self, source: Source, original: "Table | None" = None) -> None:
        # Line ends stay as they are: Excel ends a row with CRLF, and a line in a cell with LF.
        decoded = decode(source.data, source.name, source.encoding, warn=source.warn)
        self.text, self.encode = decoded.text, Layout(has_bom=decoded.has_bom).encode
        lines = io.StringIO(self.text, newline="").readlines()
        self.separator, self._quotes = table_dialect(line.rstrip("\r\n") for line in lines)
        rows = list(_rows(self.text, lines, self.separator, self._quotes, source.name))
        header, self.chosen = _choose(rows, source)
        _refuse_ragged(rows, header, source.name, self.separator)
        self.header = header
        body = [row for row in rows if not header or (row.line > header.line and row.cells != header.cells)]
        width = len(header.cells) if header else max((len(row.cells) for row in body), default=0)
        self.columns = self._columns(width, original)
        self._shared: list[str] = original._shared if original else self.columns
        self._identifiers = [self.columns[at] for at in range(width) if self._identifies(at)]
        self.rows = dict(self._named([row for row in body if len(row.cells) > min(self.chosen)]))
        self.own_names: dict[RowName, RowName] = {}
        if original and not self._identifiers:
            self._take_names(original)

    def _identifies(self, at: int) -> bool:
        return (
            at not in self.chosen
            and self.columns[at] in self._shared
            and bool(_IDENTIFIER.fullmatch(self.columns[at]))
        )

    def _columns(self, width: int, original: "Table | None") -> list[str]:
        """A heading that a person has translated is known by its place."""
        names, given = Keys(), self.header.headings if self.header else [""] * width
        own = [names.unique(self.chosen.get(at) or given[at] or str(at + 1)) for at in range(width)]
        if not original or len(original.columns) != width:
            return own
        pairs = zip(own, original.columns, strict=True)
        return [
            theirs if name not in original.columns and theirs not in own else name for name, theirs in pairs
        ]

    def _named(self, rows: Sequence[LocatedRow]) -> Iterator[tuple[RowName, LocatedRow]]:
        naming = self._identifiers or self._shared
        places = [at for at, name in enumerate(self.columns) if name in naming and at not in self.chosen]
        seen: Counter[str] = Counter()
        for row in rows:
            name = "|".join(row.cells[at] for at in places if at < len(row.cells))
            seen[name] += 1
            yield (name, seen[name]), row

    def _take_names(self, original: "Table") -> None:
        """For the rows in which a cell differs. They pair up between the rows in which none does."""
        theirs = _runs(original.rows, self.rows)
        for after, own in _runs(self.rows, original.rows).items():
            free = theirs.get(after, [])
            if len(own) == len(free):
                self.own_names.update(zip(free, own, strict=True))
                continue
            for name in own if len(own) * len(free) <= _MOST_COMPARED else ():
                cells = set(filter(None, self.rows[name].cells))
                shared = [len(cells.intersection(original.rows[each].cells)) for each in free]
                if any(shared) and shared.count(max(shared)) == 1:
                    self.own_names[free.pop(shared.index(max(shared)))] = name
        renamed = {own: name for name, own in self.own_names.items()}
        self.rows = {renamed.get(name, name): row for name, row in self.rows.items()}

    def serialise(self, text: str, like: str = "") -> str:
        """`like` is the cell that it is made from, as that is written."""
        is_quoted = self._quotes and like.startswith('"')
        return _serialise(self.separator, self._quotes, is_quoted, like.removeprefix('"').lstrip()[:1], text)

    def strings(self, with_others: bool) -> KeyedFile:
        """The cells that are not translated are only needed to bring a target up to date."""
        values, former_keys = [], {}
        for name, row in self.rows.items():
            for at, (column, cell, span) in enumerate(zip(self.columns, row.cells, row.spans, strict=False)):
                if with_others or at in self.chosen:
                    write = functools.partial(self.serialise, like=self.text[slice(*span)])
                    is_setting = at not in self.chosen or cell.lstrip().startswith("=") or cell in _MISSING
                    values.append(
                        Value(
                            cell_key(name, column),
                            cell,
                            span,
                            row.line,
                            write,
                            is_setting=is_setting,
                            is_portable=False,
                        )
                    )
                if name in self.own_names:
                    former_keys[cell_key(name, column)] = cell_key(self.own_names[name], column)
        return KeyedFile(
            self.text,
            values,
            self.encode,
            find_in_target=lambda target: Table(target, self).strings(True),
            former_keys=former_keys,
        )


def cell_key(row: RowName, column: str) -> str:
    return f"{row[0]}[{column}]" + (f"#{row[1]}" if row[1] > 1 else "")


def _runs(rows: Iterable[RowName], others: Container[RowName]) -> dict[RowName | None, list[RowName]]:
    """The rows that the others lack, by the last one before them that both have."""
    runs: dict[RowName | None, list[RowName]] = {}
    after = None
    for name in rows:
        if name in others:
            after = name
        else:
            runs.setdefault(after, []).append(name)
    return runs


@KeyedReader
def read(source: Source) -> KeyedFile:
    return Table(source).strings(with_others=source.existing is not None)


def _rows(text: str, lines: Sequence[str], separator: str, quotes: bool, name: str) -> Iterator[LocatedRow]:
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
            yield LocatedRow(done + 1, cells, spans)
            start += sum(map(len, lines[done : reader.line_num]))
            done = reader.line_num
    except csv.Error as error:
        raise DragomanError(
            f"{name}, line {done + 1}: a quoted cell is not closed properly, or is too long ({error}). "
            'Put the whole cell in quotation marks, and write one inside it as "".'
        ) from error


def _choose(rows: Sequence[LocatedRow], source: Source) -> tuple[LocatedRow | None, dict[int, str]]:
    """The header, which may follow a title, and the columns' names by index. Numbers need no header."""
    wanted = [folded(column) for column in source.columns]
    if not wanted:
        raise _refusal(f"{source.name} is a table. Name the columns to translate with --columns.", rows)
    if all(column.isdecimal() for column in wanted):
        widest = max((len(row.cells) for row in rows), default=0)
        if absent := [column for column in wanted if not 1 <= int(column[:9]) <= widest]:
            raise _refusal(f"{source.name} has no column {absent[0]}.", rows)
        return None, {int(column) - 1: column for column in wanted}
    for row in rows[:HEADER_ROWS]:
        if set(wanted) <= set(row.headings):
            return row, {index: name for index, name in enumerate(row.headings) if name in wanted}
    raise _refusal(f"{source.name} has no header with the columns {listed(source.columns)}.", rows)


def _refusal(fault: str, rows: Sequence[LocatedRow]) -> ColumnsError:
    fullest = max(
        (row.cells for row in rows[:HEADER_ROWS]), key=lambda cells: sum(map(bool, cells)), default=[]
    )
    return columns_error(fault, fullest, "numbers from 1")


def _refuse_ragged(rows: Sequence[LocatedRow], header: LocatedRow | None, name: str, separator: str) -> None:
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
