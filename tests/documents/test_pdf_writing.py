"""Translations on a PDF's pages. pdfminer, which the writer does not use, says where each glyph has gone."""

import io
import itertools
import random
import re
import shutil
import subprocess
import textwrap
from collections import Counter
from typing import NamedTuple

import pytest
from pdfminer.converter import PDFPageAggregator
from pdfminer.fontmetrics import FONT_METRICS
from pdfminer.layout import LTChar, LTContainer
from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
from pdfminer.pdfpage import PDFPage
from pypdf import PdfReader, PdfWriter
from pypdf.generic import StreamObject
from support.pdf_files import pdf, stream

from dragoman.documents.pdf.analysis.pages import read_layout
from dragoman.documents.pdf.fonts.shaping import Fonts
from dragoman.documents.pdf.geometry import Rect
from dragoman.documents.pdf.typesetting.words import Fragment, Text, Word
from dragoman.documents.pdf.writing.pages import write_translation
from dragoman.documents.pdf.writing.saving import save
from dragoman.documents.pdf.writing.streams import as_operands
from dragoman.text.segment import plain_text

PROSE = (
    "the garden needs less work than most people think when it gets six hours of sun and stands close to "
    "the tap where children can water it early in the morning before the wind is up"
)
HELVETICA = FONT_METRICS["Helvetica"][1]


class Glyph(NamedTuple):
    text: str
    page: int
    left: float
    right: float
    baseline: float
    size: float
    font: str
    colour: object


def glyphs_of(content):
    def walk(item):
        if isinstance(item, LTChar):
            yield item
        elif isinstance(item, LTContainer):
            for child in item:
                yield from walk(child)

    return [
        Glyph(c.get_text(), page, c.x0, c.x1, c.matrix[5], c.height, c.fontname, c.graphicstate.ncolor)
        for page, layout in enumerate(unanalysed(content))
        for c in walk(layout)
    ]


def unanalysed(content):
    manager = PDFResourceManager()
    device = PDFPageAggregator(manager)
    for page in PDFPage.get_pages(io.BytesIO(content)):
        PDFPageInterpreter(manager, device).process_page(page)
        yield device.get_result()


def lines_of(glyphs):
    """In the order in which they are painted."""
    return [list(line) for _, line in itertools.groupby(glyphs, lambda g: (g.page, round(g.baseline, 1)))]


def text_of(glyphs):
    return " ".join("".join(glyph.text for glyph in line) for line in lines_of(glyphs))


def ink_of(glyph):
    """Without the sides, which kerning may tuck under a neighbour."""
    _, _, left, right, baseline, size, *_ = glyph
    return left + 0.08 * size, baseline - 0.15 * size, right - 0.08 * size, baseline + 0.7 * size


def found(glyphs, word):
    at = "".join(glyph.text for glyph in glyphs).index(word)
    return glyphs[at : at + len(word)]


def translate(content, change):
    """`change` gets each stretch of text. The result is the file, and the passages that did not fit."""
    writer = PdfWriter(clone_from=io.BytesIO(content))
    layout = read_layout(writer.pages, "a.pdf")
    translated = [
        tuple(change(part) if isinstance(part, str) else part for part in paragraph.segment)
        for paragraph in layout.paragraphs
    ]
    fonts = Fonts(writer, "pt")
    left = write_translation(writer, layout, translated, fonts)
    fonts.embed()
    return save(writer), [plain_text(paragraph.segment) for paragraph in left]


def longer(share):
    """Each word of the result holds an `é`, which no source has."""

    def word(match):
        return "é" + (match[0] * 9)[1 : max(1, round(len(match[0]) * share))]

    return lambda text: re.sub("[A-Za-z]+", word, text)


def width(text, size):
    return sum(HELVETICA[letter] for letter in text) * size / 1000


def block(text, left, top, wide, size=10, align="left"):
    """The operators for a paragraph, and its last baseline."""
    lines = [""]
    for word in text.split():
        if lines[-1] and width(f"{lines[-1]} {word}", size) > wide:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".strip()
    operators = ""
    for number, line in enumerate(lines):
        spare = wide - width(line, size)
        gap = spare / max(1, line.count(" ")) if align == "justify" and number < len(lines) - 1 else 0
        x, y = left + {"right": spare, "centre": spare / 2}.get(align, 0), top - 1.2 * size * number
        operators += f"BT /R {size} Tf {gap:.3f} Tw {x:.2f} {y:.2f} Td ({line}) Tj ET\n"
    return operators.encode(), y


def sentence(rng, count):
    return " ".join(rng.choices(PROSE.split(), k=count)).capitalize() + "."


def everything_in(content):
    """Each object of the file, whether anything refers to it or not."""
    reader = PdfReader(io.BytesIO(content))
    objects = [reader.get_object(number) for number in reader.xref[0] if number]
    return b"".join(
        repr(each).encode() + (each.get_data() if isinstance(each, StreamObject) else b"") for each in objects
    )


def random_page(rng):
    """Columns of paragraphs, tables, pictures and numbers, and the rectangles that no text may touch."""
    content, solid = b"", []
    count = rng.randint(1, 3)
    wide = (540 - 24 * (count - 1)) / count
    for column in range(count):
        left, y, bottom = 36 + column * (wide + 24), 750, rng.choice([40, 500])
        size, align = rng.choice([8, 10, 12]), rng.choice(["left", "justify"])
        while y > bottom + 150:
            kind = rng.choice(["body", "body", "body", "heading", "table", "picture", "number"])
            if kind == "body":
                operators, y = block(sentence(rng, rng.randint(5, 24)), left, y, wide, size, align)
            elif kind == "heading":
                operators, y = block(sentence(rng, 2), left, y - 6, wide, 14, rng.choice(["centre", "right"]))
            elif kind == "number":
                operators, y = block(str(rng.randrange(10**6)), left, y - 6, wide, size, "centre")
            elif kind == "picture":
                operators = b"q %f 0 0 30 %f %f cm /Picture Do Q\n" % (wide / 2, left, y - 24)
                solid.append((left, y - 24, left + wide / 2, y + 6))
                y -= 24
            else:
                operators, high = b"", rng.choice([12, 30])
                for row, cell in itertools.product(range(2), range(2)):
                    x, top = left + cell * wide / 2, y + 6 - row * high
                    operators += b"%f %f %f %f re S\n" % (x, top - high, wide / 2, high)
                    operators += block(sentence(rng, 2), x + 2, top - 9, wide, 8)[0]
                    solid += [(x + at, top - high, x + at, top) for at in (0, wide / 2)]
                    solid += [(x, top - at, x + wide / 2, top - at) for at in (0, high)]
                y -= 2 * high - 6
            content += operators
            y -= rng.choice([18, 22, 40])
    return content, solid


@pytest.mark.parametrize("seed", range(16))
def test_nothing_is_overprinted_lost_or_off_the_page(seed):
    rng = random.Random(seed)
    content, solid = random_page(rng)
    source, change = pdf(content), longer(rng.choice([0.6, 1.1, 1.4, 2.2, 4]))
    output, unfit = translate(source, change)
    before, after = glyphs_of(source), glyphs_of(output)

    expected = Counter(text_of(before).split())
    kept = Counter(" ".join(unfit).split())
    wanted = Counter(change(word) for word in (expected - kept).elements()) + kept
    assert Counter("".join(wanted.elements())) == Counter("".join(text_of(after).split()))
    assert len(unfit) < 5 or change("word") != longer(1.1)("word")

    inks = [ink_of(glyph) for glyph in after]
    inks = sorted(ink for ink, glyph in zip(inks, after, strict=True) if glyph.text.strip())
    assert all(left > 0 and bottom > 0 and right < 612 and top < 792 for left, bottom, right, top in inks)
    for at, ink in enumerate(inks):
        near = itertools.takewhile(lambda other: other[0] < ink[2], itertools.islice(inks, at + 1, None))  # noqa: B023
        for other in (*near, *solid):
            assert not (other[0] < ink[2] and ink[0] < other[2] and other[1] < ink[3] and ink[1] < other[3])


def test_text_grows_then_tightens_then_shrinks_and_at_last_stays():
    text = b"BT /R 10 Tf 102 703 Td (Water the garden early) Tj ET\n"
    cell = b"100 700 %d 12 re S\n" % (width("Water the garden early", 10) + 10)

    def first_glyph(content, words):
        output, unfit = translate(pdf(content), lambda _: words)
        glyph = glyphs_of(output)[0]
        assert (glyph.left, glyph.text) == (pytest.approx(102), "W")
        return round(glyph.size, 1), round((glyph.right - glyph.left) / width("W", glyph.size), 2), unfit

    assert first_glyph(text, "Water the garden early " * 8) == (10, 1, [])
    size, narrowed, _ = first_glyph(cell + text, "Water the gardens earlier")
    assert size == 10 and 0.9 < narrowed < 1
    assert 6 < first_glyph(cell + text, "Water the garden very very early")[0] < 10
    assert first_glyph(cell + text, "Water the garden " * 8) == (10, 1, ["Water the garden early"])


@pytest.mark.parametrize("align", ["left", "right", "centre", "justify"])
def test_alignment_stays(align):
    output, _ = translate(pdf(block(f"{PROSE} {PROSE}.", 150, 700, 312, align=align)[0]), longer(1.3))
    lines = lines_of(glyphs_of(output))
    assert len(lines) > 4 and lines[0][0].baseline == pytest.approx(700)
    for line in lines[:-1]:
        left, right = line[0].left, line[-1].right
        edges = {"left": [left - 150], "right": [right - 462], "centre": [left + right - 612]}
        assert max(map(abs, edges.get(align, [left - 150, right - 462]))) < 0.1


def test_a_forms_labels_do_not_shrink_its_running_text():
    label = b"BT /R 10 Tf 100 500 Td (Name of the family) Tj ET 200 496 90 13 re S 90 494 200 1 re f "
    output, unfit = translate(pdf(block(PROSE[:90], 100, 700, 200)[0] + label), longer(1.4))
    sizes = [
        {round(g.size, 1) for g in glyphs_of(output) if (g.baseline > 600) == up} for up in (True, False)
    ]
    assert not unfit and sizes[0] == {10} and max(sizes[1]) < 10


def test_a_full_column_keeps_one_size():
    rng, content, y = random.Random(1), b"", 750
    while y > 120:
        operators, y = block(sentence(rng, rng.randint(20, 60)), 200, y, 212, align="justify")
        content, y = content + operators, y - 17
    output, unfit = translate(pdf(content + b"190 %d 232 1 re f" % (y + 10)), longer(1.45))
    sizes = {round(glyph.size, 2) for glyph in glyphs_of(output)}
    assert not unfit and len(sizes) == 1 and 8 < min(sizes) < 10


@pytest.mark.parametrize("limit", [b"1 1 0 rg 96 680 130 34 re f 0 g\n", b"96 680 130 34 re W n\n"])
def test_text_stays_on_its_background_and_in_its_clip(limit):
    content = limit + b"BT /R 10 Tf 100 700 Td (Water the garden early) Tj ET\n"
    output, unfit = translate(pdf(content), lambda text: f"{text} " * 3)
    glyphs = glyphs_of(output)
    assert not unfit and text_of(glyphs).count("garden") == 3
    assert all(g.left >= 96 and g.right <= 226 and 681 < g.baseline < 714 - 0.7 * g.size for g in glyphs)


def test_lines_that_are_each_clipped_become_one_paragraph():
    lines = block(PROSE, 100, 700, 200)[0].splitlines()
    clipped = (b"q 90 %d 300 12 re W n %s Q\n" % (697 - 12 * at, line) for at, line in enumerate(lines))
    output, _ = translate(pdf(b"".join(clipped)), longer(1.2))
    data = PdfReader(io.BytesIO(output)).pages[0].get_contents().get_data()
    assert text_of(glyphs_of(output)) == longer(1.2)(PROSE)
    before = data[: data.index(b"100 Tz")].split()
    assert before.count(b"q") == before.count(b"Q")


@pytest.mark.parametrize("bullet", [b"BT /R 10 Tf 88 %d Td (\225) Tj ET\n", b"88 %d 3.5 3.5 re f\n"])
def test_a_list_grows_down_and_takes_its_bullets_along(bullet):
    is_drawn = b" re " in bullet
    items = (
        bullet % (y + is_drawn) + block("Water the garden early", 100, y, 300)[0] for y in (700, 687, 674)
    )
    output, _ = translate(pdf(b"".join(items)), lambda text: f"First {text * 6}")
    glyphs = glyphs_of(output)
    firsts = [glyph.baseline for glyph in glyphs if glyph.text == "F"]
    drawn = [item.y0 - 1 for item in next(unanalysed(output)) if not isinstance(item, LTChar)]
    assert firsts == pytest.approx(drawn or [glyph.baseline for glyph in glyphs if glyph.left < 99])
    assert firsts[1] < 687 and {round(glyph.size) for glyph in glyphs} == {10}


def test_a_long_address_breaks_and_does_not_shrink_its_paragraph():
    address = "https://example.org/" + "gardens/and_beds/" * 4
    glyphs = glyphs_of(translate(pdf(block(PROSE, 400, 700, 150)[0]), lambda text: f"{text} {address}")[0])
    assert {round(glyph.size) for glyph in glyphs} == {10} and address in text_of(glyphs).replace(" ", "")


def test_shading_that_is_painted_line_by_line_hides_nothing():
    lines = (block(PROSE, 100, 700, 200)[0] + block(PROSE, 100, 640, 200)[0]).splitlines()
    shaded = (b"0.9 g 95 %d 220 12 re f 0 g %s\n" % (float(line.split()[7]) - 3, line) for line in lines)
    output, unfit = translate(pdf(b"".join(shaded)), longer(1.3))
    [page] = unanalysed(output)
    assert not unfit
    for earlier, later in itertools.combinations(page, 2):
        if isinstance(earlier, LTChar) and not isinstance(later, LTChar):
            assert not later.y0 < earlier.matrix[5] + 3 < later.y1


@pytest.mark.parametrize("share", [0.6, 2.5])
def test_the_dots_in_a_table_of_contents_follow_its_entries(share):
    entry = b"BT /R 10 Tf 100 %d Td (Water the garden ) Tj (" + b"." * 90 + b") Tj 330 0 Td (12) Tj ET\n"
    output, _ = translate(pdf(entry % 700 + entry % 688), longer(share))
    glyphs = [glyph for glyph in glyphs_of(output) if glyph.baseline > 699 and glyph.text.strip()]
    assert re.fullmatch(r"\w+\.+12", "".join(glyph.text for glyph in glyphs))
    assert {round(glyph.size) for glyph in glyphs} == {10}
    assert all(-0.6 < after.left - glyph.right < 6 for glyph, after in itertools.pairwise(glyphs))


def test_a_character_that_stays_between_the_words_is_not_overprinted():
    writer = PdfWriter(clone_from=io.BytesIO(pdf(block(PROSE, 100, 700, 200)[0])))
    layout, fonts = read_layout(writer.pages, "a.pdf"), Fonts(writer, "pt")
    layout.pages[0].kept.append(Rect(250, 690, 255, 697))
    assert not write_translation(writer, layout, [(longer(1.1)(PROSE),)], fonts)
    fonts.embed()
    inks = map(ink_of, glyphs_of(save(writer)))
    assert not any(
        left < 255 and right > 250 and bottom < 697 and top > 690 for left, bottom, right, top in inks
    )


def test_a_deep_formula_keeps_clear_of_what_lies_under_its_line():
    source = b"BT /R 10 Tf 100 700 Td (Add H) Tj /R 7 Tf -5 Ts (2) Tj 0 Ts /R 10 Tf ( to it.) Tj ET "
    writer = PdfWriter(clone_from=io.BytesIO(pdf(source)))
    layout, fonts = read_layout(writer.pages, "a.pdf"), Fonts(writer, "pt")
    layout.pages[0].kept.append(Rect(170, 686, 300, 695.5))
    _, formula, rest = layout.paragraphs[0].segment
    assert not write_translation(writer, layout, [("Put a very large spoon of ", formula, rest)], fonts)
    fonts.embed()
    left, bottom, right, top = ink_of(found(glyphs_of(save(writer)), "2")[0])
    assert not (left < 300 and right > 170 and bottom < 695.5 and top > 686)


def test_a_paragraph_flows_on_to_the_next_page():
    words = f"{PROSE} {PROSE} {PROSE}".capitalize() + "."
    lines = textwrap.wrap(words, 60)
    pages = (
        b"".join(block(line, 100, top - 12 * at, 400)[0] for at, line in enumerate(part))
        for top, part in ((110, lines[:4]), (740, lines[4:]))
    )
    glyphs = glyphs_of(translate(pdf(*pages), longer(1.3))[0])
    assert text_of(glyphs) == longer(1.3)(words)
    assert {glyph.page for glyph in glyphs} == {0, 1}


def test_all_else_in_a_text_object_stays_in_its_place_and_order():
    content = (
        b"2 0 0 2 10 10 cm BT /R 6 Tf 90 Tz 30 TL 1 0 0 rg 40 350 Td (1111) Tj T* "
        b"[(2222) -9000] TJ (Water the ) Tj 0 0 1 rg (garden) Tj 1 0 0 rg ( early) Tj "
        b"[-20000 (3333)] TJ "
        b"(4444) ' (Pick the beans) ' (5555) ' ET"
    )
    before = glyphs_of(pdf(content))
    after = glyphs_of(translate(pdf(content), str.upper)[0])
    digits = [[glyph for glyph in glyphs if glyph.text.isdigit()] for glyphs in (before, after)]
    assert [(*g[:2], *g[6:]) for g in digits[0]] == [(*g[:2], *g[6:]) for g in digits[1]]
    assert [v for g in digits[0] for v in g[2:6]] == pytest.approx(
        [v for g in digits[1] for v in g[2:6]], abs=0.01
    )
    assert text_of(after) == text_of(before).upper()
    assert [glyph.colour for glyph in after] == [glyph.colour for glyph in before]


def test_styles_links_and_underlines_follow_their_words():
    left, wide = 100 + width("Please read ", 10), width("our guide", 10)
    content = (
        b"BT /R 10 Tf 100 700 Td (Please read ) Tj 0 0 1 rg (our guide) Tj 0 g ( before you ) Tj "
        b"/B 10 Tf (start) Tj /R 10 Tf ( to dig.) Tj ET 0 0 1 rg %f 698.3 %f 0.6 re f" % (left, wide)
    )
    link = b"<</Subtype /Link /Rect [%f 697 %f 708] /Contents (our guide) /A <</URI (https://example.org)>>>>"
    source = pdf(content, page=b"/Annots [4 0 R]", objects=[link % (left, left + wide)])
    output, _ = translate(source, lambda text: text.upper().replace("PLEASE", "BE SO GOOD AS TO"))
    glyphs = glyphs_of(output)
    guide = found(glyphs, "OUR GUIDE")
    assert {glyph.colour for glyph in guide} == {(0, 0, 1)} != {found(glyphs, "BEFORE")[0].colour}
    assert "Bold" in found(glyphs, "START")[0].font and "Bold" not in guide[0].font
    [annotation] = (each.get_object() for each in PdfReader(io.BytesIO(output)).pages[0]["/Annots"])
    [underline] = (item for item in next(unanalysed(output)) if not isinstance(item, LTChar))
    for sides in (annotation["/Rect"][::2], (underline.x0, underline.x1)):
        assert list(sides) == pytest.approx([guide[0].left, guide[-1].right], abs=0.6)
    assert b"our guide" not in everything_in(output)


def test_a_highlight_follows_its_words_and_stays_under_them():
    left, wide = 100 + width("Please read ", 10), width("our guide", 10)
    content = (
        b"1 1 0 rg %f 697.5 %f 11.5 re f 0 g " % (left, wide)
        + block("Please read our guide first.", 100, 700, 300)[0]
    )
    output, _ = translate(pdf(content), lambda text: text.upper().replace("PLEASE", "BE SO GOOD AS TO"))
    guide = found(glyphs_of(output), "OUR GUIDE")
    highlight, *rest = next(unanalysed(output))
    assert (highlight.x0, highlight.x1) == pytest.approx((guide[0].left, guide[-1].right), abs=0.1)
    assert highlight.non_stroking_color == (1, 1, 0) and all(isinstance(item, LTChar) for item in rest)


def test_a_raised_mark_moves_with_its_own_font():
    content = b"BT /R 10 Tf 100 700 Td (The garden is small) Tj /R 7 Tf 4 Ts (2) Tj /R 10 Tf 0 Ts (.) Tj ET"
    glyphs = glyphs_of(translate(pdf(content), str.upper)[0])
    [mark] = found(glyphs, "2")
    assert (mark.font, round(mark.size), round(mark.baseline)) == ("Helvetica", 7, 704)
    assert mark.left == pytest.approx(found(glyphs, "SMALL")[-1].right, abs=0.1)


def test_each_use_of_a_form_gets_its_own_text_and_the_old_form_goes():
    font = b"<</Font <</R <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>>>>>"
    form = stream(
        b"BT /R 10 Tf 100 700 Td (Water the garden early) Tj ET",
        b"/Subtype /Form /BBox [0 0 612 792] /Resources " + font,
    )
    content = b"/Form Do 1 0 0 1 0 -300 cm /Form Do"
    source = pdf(content, content, objects=[form]).replace(b"/Picture 5 0 R", b"/Form    4 0 R")
    texts = iter(["Um jardim", "Dois jardins", "Um jardim", "Tres jardins"])
    output, _ = translate(source, lambda _: next(texts))
    assert text_of(glyphs_of(output)) == "Um jardim Dois jardins Um jardim Tres jardins"
    assert b"garden" in everything_in(source) and b"garden" not in everything_in(output)
    assert everything_in(output).count(b"'/BBox'") == 3


def test_the_source_is_gone_from_tags_and_the_file_is_sound(tmp_path):
    content = (
        b"BT /P <</MCID 0 /ActualText (Water the garden early)>> BDC "
        b"/R 10 Tf 100 700 Td (Water the garden early) Tj EMC ET"
    )
    tree = [
        b"<</Type /StructTreeRoot /K 5 0 R>>",
        b"<</S /Sect /T (Water the garden) /K [6 0 R 7 0 R]>>",
        b"<</S /P /Pg 9 0 R /ActualText (Water the garden early) /K [<</MCID 0>>]>>",
        b"<</S /Figure /Pg 9 0 R /Alt (A spade) /K 1>>",
    ]
    source = pdf(content, root=b"/StructTreeRoot 4 0 R", objects=tree)
    output, _ = translate(source, lambda _: "Regue cedo o jardim")
    whole = everything_in(output)
    assert b"garden" not in whole and b"garden".hex().encode() not in whole and b"A spade" in whole
    data = PdfReader(io.BytesIO(output)).pages[0].get_contents().get_data()
    assert re.findall(rb"\b(?:BT|ET|EMC)\b|MCID 0>> BDC", data) == [b"BT", b"MCID 0>> BDC", b"EMC", b"ET"]
    assert output == translate(source, lambda _: "Regue cedo o jardim")[0]
    if not shutil.which("qpdf"):
        pytest.skip("qpdf is not installed.")
    (tmp_path / "a.pdf").write_bytes(output)
    assert subprocess.run(["qpdf", "--check", tmp_path / "a.pdf"], capture_output=True).returncode == 0


def test_turned_text_keeps_its_direction():
    content = b"BT /R 10 Tf 0 1 -1 0 300 200 Tm (Water the garden early) Tj ET"
    [page] = unanalysed(translate(pdf(content), str.upper)[0])
    first, *_, last = page
    assert first.matrix == pytest.approx((0, 10, -10, 0, 300, 200))
    assert last.matrix[4] == pytest.approx(300) and last.matrix[5] > 300


def test_justified_lines_are_no_looser_than_by_filling_one_after_another():
    def looseness(widths, ends):
        spans = list(itertools.pairwise([0, *ends]))
        spares = [100 - sum(widths[start:stop]) - 2 * (stop - start - 1) for start, stop in spans]
        assert min(spares) >= 0 and ends[-1] == len(widths)
        return sum(
            (spare / max(1, b - a - 1)) ** 2 for spare, (a, b) in zip(spares[:-1], spans, strict=False)
        )

    gains = []
    for seed in range(50):
        widths = random.Random(seed).choices(range(4, 40), k=40)
        text = Text([Word((), each, Fragment(" ", None, 2)) for each in widths], 10, is_justified=False)
        filled = [text.line_end(0, 100)]
        while filled[-1] < len(widths):
            filled.append(text.line_end(filled[-1], 100))
        gains.append(
            looseness(widths, filled) - looseness(widths, text.even_ends(0, 40, [100] * len(filled)))
        )
    assert min(gains) >= -1e-9 and max(gains) > 50


def test_numbers_are_written_as_pdf_reads_them():
    assert (
        as_operands([100.0, 1e-7, -0.5, 0.0, 1e12, float("nan")]) == b"100 0.0000001 -0.5 0 1000000000000 0"
    )


def test_a_wrapped_cell_keeps_out_of_the_next_column_even_where_that_is_empty():
    rows = [(700, "Rain"), (670, ""), (640, "Sun")]
    content = b""
    for top, last in rows:
        content += (
            block("Week", 40, top, 50)[0] + block("The garden needs less work than most", 100, top, 110)[0]
        )
        content += block(last, 222, top, 50)[0] if last else b""
    output, unfit = translate(pdf(content), lambda text: longer(1.5)(text) if " " in text else text)
    new = [line for line in lines_of(glyphs_of(output)) if any(glyph.text == "é" for glyph in line)]
    rights = [glyph.right for line in new for glyph in line if "Helvetica" not in glyph.font]
    assert not unfit
    assert 190 < max(rights) < 222 - 9


def test_a_watermark_is_in_no_texts_way():
    heading = b"BT /R 10 Tf 72 420 Td (Short words) Tj ET BT /R 10 Tf 540 60 Td (7) Tj ET\n"
    watermark = b"0.9 g BT /R 90 Tf 0.8 0.6 -0.6 0.8 190 400 Tm (Draft) Tj ET"

    def places(content):
        output, _ = translate(pdf(content), lambda text: longer(3)(text) if "Short" in text else text)
        return [(g.left, g.baseline, g.size) for g in glyphs_of(output) if "Helvetica" not in g.font]

    assert places(heading + watermark) == places(heading)
