import io
import zipfile

import openpyxl
import pytest
import xlsxwriter
from hypothesis import given, strategies
from openpyxl.cell.rich_text import CellRichText
from support.segments import Hostile, by_hand, hostile_texts, sketches, translated_bytes, visible

from dragoman import DragomanError
from dragoman.documents.formats import parse

ROWS = [["Fruit", "State", "Remark"], ["apple", "done", "sweet"], ["pear", "open", "soft"]]


def workbook(fill=lambda book, sheet: None, rows=ROWS, **options):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, options) as book:
        sheet = book.add_worksheet("My data")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
        fill(book, sheet)
    return content.getvalue()


def with_formulas(*formulas):
    def fill(book, sheet):
        book.define_name("States", "='My data'!$B$2:$B$3")
        sheet.write_column("E1", formulas)

    return workbook(fill)


def sheet_of(content, **options):
    return openpyxl.load_workbook(io.BytesIO(content), **options)["My data"]


def texts(content):
    return [cell.value for row in sheet_of(content)["A1:C3"] for cell in row]


def longer(segment):
    return tuple(f"{part}é" if isinstance(part, str) else part for part in segment)


def kept(content):
    return " ".join(text for text in texts(translated_bytes(content, "a.xlsx", longer)) if "é" not in text)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formulas", "expected"),
    [
        (["=SUM(A:C)", "=A2", '=A2&" is "&B2', '=IF(D1>1,A2,"done")'], ""),
        (['=IF(B2="DONE",1,0)'], "done"),
        (['=COUNTIF(B:B,"<>done")'], "done"),
        (['=COUNTIFS(States,"op*",A2:A3,"?pple")'], "apple open"),
        (['=VLOOKUP("pear",A1:C3,3,FALSE)'], "pear"),
        (["=VLOOKUP(A3,'My data'!A1:C3,3,0)", "=INDEX(C:C,MATCH(A2,A:A,0))"], ""),
        (["=VLOOKUP(A3,A2:C3,3)"], "apple pear"),
        (['=_xlfn.XLOOKUP("pear",A2:A3,C2:C3)'], "pear"),
        (["=LEN(C2)", "=SUM(C3)"], "sweet"),
        (["=A2<A3"], "apple pear"),
        (["=B2", "=E1", "=LEFT(E2,2)"], "done"),
        (["=A2&B2", '=IF(E1="appledone",1,0)'], "apple done"),
        (['="do"&"ne"', "=COUNTIF(States,E1)"], "done open"),
        (['=LEN(VLOOKUP("x",A2:B3,2,0))'], "apple done pear open"),
        (['=INDIRECT(A2&"!A1")'], "apple"),
        (['=INDIRECT("B"&2)="done"'], "done"),
        (["=MATCH(A2,[1]Other!A:A,0)"], "apple"),
    ],
)
def test_a_text_is_kept_only_if_a_formula_depends_on_it(formulas, expected):
    before = with_formulas(*formulas)
    assert kept(before) == expected
    after = translated_bytes(before, "a.xlsx", longer)
    written = [cell.value for cell in sheet_of(after)["E"][: len(formulas)]]
    assert [getattr(value, "text", value) for value in written] == formulas
    document = parse(before, "a.xlsx")
    assert bool(document.warnings) == bool(expected)
    assert [p.place for p in parse(after, "a.xlsx").passages] == [p.place for p in document.passages]


def test_a_shared_formula_counts_for_all_of_its_cells():
    archive = zipfile.ZipFile(io.BytesIO(with_formulas("=LEN(C1)")))
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as changed:
        for name in archive.namelist():
            changed.writestr(name, archive.read(name).replace(b"<f>", b'<f t="shared" ref="E1:E2" si="0">'))
    assert kept(content.getvalue()) == "Remark sweet"


@pytest.mark.parametrize(
    ("fill", "expected"),
    [
        (
            lambda _, s: s.data_validation("B2:B9", {"validate": "list", "source": ["done", "open"]}),
            "done open",
        ),
        (lambda _, s: s.data_validation("D2:D9", {"validate": "list", "source": "=$B$2:$B$3"}), ""),
        (
            lambda _, s: s.conditional_format("B2:B3", {"type": "cell", "criteria": "==", "value": '"open"'}),
            "open",
        ),
        (lambda _, s: s.conditional_format("C2:C3", {"type": "formula", "criteria": '=$B2="open"'}), "open"),
        (lambda _, s: (s.autofilter("A1:C3"), s.filter_column_list(0, ["pear"])), "pear"),
    ],
)
def test_rules_and_filters_still_find_their_text(fill, expected):
    assert kept(workbook(fill)) == expected


def test_texts_that_are_compared_stay_equal_or_unequal():
    rows = [["car", "CAR"], ["auto", "bus"], ["bus", "van"], ["tram", "=COUNTIF(A1:A4,B1)+COUNTIF(B1:B3,A1)"]]
    document = parse(workbook(rows=rows), "a.xlsx")
    outputs = ["Auto", "Wagen", "Kfz", "Bus!", "Bus!", "Laster", "laster"]
    sheet = sheet_of(document.render([(text,) for text in outputs]))
    assert [cell.value for row in sheet["A1:B4"] for cell in row][:7] == [
        *("car", "CAR", "Kfz", "Bus!", "Bus!", "van", "tram")
    ]
    assert "My data!A1 (and 3 more)" in document.warnings[0]


def test_a_tables_columns_follow_their_cells_unless_a_formula_names_them():
    def fill(_, sheet):
        sheet.add_table("A1:C3", {"name": "Stock", "columns": [{"header": name} for name in ROWS[0]]})
        sheet.write("E1", '=COUNTIF(Stock[State],"done")')

    sheet = sheet_of(translated_bytes(workbook(fill), "a.xlsx", longer))
    assert (
        sheet.tables["Stock"].column_names
        == [c.value for c in sheet[1][:3]]
        == ["Fruité", "State", "Remarké"]
    )
    assert [cell.value for cell in sheet["B"]] == ["State", "done", "opené"]
    sheet = sheet_of(translated_bytes(workbook(fill), "a.xlsx", lambda _: ("Same",)))
    assert sheet.tables["Stock"].column_names == [cell.value for cell in sheet[1][:3]] == ROWS[0]


def test_a_saved_result_follows_its_cell():
    after = translated_bytes(workbook(lambda _, s: s.write_formula("E1", "=A2", None, "apple")), "a.xlsx")
    assert sheet_of(after, data_only=True)["E1"].value == "APPLE"


def test_cells_that_shared_a_string_may_differ():
    after = translated_bytes(workbook(rows=[["Open"] * 3]), "a.xlsx", by_hand("Offen", "Öffnen", "Offen"))
    assert texts(after)[:3] == ["Offen", "Öffnen", "Offen"]


def test_formatted_text_notes_and_chart_titles():
    def fill(book, sheet):
        bold, raised = book.add_format({"bold": True}), book.add_format({"font_script": 1})
        sheet.write_rich_string("A1", bold, "A big", " room of 20 m", raised, "2")
        sheet.write_comment("A1", "Check this")
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "='My data'!$B$1:$B$2"})
        chart.set_title({"name": "Sales"})
        sheet.insert_chart("D1", chart)

    before = workbook(fill, rows=[])
    assert sketches(before, "a.xlsx") == ["⟨A big⟩ room of 20 ●", "Check this", "Sales"]
    sheet = sheet_of(translated_bytes(before, "a.xlsx", target="ar"), rich_text=True)
    assert isinstance(sheet["A1"].value, CellRichText)
    assert str(sheet["A1"].value) == "A BIG ROOM OF 20 m2"
    assert [run.text for run in sheet["A1"].value if not isinstance(run, str) and run.font.b] == ["A BIG"]
    assert (sheet["A1"].comment.text, sheet.sheet_view.rightToLeft) == ("CHECK THIS", True)


@pytest.mark.parametrize("inline", [False, True])
@given(texts=hostile_texts, random=strategies.randoms())
def test_any_output_stays_text(inline, texts, random):
    model = Hostile(["=1+", "_x0041_", *texts], random)
    after = translated_bytes(workbook(rows=[["Hello"]], constant_memory=inline), "a.xlsx", model)
    cell = sheet_of(after)["A1"]
    assert cell.data_type == "s"
    assert cell.value[0] not in "=+-@"
    assert visible(cell.value).replace("_x005F", "") in ("Hello", *model.words())


def test_another_kind_of_file_is_refused():
    with pytest.raises(DragomanError, match=r"a\.pptx cannot be read as PPTX \(it holds no presentation"):
        parse(workbook(), "a.pptx")


def test_the_source_of_a_pivot_table_is_kept():
    archive, content = zipfile.ZipFile(io.BytesIO(workbook())), io.BytesIO()
    relation = b'<Relationship Id="p" Type="a/pivotCacheDefinition" Target="cache.xml"/></Relationships>'
    with zipfile.ZipFile(content, "w") as changed:
        changed.writestr("xl/cache.xml", '<cache><worksheetSource ref="A1:B3" sheet="My data"/></cache>')
        for name in archive.namelist():
            changed.writestr(name, archive.read(name).replace(b"</Relationships>", relation))
    assert sketches(content.getvalue(), "a.xlsx") == ["Remark", "sweet", "soft"]
