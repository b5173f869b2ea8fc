"""Which cells' text a workbook depends on: through its formulas, rules, filters and pivot tables."""

import bisect
import fnmatch
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from dragoman.documents.office.formulas import Area, Reads, Use, analyse, area_of, used
from dragoman.documents.office.package import attribute, find_all
from dragoman.documents.xml_tree import Node

_COLUMN_NAME = re.compile(r"\[@?((?:'.|[^\[\]])*+)\]")
_CRITERION = re.compile(r"<>|[<>]?=|[<>]|")
_VARYING = re.compile(r'"[^"]*+"|\d++')
_COMPARING_RULES = ("list", "cellIs", "duplicateValues", "uniqueValues")
_MOST_PATTERNS = 1000
_DEEPEST_NAMES = 50


@dataclass
class Table:
    area: Area
    columns: list[str]
    """In lower case."""
    has_header: bool
    named: set[str] = field(default_factory=set)
    """The columns that a formula calls by name."""


@dataclass(eq=False)
class _Group:
    """The formulas of one column that differ only in rows and constants, as filled-down ones do."""

    home: Area | None = None
    areas: dict[tuple[str, int, int, int, Use], Area] = field(default_factory=dict)
    makes_text: bool = False

    def reads(self, *uses: Use) -> list[Area]:
        return [area for key, area in self.areas.items() if key[-1] in uses]


class Dependents:
    """Give it the names and tables, then all that depends on cells, and then `settle` it."""

    def __init__(self, names: Iterable[tuple[str, str]], tables: dict[str, Table]) -> None:
        self._tables = tables
        self._definitions: dict[str, list[str]] = defaultdict(list)
        for name, formula in names:
            self._definitions[name.lower()].append(formula)
        self._names: dict[str, Reads] = {}
        self._depth = 0
        self._groups: dict[object, _Group] = defaultdict(_Group)
        self._homes: dict[str, list[_Group]] = defaultdict(list)
        self._literals: set[str] = set()
        self._patterns: dict[str, re.Pattern[str]] = {}
        self._found: dict[Use, set[Area]] = {Use.COMPARED: set(), Use.EXAMINED: set()}
        self._rows: dict[tuple[Use, str, int], list[int]] = {}
        for name in self._definitions:
            self._named(name)

    def add_formula(self, formula: str, home: Area, is_shared: bool) -> bool:
        """Returns whether its result may hold another cell's text."""
        spread = (home.right - home.left, home.bottom - home.top) if is_shared else (0, 0)
        reads = self._analysed(formula, home.sheet, spread)
        group = self._groups[home.sheet, home.left, _VARYING.sub("", formula)]
        if group.home is None:
            self._homes[home.sheet].append(group)
        group.home = _hull(group.home or home, home)
        self._add(group, reads)
        return any(use < Use.COMPARED for _, use in reads.areas)

    def add_rules(self, root: Node, sheet: str) -> None:
        """The conditional formats, validations and filters of a sheet or a table."""
        for node in find_all(root, "conditionalFormatting", "dataValidation", "autoFilter"):
            places = attribute(node, "sqref") or attribute(node, "ref") or _texts(node, "sqref")
            areas = [area_of(sheet, place) for place in places.split()]
            kinds = [attribute(each, "type") for each in [node, *node.elements()]]
            values = [attribute(each, "val") for each in find_all(node, "filter", "customFilter")]
            self.add_criteria(values)
            group = self._groups[node]
            if values or any(kind in _COMPARING_RULES for kind in kinds):
                self._add(group, Reads([(area, Use.COMPARED) for area in areas]))
            whole = functools.reduce(_hull, areas) if areas else Area(sheet)
            spread = whole.right - whole.left, whole.bottom - whole.top
            for formula in find_all(node, "formula", "formula1", "formula2", "f"):
                reads = self._analysed(formula.text(), sheet, spread)
                self.add_criteria(part.strip() for literal in reads.literals for part in literal.split(","))
                self._add(group, Reads(used(reads.areas, Use.COMPARED), makes_text=reads.makes_text))

    def add_examined(self, sheet: str, reference: str) -> None:
        """`reference` is a range or a name."""
        areas = self._analysed(reference, sheet, (0, 0)).areas
        if table := self._tables.get(reference.lower()):
            table.named.update(table.columns)
        self._add(self._groups[sheet, reference], Reads([(area, Use.EXAMINED) for area, _ in areas]))

    def add_criteria(self, texts: Iterable[str]) -> None:
        """Texts with which a cell may be compared, such as `Done`, `<>Done` and `Do*`."""
        for text in map(str.lower, texts):
            bare = _CRITERION.sub("", text, count=1)
            self._literals |= {text, bare}
            if ("*" in bare or "?" in bare) and bare.strip("*?") and len(self._patterns) <= _MOST_PATTERNS:
                pattern = re.sub(r"~([*?~])|(\[)", lambda found: f"[{found[1] or found[2]}]", bare)
                self._patterns[bare] = re.compile(fnmatch.translate(pattern))

    def meets_criterion(self, text: str) -> bool:
        text = text.lower()
        if text in self._literals or len(self._patterns) > _MOST_PATTERNS:
            return True
        return any(pattern.match(text) for pattern in self._patterns.values())

    def settle(self) -> None:
        """Follows each use back through the formulas that only hand a text on."""
        for group in self._groups.values():
            examined, _ = self._traced(group.reads(Use.EXAMINED))
            compared, is_made = self._traced(group.reads(Use.COMPARED))
            self._found[Use.COMPARED] |= examined | compared
            # No translation of a cell could be equal to a text that a formula has made.
            examined |= compared if is_made or group.makes_text else set()
            self._found[Use.EXAMINED] |= examined - {Area("")}  # Where INDIRECT points is not known.

    def use_of(self, sheet: str, column: int, row: int) -> Use:
        for use in (Use.EXAMINED, Use.COMPARED):
            if (use, sheet, column) not in self._rows:
                areas = (
                    a for a in self._found[use] if a.sheet in ("", sheet) and a.left <= column <= a.right
                )
                self._rows[use, sheet, column] = _bounds(areas)
            if bisect.bisect_right(self._rows[use, sheet, column], row) % 2:
                return use
        return Use.IGNORED

    def _traced(self, areas: list[Area]) -> tuple[set[Area], bool]:
        """With those whose text formulas bring into them; and whether any such formula makes text."""
        found, is_made = set(areas), False
        while areas:
            area = areas.pop()
            for group in self._within(area):
                is_made |= group.makes_text
                new = set(group.reads(Use.SHOWN, Use.JOINED)) - found
                found |= new
                areas += new
        return found, is_made

    def _within(self, area: Area) -> Iterator[_Group]:
        for sheet in [area.sheet] if area.sheet else self._homes:
            for group in self._homes.get(sheet, ()):
                home = group.home or area
                if (
                    home.left <= area.right
                    and area.left <= home.right
                    and home.top <= area.bottom
                    and area.top <= home.bottom
                ):
                    yield group

    def _add(self, group: _Group, reads: Reads) -> None:
        group.makes_text |= reads.makes_text
        for index, (area, use) in enumerate(reads.areas):
            key = (area.sheet, index, area.left, area.right, use)
            group.areas[key] = _hull(group.areas.get(key, area), area)

    def _analysed(self, formula: str, sheet: str, spread: tuple[int, int] | None) -> Reads:
        reads = analyse(formula, sheet, spread, self._named)
        self.add_criteria(reads.literals)
        reads.makes_text |= any(re.match(r"[<>]=?[^\W\d]", literal) for literal in reads.literals)
        return reads

    def _named(self, name: str) -> Reads:
        name = name.lower()
        if "[" in name or name in self._tables:
            return self._in_table(name)
        if name not in self._definitions:
            return Reads()
        if name not in self._names:
            self._names[name] = Reads([(Area(""), Use.SHOWN)])  # For a name that is defined by itself.
            if self._depth < _DEEPEST_NAMES:
                self._depth += 1
                each = [self._analysed(formula, "", None) for formula in self._definitions[name]]
                self._depth -= 1
                areas = list(dict.fromkeys(read for reads in each for read in reads.areas))
                self._names[name] = Reads(areas, makes_text=any(reads.makes_text for reads in each))
        return self._names[name]

    def _in_table(self, reference: str) -> Reads:
        """Such as `Sales[Price]`, `Sales[[#All],[From]:[To]]`, or `[@Price]` within the table."""
        name = reference.partition("[")[0]
        parts = {re.sub("'(.)", r"\1", part) for part in _COLUMN_NAME.findall(reference)}
        reads = Reads()
        for table in (table for key, table in self._tables.items() if name in ("", key)):
            table.named |= parts
            columns = [table.area.left + index for index, each in enumerate(table.columns) if each in parts]
            if columns or name:
                area = table.area._replace(left=min(columns), right=max(columns)) if columns else table.area
                is_whole = not table.has_header or parts & {"#all", "#headers"}
                reads.areas.append((area if is_whole else area._replace(top=area.top + 1), Use.SHOWN))
        return reads


def _texts(node: Node, name: str) -> str:
    return " ".join(each.text() for each in find_all(node, name))


def _hull(a: Area, b: Area) -> Area:
    return Area(
        a.sheet, min(a.left, b.left), min(a.top, b.top), max(a.right, b.right), max(a.bottom, b.bottom)
    )


def _bounds(areas: Iterable[Area]) -> list[int]:
    """The rows at which the areas, taken together, begin and are over, in turn."""
    bounds: list[int] = []
    for top, bottom in sorted((area.top, area.bottom) for area in areas):
        if bounds and top <= bounds[-1]:
            bounds[-1] = max(bounds[-1], bottom + 1)
        else:
            bounds += [top, bottom + 1]
    return bounds
