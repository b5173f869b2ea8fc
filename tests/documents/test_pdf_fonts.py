"""Choosing, shaping and embedding fonts. fontTools makes the fonts, and reads their subsets back."""

import io
import re

import pytest
from fontTools.cffLib import CFFFontSet, FDArrayIndex, FDSelect, FontDict
from fontTools.designspaceLib import DesignSpaceDocument
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.boundsPen import BoundsPen
from fontTools.pens.t2CharStringPen import T2CharStringPen
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTCollection, TTFont
from fontTools.varLib import build
from hypothesis import given
from hypothesis import strategies as st
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject
from support.pdf_files import texts_of

from dragoman.documents.pdf.fonts import installed
from dragoman.documents.pdf.fonts.shaping import Fonts, refuse_script
from dragoman.documents.pdf.layout import Face
from dragoman.documents.pdf.typesetting.line_breaks import break_points
from dragoman.errors import DragomanError

SANS, BOLD, SERIF = Face("sans", False, False), Face("sans", True, False), Face("serif", False, False)


def font(family, characters, *, side=100, weight=400, is_cff=False, rights=0):
    """Each glyph is a square, whose height tells its character and whose `side` tells its font."""
    builder = FontBuilder(1000, isTTF=not is_cff)
    names = {character: f"uni{ord(character):04X}" for character in characters}
    heights = {".notdef": 1} | {name: height_of(character) for character, name in names.items()}
    builder.setupGlyphOrder(list(heights))
    builder.setupCharacterMap({ord(character): name for character, name in names.items()})
    outlines = {}
    for name, height in heights.items():
        pen = T2CharStringPen(500, None) if is_cff else TTGlyphPen(None)
        pen.moveTo((0, 0))
        for corner in (0, height), (side, height), (side, 0):
            pen.lineTo(corner)
        pen.closePath()
        outlines[name] = pen.getCharString() if is_cff else pen.glyph()
    postscript = f"{family.replace(' ', '')}-{weight}"
    if is_cff:
        builder.setupCFF(postscript, {}, outlines, {})
    else:
        builder.setupGlyf(outlines)
    builder.setupHorizontalMetrics(dict.fromkeys(heights, (500, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": family, "styleName": "Regular", "psName": postscript})
    builder.setupOS2(usWeightClass=weight, fsType=rights)
    builder.setupPost()
    return builder.font


def height_of(character):
    return 10 + ord(character) % 700


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The system's only folder of fonts."""
    (tmp_path / "fonts").mkdir()
    monkeypatch.setattr(installed, "font_folders", lambda: [tmp_path / "fonts"])
    return tmp_path / "fonts"


def set_in(text, face=SANS, language="pt", chosen=None):
    """A PDF with that line, and the side and height of each glyph that its embedded fonts draw."""
    writer = PdfWriter()
    page, fonts = writer.add_blank_page(600, 100), Fonts(writer, language, chosen)
    runs = fonts.shape(text, face)
    shown = [(NameObject(f"/F{at}"), fonts.resource(run), fonts.show(run)) for at, run in enumerate(runs)]
    content = DecodedStreamObject()
    content.set_data(
        b"BT 10 0 0 10 9 50 Tm %s ET" % b" ".join(b"%s 1 Tf %s" % (n.encode(), s) for n, _, s in shown)
    )
    page[NameObject("/Contents")] = writer._add_object(content)
    page["/Resources"][NameObject("/Font")] = DictionaryObject({name: each for name, each, _ in shown})
    fonts.embed()
    writer.write(file := io.BytesIO())
    codes = [
        (each, "".join(re.findall(r"<(\w+)>", operators.decode().split("[", 1)[1])))
        for _, each, operators in shown
    ]
    drawn = [drawn_by(each, int(code, 16)) for each, digits in codes for code in re.findall("....", digits)]
    return file.getvalue(), drawn


def drawn_by(reference, code):
    descriptor = reference.get_object()["/DescendantFonts"][0].get_object()["/FontDescriptor"]
    if "/FontFile2" in descriptor:
        subset = TTFont(io.BytesIO(descriptor["/FontFile2"].get_data()))
        assert "fvar" not in subset
        glyph = subset.getGlyphSet()[subset.getGlyphOrder()[code]]
    else:
        fonts = CFFFontSet()
        fonts.decompile(io.BytesIO(descriptor["/FontFile3"].get_data()), None)
        top = fonts.topDictIndex[0]
        glyph = top.CharStrings[f"cid{code:05}" if hasattr(top, "ROS") else top.charset[code]]
    glyph.draw(pen := BoundsPen(None))
    return pen.bounds and pen.bounds[2:]


def sides(*arguments, **keywords):
    return [side for side, _ in set_in(*arguments, **keywords)[1]]


@pytest.mark.parametrize("is_cff", [False, True])
def test_a_subset_draws_and_copies_as_the_text(folder, is_cff):
    font("Any", "abcdefgxyzяΩ中𠮷", is_cff=is_cff).save(folder / "any.otf")
    content, drawn = set_in("zaяΩ𠮷中a")
    assert drawn == [(100, height_of(each)) for each in "zaяΩ𠮷中a"]
    assert texts_of(content) == ["zaяΩ𠮷中a"] and content == set_in("zaяΩ𠮷中a")[0]


@pytest.mark.parametrize("is_cff", [False, True])
def test_a_variable_font_is_embedded_at_the_weight_asked_for(folder, is_cff):
    space = DesignSpaceDocument()
    space.addAxisDescriptor(name="weight", tag="wght", minimum=100, default=100, maximum=900)
    for weight in 100, 900:
        font("Any", "ab", side=weight, is_cff=is_cff).save(saved := io.BytesIO())
        space.addSourceDescriptor(font=TTFont(saved), location={"weight": weight})
    build(space)[0].save(folder / "variable.otf")
    assert set_in("b")[1] == [(400, height_of("b"))] and sides("ab", BOLD) == [700, 700]


@pytest.mark.parametrize("first", [1, 7], ids=["identifiers that are the numbers", "other identifiers"])
def test_a_font_whose_glyphs_have_identifiers_draws_the_right_ones(folder, first):
    source = font("Any", "abcdef", is_cff=True)
    top, names = source["CFF "].cff.topDictIndex[0], source.getGlyphOrder()
    renamed = {name: f"cid{number:05}" for number, name in enumerate(names[1:], first)} | {names[0]: names[0]}
    top.CharStrings.charStrings = {renamed[name]: top.CharStrings[name] for name in names}
    top.charset = [renamed[name] for name in names]
    top.ROS, top.FDArray, top.FDSelect = ("Adobe", "Identity", 0), FDArrayIndex(), FDSelect(format=0)
    top.FDArray.append(FontDict())
    top.FDArray[0].Private, top.FDSelect.gidArray = top.Private, [0] * len(names)
    del top.Private
    source.recalcBBoxes = False
    source.save(folder / "any.otf")
    assert set_in("fb")[1] == [(100, height_of("f")), (100, height_of("b"))]


def test_each_character_comes_from_the_best_font_that_has_it(folder):
    font("Liberation Sans", "a", side=1).save(folder / "z.ttf")
    font("Liberation Sans", "a", side=2, weight=700).save(folder / "y.ttf")
    font("Liberation Serif", "a", side=3).save(folder / "x.ttf")
    font("Alphabetically First", "aя", side=4).save(folder / "a.ttf")
    font("Arial", "aя", side=5, rights=2).save(folder / "restricted.ttf")
    font("LastResort", "aя✓", side=6).save(folder / "boxes.ttf")
    (folder / "broken.ttf").write_bytes(b"\0\1\0\0 no font")
    assert (sides("aя"), sides("aя", BOLD), sides("aя", SERIF)) == ([1, 4], [2, 4], [3, 4])
    with pytest.raises(DragomanError, match=r"U\+2713 CHECK MARK.*Install the Noto fonts"):
        set_in("a✓")
    with pytest.raises(DragomanError, match=r"'中'.*Install Noto Sans CJK.*--font"):
        set_in("a中")


def test_han_characters_take_the_forms_of_their_region(folder):
    collection, regions = TTCollection(), ["JP", "KR", "SC", "TC", "HK"]
    collection.fonts = [font(f"Noto Sans CJK {r}", "a骨这這の“", side=n) for n, r in enumerate(regions, 1)]
    collection.save(folder / "cjk.ttc")
    font("Liberation Sans", "a“", side=9).save(folder / "latin.ttf")
    languages = "ja", "ko", "zh", "zh-Hant", "zh-HK"
    assert [sides("骨a", SERIF, each) for each in languages] == [[n, 9] for n in range(1, 6)]
    assert [sides("“", language=each) for each in ("zh", "ko", "de")] == [[3], [9], [9]]
    assert sides("骨a", language="ko", chosen=folder / "cjk.ttc") == [2, 2]


def test_the_users_font_comes_first_with_the_bold_that_lies_beside_it(folder, tmp_path):
    font("Liberation Sans", "aя", side=1).save(folder / "system.ttf")
    for weight in 300, 400, 700:
        font("House", "a", side=weight, weight=weight).save(tmp_path / f"{weight}.ttf")
    assert sides("aя", chosen=tmp_path / "300.ttf") == [300, 1]
    assert sides("a", BOLD, chosen=tmp_path / "400.ttf") == [700]
    font("Locked", "a", rights=2).save(tmp_path / "locked.ttf")
    (tmp_path / "a.woff2").write_bytes(b"wOF2")
    for name, reason in {
        "locked.ttf": "licence",
        "a.woff2": "no TrueType",
        "absent.ttf": "no font file",
    }.items():
        with pytest.raises(DragomanError, match=reason):
            set_in("a", chosen=tmp_path / name)


def test_a_glyph_that_stands_for_two_characters_copies_as_the_right_one(folder):
    font("Any", "a-‐").save(folder / "any.ttf")
    assert b"/ActualText" not in set_in("a‐a")[0]
    assert b"/ActualText<feff201000612011>" in set_in("‐a\u00ad‑")[0]


@pytest.mark.parametrize("language", ["ar", "he", "fa", "ur", "hi", "bn", "ta", "th", "km"])
def test_scripts_that_would_come_out_wrong_are_refused(language):
    with pytest.raises(DragomanError, match=r"a\.pdf .* \.md or \.txt"):
        refuse_script("a.pdf", language)


@pytest.mark.parametrize(
    "pieces",
    [
        "A |well-|known |e-mail, |and/|or |10\u00a0km |(so).",
        "« Quoi ? » |dit-|il : |50 % |ou |.5 |%s",
        "Er |sagt |»nein« |dazu.",
        "他|说：|“你|好。”|（见|图|12）|和|PDF|文|件。",
        "こ|れ|は、|「ちょっ|と」|コー|ヒー|で|す。",
        "한국어는 |낱말 |사이에서",
    ],
)
def test_lines_break_only_where_the_language_allows(pieces):
    text = pieces.replace("|", "")
    starts = [0, *break_points(text)]
    assert "|".join(text[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True)) == pieces


@given(st.text("ab -中あっ。「」，“”\u00a0\u0301", max_size=12))
def test_no_line_starts_with_a_closing_mark_or_ends_with_an_opening_one(text):
    for at in break_points(text):
        assert 0 < at < len(text) and text[at] != " " and text[at - 1] not in "「“\u00a0"
        assert text[at - 1] == " " or text[at] not in "。」，”っ\u0301"
