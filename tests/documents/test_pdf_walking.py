"""The walk over content streams: where glyphs stand, what fonts say, its limits, and any input at all."""

import io
import random
import re

import pytest
from pdfminer.high_level import extract_pages
from pdfminer.layout import LTChar, LTContainer
from support.pdf_files import pdf, stream
from support.pdf_reading import layout_of, lines, read, text

from dragoman.documents.pdf.analysis import bands
from dragoman.documents.pdf.content.limits import LIMITS
from dragoman.documents.pdf.content.walking import Walker
from dragoman.documents.pdf.geometry import rotation
from dragoman.documents.pdf.layout import Run
from dragoman.documents.pdf.text_output import as_text
from dragoman.errors import DragomanError
from dragoman.text.segment import Mark

HELLO = text(72, 500, "Hello there")
FORM = b"/Subtype /Form /BBox [0 0 612 792]"


def composite(words, encoding=b"Identity-H"):
    """Options for a font `U` that has the characters of `words`, and a function that spells in it."""
    characters = sorted(set(words))
    pairs = b" ".join(
        b"<%04x> <%s>" % (code, c.encode("utf-16-be").hex().encode()) for code, c in enumerate(characters, 1)
    )
    font = b" /U <</Subtype /Type0 /BaseFont /Some /Encoding /%s /ToUnicode 4 0 R /DescendantFonts [<<>>]>>"
    options = {"fonts": font % encoding, "objects": [stream(b"1 beginbfchar %s endbfchar" % pairs)]}
    return options, lambda part: b"<%s>" % b"".join(b"%04x" % (characters.index(c) + 1) for c in part)


def characters_in(item):
    for child in item:
        if isinstance(child, LTChar):
            yield child
        elif isinstance(child, LTContainer):
            yield from characters_in(child)


@pytest.mark.parametrize("seed", range(10))
def test_glyphs_stand_where_pdfminer_finds_them(seed):
    chance = random.Random(seed)
    steps = [b"3 Tw", b"0 Tw", b"80 Tz", b"14 TL", b"T*", b"5 -9 Td", b"2 -11 TD", b"/B 9 Tf", b"/R 12 Tf"]
    steps += [b"0.8 0.6 -0.6 0.8 300 400 Tm", b"2 0 0 2 90 600 Tm"]
    shows = [b"(%s a) Tj", b"[(%s) -400 (b) 30 (c)] TJ", b"(%s d) '"]
    marks = [bytes([letter]) for letter in b"ABCDEFGHIJKLMNOP"]
    body = b" ".join(chance.choice(steps) + b" " + chance.choice(shows) % mark for mark in marks)
    content = b"0.9 0 0 0.9 20 10 cm BT /R 10 Tf 100 600 Td %s ET" % body
    (page,) = extract_pages(io.BytesIO(pdf(content)))
    expected = {c.get_text(): c.matrix[4:] for c in characters_in(page) if c.get_text().isupper()}
    runs = [
        part for show in layout_of(content).pages[0].shows for part in show.parts if isinstance(part, Run)
    ]
    found = {run.text: run for run in runs if run.text.isupper()}
    assert found.keys() == expected.keys()
    for mark, run in found.items():
        a, b, c, d, _, _ = rotation(run.show.angle)
        assert run.matrix[4:] == pytest.approx(expected[mark])
        assert (a * run.left + c * run.baseline, b * run.left + d * run.baseline) == pytest.approx(
            expected[mark]
        )


def test_strings_comments_and_inline_images():
    picture = b"q BI /W 12 /H 2 /BPC 8 /CS /G ID ( EI BT (junk) Tj ET    \nEI Q\n"
    strings = b"BT /R 10 Tf 72 500 Td % (not this) Tj\n(a (nested\\051) \\\nb\\351e)Tj<206f6b2>Tj ET"
    assert read(picture + strings) == ["a (nested)) bée ok"]


def test_a_form_is_read_at_each_use():
    options = {"forms": b"/F 4 0 R", "objects": [stream(HELLO, FORM + b" /Matrix [1 0 0 1 0 50]")]}
    layout = layout_of(b"/F Do 1 0 0 1 0 -200 cm /F Do", **options)
    assert [each.boxes[0].lines[0].baseline for each in layout.paragraphs] == [550, 350]


@pytest.mark.parametrize(
    ("content", "options", "reason"),
    [
        (b"3 Tr " + HELLO, {}, "cannot be seen"),
        (b"1 g " + HELLO, {}, "cannot be seen"),
        (HELLO + b"60 490 200 30 re f", {}, "cannot be seen"),
        (HELLO, {"page": b"/CropBox [0 600 612 792]"}, "cannot be seen"),
        (b"0 0 9 9 re W n " + HELLO, {}, "cannot be seen"),
        (
            b"/OC /L BDC " + HELLO + b"EMC",
            {"resources": b"/Properties <</L 4 0 R>>", "objects": [b"<</Type /OCG>>"]}
            | {"root": b"/OCProperties <</D <</OFF [4 0 R]>>>>"},
            "cannot be seen",
        ),
        (b"7 Tr " + HELLO, {}, "cut out of a picture"),
        (b"-1 0 0 1 612 0 cm " + HELLO, {}, "mirrored"),
        (b"(never closed " + HELLO.replace(b")", b""), {}, "damaged"),
        (
            b"BT /U 10 Tf 72 500 Td <000100020003000400050006> Tj ET",
            {"fonts": b" /U <</Subtype /Type0 /BaseFont /Secret /Encoding /Identity-H>>"},
            "'Secret' does not say which letters",
        ),
    ],
)
def test_text_that_is_kept_is_named(content, options, reason):
    layout = layout_of(text(72, 700, "A line that is plain") + content, **options)
    assert [each.segment for each in layout.paragraphs] == [("A line that is plain",)]
    (warning,) = layout.warnings
    assert warning.startswith("a.pdf, page 1: ")
    assert reason in warning


def test_actual_text_replaces_its_glyphs():
    content = b"BT /R 10 Tf 72 500 Td (An o) Tj /Span <</ActualText (ffi)>> BDC (#) Tj EMC (ce here) Tj ET"
    assert read(content) == ["An office here"]


def test_a_type_3_font_from_tex():
    names = b" ".join(b"%d /a%d" % (code, code) for code in (28, 101, 110, 111, 115))
    widths = b"/FirstChar 0 /Widths [%s]" % (b"42 " * 128)
    font = b" /U <</Subtype /Type3 /FontMatrix [1 0 0 1 0 0] %s /Encoding <</Differences [%s]>>>>"
    layout = layout_of(b"BT /U 0.12 Tf 72 500 Td [(so) -28000 (\x1cne)] TJ ET", fonts=font % (widths, names))
    assert layout.paragraphs[0].segment == ("so fine",)
    assert layout.paragraphs[0].style.size == pytest.approx(10, abs=1)


@pytest.mark.parametrize(
    ("rows", "joint"),
    [
        (["Комитет собрался рано", "утром в школе."], " "),
        (["Η επιτροπή συνεδρίασε", "ένα πρωινό."], " "),
        (["委员会在一个下雨的早晨开会讨论北方", "山谷的储存方法。"], ""),
        (["委員会は雨の朝に集まり北の谷の農家", "について話し合いました。"], ""),
        (["위원회는 비 오는 아침에 모여 북쪽", "계곡을 논의했습니다."], " "),
        (["위원회는 비 오는 아침에 모여 농부", "들이 겨울을 납니다."], ""),
    ],
)
def test_other_scripts(rows, joint):
    options, spell = composite("".join(rows))
    content = b"BT /U 10 Tf 72 500 Td %s Tj 0 -14 Td %s Tj ET" % tuple(map(spell, rows))
    assert read(content, **options) == [joint.join(rows)]


@pytest.mark.parametrize("by_font", [True, False])
def test_japanese_written_downwards(by_font):
    rows = ["委員会は雨の朝に集まり北の谷の", "農家と話しました。"]
    options, spell = composite("".join(rows), b"Identity-V" if by_font else b"Identity-H")
    places = [(300 - 15 * at, 500, row) for at, row in enumerate(rows)]
    if not by_font:
        places = [(x, y - 10 * down, character) for x, y, row in places for down, character in enumerate(row)]
    content = b"".join(b"BT /U 10 Tf %d %d Td %s Tj ET " % (x, y, spell(part)) for x, y, part in places)
    assert read(content, **options) == ["".join(rows)]


def test_a_font_with_one_of_adobes_encodings():
    system = b"<</CIDSystemInfo <</Registry (Adobe) /Ordering (Japan1)>>>>"
    font = b" /U <</Subtype /Type0 /BaseFont /Ryumin /Encoding /90ms-RKSJ-H /DescendantFonts [%s]>>" % system
    content = b"BT /U 10 Tf 72 500 Td <%s> Tj ET" % "雨のPDFです".encode("shift_jis").hex().encode()
    assert read(content, fonts=font) == ["雨のPDFです"]


@pytest.mark.parametrize("words", ["םלוע םולש", "रत ती ाभ"])
def test_scripts_that_are_not_in_reading_order(words):
    options, spell = composite(words)
    foreign = b"/U 10 Tf %s Tj" % spell(words)
    with pytest.raises(DragomanError, match="is in a right-to-left or Indic script"):
        read(b"BT 72 500 Td %s ET" % foreign, **options)
    mixed = b"BT 72 500 Td /R 10 Tf (The words ) Tj %s /R 10 Tf ( stay as they are.) Tj ET" % foreign
    assert read(mixed, **options) == [f"The words {{{words}}} stay as they are."]
    layout = layout_of(mixed, **options)
    assert as_text(layout, [layout.paragraphs[0].segment], False) == "The words \ufffd stay as they are.\n"
    assert "left out of a text output" in layout.warnings[0]


def test_a_range_of_billions_of_codes_costs_nothing():
    options, _ = composite("a")
    options["objects"] = [stream(b"1 beginbfrange <00000001> <ffffffff> <0061> endbfrange")]
    assert read(b"BT /U 10 Tf 72 500 Td <000200010004> Tj ET", **options) == ["bad"]


def chain_of_forms(levels, uses):
    inner = [b"/Resources <</XObject <</F %d 0 R>>>> " % (5 + level) for level in range(levels)]
    objects = [*(stream(b"/F Do " * uses, each + FORM) for each in inner), stream(b"0 0 99 99 re f", FORM)]
    return {"forms": b"/F 4 0 R", "objects": objects}


@pytest.mark.parametrize(
    ("content", "options", "fault"),
    [
        (b"/F Do", {"forms": b"/F 4 0 R", "objects": [stream(b"/F Do", FORM)]}, "draws itself"),
        (b"/F Do", chain_of_forms(21, 1), "more than 20 levels of nested forms"),
        (b"/F Do", chain_of_forms(15, 10), "more than 500 uses of forms on a page"),
        (b"q " * 1001, {}, "more than 1,000 levels of saved state"),
        (b"/A BMC " * 1001, {}, "more than 1,000 levels of saved state or marked content"),
        (b"n " * 20_000, {}, "more than 10,000 operators on a page"),
        (text(0, 0, "a" * 100_001), {}, "more than 100,000 glyphs on a page"),
        (text(0, 0, "a" * 1_100_000), {}, "over a megabyte of operands"),
        (b"".join(text(at % 7 * 70, 500 + at / 999, f"n{at}") for at in range(999)), {}, "in one place"),
        (text(0, 400, "a " * 2000), {}, "in one place"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_limits(content, options, fault, monkeypatch):
    monkeypatch.setitem(LIMITS, "operators on a page", 10_000)
    monkeypatch.setitem(LIMITS, "uses of forms on a page", 500)
    monkeypatch.setattr(bands, "_MOST_WORK", 100_000)
    with pytest.raises(DragomanError, match=rf"^a\.pdf.*{fault}"):
        layout_of(content, **options)


def test_a_file_past_a_limit_is_refused_before_any_page_is_read(monkeypatch):
    monkeypatch.setitem(LIMITS, "glyphs in all", 30)
    monkeypatch.setattr(Walker, "_walk", lambda *_: pytest.fail("A page was read."))
    with pytest.raises(DragomanError, match="page 3: there are more than 30 glyphs in all"):
        layout_of(HELLO, HELLO, HELLO)
    with pytest.raises(DragomanError, match="page 2: there are more than 20,000 uses of forms"):
        layout_of(HELLO, b"/F Do", **chain_of_forms(15, 10))


@pytest.mark.parametrize(
    ("entries", "limit"),
    [
        (b"/ToUnicode 4 0 R", "fonts' tables"),
        (b"/Subtype /Type0 /DescendantFonts [<</W 5 0 R>>]", "fonts' tables"),
        (b"/Encoding <</Differences 5 0 R>>", "fonts' tables"),
        (b"/FontDescriptor <</FontFile 4 0 R>>", "Type 1 fonts"),
    ],
)
def test_fonts_are_limited_together(entries, limit, monkeypatch):
    monkeypatch.setitem(LIMITS, f"megabytes of {limit} in all", 0.01)
    fonts = b"".join(b" /U%d <<%s>>" % (at, entries) for at in range(3))
    options = {"fonts": fonts, "objects": [stream(b" " * 4000), b"[%s]" % (b"1 " * 1000)]}
    uses = [text(72, 500 - 50 * at, "ab", f"U{at}") for at in range(3)]
    layout_of(HELLO + b"".join(uses[:2]), **options)
    with pytest.raises(DragomanError, match=f"megabytes of {limit} in all"):
        layout_of(HELLO + b"".join(uses), **options)


def test_a_graphs_markers_are_no_uses_of_forms(monkeypatch):
    monkeypatch.setitem(LIMITS, "uses of forms on a page", 5)
    marker = stream(b"0 0 4 4 re f", b"/Subtype /Form /BBox [0 0 4 4]")
    content = HELLO + b"1 0 0 1 5 2 cm /F Do " * 50
    assert read(content, forms=b"/F 4 0 R", objects=[marker]) == ["Hello there"]


OPERATORS = re.split(
    b" ",
    b"q Q cm w gs BT ET Tc Tw Tz TL Tf Tr Ts Td TD Tm T* Tj TJ ' \" m l c v y h re S s f f* B b n W W* "
    b"g G rg RG k cs CS sc scn sh Do BI ID EI BMC BDC EMC d0 xyz",
)
OPERANDS = [
    *b"0 1 -1 2 7 10 -12 72 300 500 .5 -.001 1e9 999999999 --3 1.2.3 + .".split(),
    *b"[ ] << >> < > ( ) { } % \\ true null /R /B /M /C /T /U /F /Picture".split(),
    *b"/Span /ActualText /MCID /OC /L /W /H /DeviceRGB /Pattern /# /\xff".split(),
    *(
        b"(word)",
        b"(Two words.)",
        b"(1.)",
        b"(\x95)",
        b"(trans-)",
        b"(\xa8)",
        b"(\xad)",
        b"( )",
        b"()",
        b"(.....)",
    ),
    *(b"<00010002>", b"<feff0301>", b"<0>", b"[(a) -900 (b) 99999 (c)]", b"9" * 400, b"\x00", b"\n"),
]
WORDS = [
    "A",
    "of",
    "The",
    "trans-",
    "1.",
    "•",
    "-",
    "x",
    "=",
    "(",
    ")",
    "¨",
    "\xad",
    "____",
    "end.",
    "References",
]


def soup(chance):
    parts = []
    for _ in range(chance.randint(1, 60)):
        parts += [*chance.choices(OPERANDS, k=chance.choice([0, 1, 1, 2, 4, 6])), chance.choice(OPERATORS)]
    return b"BT /R 10 Tf 72 500 Td " + b" ".join(parts)


def jumble(chance):
    """Sound operators that put words, formulas and rules all over one another."""
    parts, x, y = [], 72, 500
    for _ in range(chance.randint(1, 60)):
        words = " ".join(chance.choices(WORDS, k=chance.choice([1, 1, 2, 9])))
        size = chance.choice([10, 10, 10, 7, 26])
        parts.append(text(x, y + chance.choice([0, 0, 0, 4, -2]), words, chance.choice("RRRRBICM"), size))
        x, y = chance.choice([(72, y - 12), (x + 5 * len(words), y), (x + 40, y), (x, y), (320, 500)])
        if chance.random() < 0.2:
            parts.append(
                b"%d %d %d %.1f re f " % (x, y - 1, chance.randint(0, 30), chance.choice([0, 0.4, 11]))
            )
    return b"".join(parts)


def damaged(chance):
    data = bytearray(lines(72, 500, ["Some words of prose that run", "on to here."]) + jumble(chance)[:600])
    for _ in range(chance.randint(1, 12)):
        at = chance.randrange(len(data))
        data[at : at + chance.randint(0, 3)] = chance.choice([chance.randbytes(2), chance.choice(OPERANDS)])
    return bytes(data)


def check(chance, make):
    """A result's marks all stand for something, and no run belongs to two paragraphs."""
    table = b" ".join(chance.choices([*OPERANDS, b"endbfchar", b"endbfrange", b"endcodespacerange"], k=40))
    font = (
        b" /U <</Subtype /Type0 /Encoding 5 0 R /ToUnicode 5 0 R /DescendantFonts [<</W [1 [9] 2 3 (x)]>>]>>"
    )
    objects = [stream(make(chance), FORM), stream(table)]
    try:
        layout = layout_of(make(chance), make(chance), fonts=font, forms=b"/F 4 0 R", objects=objects)
    except DragomanError as error:
        assert str(error).startswith("a.pdf")
        return
    owned = [run for each in layout.paragraphs for box in each.boxes for run in box.runs]
    assert len(owned) == len(set(owned))
    for each in layout.paragraphs:
        keys = {part.key for part in each.segment if isinstance(part, Mark)}
        assert keys == {*each.styles, *each.atoms, *range(1, len(each.boxes))}
    assert isinstance(as_text(layout, [each.segment for each in layout.paragraphs], True), str)


@pytest.mark.parametrize("make", [soup, jumble, damaged])
def test_any_content_gives_a_result_or_a_clear_error(make):
    for seed in range(100):
        check(random.Random(seed), make)
