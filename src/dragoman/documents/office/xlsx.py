"""Excel's XLSX: the text of cells, notes, shapes and charts. No formula and no sheet's name changes.

A text that the workbook only compares with other cells is translated, if equal texts stay equal and
unequal ones unequal. Any other that it depends on is kept.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from dragoman.documents.blocks import Part, passages_in, render
from dragoman.documents.document import Document, Source
from dragoman.documents.office import cell_text, drawing
from dragoman.documents.office.dependents import Dependents, Table
from dragoman.documents.office.formulas import Area, Use, area_of, column_number
from dragoman.documents.office.package import (
    Package,
    attribute,
    edited,
    find_all,
    plain_content,
    relation_id,
    retagged,
)
from dragoman.documents.office.proofing import Proofing
from dragoman.documents.office.sheet_columns import Place, chosen_cells, short_codes
from dragoman.documents.tokens import Translations
from dragoman.documents.xml_tree import Node, Replacement, XmlFile
from dragoman.languages.codes import is_right_to_left

_LONGEST_TEXT, _LONGEST_KEY = 32_767, 255
_LIKE_A_FORMULA = re.compile(r"\s*[=+@-]")
_LIKE_A_CRITERION = re.compile(r"^[<>=]|[*?~]|^[\W\d]*$|^(?i:true|false)$")
_BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")


@dataclass(eq=False, slots=True)
class _Cell:
    """One that holds text. `content` is its element: in the sheet, or a shared string."""

    sheet: "_Sheet"
    column: int
    row: int
    node: Node
    content: Node
    text: str
    part: Part | None = None
    """None if the text is kept."""

    @property
    def place(self) -> str:
        letters, column = "", self.column
        while column:
            column, letter = divmod(column - 1, 26)
            letters = chr(65 + letter) + letters
        return f"{self.sheet.title}!{letters}{self.row}"


@dataclass(eq=False)
class _Sheet:
    title: str
    member: str
    file: XmlFile
    cells: dict[tuple[int, int], _Cell] = field(default_factory=dict)
    results: list[Node] = field(default_factory=list)
    """The formulas' cells that may show another's text."""

    @property
    def key(self) -> str:
        return self.title.lower()


class _TableFile(NamedTuple):
    sheet: _Sheet
    member: str
    file: XmlFile
    table: Table

    def cells(self, row: int) -> Iterator[tuple[Node, _Cell]]:
        for column, node in enumerate(find_all(self.file.root, "tableColumn"), self.table.area.left):
            if cell := self.sheet.cells.get((column, row)):
                yield node, cell

    def header(self) -> list[tuple[Node, _Cell]]:
        return list(self.cells(self.table.area.top)) if self.table.has_header else []

    def labels(self, new: "dict[_Cell, _NewText]") -> list[Replacement]:
        """A table repeats the text of its first and last row, and Excel calls it damaged if they differ."""
        values: dict[Node, dict[str, str]] = defaultdict(dict)
        for name, cells in (("name", self.header()), ("totalsRowLabel", self.cells(self.table.area.bottom))):
            for node, cell in cells:
                if cell in new and name in node.attributes:
                    values[node][name] = cell_text.encoded(new[cell].text).replace("\n", "_x000a_")
        return [retagged(self.file, node, attributes) for node, attributes in values.items()]


class _NewText(NamedTuple):
    xml: str
    text: str


def read(source: Source) -> Document:
    package = Package(source, "xlsx", "Excel")
    _Workbook(package).add_text()
    return package.document()


class _Workbook:
    """Its cells, and all that depends on them."""

    def __init__(self, package: Package) -> None:
        self._package = package
        self._name = next(iter(package.related("", "officeDocument")), "")
        if not self._name.endswith(".xml") or (file := package.xml(self._name)).root.name != "workbook":
            raise package.refusal("it holds no workbook")
        self._file = file
        self._shared_name = next(iter(package.related(self._name, "sharedStrings")), "")
        self._shared = package.xml(self._shared_name) if self._shared_name else None
        self._strings = self._shared.root.elements("si") if self._shared else []
        self._sheets = list(self._read_sheets())
        self._tables = [table for sheet in self._sheets for table in self._read_tables(sheet)]
        self._dependents = self._read_dependents()
        self._compared: list[_Cell] = []
        self._proofing = Proofing(package.source, (("", cell.text) for cell in self._cells()))

    def add_text(self) -> None:
        """Gives the package the passages, and the way to write them."""
        self._choose_cells()
        self._package.add(passages_in(cell.part for cell in self._cells() if cell.part), self._write)
        for sheet in () if self._package.source.columns else self._sheets:
            self._add_notes(sheet)
            self._add_drawings(sheet)

    def _cells(self) -> Iterator[_Cell]:
        return (cell for sheet in self._sheets for cell in sheet.cells.values())

    def _read_sheets(self) -> Iterator[_Sheet]:
        relations = self._package.relations(self._name)
        for node in find_all(self._file.root, "sheet"):
            relation = relations.get(relation_id(node))
            if relation and self._package.is_new(relation.member):
                yield _Sheet(attribute(node, "name"), relation.member, self._package.xml(relation.member))

    def _read_tables(self, sheet: _Sheet) -> Iterator[_TableFile]:
        for member in filter(self._package.is_new, self._package.related(sheet.member, "table")):
            file = self._package.xml(member)
            names = [
                cell_text.decoded(attribute(n, "name")).lower() for n in find_all(file.root, "tableColumn")
            ]
            table = Table(
                area_of(sheet.key, attribute(file.root, "ref")),
                names,
                attribute(file.root, "headerRowCount") != "0",
            )
            if attribute(file.root, "tableType") in ("queryTable", "xml"):  # Its source names the columns.
                table.named.update(names)
            yield _TableFile(sheet, member, file, table)

    def _read_dependents(self) -> Dependents:
        names = [(attribute(node, "name"), node.text()) for node in find_all(self._file.root, "definedName")]
        tables = {attribute(each.file.root, "displayName").lower(): each.table for each in self._tables}
        dependents = Dependents(names, tables)
        for sheet in self._sheets:
            self._read_cells(sheet, dependents)
            dependents.add_rules(sheet.file.root, sheet.key)
            for member in self._package.related(sheet.member, "pivotTable"):
                for node in find_all(self._package.xml(member).root, "location"):
                    dependents.add_examined(sheet.key, attribute(node, "ref"))
        for each in self._tables:
            dependents.add_rules(each.file.root, each.sheet.key)
            for column, node in enumerate(find_all(each.file.root, "tableColumn"), each.table.area.left):
                for formula in find_all(node, "calculatedColumnFormula", "totalsRowFormula"):
                    dependents.add_formula(
                        formula.text(), each.table.area._replace(left=column, right=column), False
                    )
        for member in self._package.related(self._name, "pivotCacheDefinition"):
            for node in find_all(self._package.xml(member).root, "worksheetSource", "rangeSet"):
                dependents.add_examined(
                    attribute(node, "sheet").lower(), attribute(node, "ref") or attribute(node, "name")
                )
        dependents.settle()
        return dependents

    def _read_cells(self, sheet: _Sheet, dependents: Dependents) -> None:
        arrays: list[Area] = []  # Their formula stands only in their first cell.
        for column, row, node in _positions(sheet.file.root):
            kind, formula = node.attributes.get("t"), node.first("f")
            if formula:
                home = area_of(sheet.key, attribute(formula, "ref")) if "ref" in formula.attributes else None
                home = home or Area(sheet.key, column, row, column, row)
                is_shared = attribute(formula, "t") == "shared"
                if not formula.text() or dependents.add_formula(formula.text(), home, is_shared):
                    sheet.results.append(node)
                if attribute(formula, "t") == "array":
                    arrays = [each for each in [*arrays, home] if each.bottom >= row]
            elif any(each.left <= column <= each.right and row <= each.bottom for each in arrays):
                sheet.results.append(node)
            elif kind in ("s", "str", "inlineStr") and (content := self._content(node)):
                sheet.cells[column, row] = _Cell(
                    sheet, column, row, node, content, cell_text.text_of(content)
                )

    def _content(self, cell: Node) -> Node | None:
        value = cell.first("is") or cell.first("v")
        if cell.attributes["t"] != "s" or value is None:
            return value
        index = value.text().strip()
        if not (index.isdecimal() and int(index[:12]) < len(self._strings)):
            raise self._package.refusal(f"the cell {attribute(cell, 'r')} refers to a text that is not there")
        return self._strings[int(index)]

    def _choose_cells(self) -> None:
        uses = {
            cell: self._dependents.use_of(cell.sheet.key, cell.column, cell.row) for cell in self._cells()
        }
        self._compared = [cell for cell, use in uses.items() if use]
        self._dependents.add_criteria(c.text for c in self._compared if _LIKE_A_CRITERION.search(c.text))
        named = {
            cell
            for each in self._tables
            for _, cell in each.header()
            if cell.text.lower() in each.table.named
        }
        fixed = {cell.text.lower() for cell in self._compared if uses[cell] == Use.EXAMINED or cell in named}
        kept = []
        chosen, codes = self._by_columns()
        for cell, use in uses.items():
            if cell not in chosen:
                continue
            if cell in named or (
                use and (cell.text.lower() in fixed or self._dependents.meets_criterion(cell.text))
            ):
                kept += [cell] if any(map(str.isalpha, cell.text)) else []
            else:
                file = self._shared if self._shared and cell.content.name == "si" else cell.sheet.file
                cell.part = cell_text.block(file, cell.content, cell.place, self._proofing, cell in codes)
        self._warn(kept, "the workbook's formulas, rules or pivot tables depend on its text")

    def _by_columns(self) -> tuple[set[_Cell], set[_Cell]]:
        """The cells that the user has asked for, and those that hold codes."""
        source = self._package.source
        texts = [{place: cell.text for place, cell in sheet.cells.items()} for sheet in self._sheets]

        def cells_at(places: Iterable[Iterable[Place]]) -> set[_Cell]:
            return {sheet.cells[at] for sheet, own in zip(self._sheets, places, strict=True) for at in own}

        chosen = chosen_cells(texts, source.columns, source.name) if source.columns else texts
        return cells_at(chosen), cells_at(map(short_codes, texts))

    def _warn(self, cells: Sequence[_Cell], reason: str) -> None:
        if cells:
            source, more = self._package.source, f" (and {len(cells) - 1:,} more)" if len(cells) > 1 else ""
            source.warn(
                f"{source.name}, {cells[0].place}{more}: {cells[0].text[:40]!r} is kept, because {reason}."
            )

    def _add_notes(self, sheet: _Sheet) -> None:
        package = self._package
        for member in filter(package.is_new, package.related(sheet.member, "comments", "threadedComment")):
            file, changes = package.xml(member), []
            for note in find_all(file.root, "comment", "threadedComment"):
                place = f"note on {sheet.title}!{attribute(note, 'ref')}"
                for text in note.elements("text"):
                    if note.name == "comment":
                        block = cell_text.block(file, text, place, self._proofing)
                        changes.append(Replacement(text.content_start, text.content_end, [block]))
                    elif not note.first("mentions"):  # They count characters.
                        changes.append(plain_content(file, text, place))
            package.add_xml(member, file, file.spliced(changes))

    def _add_drawings(self, sheet: _Sheet) -> None:
        package = self._package
        for member in filter(package.is_new, package.related(sheet.member, "drawing")):
            charts = filter(package.is_new, package.related(member, "chart", "chartEx"))
            places = {member: sheet.title} | {
                name: f"{sheet.title}, chart {n}" for n, name in enumerate(charts, 1)
            }
            for name, place in places.items():
                file = package.xml(name)
                changes = list(drawing.replacements(file, file.root, place, self._proofing))
                drawing.add_member(package, name, file, changes, self._proofing)

    def _write(self, translations: Translations, target: str | None) -> dict[str, bytes]:
        new: dict[_Cell, _NewText] = {}
        for cell in self._cells():
            if cell.part and any(translations[each] != each.segment for each in passages_in([cell.part])):
                xml = render([cell.part], translations)
                new[cell] = _NewText(xml, cell_text.text_in(xml))
        self._drop_unsafe(new)
        changes: dict[str, list[Replacement]] = defaultdict(list)
        self._write_cells(new, changes)
        self._write_results(new, changes)
        files = {self._name: self._file} | ({self._shared_name: self._shared} if self._shared else {})
        for table in self._tables:
            files[table.member] = table.file
            changes[table.member] += table.labels(new)
        for sheet in self._sheets:
            files[sheet.member] = sheet.file
            if target and self._proofing.turns(target):
                direction = {"rightToLeft": str(int(is_right_to_left(target)))}
                views = find_all(sheet.file.root, "sheetView")
                changes[sheet.member] += [retagged(sheet.file, view, direction) for view in views]
        return {
            name: files[name].encode(edited(files[name], edits)) for name, edits in changes.items() if edits
        }

    def _drop_unsafe(self, new: dict[_Cell, _NewText]) -> None:
        """Takes out the translations that would change what the workbook calculates, or damage it."""
        headers = [[cell for _, cell in each.header()] for each in self._tables]
        keys = {*self._compared, *(cell for header in headers for cell in header)}
        unsafe = [
            cell
            for cell, (_, text) in new.items()
            if (_LIKE_A_FORMULA.match(text) and text.lstrip()[0] != cell.text.lstrip()[0])
            or len(text) > (max(_LONGEST_KEY, len(cell.text)) if cell in keys else _LONGEST_TEXT)
        ]
        unsafe += [
            cell
            for cell in self._compared
            if cell in new
            and (_LIKE_A_CRITERION.search(new[cell].text) or self._dependents.meets_criterion(new[cell].text))
        ]
        dropped = []
        while True:  # A text that goes back to its source may then meet another's translation.
            dropped += [cell for cell in dict.fromkeys(unsafe) if new.pop(cell, None)]
            unsafe = [cell for cells in [self._compared, *headers] for cell in _confused(cells, new)]
            if not unsafe:
                break
        self._warn(dropped, "its translation would change what the workbook calculates")

    def _write_cells(self, new: dict[_Cell, _NewText], changes: dict[str, list[Replacement]]) -> None:
        """Cells that shared a string may now differ. The first keeps it, and the others get their own."""
        sharing: dict[Node, list[_Cell]] = defaultdict(list)
        for cell in self._cells():
            if cell.content.name == "si":
                sharing[cell.content].append(cell)
            elif cell in new:
                changes[cell.sheet.member].append(_with_content(cell.content, new[cell].xml))
        if self._shared is None:
            return
        added: dict[str, int] = {}
        for string, cells in sharing.items():
            first = new.get(cells[0]) if all(cell in new for cell in cells) else None
            changes[self._shared_name] += [_with_content(string, first.xml)] if first else []
            for cell in cells:
                if cell in new and new[cell] != first and (value := cell.node.first("v")):
                    index = added.setdefault(new[cell].xml, len(self._strings) + len(added))
                    changes[cell.sheet.member].append(_with_content(value, str(index)))
        if added:
            root, prefix = self._shared.root, self._shared.prefix(self._shared.root)
            strings = "".join(f"<{prefix}si>{xml}</{prefix}si>" for xml in added)
            count = {"uniqueCount": str(len(self._strings) + len(added))}
            end = self._strings[-1].end
            changes[self._shared_name] += [
                retagged(self._shared, root, count),
                Replacement(end, end, [strings]),
            ]

    def _write_results(self, new: dict[_Cell, _NewText], changes: dict[str, list[Replacement]]) -> None:
        """A viewer shows the results that were saved. Excel is asked to calculate them anew."""
        texts = {cell.text: written.text for cell, written in new.items()}
        is_stale = False
        for sheet in self._sheets:
            for node in sheet.results:
                value = node.first("v")
                if value and node.attributes.get("t") == "str":
                    is_stale, text = True, cell_text.text_of(value)
                    if text in texts and not self._dependents.meets_criterion(text):
                        changes[sheet.member].append(_with_content(value, cell_text.serialised(texts[text])))
        if is_stale and new:
            changes[self._name].append(self._recalculation())

    def _recalculation(self) -> Replacement:
        root = self._file.root
        if settings := root.first("calcPr"):
            return retagged(self._file, settings, {"fullCalcOnLoad": "1"})
        end = max(node.end for node in root.elements() if node.name in _BEFORE_CALCULATION)
        return Replacement(end, end, [f'<{self._file.prefix(root)}calcPr fullCalcOnLoad="1"/>'])


def _positions(sheet: Node) -> Iterator[tuple[int, int, Node]]:
    """Each cell with its column and row. One that does not state them follows the one before."""
    row = 0
    for line in (line for data in sheet.elements("sheetData") for line in data.elements("row")):
        stated, column = line.attributes.get("r", ""), 0
        row = int(stated[:7]) if stated.isdecimal() else row + 1
        for node in line.elements("c"):
            column = column_number(node.attributes.get("r", "")) or column + 1
            yield column, row, node


def _with_content(node: Node, xml: str) -> Replacement:
    return Replacement(node.content_start, node.content_end, [xml])


def _confused(cells: Sequence[_Cell], new: dict[_Cell, _NewText]) -> list[_Cell]:
    """The translated cells that were equal to another and no longer are, or the other way round."""
    pairs = {
        cell: (cell.text.lower(), (new[cell].text if cell in new else cell.text).lower()) for cell in cells
    }
    distinct = set(pairs.values())
    sources, results = Counter(old for old, _ in distinct), Counter(now for _, now in distinct)
    return [
        cell for cell, (old, now) in pairs.items() if cell in new and (sources[old] > 1 or results[now] > 1)
    ]
