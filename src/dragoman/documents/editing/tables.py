"""Editing a CSV or TSV table, cell by cell. The target keeps its own separator, columns and order of rows."""

import re
from collections.abc import Iterator, Mapping

from dragoman.documents.catalogues.columns import LocatedRow, RowName, Table, cell_key
from dragoman.documents.document import Catalogue, Source
from dragoman.documents.editing.changes import Changes, Edited, rebuilt, version
from dragoman.files.lines import line_end_of
from dragoman.text.offsets import splice

_LINE_END = re.compile(r"\r\n?|\n|")


class TableEditor:
    def __init__(self, file: Source) -> None:
        pass

    def comments(self) -> list[str]:
        return []

    def obsolete(self) -> list[str]:
        return []

    @classmethod
    def edit(cls, catalogue: Catalogue, changes: Changes) -> Edited:
        content, existing = rebuilt(catalogue, changes, ()), catalogue.file.existing
        if existing is None and not changes.given:
            return Edited(content)
        new = Table(version(catalogue, content))
        old = Table(version(catalogue, existing.data), new) if existing else new
        edits = sorted(_Cells(old, new, changes).edits(), key=lambda edit: edit[:2])
        return Edited(old.encode("".join(splice(old.text, edits))))


class _Cells:
    def __init__(self, old: Table, new: Table, changes: Changes) -> None:
        self._old, self._new = old, new
        self._removed, self._written = set(changes.removed), changes.written
        self._given = {key: each.text for key, each in changes.given.items() if isinstance(each.text, str)}
        self._columns = [each for each in old.columns if each in new.columns or not self._is_removed(each)]
        lacking = (each for each in new.columns if each not in old.columns)
        self._columns += [
            each for each in lacking if any(cell_key(name, each) in self._written for name in new.rows)
        ]

    def _is_removed(self, column: str) -> bool:
        return bool(self._old.rows) and any(
            cell_key(name, column) in self._removed for name in self._old.rows if name in self._new.rows
        )

    def edits(self) -> Iterator[tuple[int, int, str]]:
        old, new = self._old, self._new
        if old.header and new.header and self._columns != old.columns:
            headings = map(old.serialise, new.header.cells)
            yield self._line(
                old.header, dict(zip(new.columns, headings, strict=True)) | _raw(old, old.header)
            )
        for name, row in old.rows.items():
            if name in new.rows:
                cells = self._cells(name, _raw(old, row))
                if cells or self._columns != old.columns:
                    yield self._line(row, _raw(old, row) | cells)
            elif any(cell_key(name, old.columns[at]) in self._removed for at in old.chosen):
                yield self._extent(row)[0], self._after(row), ""
            elif self._columns != old.columns:
                yield self._line(row, _raw(old, row))
        yield from self._new_rows()

    def _new_rows(self) -> Iterator[tuple[int, int, str]]:
        """Each after the one that it follows in the source."""
        old, line_end = self._old, line_end_of(self._old.text)
        added: dict[int, list[str]] = {}
        at = self._after(old.header) if old.header else 0
        for name in self._new.rows:
            if name in old.rows:
                at = self._after(old.rows[name])
            elif any(cell_key(name, each) in self._written for each in self._new.columns):
                cells = self._cells(name, {})
                added.setdefault(at, []).append(
                    old.separator.join(cells.get(each, "") for each in self._columns)
                )
        for at, lines in added.items():
            is_open = at and old.text[at - 1] not in "\r\n"
            yield at, at, "".join(line_end + line if is_open else line + line_end for line in lines)

    def _cells(self, name: RowName, present: Mapping[str, str]) -> dict[str, str]:
        """Those of a row that are to be written, by column."""
        row, cells = self._new.rows[name], {}
        for column, text, span in zip(self._new.columns, row.cells, row.spans, strict=False):
            key = cell_key(name, column)
            if key in self._written or not present:
                like = self._new.text[slice(*span)]
                cells[column] = self._old.serialise(self._given.get(key, text), like)
        return cells

    def _line(self, row: LocatedRow, cells: Mapping[str, str]) -> tuple[int, int, str]:
        old, (start, end) = self._old, self._extent(row)
        if self._columns != old.columns or len(cells) > len(row.spans):
            return start, end, old.separator.join(cells.get(each, "") for each in self._columns)
        edits = ((*span, cells[column]) for column, span in zip(old.columns, row.spans, strict=False))
        return start, end, "".join(splice(old.text, edits, start, end))

    def _extent(self, row: LocatedRow) -> tuple[int, int]:
        return row.spans[0][0], row.spans[-1][1]

    def _after(self, row: LocatedRow) -> int:
        found = _LINE_END.match(self._old.text, self._extent(row)[1])
        assert found
        return found.end()


def _raw(table: Table, row: LocatedRow) -> dict[str, str]:
    return {column: table.text[slice(*span)] for column, span in zip(table.columns, row.spans, strict=False)}
