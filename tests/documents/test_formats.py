"""What holds for every format: real files, and the ways in which people save them."""

import codecs
import io
import re
from xml.etree import ElementTree

import docx
import polib
import pytest
from support.resources import data_file
from support.segments import by_hand, sketches, translated, translated_bytes

from dragoman import DragomanError, DragomanWarning
from dragoman.documents.formats import format_of, parse
from dragoman.pipeline.segment import Mark

FINISHED = """
    1.2-agency-word.de-en.xlf 1.x-tags.xlf states.xlf pootle.af.po capability_tester.srt sample.srt
    comments.vtt cue_tags.vtt styles.vtt using_identifiers.vtt block-elements.html lisa-ImportTest2A.htm
    ntrex-README.md par-hyperlinks.docx blk-paras-and-tables.docx hdr-header-footer.docx
    tico19-terms-google.en-de.csv
"""
SAMPLES = {
    "a.txt": "Café one.\n\nTwo – “three”.\n",
    "a.md": "# Café\n\n- One – “two”\n  three.\n",
    "a.html": '<html>\n<meta charset="utf-8">\n<p>Café –\n“two”.</p>\n',
    "a.srt": "1\n00:00:01,000 --> 00:00:02,000\nCafé –\n“two”.\n",
    "a.vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\nCafé – “two”.\n",
    "a.po": 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n\n'
    'msgid "Café – “two”."\nmsgstr ""\n',
    "a.xlf": '<?xml version="1.0" encoding="UTF-8"?>\n<xliff version="1.2"><file><body><trans-unit>\n'
    "<source>Café – “two”.</source></trans-unit></body></file></xliff>\n",
}


def sample(name):
    return data_file(f"formats/{name}").read_bytes()


def identity(segment):
    return segment


def marked(segment):
    """A change that can be undone, so that the writer has to rebuild every passage."""
    return tuple(part.replace("e", "ȩ") if isinstance(part, str) else part for part in segment)


@pytest.mark.parametrize("name", FINISHED.split())
def test_an_identity_translation_gives_the_same_bytes(name):
    assert translated_bytes(sample(name), name, identity) == sample(name)


def test_an_identity_translation_of_a_catalogue_only_fills_it():
    with pytest.warns(DragomanWarning, match=r"ca\.po, line \d+ repeats a message"):
        before, after = sample("ca.po").decode(), translated(sample("ca.po"), "ca.po", identity)
    pairs = list(zip(polib.pofile(before), polib.pofile(after), strict=True))
    assert len(pairs) > 90
    assert all(new.msgid == old.msgid and new.msgstr == (old.msgstr or old.msgid) for old, new in pairs)
    assert all(new.fuzzy == (old.fuzzy or not old.msgstr) for old, new in pairs)


def test_an_identity_translation_of_xliff_only_adds_targets():
    before = sample("2.0-omegat.xlf").decode()
    after = translated(before, "a.xlf", identity, "fr")
    added = r'(?<=</source>)\s*<target>([^<]*)</target>| state="translated" subState="[^"]*"|\strgLang="fr"'
    assert re.sub(added, "", after) == before
    segments = [each for each in ElementTree.fromstring(after).iterfind(".//{*}segment") if each.get("state")]
    assert len(segments) == 6
    assert all(each.findtext("{*}target") == each.findtext("{*}source") for each in segments)


@pytest.mark.parametrize("name", [n for n in FINISHED.split() if not n.endswith((".xlf", ".po", ".docx"))])
def test_rebuilt_passages_keep_all_but_where_their_lines_break(name):
    after = translated(sample(name), name, marked)
    assert "ȩ" in after
    expected = sample(name).decode().replace("&quot;", '"').replace("windows-1252", "utf-8")
    assert after.count("\n") == expected.count("\n")
    assert after.replace("ȩ", "e").split() == expected.split()


@pytest.mark.parametrize("name", [name for name in FINISHED.split() if name.endswith(".docx")])
def test_word_files_read_the_same_to_another_library(name):
    def contents(content):
        document = docx.Document(io.BytesIO(content))
        cells = [cell for table in document.tables for row in table.rows for cell in row.cells]
        edges = [edge for section in document.sections for edge in (section.header, section.footer)]
        paragraphs = [paragraph for part in (document, *cells, *edges) for paragraph in part.paragraphs]
        return [(p.style.name, p.text, [(link.url, link.text) for link in p.hyperlinks]) for p in paragraphs]

    before, after = contents(sample(name)), contents(translated_bytes(sample(name), name, marked))
    assert after == [
        (style, *marked([text]), [(url, *marked([shown])) for url, shown in links])
        for style, text, links in before
    ]


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.filterwarnings("ignore:.*Windows-1252")
def test_every_way_of_saving_gives_the_same_translation(name, line_end, codec):
    saved = SAMPLES[name].replace("\n", line_end).encode(codec)
    assert parse(saved, name).segments == parse(SAMPLES[name].encode(), name).segments
    bom = codecs.BOM_UTF8 if codec in ("utf-8-sig", "utf-16") and name != "a.po" else b""
    assert (
        translated_bytes(saved, name)
        == bom + translated(SAMPLES[name], name).replace("\n", line_end).encode()
    )


@pytest.mark.parametrize("name", SAMPLES)
def test_a_chosen_encoding_settles_doubt(name):
    text = SAMPLES[name].replace("Café", "Кафе")
    assert (
        parse(text.encode("cp1251"), name, encoding="cp1251").segments == parse(text.encode(), name).segments
    )


@pytest.mark.parametrize("name", SAMPLES)
def test_a_binary_file_is_refused_by_name(name):
    with pytest.raises(DragomanError, match=rf"{name} is binary \(a picture\)"):
        parse(b"\x89PNG\r\n\x1a\n" + bytes(50), name)


@pytest.mark.parametrize("name", [name for name in SAMPLES if name != "a.xlf"])
def test_an_empty_file_stays_empty(name):
    assert translated("", name) == ""


def test_an_empty_translation_loses_no_text():
    assert (
        translated("<p>Keep <b>this</b>.</p>", "a.html", by_hand("\n@0 @1\x00")) == "<p>Keep <b>this</b>.</p>"
    )


def test_a_lost_mark_is_never_written():
    document = parse(b"<p>Keep <b>this</b>.</p>", "a.html")
    with pytest.raises(ValueError, match="exactly once"):
        document.render([("Text", Mark("open", 1))])


def test_places_are_the_lines_of_the_file():
    page = "<!--\n-->\n<p>One</p>\n<p\ntitle=Tip>\nTwo</p>"
    assert [passage.place for passage in parse(page.encode(), "a.html").passages] == [
        "line 3",
        "line 6",
        "line 4",
    ]
    assert sketches(page, "a.html") == ["One", "Two", "Tip"]
    assert [passage.place for passage in parse(SAMPLES["a.md"].encode(), "a.md").passages] == [
        "line 1",
        "line 3",
    ]


def test_the_format_comes_from_the_name_unless_chosen():
    names = ["A.SRT", "a.en.pot", "news.de", "README", "a.htm"]
    assert [format_of(name) for name in names] == ["srt", "po", "text", "text", "html"]
    assert [format_of("a.srt", chosen) for chosen in ("text", "MD", ".xlf")] == ["text", "markdown", "xliff"]
    with pytest.raises(DragomanError, match="Did you mean 'markdown'"):
        format_of("a", "markdwn")
