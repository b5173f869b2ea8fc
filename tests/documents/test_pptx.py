import io

import openpyxl
import pptx
import pytest
from hypothesis import given, strategies
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.opc.package import Part
from pptx.opc.packuri import PackURI
from pptx.oxml.ns import nsdecls
from support.segments import Hostile, by_hand, hostile_texts, sketches, translated_bytes, visible

from dragoman.documents.formats import parse

BOX = (0, 0, 4_000_000, 2_000_000)


def saved(presentation):
    content = io.BytesIO()
    presentation.save(content)
    return content.getvalue()


def with_runs(*runs):
    presentation = pptx.Presentation()
    slide = presentation.slides.add_slide(presentation.slide_layouts[6])
    paragraph = slide.shapes.add_textbox(*BOX).text_frame.paragraphs[0]
    for text, attributes in runs:
        run = paragraph.add_run()
        run.text = text
        run._r.get_or_add_rPr().attrib.update({"lang": "en-US"} | attributes)
    return saved(presentation)


def paragraph_of(content):
    return pptx.Presentation(io.BytesIO(content)).slides[0].shapes[0].text_frame.paragraphs[0]


def test_all_that_a_slide_shows_is_translated_in_the_order_of_the_slides():
    presentation = pptx.Presentation()
    last, slide = (presentation.slides.add_slide(presentation.slide_layouts[5]) for _ in range(2))
    order = presentation.slides._sldIdLst
    order.append(order[0])
    last.shapes.title.text, slide.shapes.title.text = "The end", "Our year"
    slide.shapes.add_table(1, 1, *BOX).table.cell(0, 0).text = "A cell"
    slide.shapes.add_group_shape().shapes.add_textbox(*BOX).text = "Grouped"
    data = CategoryChartData()
    data.categories = ["North", "South"]
    data.add_series("Sales", (1, 2))
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, *BOX, data).chart.chart_title.text_frame.text = "By region"
    slide.notes_slide.notes_text_frame.text = "Speak slowly."
    before = saved(presentation)
    expected = [
        "Our year",
        "A cell",
        "Grouped",
        "By region",
        "Sales",
        "North",
        "South",
        "Speak slowly.",
        "The end",
    ]
    assert sketches(before, "a.pptx") == expected
    assert parse(before, "a.pptx").passages[0].place == "slide 1, Title 1, paragraph 1"

    slide = pptx.Presentation(io.BytesIO(translated_bytes(before, "a.pptx", target="de"))).slides[0]
    title, table, group, frame = slide.shapes
    chart = frame.chart
    found = [title.text, table.table.cell(0, 0).text, group.shapes[0].text, chart.chart_title.text_frame.text]
    found += [chart.series[0].name, *chart.plots[0].categories, slide.notes_slide.notes_text_frame.text]
    assert found == [text.upper() for text in expected[:-1]]
    sheet = openpyxl.load_workbook(io.BytesIO(chart.part.chart_workbook.xlsx_part.blob)).active
    assert list(sheet.values) == [(None, "SALES"), ("NORTH", 1), ("SOUTH", 2)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([("Mis", {"err": "1"}), ("takes", {"dirty": "0"})], "Mistakes"),
        ([("About 10", {}), ("6 ", {"baseline": "30000"}), ("cells", {})], "About ● cells"),
        ([("Drink H", {}), ("2", {"baseline": "-25000"}), ("O now", {})], "Drink ● now"),
        (
            [("She said to all", {}), (" bon appétit ", {"lang": "fr-FR"}), ("today", {})],
            "She said to all ● today",
        ),
    ],
)
def test_runs_are_joined_and_signs_are_no_prose(runs, expected):
    before = with_runs(*runs)
    assert sketches(before, "a.pptx") == [expected]
    assert sketches(translated_bytes(before, "a.pptx", target="de"), "a.pptx") == [expected.upper()]


def test_formatting_language_and_direction():
    before = with_runs(("Turn ", {}), ("the light", {"b": "1"}), (" off, please.", {}))
    paragraph = paragraph_of(translated_bytes(before, "a.pptx", by_hand("כבו את @0האור@1"), "he"))
    assert [(run.text, run.font.bold, run._r.rPr.get("lang")) for run in paragraph.runs] == [
        ("כבו את ", None, "he"),
        ("האור", True, "he"),
    ]
    assert paragraph._p.pPr.get("rtl") == "1"


@given(hostile_texts, strategies.randoms())
def test_any_output_stays_text(texts, random):
    model = Hostile(texts, random)
    after = translated_bytes(with_runs(("One ", {}), ("two", {"i": "1"})), "a.pptx", model, "de")
    assert visible(paragraph_of(after).text) == model.words()[0]


def test_a_diagram_and_a_description_are_translated():
    presentation = pptx.Presentation(io.BytesIO(with_runs()))
    slide = presentation.slides[0]
    slide.shapes[0]._element.nvSpPr.cNvPr.set("descr", 'A "red" car')
    data = f"<d {nsdecls('a')}><a:p><a:r><a:t>Plan</a:t></a:r></a:p></d>"
    part = Part(PackURI("/ppt/diagrams/data1.xml"), "application/xml", slide.part.package, data.encode())
    slide.part.relate_to(part, RELATIONSHIP_TYPE.DIAGRAM_DATA)
    slide = pptx.Presentation(io.BytesIO(translated_bytes(saved(presentation), "a.pptx"))).slides[0]
    assert slide.shapes[0]._element.nvSpPr.cNvPr.get("descr") == 'A "RED" CAR'
    assert b">PLAN<" in slide.part.part_related_by(RELATIONSHIP_TYPE.DIAGRAM_DATA).blob
