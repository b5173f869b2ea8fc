import io
import zipfile
from collections import Counter
from xml.etree import ElementTree

import docx
import pytest
from hypothesis import given, strategies
from support.segments import Hostile, by_hand, hostile_texts, sketches, translated_bytes, visible

from dragoman import DragomanError
from dragoman.documents.formats import parse, read_draft
from dragoman.files import archives

W = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
KIND = "application/vnd.openxmlformats-officedocument.wordprocessingml.{}+xml"
PACKAGE = "http://schemas.openxmlformats.org/package/2006"
RELATIONS = (
    f'<Relationships xmlns="{PACKAGE}/relationships"><Relationship Id="a" '
    'Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/officeDocument" '
    'Target="word/document.xml"/></Relationships>'
)


def packed(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def document(*runs, footnote=""):
    types = "".join(
        f'<Override PartName="/word/{name}.xml" ContentType="{KIND.format(kind)}"/>'
        for name, kind in (("footnotes", "footnotes"), ("document", "document.main"))
    )
    body = f'<w:body><w:p><w:pPr><w:jc w:val="center"/></w:pPr>{"".join(runs)}</w:p></w:body>'
    notes = f"<w:footnote><w:p>{footnote}</w:p></w:footnote>"
    members = {
        "[Content_Types].xml": f'<Types xmlns="{PACKAGE}/content-types">{types}</Types>',
        "_rels/.rels": RELATIONS,
        "word/document.xml": f'<w:document xmlns:w="{W}">{body}</w:document>',
        "word/footnotes.xml": f'<w:footnotes xmlns:w="{W}">{notes}</w:footnotes>',
        "word/media/a.png": b"\x89PNG" + bytes(999),
    }
    return packed(members)


def run(text, properties=""):
    inner = text if text.startswith("<") else f'<w:t xml:space="preserve">{text}</w:t>'
    return f"<w:r><w:rPr>{properties}</w:rPr>{inner}</w:r>"


def field(code, shown):
    begin, separate, end = (run(f'<w:fldChar w:fldCharType="{s}"/>') for s in ("begin", "separate", "end"))
    return begin + run(f"<w:instrText>{code}</w:instrText>") + separate + run(shown) + end


def runs_of(content):
    paragraph = docx.Document(io.BytesIO(content)).paragraphs[0]
    assert paragraph.alignment == 1
    return [(each.text, "b" * bool(each.bold) + "i" * bool(each.italic)) for each in paragraph.runs]


BOLD, ITALIC = "<w:b/>", "<w:i/>"
NOTE = run('<w:footnoteReference w:id="1"/>')
LINK = f'<w:hyperlink w:anchor="a">{run("the link", ITALIC)}</w:hyperlink>'
TEXT_BOX = run(
    f"<w:drawing><w:anchor><w:txbxContent><w:p>{run('In a box')}</w:p></w:txbxContent></w:anchor></w:drawing>"
)


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        (
            [run("Turn "), run("the", BOLD), run(" "), run("light", BOLD), run(" off, please.")],
            ["Turn ⟨the light⟩ off, please."],
        ),
        (
            [
                run("Mis"),
                "<w:proofErr/>",
                run("take", '<w:lang w:val="de"/>'),
                run("<w:softHyphen/>"),
                run("s"),
            ],
            ["Mistakes"],
        ),
        ([run("See "), LINK, NOTE, run(" now.")], ["See ⟨the link⟩¦ now."]),
        ([run("Name", BOLD), run("<w:tab/>"), run("Jane Doe")], ["Name", "Jane Doe"]),
        ([run("It runs"), run("<w:br/>"), run("on.")], ["It runs ¦on."]),
        (
            [run("Page "), field("PAGE", "one"), run(" of "), field("HYPERLINK x", "it"), run(".")],
            ["Page ● of ⟨it⟩."],
        ),
        ([run("Run "), run("make test", '<w:rStyle w:val="VerbatimChar"/>'), run(".")], ["Run ●."]),
        (
            [
                run("I "),
                f"<w:del>{run('<w:delText>hate</w:delText>')}</w:del><w:ins>{run('love')}</w:ins>",
                run(" it"),
            ],
            ["I ¦⟨love⟩ it"],
        ),
        ([run("A "), f"<w:sdt><w:sdtPr/><w:sdtContent>{run('form')}</w:sdtContent></w:sdt>"], ["A ⟨form⟩"]),
        ([TEXT_BOX, run("Beside it")], ["Beside it", "In a box"]),
    ],
)
def test_finds_the_sentences_and_changes_nothing_else(runs, expected):
    before = document(*runs)
    assert sketches(before, "a.docx") == expected
    after = translated_bytes(before, "a.docx")
    assert " ".join(sketches(after, "a.docx")).replace("¦", "") == " ".join(expected).replace("¦", "").upper()
    assert _others(after) == _others(before)


def _root(content):
    return ElementTree.fromstring(zipfile.ZipFile(io.BytesIO(content)).read("word/document.xml"))


def _others(content):
    rebuilt = {"r", "t", "rPr", "b", "i", "lang", "proofErr", "softHyphen"}
    return Counter(
        (e.tag, *e.items()) for e in _root(content).iter() if e.tag.partition("}")[2] not in rebuilt
    )


def test_formatting_follows_its_words():
    before = document(run("Turn ", ITALIC), run("the light", BOLD), run(" off, please.", ITALIC))
    after = translated_bytes(before, "a.docx", by_hand("Bitte <aus> mit @0dem Licht@1 & gut."))
    assert runs_of(after) == [("Bitte <aus> mit ", "i"), ("dem Licht", "b"), (" & gut.", "i")]


def test_a_footnotes_sign_stays_on_its_word():
    after = translated_bytes(
        document(run("Cats"), NOTE, run(" sleep.")), "a.docx", by_hand("Katzen @0ruhen.")
    )
    assert [text for text, _ in runs_of(after)] == ["Katzen", "", " ruhen."]


def test_footnotes_are_translated_and_other_members_copied():
    before = document(run("Body"), footnote=run("Note"))
    assert [passage.place for passage in parse(before, "a.docx").passages] == [
        "paragraph 1",
        "paragraph 1 of footnotes",
    ]
    old, new = (zipfile.ZipFile(io.BytesIO(each)) for each in (before, translated_bytes(before, "a.docx")))
    assert new.namelist() == old.namelist()
    assert [name for name in old.namelist() if new.read(name) != old.read(name)] == old.namelist()[2:4]
    assert b">NOTE<" in new.read("word/footnotes.xml")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"Just text", "cannot be read as DOCX"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "password, or the old .doc format"),
        (document(run("Hi"))[:-30], "cannot be read as DOCX"),
        (packed({"a": ""}), r"no \[Content_Types\]"),
        (packed({"[Content_Types].xml": "<Types/>", "xl/workbook.xml": ""}), "no Word document"),
        (document("<w:r>"), r"a\.docx \(word/document\.xml\), line 1: not valid XML"),
        (document("<w:ins>" * 300 + "</w:ins>" * 300), "nested over 200 deep"),
    ],
    ids=range(7),
)
def test_bad_files_are_refused(content, message):
    with pytest.raises(DragomanError, match=message):
        parse(content, "a.docx")


def test_sizes_have_limits(monkeypatch):
    content = document(run("a" * (2 << 20)))
    with pytest.raises(DragomanError, match="more than 1 MiB when unpacked"):
        parse(content, "a.docx", most_unpacked=1 << 20)
    monkeypatch.setattr(archives, "MOST_XML", 1 << 20)
    with pytest.raises(DragomanError, match="more than 1 MiB of text"):
        parse(content, "a.docx")
    monkeypatch.setattr(archives, "MOST_MEMBERS", 4)
    with pytest.raises(DragomanError, match="more than 4 parts"):
        parse(content, "a.docx")


@given(strategies.data())
def test_a_damaged_byte_gives_an_error_or_a_whole_file(data):
    content = bytearray(document(run("Hi")))
    content[data.draw(strategies.integers(0, len(content) - 1))] ^= data.draw(strategies.integers(1, 255))
    try:
        result = translated_bytes(bytes(content), "a.docx")
    except DragomanError as error:
        assert "a.docx" in str(error)
    else:
        assert sketches(result, "a.docx") == ["HI"]


RUNS = [run("word "), run("bold ", BOLD), LINK, NOTE, run("<w:br/>"), run("<w:tab/>"), field("PAGE", "0"),
        field("HYPERLINK 0", "here"), '<w:bookmarkStart w:id="1"/>']  # fmt: skip


@given(strategies.lists(strategies.sampled_from(RUNS), max_size=8), hostile_texts, strategies.randoms())
def test_any_output_stays_text_and_fields_stay_whole(runs, texts, random):
    before, model = document(run("Start "), *runs), Hostile(texts, random)
    after = translated_bytes(before, "a.docx", model)
    assert _others(after) == _others(before)
    stages = [e.get(f"{{{W}}}fldCharType") for e in _root(after).iter(f"{{{W}}}fldChar")]
    assert stages == ["begin", "separate", "end"] * (len(stages) // 3)
    shown = "".join(element.text for element in _root(after).iter(f"{{{W}}}t"))
    assert visible(shown).replace("0", "") == "".join(model.words()).replace("0", "")


RAISED, LOWERED = '<w:vertAlign w:val="superscript"/>', '<w:vertAlign w:val="subscript"/>'
FRENCH = '<w:lang w:val="fr-FR"/>'
NEXT = "</w:p><w:p>"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("runs", "expected", "kept"),
    [
        ([run("About 10"), run("6", RAISED), run(" cells")], ["About ● cells"], "ABOUT 106 CELLS"),
        ([run("Drink H"), run("2", LOWERED), run("O now")], ["Drink ● now"], "DRINK H2O NOW"),
        ([run("It rose"), run("2 ", RAISED), run("then")], ["It rose¦ then"], "IT ROSE2 THEN"),
        ([run("She said to all "), run("bon appétit", FRENCH)], ["She said to all ●"], "ALL bon appétit"),
        ([run("A slip of the keyboard "), run("is still in English", FRENCH)], None, "IS STILL IN ENGLISH"),
        ([run("As the poet once wrote:"), NEXT, run("La vie est belle.", FRENCH)], None, "WROTE:La vie est"),
    ],
)
def test_signs_and_other_languages_are_kept(runs, expected, kept):
    before = document(*runs)
    assert expected in (None, sketches(before, "a.docx"))
    after = translated_bytes(before, "a.docx", target="de")
    assert kept in "".join(_root(after).itertext())
    assert sketches(after, "a.docx") == [text.upper() for text in sketches(before, "a.docx")]
    assert bool(parse(before, "a.docx").warnings) == (b"fr-FR" in ElementTree.tostring(_root(after)))


@pytest.mark.parametrize(("code", "entries"), [("BIBLIOGRAPHY", []), ("TOC", ["First", "Second", "Third"])])
def test_a_computed_field_over_several_paragraphs_is_kept(code, entries):
    opening, closing = field(code, "@").split(run("@"))
    runs = [
        run("Sources"),
        opening,
        run("First"),
        NEXT,
        run("Second"),
        NEXT,
        run("Third"),
        closing,
        run("End"),
    ]
    assert sketches(document(*runs), "a.docx") == ["Sources", *entries, "End"]


def saved_by_library():
    made, content = docx.Document(), io.BytesIO()
    made.add_paragraph("Hello", "Heading 1").runs[0].bold = True
    made.add_table(1, 1).cell(0, 0).text = "World"
    made.save(content)
    return content.getvalue()


def test_the_proofing_language_is_set():
    def languages(element):
        return {each.get(f"{{{W}}}val") for each in element.iter(f"{{{W}}}lang")}

    styled = docx.Document(io.BytesIO(translated_bytes(saved_by_library(), "a.docx", target="pt-BR")))
    assert languages(styled.styles.element) == {"pt-BR"}
    for runs in ([run("Hi")], [run("Hi", '<w:lang w:val="en-GB" w:bidi="ar-SA"/>')]):
        assert languages(_root(translated_bytes(document(*runs), "a.docx", target="de"))) == {"de"}


def test_the_direction_follows_the_target_both_ways():
    hebrew = translated_bytes(saved_by_library(), "a.docx", by_hand("שלום", "עולם"), "he")
    made = docx.Document(io.BytesIO(hebrew))
    font = made.paragraphs[0].runs[0].font
    assert (font.rtl, font.cs_bold, made.tables[0].table_direction) == (True, True, 1)
    assert [each.tag.partition("}")[2] for each in made.paragraphs[0]._p.pPr] == ["pStyle", "bidi"]
    back = translated_bytes(hebrew, "a.docx", by_hand("Hello", "World"), "en")
    assert {each.get(f"{{{W}}}val") for each in _root(back).iter(f"{{{W}}}bidi")} == {"0"}
    assert not docx.Document(io.BytesIO(back)).paragraphs[0].runs[0].font.rtl


GERMAN, ENGLISH = '<w:lang w:val="de-DE"/>', '<w:lang w:val="en-US"/>'
IN_GERMAN = "Der Vertrag beginnt am ersten Tag des Monats und endet, wenn eine der Parteien ihn kündigt."
IN_ENGLISH = "The contract begins on the first day of the month, and ends when one of the parties cancels it."


@pytest.mark.slow
@pytest.mark.parametrize("is_told_first", [False, True])
@pytest.mark.parametrize(
    ("most", "source", "expected", "stated"),
    [
        (IN_GERMAN, "en", ["Please sign this page."], "de-DE"),
        (IN_GERMAN, "de", [IN_GERMAN], None),
        (IN_ENGLISH, "en", [IN_ENGLISH, "Please sign this page."], None),
    ],
)
def test_the_source_language_counts_in_a_document_that_is_mostly_marked_as_another(
    most, source, expected, stated, is_told_first
):
    content = document(run(most, GERMAN), NEXT, run("Please sign this page.", ENGLISH))
    read = read_draft(content, "a.docx", source=source if is_told_first else None).document(source, "pt")
    assert ([text for (text,) in read.segments], read.source) == (expected, stated)
