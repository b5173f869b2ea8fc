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

from dragoman import DragomanError
from dragoman.documents.formats import parse
from dragoman.text.segment import Mark

FINISHED = """
    1.2-agency-word.de-en.xlf 1.x-tags.xlf states.xlf pootle.af.po capability_tester.srt sample.srt
    comments.vtt cue_tags.vtt styles.vtt using_identifiers.vtt block-elements.html lisa-ImportTest2A.htm
    ntrex-README.md par-hyperlinks.docx blk-paras-and-tables.docx hdr-header-footer.docx
    tico19-terms-google.en-de.csv
"""
MARK = "ȩ"
COLUMNS = ["sourceString"]  # Of the one table. Other formats ignore them.
# All that a writer spells differently from these files.
RESPELLED = {
    "block-elements.html": {"<option>": '<option value="This is between option tags">'},
    "capability_tester.srt": {"spaces: A     ": "spaces: A"},
    "lisa-ImportTest2A.htm": {"&quot;": '"', "windows-1252": "utf-8"},
}
SAMPLES = {
    "a.txt": "Café one.\n\nTwo – “three”.\n",
    "a.md": "# Café\n\n- One – “two”\n  three.\n",
    "a.html": '<html>\n<meta charset="utf-8">\n<p>Café –\n“two”.</p>\n',
    "a.srt": "1\n00:00:01,000 --> 00:00:02,000\nThis is the Café –\n“two”.\n",
    "a.vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\nThis is the Café – “two”.\n",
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
    """A change that can be undone. An unchanged passage is copied, so only this makes a writer run."""
    return tuple(
        re.sub(r"[^\W\d_]+", rf"\g<0>{MARK}", part) if isinstance(part, str) else part for part in segment
    )


def unmarked(translation, content, name):
    assert translation.count(MARK) >= len(parse(content, name, columns=COLUMNS).segments) > 0
    return translation.replace(MARK, "")


@pytest.mark.parametrize("name", FINISHED.split())
def test_a_file_in_which_no_text_changes_is_copied(name):
    assert translated_bytes(sample(name), name, identity, columns=COLUMNS) == sample(name)


@pytest.mark.parametrize("name", [n for n in FINISHED.split() if not n.endswith((".xlf", ".po", ".docx"))])
def test_every_writer_gives_the_same_bytes_around_the_same_words(name):
    expected = sample(name).decode()
    for before, after in RESPELLED.get(name, {}).items():
        expected = expected.replace(before, after)
    without_anchors = re.sub(
        r'<a id="[\w-]+"></a>', "", translated(sample(name), name, marked, columns=COLUMNS)
    )
    assert unmarked(without_anchors, sample(name), name) == expected


@pytest.mark.parametrize("name", ["ca.po", "pootle.af.po"])
def test_the_catalogue_writer_gives_each_message_back(name):
    catalogue = polib.pofile(sample(name).decode())
    for entry in catalogue:
        entry.msgstr, entry.msgstr_plural = "", dict.fromkeys(entry.msgstr_plural, "")
    emptied = str(catalogue).encode()
    entries = [entry for entry in polib.pofile(translated(emptied, name, marked)) if not entry.obsolete]
    singular = [(entry.msgstr or entry.msgstr_plural[0]) for entry in entries]
    assert sum(MARK in text for text in singular) > 0.9 * len(entries) > 20
    assert [text.replace(MARK, "") for text in singular] == [entry.msgid for entry in entries]


@pytest.mark.parametrize(
    "name", ["1.2-agency-word.de-en.xlf", "1.x-tags.xlf", "states.xlf", "2.0-omegat.xlf"]
)
def test_the_xliff_writer_gives_each_source_back(name):
    emptied = re.sub(rb"(?s)<target\b[^>]*/>|<target\b.*?</target>", b"", sample(name))
    root = ElementTree.fromstring(unmarked(translated(emptied, name, marked), emptied, name))
    units = root.findall(".//{*}target/..")
    assert units

    def content(node):
        return [(each.tag, each.attrib) for each in node.iterfind(".//*")], "".join(node.itertext()).split()

    for unit in units:
        source = [*unit.findall("{*}source"), *unit.findall("{*}seg-source")][-1]
        assert content(unit.find("{*}target")) == content(source)


def test_an_identity_translation_of_a_catalogue_only_fills_it():
    assert re.match(r"ca\.po, line \d+ repeats a message", parse(sample("ca.po"), "ca.po").warnings[0])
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


@pytest.mark.parametrize("name", [name for name in FINISHED.split() if name.endswith(".docx")])
def test_word_files_read_the_same_to_another_library(name):
    def contents(content):
        document = docx.Document(io.BytesIO(content))
        cells = [cell for table in document.tables for row in table.rows for cell in row.cells]
        edges = [edge for section in document.sections for edge in (section.header, section.footer)]
        paragraphs = [paragraph for part in (document, *cells, *edges) for paragraph in part.paragraphs]
        return [(p.style.name, p.text, [(link.url, link.text) for link in p.hyperlinks]) for p in paragraphs]

    before, after = contents(sample(name)), contents(translated_bytes(sample(name), name, marked))
    assert [MARK in text for _, text, _ in after] == [any(map(str.isalpha, text)) for _, text, _ in before]
    assert repr(after).replace(MARK, "") == repr(before)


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
    with pytest.raises(DragomanError, match=rf"{name} is binary \(image/png\)"):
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
