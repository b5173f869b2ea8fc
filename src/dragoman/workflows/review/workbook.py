"""A review as an Excel workbook, for anyone who has a spreadsheet."""

import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from dragoman.documents.formats import MOST_UNPACKED
from dragoman.errors import DragomanError, missing_extra
from dragoman.workflows.inputs import read_whole
from dragoman.workflows.review.rows import ReviewRow, source_digest

try:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment, Font
    from openpyxl.worksheet.datavalidation import DataValidation
except ModuleNotFoundError as error:
    raise missing_extra("A review in a workbook", "documents") from error

_LONGEST_CELL = 32_767
_WIDTHS = {
    "Source": 50,
    "Translation": 50,
    "Approved": 12,
    "Reason": 40,
    "Earlier translation": 35,
    "Place": 30,
    "Language": 12,
    "ID": 14,
}
_NEEDED = ("id", "source", "translation")
_SEALED = ("reason", "earlier translation")
"""Nothing in these is imported. An ID ends in their digests, so that an edit of one is noticed."""
_NO = ("", "no", "n", "false", "0", "-", "não", "nao", "non", "nein", "нет", "否")
_ESCAPE_LIKE = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")


def content(rows: Sequence[ReviewRow], source_language: str) -> bytes:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Review")
    sheet.freeze_panes, sheet.auto_filter.ref = "A2", f"A1:H{len(rows) + 1}"
    for letter, width in zip("ABCDEFGH", _WIDTHS.values(), strict=True):
        sheet.column_dimensions[letter].width = width
    prompt = "Type yes if the translation is right as it is. One that you correct needs no mark."
    choice = DataValidation(
        "list", '"yes,no"', showInputMessage=True, prompt=prompt, sqref=f"C2:C{len(rows) + 2}"
    )
    sheet.data_validations.append(choice)
    wrapped, bold = Alignment(wrap_text=True, vertical="top"), Font(bold=True)

    def cell(text: str, is_heading: bool = False) -> Any:
        """It is text whatever it starts with, and so is what a reviewer types there."""
        made = WriteOnlyCell(sheet, _ESCAPE_LIKE.sub("_x005F_", text) or None)
        made.data_type, made.number_format, made.alignment = "s", "@", wrapped
        if is_heading:
            made.font = bold
        return made

    sheet.append([cell(heading, is_heading=True) for heading in _WIDTHS])
    for row in rows:
        sealed = row.reason, row.earlier[:_LONGEST_CELL]
        id = ".".join([row.id, *map(_seal, sealed)])
        texts = row.source, row.translation, "", *sealed, row.place, row.language, id
        sheet.append(list(map(cell, texts)))
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _seal(text: str) -> str:
    return source_digest(text)[:4]


def read(path: Path) -> list[ReviewRow]:
    """From every sheet that has the headings, in any order of rows and columns."""
    data = io.BytesIO(read_whole(path))
    try:
        if sum(each.file_size for each in zipfile.ZipFile(data).infolist()) > MOST_UNPACKED:
            raise ValueError("it unpacks to over 1 GB")
        with warnings.catch_warnings(action="ignore"):  # They are of styles that it would not save again.
            book = openpyxl.load_workbook(data, read_only=True, data_only=True)
            sheets = [list(_rows(sheet)) for sheet in book.worksheets]
    except Exception as error:  # The library lets through whatever its parsers raise.
        raise DragomanError(
            f"{path} cannot be read as a workbook ({error}). Save it again as .xlsx."
        ) from error
    if not any(sheets):
        raise DragomanError(
            f"{path} has no sheet with the headings ID, Source and Translation. Put them back."
        )
    return [row for rows in sheets for row in rows if row]


def holds_notes(path: Path) -> bool:
    """Whether a readable workbook has comments, or text in a column, row or sheet of someone's own."""
    data = io.BytesIO(read_whole(path))
    if any(re.match(r"(?i)xl/.*comment", name) for name in zipfile.ZipFile(data).namelist()):
        return True
    with warnings.catch_warnings(action="ignore"):
        return any(map(_has_notes, openpyxl.load_workbook(data, read_only=True).worksheets))


def _has_notes(sheet: Any) -> bool:
    """A title above the headings is none."""
    known, headings, has_text = {heading.lower() for heading in _WIDTHS}, list[str](), False
    sheet.reset_dimensions()
    for values in sheet.iter_rows(values_only=True):
        names = ["" if value is None else str(value).strip().lower() for value in values]
        filled = {heading for heading, text in itertools.zip_longest(headings, names) if text}
        has_text = has_text or bool(filled)
        if set(_NEEDED) <= set(names):
            headings = names
        elif headings and filled and not (filled <= known and "id" in filled):
            return True
    return has_text and not headings


def _rows(sheet: Any) -> Iterator[ReviewRow | None]:
    """None stands for the headings."""
    headings: list[str] = []
    sheet.reset_dimensions()
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        texts = ["" if value is None else str(value) for value in values]
        cells = dict(zip(headings, texts, strict=False))
        names = [text.strip().lower() for text in texts]
        if set(_NEEDED) <= set(names):  # A sort may have taken them along.
            headings = names
            yield None
        elif any(cells.get(name) for name in ("id", "translation")):
            id, source, translation, language = (cells.get(name, "") for name in (*_NEEDED, "language"))
            id, *seals = id.strip().split(".")
            sealed = zip((cells.get(name, "") for name in _SEALED), seals, strict=False)
            remark = " ".join(text for text, seal in sealed if _seal(text) not in (seal, ""))
            is_approved = cells.get("approved", "").strip().lower() not in _NO
            place = f"row {number} ({cells['place']})" if cells.get("place") else f"row {number}"
            yield ReviewRow(id, language, place, source, translation, is_approved=is_approved, remark=remark)
