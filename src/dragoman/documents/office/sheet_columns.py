"""What a sheet's columns tell of their cells: which the user has chosen, and which hold codes."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from dragoman.documents.headings import HEADER_ROWS, columns_error, folded
from dragoman.documents.office.formulas import column_number

Place = tuple[int, int]
"""A column and a row, each from 1."""
Texts = Mapping[Place, str]
"""The cells of one sheet that hold text, row by row."""

_LETTERS = re.compile("[A-Z]{1,3}")
_SHORT_CODE = re.compile("[A-Z]{2,3}")
_ANSWERS = {"YES", "OUI", "SIM", "SÍ", "SÌ", "NEIN", "NEE", "OFF"}  # Beside these, NO and ON are words.


def chosen_cells(sheets: Sequence[Texts], columns: Sequence[str], name: str) -> list[set[Place]]:
    """For each sheet, the cells below a heading in `columns`, or in a column of that letter or number."""
    headers = [_header(texts, {folded(column) for column in columns}) for texts in sheets]
    named = {folded(texts[at]) for texts, header in zip(sheets, headers, strict=True) for at in header}
    whole = set()
    for column in (column for column in columns if folded(column) not in named):
        number = (
            int(column[:9]) if column.isdecimal() else _LETTERS.fullmatch(column) and column_number(column)
        )
        if not any(at[0] == number for texts in sheets for at in texts):
            headings = dict.fromkeys(texts[at] for texts in sheets for at in _header(texts))
            fault = f"{name} has no column {column!r} with text in it."
            raise columns_error(fault, list(headings), "letters or numbers from 1")
        whole.add(number)
    return [
        {(column, row) for column, row in texts if column in whole or row > tops.get(column, row)}
        for texts, tops in zip(sheets, map(dict, headers), strict=True)
    ]


def _header(texts: Texts, wanted: Collection[str] | None = None) -> list[Place]:
    """The first row with the most `wanted` headings, or else the most texts. A title may precede it."""
    rows = defaultdict(list)
    for place, text in texts.items():
        if place[1] <= HEADER_ROWS and (wanted is None or folded(text) in wanted):
            rows[place[1]].append(place)
    return max(rows.values(), key=len, default=[])


def short_codes(texts: Texts) -> set[Place]:
    """Two capitals alone are a code, as NO is Norway's. So are three, in a column of codes: CAN, ARE."""
    columns: dict[int, dict[Place, str]] = defaultdict(dict)
    for place, text in texts.items():
        columns[place[0]][place] = text.strip()
    found = set()
    for cells in columns.values():
        values = set(cells.values())
        if _ANSWERS.isdisjoint(values):
            codes = {value for value in values if _SHORT_CODE.fullmatch(value)}
            is_of_codes = len(codes) > 1 and len(values - codes) <= 1 + len(codes) // 10
            found |= {at for at, text in cells.items() if text in codes and (is_of_codes or len(text) == 2)}
    return found
