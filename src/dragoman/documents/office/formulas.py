"""What a spreadsheet's formula does with the text of the cells that it reads. Nothing is calculated."""

import enum
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

LAST_COLUMN, LAST_ROW = 1 << 14, 1 << 20


class Use(enum.IntEnum):
    IGNORED = 0
    SHOWN = 1
    """The text may be the formula's result."""
    JOINED = 2
    """It may be a part of the result."""
    COMPARED = 3
    """It is only tested for being equal to another, in any case."""
    EXAMINED = 4
    """Its letters matter: it is cut, measured, sorted, or given to a function that is not known here."""


class Area(NamedTuple):
    """Columns and rows count from 1, and the last are included. `sheet` is in lower case, or "" for all."""

    sheet: str
    left: int = 1
    top: int = 1
    right: int = LAST_COLUMN
    bottom: int = LAST_ROW


Read = tuple[Area, Use]


@dataclass
class Reads:
    areas: list[Read] = field(default_factory=list)
    literals: set[str] = field(default_factory=set)
    makes_text: bool = False
    """It may come by a text that stands in no cell of this workbook, and is no literal either."""


_CELL = r"\$?[A-Z]{1,3}\$?\d{1,7}"
_TOKEN = re.compile(
    rf"""(?P<literal>"(?:[^"]|"")*+")
      | (?:_xl\w+\.)*(?P<function>[\w.]*+)\(
      | (?P<book>\[\d+\])?(?:(?P<sheet>'(?:[^']|'')*+'|[\w.]++(?::[\w.]++)?|(?<=\]))!)?
        (?: (?P<range>{_CELL}(?::{_CELL})?|\$?[A-Z]{{1,3}}:\$?[A-Z]{{1,3}}|\$?\d{{1,7}}:\$?\d{{1,7}})
            (?![\w.(\[])
          | (?P<name>[\w.\\]*+\[(?:'.|[^\[\]]|\[(?:'.|[^\[\]])*+\])*+\]|[\w.\\]++) )
      | <> | [<>]=? | [=&,){{}}]""",
    re.VERBOSE,
)
_END = re.compile(r"(\$?)([A-Z]*)(\$?)(\d*)")
_OPERATORS = {"&": Use.JOINED, "=": Use.COMPARED, "<>": Use.COMPARED}
_OPERATORS |= dict.fromkeys(("<", ">", "<=", ">="), Use.EXAMINED)
_I, _S, _J, _C, _E = Use
# The use of each argument. The last stands for all that follow.
_FUNCTIONS = {
    name: uses
    for names, uses in {
        """SUM SUMPRODUCT PRODUCT AVERAGE MEDIAN MIN MAX LARGE SMALL RANK STDEV SUBTOTAL COUNT COUNTA
        ROUND ROUNDUP ROUNDDOWN INT ABS MOD SQRT POWER DATE YEAR MONTH DAY WEEKDAY EDATE EOMONTH DAYS N ROW
        COLUMN ROWS COLUMNS COUNTBLANK ISBLANK ISTEXT ISNUMBER ISERROR ISERR ISNA AND OR NOT""": (_I,),
        "IF CHOOSE": (_I, _S),
        "IFS IFERROR IFNA TRANSPOSE SINGLE T": (_S,),
        "INDEX FILTER OFFSET": (_S, _I),
        "CONCAT CONCATENATE TEXTJOIN": (_J,),
        "COUNTIF COUNTIFS SWITCH UNIQUE": (_C,),
        "SUMIF AVERAGEIF MATCH XMATCH": (_C, _C, _I),
        "SUMIFS AVERAGEIFS MAXIFS MINIFS": (_I, _C),
        "VLOOKUP HLOOKUP": (_C, _S, _I),
        "XLOOKUP": (_C, _C, _S, _S, _I),
        "HYPERLINK": (_E, _S),
    }.items()
    for name in names.split()
} | {"": (_S,)}
# Which argument says that a search is exact, and whether it is without one. Other searches need an order.
_SEARCHES = {
    "MATCH": (2, False),
    "XMATCH": (2, True),
    "XLOOKUP": (4, True),
    "VLOOKUP": (3, False),
    "HLOOKUP": (3, False),
}
_DEEPEST = 100


@dataclass
class _Argument:
    start: int
    areas: list[Read] = field(default_factory=list)
    use: Use = Use.SHOWN
    text: str = ""


def area_of(sheet: str, reference: str, spread: tuple[int, int] | None = (0, 0)) -> Area:
    """`spread` is how many more columns and rows share the formula. With None, it may stand anywhere."""
    columns, rows = [], []
    for end in reference.upper().split(":"):
        found = _END.match(end)
        assert found
        column = column_number(found[2])
        columns += _reach(column, bool(found[1]), spread[0] if spread else None, LAST_COLUMN)
        is_fixed = bool(found[3] if column else found[1])
        rows += _reach(int(found[4][:7] or 0), is_fixed, spread[1] if spread else None, LAST_ROW)
    return Area(sheet, min(columns), min(rows), max(columns), max(rows))


def column_number(cell: str) -> int:
    """Of a cell such as AB12, or 0 if it has no letters."""
    letters = cell.rstrip("0123456789")[:3].upper()
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _reach(number: int, is_fixed: bool, more: int | None, last: int) -> list[int]:
    if number and is_fixed:
        return [number]
    return [number, number + more] if number and more is not None else [1, last]


def analyse(formula: str, sheet: str, spread: tuple[int, int] | None, named: Callable[[str], Reads]) -> Reads:
    """`named` gives what a defined name or a reference to a table stands for."""
    reads = Reads()
    calls: list[tuple[str, list[_Argument]]] = [("", [_Argument(0)])]
    for token in _TOKEN.finditer(formula):
        argument = calls[-1][1][-1]
        if token["literal"]:
            reads.literals.add(token[0][1:-1].replace('""', '"'))
        elif token["function"] is not None or token[0] == "{":
            function = (token["function"] or "").upper() if len(calls) < _DEEPEST else "?"
            calls.append((function, [_Argument(token.end())]))
        elif token["book"] or (token["sheet"] or "").startswith("'["):
            reads.makes_text = True
        elif token["range"]:
            argument.areas.append((area_of(_sheet(token["sheet"], sheet), token["range"], spread), Use.SHOWN))
        elif token["name"]:
            found = named(token["name"])
            argument.areas += found.areas
            reads.makes_text |= found.makes_text
        elif token[0] in _OPERATORS:
            reads.makes_text |= token[0] == "&"
            argument.use = max(argument.use, _OPERATORS[token[0]])
        else:
            argument.text = formula[argument.start : min(token.start(), argument.start + 20)]
            if token[0] == ",":
                calls[-1][1].append(_Argument(token.end()))
            elif len(calls) > 1:
                areas = _called(*calls.pop(), reads)
                calls[-1][1][-1].areas += areas
    reads.areas = [read for function, arguments in calls for read in _called(function, arguments, reads)]
    return reads


def _sheet(written: str | None, own: str) -> str:
    if written is None:
        return own
    name = written[1:-1].replace("''", "'") if written.startswith("'") else written
    return "" if ":" in name else name.lower()  # Jan:Dec!A1


def _called(function: str, arguments: list[_Argument], reads: Reads) -> list[Read]:
    uses = _FUNCTIONS.get(function, (Use.EXAMINED,))
    reads.makes_text |= function not in _FUNCTIONS or uses == (Use.JOINED,)
    comparing = Use.COMPARED if _is_exact(function, arguments) else Use.EXAMINED
    result: list[Read] = [(Area(""), Use.SHOWN)] if function == "INDIRECT" else []
    for index, argument in enumerate(arguments):
        areas, use = used(argument.areas, argument.use), uses[min(index, len(uses) - 1)]
        if function in ("VLOOKUP", "HLOOKUP") and index == 1:
            result += used([(_keys(area, function), old) for area, old in areas], comparing)
        elif function == "OFFSET":
            areas = [(Area(area.sheet) if old < Use.COMPARED else area, old) for area, old in areas]
        elif function in ("SWITCH", "UNIQUE"):
            result += areas
        result += used(areas, comparing if use == Use.COMPARED else use)
    return list(dict.fromkeys(result))


def _is_exact(function: str, arguments: list[_Argument]) -> bool:
    index, by_default = _SEARCHES.get(function, (len(arguments), True))
    if index >= len(arguments):
        return by_default
    return arguments[index].text.strip().upper() in ("", "0", "FALSE", "FALSE()")


def _keys(table: Area, function: str) -> Area:
    return table._replace(right=table.left) if function == "VLOOKUP" else table._replace(bottom=table.top)


def used(areas: Iterable[Read], use: Use) -> list[Read]:
    """What becomes of an expression's reads when its value is put to `use`."""
    return [
        (area, old if old >= Use.COMPARED else max(old, use))
        for area, old in areas
        if use or old >= Use.COMPARED
    ]
