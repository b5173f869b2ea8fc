"""In a workbook or a slide, codes stay, and `--columns` chooses the cells."""

import io

import openpyxl
import pytest
from support.samples import SAMPLES
from support.segments import translated_bytes

from dragoman import DragomanError, Translator, translate_file
from dragoman.text.spans import find_spans

SHEETS = {
    "Stock": [["Our stock"], ["Name", "Note", "State"], ["red box", "small", "new"], ["lid", "new", 3]],
    "More": [["Note", "Other"], ["large", "old"]],
}


def workbook(sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def cells(content):
    book = openpyxl.load_workbook(io.BytesIO(content))
    return [value for sheet in book for row in sheet.values for value in row if value is not None]


def marked(segment):
    return tuple(f"{part} too" for part in segment)


def changed(sheets, columns=()):
    before = workbook(sheets)
    pairs = zip(
        cells(before), cells(translated_bytes(before, "a.xlsx", marked, columns=columns)), strict=True
    )
    return [old for old, new in pairs if old != new]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (["note"], ["small", "new", "large"]),
        (["Name", "Other"], ["red box", "lid", "old"]),
        (["C"], ["State", "new"]),
        (["3", "Name"], ["State", "red box", "new", "lid"]),
    ],
)
def test_only_the_chosen_columns_are_translated(columns, expected):
    assert changed(SHEETS, columns) == expected


@pytest.mark.parametrize("column", ["Notes", "9", "ZZ", "0"])
def test_an_unknown_column_is_refused_with_the_headings(column):
    with pytest.raises(DragomanError, match=rf"no column '{column}'.*'Name', 'Note', 'State', 'Other'"):
        changed(SHEETS, ["Name", column])


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (["Country", "NO", "IT"], ["Country"]),
        (["Country", "CAN", "ARE", "PER"], ["Country"]),
        (["Paid", "YES", "NO"], ["Paid", "YES", "NO"]),
        (["AGE", "young", "old"], ["AGE", "young", "old"]),
    ],
)
def test_a_column_tells_short_codes_from_words(column, expected):
    assert changed({"Data": [[text] for text in column]}) == expected


@pytest.mark.parametrize(
    "text", ["24-HOUR CARE", "The 3RD decade was faced.", "A G7 in the 1990s", "It cost USD3.50", "deadbeef"]
)
def test_words_and_numbers_are_no_codes(text):
    assert find_spans(text) == []


@pytest.mark.slow
def test_codes_come_through_a_real_model(firefox_en_pt, tmp_path):
    translator, id = Translator(firefox_en_pt), "04191ea8-5c73-4215-a1d3-1cfb43aaaf12"
    codes = ["BOX-12", "NO", "HAT12", "12-BOX", "RED-CAR-7", id]
    (tmp_path / "a.xlsx").write_bytes(
        workbook({"Data": [["Code", "Text"], *([each, "The dog"] for each in codes)]})
    )
    translate_file(translator, tmp_path / "a.xlsx", tmp_path / "b.xlsx")
    assert cells((tmp_path / "b.xlsx").read_bytes())[2::2] == codes
    translate_file(translator, tmp_path / "a.xlsx", tmp_path / "c.xlsx", columns=["Text"])
    header, texts = (
        cells((tmp_path / "c.xlsx").read_bytes())[part] for part in (slice(2), slice(3, None, 2))
    )
    assert header == ["Code", "Text"] and "The dog" not in texts

    sentence = f"Both natural language and {id} can be used to program flexible conversation patterns."
    (tmp_path / "a.pptx").write_bytes(SAMPLES["pptx"].write([sentence, "SHIP BOX-12 TODAY"]))
    translate_file(translator, tmp_path / "a.pptx", tmp_path / "b.pptx")
    first, second = SAMPLES["pptx"].read((tmp_path / "b.pptx").read_bytes())
    assert id in first and "linguagem" in first and "BOX-12" in second and "HOJE" in second


@pytest.mark.slow
def test_no_is_a_word_beside_yes_and_a_code_elsewhere(firefox_en_pt, tmp_path):
    (tmp_path / "a.xlsx").write_bytes(workbook({"Data": [["NO", "YES"], ["DE", "NO"]]}))
    translate_file(Translator(firefox_en_pt), tmp_path / "a.xlsx", tmp_path / "b.xlsx")
    assert cells((tmp_path / "b.xlsx").read_bytes()) == ["NO", "SIM", "DE", "NÃO"]
