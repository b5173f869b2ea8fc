from collections import Counter
from xml.etree import ElementTree

import html5lib
import pytest
from hypothesis import given, strategies
from support.segments import (
    Hostile,
    by_hand,
    hostile_texts,
    sketches,
    translated,
    translated_bytes,
    upper,
    visible,
)

from dragoman.documents.formats import parse
from dragoman.documents.markup.html import read_markup


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<p>Turn <b>the light</b> off.</p>", ["Turn ⟨the light⟩ off."]),
        ("<p>\n  One\n  sentence &amp; more.\n</p>", ["One sentence & more."]),
        ("<li>One<li>Two<ul><li><b>Three</b></ul>", ["One", "Two", "Three"]),
        ("<p>Run <code>ls <b>-l</b></code> now.</p>", ["Run ● now."]),
        ('<p>Ask <span translate="no">Big <i>Bird</i></span> now.</p>', ["Ask ● now."]),
        ('<div class="a notranslate"><p>No</p><p translate="yes">Yes</p>No</div>Out', ["Yes", "Out"]),
        ("<p translate=no>No<p>Yes", ["Yes"]),
        ("<table><tr><td translate=no>No<td>Yes<tr translate=no><td>No<tr><td>Yes</table>", ["Yes", "Yes"]),
        ("<script>if (a<b) x = '</p>Hi';</script><style>p {}</style><pre>Code</pre>Text", ["Text"]),
        ("<p>Unclosed <code>code</p><p>Text</p>", ["Unclosed ", "Text"]),
        (
            "<p>Jane Doe<br>Main Street</p><p>It runs<br>\non.</p>",
            ["Jane Doe", "Main Street", "It runs ¦on."],
        ),
        ("<nav><a href=a>Home</a> | <a href=b>About us</a></nav>", ["Home", "About us"]),
        ('<a href=x><i class="icon"></i> <img src=a> Save</a>', ["Save"]),
        ("<p>Press <svg><title>x</title></svg> to <!-- a > b -->go.</p>", ["Press ● to ¦go."]),
        ("<p>{% if a > b %}Hello {{ user }}.{% endif %}</p>", ["Hello ●."]),
        ("<p>1 < 2 and 3 > 2</p><p>42</p>", ["1 < 2 and 3 > 2"]),
        ('<a title="a > b" href="x>y">Link</a>', ["Link", "a > b"]),
        ('<meta name="description" content="About"><meta name="robots" content="none">', ["About"]),
        ("<p>Visit <a href=/docs/>our site</a> now.</p>", ["Visit ⟨our site⟩ now."]),
        ("<input type=submit value=Go><input type=submit name=a value=Stop><input value=No>", ["Go"]),
    ],
)
def test_finds_the_sentences(markup, expected):
    assert [found.strip() for found in sketches(markup, "a.html")] == [each.strip() for each in expected]
    assert translated(markup, "a.html", lambda segment: segment) == markup


def test_tags_follow_their_words():
    markup = "<P CLASS=x>\n  Turn <b>the light</b> <a href='a?b&c'>off</a>.\n</P>"
    result = translated(markup, "a.html", by_hand("@2Aus@3 mit @0dem <Licht>@1."))
    assert result == "<P CLASS=x>\n  <a href='a?b&c'>Aus</a> mit <b>dem &lt;Licht&gt;</b>.\n</P>"


def test_attributes_are_quoted_as_they_need():
    markup = """<p>See <img alt=Cat src=cat.png title='Cat'> here.</p>"""
    result = translated(markup, "a.html", by_hand("Hier @0.", 'Die "Katze"', "Katz' <3"))
    assert result == """<p>Hier <img alt="Die &quot;Katze&quot;" src=cat.png title='Katz&#39; &lt;3'>.</p>"""


@pytest.mark.parametrize(
    ("page", "target", "expected"),
    [
        ('<html lang="en-US"><p lang=en>Hi', "de", '<html lang="de"><p lang=de>HI'),
        ('<html lang="en" xml:lang="en">Hi', "pt-br", '<html lang="pt-BR" xml:lang="pt-BR">HI'),
        ('<html lang="en"><p dir="ltr">Hi', "ar", '<html lang="ar" dir="rtl"><p dir="rtl">HI'),
        ('<html lang="he" dir="rtl"><p dir=auto>Hi', "en", '<html lang="en" dir="ltr"><p dir=auto>HI'),
        ('<p lang="en">Hi</p>', "fa", '<p lang="fa" dir="rtl">HI</p>'),
        (
            "<body>Hi <code dir=ltr lang=en>a</code>",
            "he",
            '<body dir="rtl">HI <code dir=ltr lang=en>a</code>',
        ),
        ('<p>Hi<p lang="fr">Oui <i lang="en">yes</i>', "de", '<p>HI<p lang="fr">Oui <i lang="de">YES</i>'),
        ('<p lang="fr">Oui</p><p lang="fr">Non</p>', "de", '<p lang="de">OUI</p><p lang="de">NON</p>'),
        ('<html lang="{{ code }}">Hi', "de", '<html lang="{{ code }}">HI'),
        ("Hi<script>'<p lang=en>'</script>", "de", "HI<script>'<p lang=en>'</script>"),
    ],
)
def test_the_page_states_its_new_language_and_direction(page, target, expected):
    assert translated(page, "a.html", target=target) == expected


def test_the_language_translated_from_decides_what_is_foreign():
    page = b'<p lang="de">Ja</p><p lang="en">Yes</p>'
    assert parse(page, "a.html", source="de").segments == [("Ja",)]
    assert parse(page, "a.html", source="en").segments == [("Yes",)]
    assert read_markup('<p lang="de">Ja</p>').segments == [("Ja",)]


def test_a_form_submits_what_it_did():
    def submitted(page):
        options = html5lib.parse(page, namespaceHTMLElements=False).iter("option")
        return [each.get("value", " ".join(each.text.split())) for each in options]

    page = """<select><option>Red</option><option selected>\n Dark  "blue" &amp; grey
        <option value="">Pick<option value=g>Green<option>42</select>"""
    result = translated(page, "a.html")
    assert submitted(result) == submitted(page)
    assert '<option value="Red">RED</option>' in result


@pytest.mark.parametrize("name", ["a.xhtml", "a.html"])
def test_xhtml_stays_well_formed(name):
    page = """<?xml version="1.0"?><!DOCTYPE html [<!ENTITY firm "Acme">]>
        <html xmlns="http://www.w3.org/1999/xhtml"><script src="a.js"/>
        <p title="é&#160;b">10&#160;kg by &firm;<br/>&lt;now&gt;</p></html>"""
    paragraph = ElementTree.fromstring(translated(page, name, target="ar")).find("{*}p")
    assert (paragraph.get("title"), "".join(paragraph.itertext())) == ("É\xa0B", "10\xa0KG BY Acme<NOW>")


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("gb2312", "gb18030", "朱镕基€"),
        ("Shift_JIS", "cp932", "①髙橋"),
        ("x-sjis", "cp932", "日本"),
        ("euc-kr", "cp949", "똠방각하"),
        ("ks_c_5601-1987", "cp949", "한국"),
        ("iso-8859-9", "cp1254", "“ğ”"),
    ],
)
def test_a_label_means_what_it_does_to_a_browser(label, codec, text):
    assert sketches(f'<meta charset="{label}"><p>{text}'.encode(codec), "a.html") == [text]


@pytest.mark.parametrize(
    "page",
    [
        '<html><meta charset="windows-1252"><p>Café</p>'.encode("cp1252"),
        '<html><meta http-equiv="Content-Type" content="text/html; charset=ISO-8859-1"><p>Café'.encode(
            "cp1252"
        ),
        '<html><meta charset="koi8-r"><p>Кафе</p>'.encode("koi8-r"),
        "<html><p>Café</p>".encode("utf-16"),
        "<html><p>Café</p>".encode("cp1252"),
        b"<html><p>Cafe</p>",
    ],
)
@pytest.mark.filterwarnings("ignore:.*Windows-1252")
def test_a_browser_decodes_the_result_rightly(page):
    result = translated_bytes(page, "a.html", by_hand("Łódź 🙂"))
    assert "".join(html5lib.parse(result, useChardet=False).itertext()) == "Łódź 🙂"


def test_a_fragment_from_a_string_stays_readable():
    document = read_markup("<b>Size</b>")
    assert document.render([("Größe",)]).decode() == "<b>Größe</b>"


@pytest.mark.slow
def test_deep_nesting_needs_no_recursion():
    markup = "<div><b>" * 3000 + "Deep <i>down</i>." + "</b></div>" * 3000
    assert translated(markup, "a.html") == markup.replace("Deep <i>down", "DEEP <i>DOWN")


def _element(children):
    tags = strategies.sampled_from(["b", "i", "span", "u"])
    return strategies.builds(lambda tag, inner: f"<{tag}>{inner}</{tag}>", tags, _row(children))


def _row(children):
    return strategies.lists(children, max_size=4).map("".join)


LEAVES = ["word ", "Two words. ", "<br>", "<img alt=cat>", "<code>0</code>", "<!--c-->", "\n", "<wbr>"]
paragraphs = _row(strategies.recursive(strategies.sampled_from(LEAVES), _element, max_leaves=10))


@given(paragraphs, hostile_texts, strategies.randoms())
def test_any_output_stays_text_between_balanced_tags(inner, texts, random):
    page = f"<!DOCTYPE html><title>Title</title><p>Start {inner} <a href=x title='tip'>end</a>.</p>"
    model = Hostile(texts, random)
    parser = html5lib.HTMLParser(strict=True, namespaceHTMLElements=False)
    result = translated(page, "a.html", model).encode("ascii", "ignore").decode()
    before, after = parser.parse(page), parser.parse(result)
    assert Counter(element.tag for element in after.iter()) == Counter(
        element.tag for element in before.iter()
    )
    words = [text.encode("ascii", "ignore").decode() for text in model.words()]
    assert visible(after.findtext(".//title")) == words[0]
    assert visible(after.find(".//a").get("title")) == words[-1]


@given(
    strategies.lists(strategies.sampled_from([*LEAVES, *"<>/='\"&!-", "<b>", "</b>", "<p>", "</i>", "<a "]))
)
def test_tag_soup_loses_nothing(tokens):
    soup = "".join(tokens)
    assert visible(translated(soup, "a.html")).lower().count("word") == soup.count("word")
    assert translated(soup, "a.html", lambda segment: segment) == soup


def test_ignored_elements_are_kept_and_the_markup_gains_nothing():
    document = read_markup("<p>Ask <X title=Tip>Ann</X> <!-- <x> --> now</p><h1>Title</h1>", ["x", "H1"])
    result = document.render([upper(segment) for segment in document.segments])
    assert result == b"<p>ASK <X title=Tip>Ann</X> <!-- <x> --> NOW</p><h1>Title</h1>"
