"""From a PDF's glyphs to its paragraphs, their marks, and their text in reading order."""

import random
import re

import pytest
from markdown_it import MarkdownIt
from pypdf import PdfReader
from support.pdf_files import PICTURE
from support.pdf_reading import layout_of, lines, read, spelt, text, width, wrapped
from support.resources import data_file

from dragoman.documents.pdf.analysis.pages import read_layout
from dragoman.documents.pdf.layout import KeptText, Run
from dragoman.documents.pdf.text_output import as_text

PROSE = (
    "The committee met on a rainy morning to discuss the methods that farmers in the northern valleys have "
    "adopted for storing their harvest through the winter, and then it sent a short report on what it had "
    "heard to the Regional Agricultural Council Of The North before the end of March."
)
ROWS = wrapped(PROSE)


def line(*parts):
    """One line, from strings in the regular font and from operators in bytes."""
    shown = (b"/R 10 Tf (%s) Tj" % part.encode() if isinstance(part, str) else part for part in parts)
    return b"BT 72 700 Td %s ET\n" % b" ".join(shown)


@pytest.mark.parametrize("seed", range(20))
def test_paragraphs_come_back_however_they_are_set(seed):
    chance = random.Random(seed)
    measure, leading = chance.uniform(170, 460), chance.choice([1.1, 1.2, 1.5, 2])
    words = PROSE.lower().replace(",", "").replace(".", "").split()
    sources = [" ".join(chance.choices(words, k=chance.randint(35, 50))).capitalize() + "." for _ in range(3)]
    content, y = b"", 740
    for source in sources:
        rows = wrapped(source, measure)
        content += lines(72, y, rows, leading=leading)
        y -= 10 * leading * len(rows) + 9
    turn = chance.choice([b"", b"0 1 -1 0 900 0 cm 0.7 0 0 0.7 0 300 cm ", b"-1 0 0 -1 612 792 cm "])
    assert read(turn + content) == sources


@pytest.mark.parametrize("cut", range(2, len(ROWS)))
def test_a_sentence_runs_into_the_next_column(cut):
    whole = " ".join(ROWS[:cut]) + " |" + " ".join(ROWS[cut:])
    assert read(lines(72, 500, ROWS[:cut]) + lines(320, 500, ROWS[cut:])) == [whole]


@pytest.mark.parametrize("cut", range(3, len(ROWS)))
def test_a_sentence_runs_past_notes_heads_and_floats(cut):
    def furniture(number):
        return text(72, 760, "Journal of Barns") + text(300, 40, str(number))

    note = b"BT /R 5 Tf 72 83 Td (1) Tj /R 8 Tf 4 -3 Td (The valleys are cold.) Tj ET\n"
    table = text(72, 700, "Crop") + text(200, 700, "Use") + text(72, 688, "wheat") + text(200, 688, "bread")
    second = table + text(72, 660, "Table 1: The crops.") + lines(72, 630, ROWS[cut:])
    found = read(furniture(1) + lines(72, 170, ROWS[:cut]) + note, furniture(2) + second)
    assert " ".join(ROWS[:cut]) + " |" + " ".join(ROWS[cut:]) in found
    assert {"[1] The valleys are cold.", "Table 1: The crops.", "wheat"} < set(found)


def test_columns_are_read_from_the_left_whatever_the_order_of_painting():
    title, left, right = text(72, 700, "A Title Across Both Of The Two Columns", size=18), 72, 320
    content = (
        lines(right, 650, wrapped("Second. " + PROSE)) + lines(left, 650, wrapped("First. " + PROSE)) + title
    )
    assert [each.split()[0] for each in read(content)] == ["A", "First.", "Second."]


@pytest.mark.parametrize(
    ("end", "start", "joined"),
    [
        ("trans-", "portation", "transportation"),
        ("well-", "known", "well-known"),
        ("grain-", "store", "grain-store"),
        ("north-", "ern", "northern"),
        ("anti-", "Semitism", "anti-Semitism"),
        ("COVID-", "19", "COVID-19"),
        ("pre-", "and post-war", "pre- and post-war"),
        ("https://example.org/a-", "b/c", "https://example.org/a-b/c"),
    ],
)
def test_hyphens_at_the_ends_of_lines(end, start, joined):
    before = "A grain-store was built in the valley for"
    assert read(lines(72, 500, [f"{before} {end}", f"{start} reasons."])) == [f"{before} {joined} reasons."]


def test_a_word_that_is_broken_between_columns_is_whole():
    left = [*ROWS[:2], "and it thought a good while about the trans-"]
    (found,) = read(lines(72, 500, left) + lines(320, 500, ["portation of the grain to the mills."]))
    assert found.endswith("about the transportation |of the grain to the mills.")


def test_ligatures_and_accents_are_composed():
    naive = b"/T 10 Tf [(na) 28 (\x02) 305 (\x03ve)] TJ"
    assert read(line(b"/T 10 Tf (\x01ne wa\x04es are ) Tj", naive, ".")) == ["fine waffles are naïve."]


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        (["It is ", b"/B 10 Tf (very) Tj /I 10 Tf ( cold) Tj", " now."], "It is <b>very</> <i>cold</> now."),
        (["Call ", b"/C 10 Tf (load\\(x\\)) Tj", " before you go."], "Call {load(x)} before you go."),
        (
            ["We set ", b"/M 10 Tf ( ) Tj", "\\(", b"/M 10 Tf (x) Tj", "\\) = 2, here."],
            "We set {ψ(x) = 2}, here.",
        ),
        (["It has 40 m", b"/R 7 Tf 4 Ts (2) Tj 0 Ts", " of floor."], "It has {40 m²} of floor."),
        (["Add H", b"/R 7 Tf -2 Ts (2) Tj 0 Ts", "O to it."], "Add {H₂O} to it."),
        (["Add H", b"/R 8 Tf -0.8 Ts (2) Tj 0 Ts", "O to it."], "Add {H₂O} to it."),
        (["The 2", b"/R 7 Tf 4 Ts (nd) Tj 0 Ts", " barn."], "The 2nd barn."),
        (["It rained.", b"/R 7 Tf 4 Ts (12) Tj 0 Ts", " We left."], "It rained.^{¹²} We left."),
        ([b"/B 10 Tf (Humidity.) Tj", " The air was very wet."], "<b>Humidity.</>\nThe air was very wet."),
        (["It is ", b"2 Tr (very) Tj 0 Tr", " cold now."], "It is <b>very</> cold now."),
        ([b"/R 10 Tf 3 Tc (WIDE TITLE) Tj"], "WIDE TITLE"),
    ],
)
def test_styles_and_atoms(parts, expected):
    assert read(line(*parts)) == [expected]


def test_overprinted_bold_is_read_once_and_goes_wholly():
    content = text(72, 700, "It is very cold.") + text(72.3 + width("It is "), 700, "very")
    layout = layout_of(content)
    assert [spelt(each) for each in layout.paragraphs] == ["It is <b>very</> cold."]
    assert sum(run.text == "very" for run in layout.paragraphs[0].boxes[0].runs) == 2


@pytest.mark.parametrize("seed", range(20))
def test_text_with_shadows_is_read_once_in_its_own_colour(seed):
    chance, words = random.Random(seed), "A little hill, all in view!"
    size, reach = chance.choice([10, 30, 60]), chance.uniform(0.03, 0.12)
    pieces = chance.choice([[words], list(words)])
    corners = [(1, -1), (-1, 1), (1, 1), (-1, -1)][: 1 if len(pieces) > 1 else chance.randint(1, 4)]

    def copy(x, y):
        starts = (20 + width(words[:at], size) + x * reach * size for at in range(len(pieces)))
        shown = zip(starts, pieces, strict=True)
        return b"".join(text(left, 600 + y * reach * size, piece, size=size) for left, piece in shown)

    content = b"".join(copy(*corner) for corner in corners) + b"1 0 0 rg " + copy(0, 0)
    (paragraph,) = layout_of(b"0.5 0 0 0.5 0 0 cm " * (size > 30) + content).paragraphs
    assert spelt(paragraph) == words and paragraph.style.colour.components == (1, 0, 0)
    letters = "".join(run.text for run in paragraph.boxes[0].runs)
    assert letters.count("l") == words.count("l") * (len(corners) + 1)


def test_a_blurred_shadow_goes_with_its_words_and_is_no_highlight():
    shadow = b"q /Blur gs 0.5 g 71 697 %f 12 re f Q " % (width("The big sale") + 2)
    mask = b"/ExtGState <</Blur <</SMask <</S /Luminosity>>>>>>"
    (paragraph,) = layout_of(shadow + text(72, 700, "The big sale"), resources=mask).paragraphs
    assert spelt(paragraph) == "The big sale" and not paragraph.style.highlight
    assert len(paragraph.boxes[0].drawings) == 1


def test_the_borders_of_tight_cells_underline_nothing():
    right = 73 + width("Morning")
    rules = [b"71 %d %f 0.75 re f " % (y, right - 71) for y in (709, 697, 685)]
    rules += [b"%f 685 0.75 24.75 re f " % x for x in (70.25, right)]
    paragraphs = layout_of(b"".join(rules) + lines(72, 700, ["Morning", "evening"])).paragraphs
    assert [spelt(each) for each in paragraphs] == ["Morning", "evening"]
    assert not any(each.style.underline or each.boxes[0].drawings for each in paragraphs)


@pytest.mark.parametrize("pale", [b"1 g ", b"1 1 0 rg ", b"0 0 1 0 k "])
def test_pale_words_on_white_take_the_colour_of_their_shadow_or_outline(pale):
    words = "The big sale"
    outline = b"".join(text(72 + width(words[:at]), 700, letter, "I") for at, letter in enumerate(words))
    own = b"q %b%bQ " % (pale, text(72, 700, words))
    for content in text(73, 699, words) + own, own + outline:
        (paragraph,) = layout_of(content).paragraphs
        assert spelt(paragraph) == words and paragraph.style.colour.components == (0,)


@pytest.mark.parametrize("stop", ["", ":"])
def test_a_line_that_a_forced_break_has_stretched_stays_in_its_sentence(stop):
    first, words = (
        "The committee met on a rainy morning to discuss the methods that" + stop,
        ["we", "now", "use."],
    )
    gap = (width(first) - width("".join(words))) / 2
    spread = (text(72 + width("".join(words[:at])) + at * gap, 688, word) for at, word in enumerate(words))
    found = read(text(72, 700, first) + b"".join(spread))
    assert " ".join(found) == f"{first} we now use." and (len(found) == 1) == (not stop)


def test_a_sign_that_hangs_is_no_taller_than_its_line():
    font = b"/X <</Type /Font /Subtype /Type1 /BaseFont /CMEX10 /Encoding <</Differences [80 /summation]>> "
    font += b"/FirstChar 80 /Widths [1000]>>"
    content = line("The sum ", b"/X 10 Tf 7.5 Ts (P) Tj 0 Ts /M 10 Tf (x) Tj", " is small here.")
    (atom,) = layout_of(content, fonts=font).paragraphs[0].atoms.values()
    assert (atom.rect.bottom, atom.rect.top) == pytest.approx((697.5, 707.9))


def test_the_rows_of_a_sidebar_stay_whole():
    rows = [("English", "Native"), ("French", "Good")]
    content = text(20, 700, "Languages", "B")
    content += b"".join(text(20, y, a) + text(120, y, b) for y, (a, b) in zip((680, 668), rows, strict=True))
    found = read(content + lines(220, 705, ROWS))
    assert found == ["Languages", "English", "Native", "French", "Good", PROSE]


@pytest.mark.parametrize(("left", "align"), [(150 - width("Build it") / 2, "centre"), (110, "left")])
def test_a_label_is_aligned_as_it_stands_in_its_box(left, align):
    box = b"0.8 g 100 690 100 26 re f 0 g " + text(92, 700, "•")
    (paragraph,) = layout_of(box + text(left, 700, "Build it")).paragraphs
    assert paragraph.boxes[0].align == align


@pytest.mark.parametrize("copy", ["invisible", "outline"])
def test_no_copy_of_the_words_is_left_behind(copy):
    words = "A big sale"
    outline = (text(72 + width(words[:at]), 700, letter, "I") for at, letter in enumerate(words))
    more = b"3 Tr " + text(73, 699, words) if copy == "invisible" else b"1 0 0 rg " + b"".join(outline)
    layout = layout_of(text(72, 700, words) + more)
    (paragraph,) = layout.paragraphs
    assert spelt(paragraph) == words and not layout.warnings
    assert "".join(run.text for run in paragraph.boxes[0].runs).replace(" ", "") == 2 * "Abigsale"


def test_underlines_highlights_and_links_belong_to_their_words():
    left, wide = 72 + width("Read "), width("the guide")
    link = b"/Annots [<</Subtype /Link /Rect [%f 697 %f 709] /A <</URI (https://example.org/)>>>>]"
    content = b"1 1 0 rg %f 697.5 %f 11 re f 0 g " % (72 + width("Read the guide before "), width("you"))
    content += text(72, 700, "Read the guide before you start.") + b"%f 698.5 %f 0.5 re f" % (left, wide)
    layout = layout_of(content, page=link % (left, left + wide))
    assert spelt(layout.paragraphs[0]) == "Read <ua>the guide</> before <h>you</> start."
    assert len(layout.paragraphs[0].boxes[0].drawings) == 2


@pytest.mark.parametrize("is_ruled", [False, True])
def test_cells_stay_apart(is_ruled):
    rows = [
        ["crop", "what it is for", "price"],
        ["wheat", "bread for the", "1,200"],
        ["rye", "beer", "80 kg"],
    ]
    edges, content = [72, 105 if is_ruled else 130, 220], b""
    for row, y in zip(rows, (700, 688, 664), strict=True):
        for cell, x in zip(row, edges, strict=True):
            content += text(x, y, cell) + (text(x, y - 12, "whole town") if cell.endswith("the") else b"")
    if is_ruled:
        content += b"".join(b"%d 660 m %d 710 l S " % (x - 2, x - 2) for x in [*edges, 270])
    cells = ["crop", "what it is for", "price", "wheat", "bread for the whole town", "((1,200))"]
    assert read(content) == [*cells, "rye", "beer", "((80 kg))"]


def test_items_stay_apart_and_their_labels_in_place():
    items = ["• apples", "• green pears", "1. Open the door", "2. Close it", "(a) slowly", "– or fast"]
    layout = layout_of(lines(72, 500, items))
    assert [f"{each.label} {each.segment[0]}" for each in layout.paragraphs] == items
    assert len(layout.pages[0].kept) == len(items)
    assert all(each.boxes[0].rect.left > 77 for each in layout.paragraphs)


def test_drawn_bullets_part_items():
    items = ["apples from the long northern valleys", "pears from the wide southern plains"]
    assert read(lines(72, 500, items) + b"62 501 4 4 re f 62 489 4 4 re f") == [
        f"[•] {each}" for each in items
    ]


def test_a_number_at_the_start_of_a_line_may_end_a_sentence():
    rows = [*ROWS[:2], "and the count of barns in the cold valley then rose to", "12. Nobody was surprised."]
    assert read(lines(72, 500, rows)) == [" ".join(rows)]


def test_a_glossary_has_an_entry_on_each_line():
    entries = [
        ("barn", " A building that keeps the grain dry"),
        ("silo", " A tower that keeps the grain cool"),
    ]
    rows = (
        f"BT 72 {500 - 12 * at} Td /B 10 Tf ({a}) Tj /R 10 Tf ({b}) Tj ET "
        for at, (a, b) in enumerate(entries)
    )
    assert read("".join(rows).encode()) == [f"<b>{term}</>{words}" for term, words in entries]


def test_a_roots_bar_goes_with_its_formula_and_underlines_nothing():
    left = 72 + width("which is ")
    second = b"BT 72 488 Td /R 10 Tf (which is ) Tj /M 10 Tf (yxxx) Tj /R 10 Tf ( or so.) Tj ET "
    (paragraph,) = layout_of(text(72, 500, ROWS[0]) + second + b"%f 496.2 15 0.4 re f" % left).paragraphs
    assert spelt(paragraph) == f"{ROWS[0]} which is {{yxxx}} or so."
    assert [len(atom.drawings) for atom in paragraph.atoms.values()] == [1]


@pytest.mark.parametrize("before", ["", "Each barn takes "])
def test_a_fraction_is_one_atom(before):
    left, wide = 72 + width(before), width("1000000", 7)
    content = text(72, 500, before) + text(left + (wide - width("1", 7)) / 2, 504, "1", size=7)
    content += b"%.2f 502.3 %f 0.4 re f " % (left, wide) + text(left, 496.6, "1000000", size=7)
    (paragraph,) = layout_of(content + text(left + wide, 500, " of all the grain.")).paragraphs
    (atom,) = paragraph.atoms.values()
    assert ([run.text for run in atom.runs], len(atom.drawings), paragraph.label) == (["1", "1000000"], 1, "")


def test_no_words_move_from_one_slide_to_the_next():
    slides = [b"0 1 -1 0 612 0 cm " + lines(72, 500, rows) for rows in (ROWS[:3], ROWS[3:])]
    assert read(*slides, page=b"/Rotate 90") == [" ".join(ROWS[:3]), " ".join(ROWS[3:])]


def test_addresses_and_fields_are_not_joined():
    rows = ["Azure Trading Company", "12 Long Road", "Springfield"]
    assert read(lines(72, 500, rows)) == rows
    assert read(text(72, 500, "Age: ________ years")) == ["Age:", "((________))", "years"]
    assert read(text(72, 500, "Storage . . . . . . . . 12"))[0] == "Storage"


def test_a_loose_justified_line_is_one_line():
    rows = [ROWS[0], "farmers stored everything underground", ROWS[2], "until spring."]
    content = b""
    for number, row in enumerate(rows):
        spacing = (220 - width(row)) / row.count(" ") if number < 3 else 0
        content += b"%f Tw " % spacing + text(72, 500 - 12 * number, row)
    (paragraph,) = layout_of(content).paragraphs
    assert (paragraph.segment, paragraph.boxes[0].align) == ((" ".join(rows),), "justify")


def test_displayed_formulas_and_code_are_kept_but_a_typed_letter_is_not():
    formula = b"BT 150 400 Td /M 10 Tf (y) Tj /R 10 Tf ( = log ) Tj /M 10 Tf (x) Tj ET\n"
    found = read(lines(72, 500, ROWS) + formula + text(72, 370, "print(total)", "C"))
    assert found == [PROSE, "((y = log x))", "((print(total)))"]
    assert read(b"".join(text(72, 500 - 12 * at, row, "C") for at, row in enumerate(ROWS))) == [PROSE]


def test_authors_and_references_are_kept():
    front = text(72, 700, "On Barns", size=18) + text(72, 670, "Ana Silva and Tom van Dyke")
    front += text(72, 640, "Abstract", "B") + lines(72, 620, ROWS)
    entries = ["[1] A. Writer. The book of grain. Some Press, 1999.", "[2] B. Other. Barns and roofs, 2004."]
    back = text(72, 500, "References", "B") + lines(72, 480, entries)
    back += text(72, 420, "Appendix", "B") + text(72, 400, "It rained in 2004.")
    assert read(front + back) == [
        *("On Barns", "((Ana Silva and Tom van Dyke))", "Abstract", PROSE, "References"),
        *(f"(({each}))" for each in entries),
        *("Appendix", "It rained in 2004."),
    ]


def test_a_large_initial_is_part_of_its_word():
    rows = [ROWS[0][1:], *ROWS[1:]]
    content = text(72, 488, "T", size=26) + lines(90, 500, rows[:2]) + lines(72, 476, rows[2:])
    assert read(content) == [PROSE]


@pytest.mark.parametrize(
    ("content", "is_scan"),
    [
        (PICTURE, True),
        (PICTURE + b"3 Tr " + lines(72, 500, ROWS), True),
        (lines(72, 500, ROWS) + PICTURE, True),
        (PICTURE + lines(72, 500, ROWS), False),
        (PICTURE + text(72, 500, "Annual report"), False),
    ],
)
def test_scans(content, is_scan):
    layout = layout_of(content)
    assert (layout.pages[0].is_scan, bool(layout.paragraphs), layout.warnings) == (is_scan, not is_scan, [])


def test_markdown_has_the_pages_structure_and_no_other():
    trap = "# Not *a* [heading](x) <b> 1_2 `code`"
    content = (
        text(72, 640, "Barns", size=18) + text(72, 610, trap) + lines(72, 580, ["• one thing", "• another"])
    )
    content += (
        text(72, 530, "Crop") + text(200, 530, "Price") + text(72, 518, "a|b rye") + text(200, 518, "80")
    )
    layout = layout_of(content + text(72, 480, "run(x)", "C"))
    segments = [each.segment for each in layout.paragraphs]
    page = MarkdownIt("commonmark").enable("table").render(as_text(layout, segments, True))
    assert f"<h1>Barns</h1>\n<p>{trap.replace('<b>', '&lt;b&gt;')}</p>\n<ul>" in page
    assert all(part in page for part in ("<th>Price</th>", "<td>a|b rye</td>", "<pre><code>run(x)\n"))
    plain = ["Barns", trap, "- one thing", "- another", "Crop\tPrice\na|b rye\t80", "run(x)\n"]
    assert as_text(layout, segments, False) == "\n\n".join(plain)


def test_a_real_paper():
    layout = read_layout(PdfReader(data_file("pdf/paper.pdf")).pages, "paper.pdf")
    found = "\n".join(map(spelt, layout.paragraphs))
    assert "ICT pretraining is computationally intensive and it is not completely clear" in found
    assert found.count("|") >= 12
    assert "Baudiš" in found
    kept = " ".join(each.text for each in layout.contents if isinstance(each, KeptText))
    assert "Barlas Oğuz" in kept
    assert "Semantic parsing on Freebase" in kept
    owned = [run for each in layout.paragraphs for box in each.boxes for run in box.runs]
    assert len(owned) == len(set(owned))
    shown = [part for page in layout.pages[:8] for show in page.shows for part in show.parts]
    words = [run for run in shown if isinstance(run, Run) and run.text.isalpha()]
    assert len(set(words) - set(owned)) < 0.03 * len(words)


WORDS = "rain falls over long green hills while old farm dogs sleep near warm stone walls"


def unruled_table(chance):
    """Its operators, and each row's texts. Cells wrap, some are empty, and a row may be centred."""
    widths = chance.choices([70, 120, 170], k=3)
    content, grid, top, is_centred = b"", [], 700, chance.random() < 0.5
    for number in range(4):
        row = [" ".join(chance.sample(WORDS.split(), chance.choice([1, 4, 9]))).capitalize() for _ in widths]
        if number == 2:
            row[1] = ""
        cells = [wrapped(words, measure) for words, measure in zip(row, widths, strict=True)]
        tallest, left = max(map(len, cells)), 40
        for words, cell, measure in zip(row, cells, widths, strict=True):
            content += lines(left, top - 6 * (tallest - len(cell)) * is_centred, cell) if words else b""
            left += measure + 16
        top -= 12 * tallest + 8
        grid.append(row)
    return content, grid


@pytest.mark.parametrize("seed", range(30))
def test_a_table_of_wrapped_cells_comes_out_as_its_grid(seed):
    content, grid = unruled_table(random.Random(seed))
    layout = layout_of(content)
    written = as_text(layout, [each.segment for each in layout.paragraphs], False)
    assert [line.split("\t") for line in written.splitlines()] == grid


def test_headings_under_a_spanning_one_stay_apart():
    def row(y, *cells):
        return b"".join(text(right - width(words), y, words) for right, words in cells)

    spanning = row(512, (200, "Height"))
    left = 200 - width("Height") + width("Lo")
    content = spanning + row(500, (left, "Lo"), (200, "Hi")) + row(488, (left, "1"), (200, "2"))
    assert read(content)[1:3] == ["Lo", "Hi"]


@pytest.mark.parametrize(("across", "down"), [(9, 9), (0, 15), (-14, 2)])
def test_a_far_shadow_goes_with_its_words(across, down):
    shadow = b"0.8 g " + text(72 + across, 500 - down, "Summer sale", size=20)
    layout = layout_of(shadow + b"0 g " + text(72, 500, "Summer sale", size=20))
    (paragraph,) = layout.paragraphs
    assert (paragraph.segment, paragraph.style.colour.components) == (("Summer sale",), (0,))
    assert {run.show for run in paragraph.boxes[0].runs} == set(layout.pages[0].shows)


def test_a_list_under_an_item_is_nested_in_markdown():
    items = [
        (72, "1. Read the report."),
        (90, "• Mark the faults."),
        (90, "• Count them."),
        (72, "2. Send it."),
    ]
    layout = layout_of(b"".join(text(x, 500 - 14 * at, words) for at, (x, words) in enumerate(items)))
    written = as_text(layout, [each.segment for each in layout.paragraphs], True)
    html = re.sub(r"</?p>|\n", "", MarkdownIt().render(written))
    assert html == (
        "<ol><li>Read the report.<ul><li>Mark the faults.</li><li>Count them.</li></ul></li>"
        "<li>Send it.</li></ol>"
    )
