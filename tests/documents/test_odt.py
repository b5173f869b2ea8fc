import io

import pytest
from hypothesis import given, strategies
from odf import opendocument, style, teletype, text
from support.samples import replaced
from support.segments import Hostile, by_hand, hostile_texts, sketches, translated_bytes, visible

STYLES = {
    "bold": {"fontweight": "bold"},
    "raised": {"textposition": "super 58%"},
    "french": {"language": "fr", "country": "FR"},
    "edited": {},
}


def document(*pieces):
    made = opendocument.OpenDocumentText()
    default = style.DefaultStyle(family="paragraph")
    default.addElement(style.TextProperties(language="en", country="GB"))
    made.styles.addElement(default)
    for name, properties in STYLES.items():
        each = style.Style(name=name, family="text")
        each.addElement(style.TextProperties(**properties))
        made.automaticstyles.addElement(each)
    paragraph = text.P()
    for piece in pieces:
        if isinstance(piece, str):
            teletype.addTextToElement(paragraph, piece)
        else:
            paragraph.addElement(
                text.Span(stylename=piece[0], text=piece[1]) if isinstance(piece, tuple) else piece()
            )
    made.text.addElement(paragraph)
    content = io.BytesIO()
    made.write(content)
    return content.getvalue()


def note():
    made, body = text.Note(noteclass="footnote"), text.NoteBody()
    made.addElement(text.NoteCitation(text="1"))
    body.addElement(text.P(text="A note"))
    made.addElement(body)
    return made


def loaded(content):
    return opendocument.load(io.BytesIO(content))


@pytest.mark.parametrize(
    ("pieces", "expected"),
    [
        (["Mis", ("edited", "take"), "s"], ["Mistakes"]),
        (["Name\tJane Doe,\nand so on"], ["Name", "Jane Doe, ¦and so on"]),
        (["About 10", ("raised", "6"), " cells"], ["About ● cells"]),
        (["She said ", ("french", "bon appétit"), " to all"], ["She said ● to all"]),
        ([note, "Cats", note, " sleep"], ["Cats¦ sleep", "A note", "A note"]),
        (
            ["See ", lambda: text.A(href="#a", text="this"), " on ", lambda: text.PageNumber(text="2")],
            ["See ⟨this⟩ on ●"],
        ),
    ],
)
def test_finds_the_sentences_and_reads_them_back(pieces, expected):
    before = document(*pieces)
    assert sketches(before, "a.odt") == expected
    assert sketches(translated_bytes(before, "a.odt", target="de"), "a.odt") == [
        each.upper() for each in expected
    ]


def test_formatting_language_and_direction():
    before = document("Turn ", ("bold", "the light"), " off, please.")
    after = loaded(translated_bytes(before, "a.odt", by_hand("כבו  את @0האור@1"), "he-IL"))
    assert teletype.extractText(after.text) == "כבו  את האור"
    assert [(s.getAttribute("stylename"), str(s)) for s in after.getElementsByType(text.Span)] == [
        ("bold", "האור")
    ]
    paragraph, letters = after.getElementsByType(style.DefaultStyle)[0].childNodes
    assert (paragraph.getAttribute("writingmode"), paragraph.getAttribute("textalign")) == ("rl-tb", "end")
    assert (letters.getAttribute("languagecomplex"), letters.getAttribute("country")) == ("he", "IL")


@given(hostile_texts, strategies.randoms())
def test_any_output_stays_text(texts, random):
    model = Hostile(texts, random)
    after = translated_bytes(document("One ", ("bold", "two")), "a.odt", model, "de")
    assert visible(teletype.extractText(loaded(after).text)) == model.words()[0]


def test_text_that_is_marked_as_not_to_be_translated_is_kept():
    marked = '<text:span xmlns:its="http://www.w3.org/2005/11/its" its:translate="no">Big Box</text:span>'
    content = replaced(document("Open the BOX now"), "BOX", marked)
    assert sketches(content, "a.odt") == ["Open the ● now"]
