from collections import Counter
from xml.etree import ElementTree

import pytest
from hypothesis import given, strategies
from support.segments import Hostile, by_hand, hostile_texts, sketches, translated, translated_bytes, visible

from dragoman import DragomanError
from dragoman.documents.formats import parse

REVIEW = 'state="needs-review-translation" state-qualifier="mt-suggestion"'


def first(body, languages='source-language="en" target-language="de"'):
    return (
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">'
        f"<file {languages}><body>{body}</body></file></xliff>"
    )


def unit(source, rest=""):
    return first(f'<trans-unit id="1"><source>{source}</source>{rest}</trans-unit>')


def second(body, languages='srcLang="en" trgLang="de"'):
    return (
        f'<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" {languages}>'
        f'<file id="f"><unit id="1">{body}</unit></file></xliff>'
    )


def segment(source):
    return second(f"<segment><source>{source}</source></segment>")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (unit('Turn <g id="1">the <x id="2"/></g> off <ph id="3">&lt;img></ph>.'), ["Turn ⟨the ●⟩ off ●."]),
        (unit('A <bpt id="1">&lt;b></bpt>cat<ept id="1">&lt;/b></ept> sits.'), ["A ⟨cat⟩ sits."]),
        (unit('A <x id="START_LINK_1"/>cat<x id="CLOSE_LINK"/> sits.'), ["A ⟨cat⟩ sits."]),
        (unit('Ask <mrk mtype="protected">Big Bird</mrk> %@.'), ["Ask ● ●."]),
        (unit("<![CDATA[A <b>cat</b> &amp; I]]>"), ["A ⟨cat⟩ & I"]),
        (unit("One\n     Sentence"), ["One Sentence"]),
        (unit("Done", "<target>Fertig</target>"), []),
        (unit("Draft", '<target state="needs-translation">Entwurf</target>'), []),
        (unit("Copy", '<target state="new">Copy</target>'), ["Copy"]),
        (unit("Open", "<alt-trans><source>No</source><target>Nein</target></alt-trans>"), ["Open"]),
        (first('<group translate="no"><trans-unit><source>No</source></trans-unit></group>'), []),
        (segment('<pc id="1">A</pc> <ph id="2"/> <sc id="3"/>b<ec startRef="3"/>.'), ["⟨A⟩ ● ⟨b⟩."]),
        (segment('Ask <sm id="1" translate="no"/>Big Bird<em startRef="1"/>.'), ["Ask ●."]),
        (segment('Ask <mrk id="1" translate="no">Big Bird</mrk>.'), ["Ask ●."]),
        (segment('<sc id="1" isolated="yes"/>Birds'), ["Birds"]),
    ],
)
def test_finds_the_sentences(text, expected):
    assert sketches(text, "a.xlf") == expected


def test_a_new_target_follows_its_source_and_is_marked():
    source = '\n  <source xml:space="preserve">A <g id="1">cat</g></source>'
    body = f"<!-- c --><trans-unit id='1'>{source}%s\n  <note>Hi</note></trans-unit>"
    target = f'\n  <target xml:space="preserve" {REVIEW}><g id="1">Katze</g> &amp; &lt;</target>'
    result = translated(first(body % "", 'source-language="en"'), "a.xlf", by_hand("@0Katze@1 & <"), "de")
    assert result == first(body % target)


def test_version_two_marks_the_segment_and_states_the_language():
    before = second('<segment state="initial"><source>Hi</source><target/></segment>', 'srcLang="en"')
    marks = 'state="translated" subState="dragoman:needs-review"'
    after = second(f"<segment {marks}><source>Hi</source><target>HI</target></segment>")
    assert translated(before, "a.xlf", target="de") == after


def test_sentences_that_a_tool_has_divided_are_filled_one_by_one():
    marks = '<mrk mtype="seg" mid="1">{}</mrk> <mrk mtype="seg" mid="2">{}</mrk>'
    divided = f"<seg-source>{marks.format('One.', 'Two.')}</seg-source>"
    for done, expected in (("", "ONE."), ("Eins.", "Eins.")):
        result = translated(unit("One. Two.", f"{divided}<target>{marks.format(done, '')}</target>"), "a.xlf")
        assert result == unit(
            "One. Two.", f"{divided}<target {REVIEW}>{marks.format(expected, 'TWO.')}</target>"
        )


def test_a_prefix_and_a_legacy_encoding():
    text = (
        '<?xml version="1.0" encoding="ISO-8859-1"?><x:xliff version="1.2" xmlns:x="urn:x"><x:file><x:body>'
        "<x:trans-unit><x:source>Café</x:source></x:trans-unit></x:body></x:file></x:xliff>"
    )
    root = ElementTree.fromstring(translated_bytes(text.encode("latin-1"), "a.xlf", by_hand("日本")))
    assert [element.text for element in root.find(".//{urn:x}trans-unit")] == ["Café", "日本"]


def test_the_files_languages_are_told():
    document = parse(unit("Hi").encode(), "a.xliff")
    assert (document.source, document.target) == ("en", "de")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE xliff [<!ENTITY e SYSTEM "other.txt">]>' + unit("&e;"), "entity 'e' is refused"),
        ('<!DOCTYPE xliff [<!ENTITY e "ha"><!ENTITY f "&e;&e;">]>' + unit("&f;"), "entity 'e' is refused"),
        ("\n" + unit("A <b>"), r"a\.xlf, line 2: not valid XML"),
        (unit("<g>" * 300 + "</g>" * 300), "nested over 200 deep"),
        ("<tmx/>", "not XLIFF: its root element is <tmx>"),
        ("", "not valid XML"),
    ],
)
def test_bad_files_are_refused(text, message):
    with pytest.raises(DragomanError, match=message):
        translated(text, "a.xlf")


@given(hostile_texts, strategies.randoms())
def test_any_output_stays_text_between_the_same_codes(texts, random):
    one = unit('A <g id="1">b <g id="2">c</g><x id="3"/></g> <bx id="4"/>d<ex id="4"/> <x ctype="lb"/>e')
    two = segment('A <pc id="1">b <ph id="2"/></pc> <sc id="3"/>c<ec startRef="3"/> d')
    for text in (one, two):
        model = Hostile(texts, random)
        root = ElementTree.fromstring(translated_bytes(text, "a.xlf", model))
        source, target = root.find(".//{*}source"), root.find(".//{*}target")
        codes = [Counter((e.tag, *e.items()) for e in each.iterfind(".//*")) for each in (source, target)]
        assert codes[0] == codes[1]
        assert [visible("".join(target.itertext()))] == model.words()
