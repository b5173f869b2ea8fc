import sys
from collections import Counter

import html5lib
import pytest
from hypothesis import given, settings, strategies
from markdown_it import MarkdownIt
from support.segments import Hostile, by_hand, hostile_texts, sketches, translated, visible

from dragoman import DragomanError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Turn **the _light_** [off](a_b 'Tip').", ["Turn ⟨the ⟨light⟩⟩ ⟨off⟩."]),
        ("# Title #\n\nTitle\n=====\n", ["Title", "Title"]),
        ("> - One long\n>   sentence.\n>\n> 1. Two", ["One long ¦sentence.", "Two"]),
        ("Jane Doe  \nMain Street", ["Jane Doe", "Main Street"]),
        ("```\nCode\n```\n\n    Code\n\nRun `` a`b `` now.", ["Run ● now."]),
        ("---\ntitle: Data\n---\nText\n", ["Data", "Text"]),
        ("| Name | Use |\n|---|---|\n| `a\\|b` | Either \\| or |", ["Name", "Use", "Either | or"]),
        ("See <https://a.b/%C3%A9> and https://a.b/_c_/d, too.", ["See ● and ●, too."]),
        (
            "Sum $a_1 * b_1$ costs $5 or $6.[^1]\n\n[^1]: A small note.",
            ["Sum ● costs $5 or $6.", "A small note."],
        ),
        ("- [x] Done\n\n> [!NOTE]\n> Mind it.\n\n## Use {#use}", ["Done", "Mind it.", "Use"]),
        ("Take \\(n-1\\) \\(or so\\).", ["Take ● (or so)."]),
        ("A ![red cat](a.png) sits.", ["A ● sits.", "red cat"]),
        ("Press <kbd>Enter *now*</kbd> and <b>wait</b>.", ["Press ● and ⟨wait⟩."]),
        ('<div translate="no">\n\nKept\n\n</div>\n\n<p>In HTML</p>\n\nOut', ["In HTML", "Out"]),
        ("Tom &amp; Jerry \\*are\\* here\n\n[a]: http://b 'Title'", ["Tom & Jerry *are* here"]),
    ],
)
def test_finds_the_sentences(text, expected):
    assert [found.strip() for found in sketches(text, "a.md")] == expected
    assert translated(text, "a.md", lambda segment: segment) == text


@pytest.mark.parametrize(
    ("text", "output", "expected"),
    [
        ("Turn **it** [off](x).", "@2Aus@3 mit@0 dem @1Licht.", "[Aus](x) mit **dem** Licht."),
        ("> - One\n>   two.\n", "Eins @0zwei.", "> - Eins\n>   zwei.\n"),
        ("One\ntwo\nthree.", "Eins @0@1- zwei", "Eins\n\\- zwei"),
        ("See [the guide].\n\n[the guide]: x", "Lies @0das@1.", "Lies [das][the guide].\n\n[the guide]: x"),
        ("The _light_ switch", "Der @0Licht@1schalter", "Der <em>Licht</em>schalter"),
        ("Go [here](x) now", "Los!@0hier@1", "Los&#33;[hier](x)"),
        ("Text", "# 1. *a* <b> a_b", "\\# 1. \\*a\\* &lt;b> a_b"),
        ("Text", "1. Mai", "1\\. Mai"),
        ("## Text", "1. Mai #", '## 1. Mai \\#<a id="text"></a>'),
        ("As in [1] and 2 * 3", "Wie [1] und 2 * 3", "Wie [1] und 2 * 3"),
        ("|a|\n|-|\n", "b|c\\", "|b\\|c&#92;|\n|-|\n"),
        ("-\tOne\n\ttwo", "Eins @0zwei", "-\tEins\n\tzwei"),
    ],
)
def test_writes_what_reads_as_meant(text, output, expected):
    assert translated(text, "a.md", by_hand(output)) == expected


def test_three_emphases_in_a_row_stay_three():
    def model(segment):
        return tuple(part for part in segment if part != " ")

    assert _shape(_tree(translated("*one* *two* *six*", "a.md", model))) == _shape(_tree("*a* *b* *c*"))


def test_nesting_has_a_limit():
    with pytest.raises(DragomanError, match=r"a\.md, line 2: .* nested too deep"):
        translated("\n" + "> " * 500 + "Deep", "a.md")


def test_a_missing_extra_is_named_and_other_formats_need_none(monkeypatch):
    monkeypatch.delitem(sys.modules, "dragoman.documents.markup.markdown", raising=False)
    monkeypatch.setitem(sys.modules, "markdown_it.token", None)
    with pytest.raises(DragomanError, match="'documents' extra"):
        translated("Text", "a.md")
    assert translated("Text\n", "a.txt") == "TEXT\n"


def _tree(text):
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text + "\n\n[ref]: x")
    return html5lib.parseFragment(page, namespaceHTMLElements=False)


def _shape(tree):
    names = {"s": "del"}
    return Counter(
        (names.get(e.tag, e.tag), e.get("href"), e.get("src"))
        for e in tree.iter()
        if e.tag != "br" and not e.get("id")
    )


INLINE = [
    "word",
    "*one two*",
    "**a _b_ c**",
    "~~gone~~",
    "[a *link*](x)",
    "[ref]",
    "`0`",
    "<i>it</i>",
    "<!--0-->",
]
sentences = strategies.lists(strategies.sampled_from(INLINE), max_size=4).map(
    lambda row: " ".join(["An", *row])
)
SITE_SYNTAX = [
    "!!! a",
    ' "word"',
    "    ",
    ":::tip ",
    ": ",
    "[^a]: ",
    "<Ab c={1}>",
    "{",
    "}",
    "==",
    "^",
    "<sup>",
]
BLOCKS = [
    "# {} {}\n---",
    "- {} {}\n---",
    "{} {}",
    "{}\n{}",
    "# {} {}",
    "{}\n{}\n---",
    "> - {}\n>   {}",
    "1. {}\n\n   {}",
    "{} | {}\n-|-",
    "|{}|{}|\n|-|-|",
]


@pytest.mark.parametrize("output", ["a | b", "a |", "| a", "a \\| b"])
@pytest.mark.parametrize(
    "text",
    [
        "word\n---\n",
        "word | word\n---\n",
        "> word\n> ---\n",
        "# word\n---\n",
        "# word\n-|-\n",
        "- word\n---\n",
        "> word\n---\n",
        "![word](x.png)\n---\n",
        "<div>word</div>\n---\n",
    ],
)
def test_a_bar_above_a_possible_delimiter_row_makes_no_table(text, output):
    after = _tree(translated(text, "a.md", lambda segment: (output,)))
    assert _shape(after) == _shape(_tree(text))
    assert output in "".join([*after.itertext(), *(image.get("alt") for image in after.iter("img"))])


@pytest.mark.slow
@settings(max_examples=150)
@given(strategies.sampled_from(BLOCKS), sentences, sentences, hostile_texts, strategies.randoms())
def test_any_output_stays_text_in_the_same_structure(block, first, second, texts, random):
    text = block.format(first, second) + "\n\n[ref]: x\n"
    model = Hostile(texts, random)
    after = _tree(translated(text, "a.md", model))
    assert _shape(after) == _shape(_tree(text))
    assert visible("".join(after.itertext())).replace("0", "") == "".join(model.words()).replace("0", "")


@settings(max_examples=150)
@given(
    strategies.lists(
        strategies.sampled_from(
            [*INLINE, *"*_[]()<>`\\|#-~!&$\t\r \n", "\n\n", "> ", "- ", "<div>", *SITE_SYNTAX]
        )
    )
)
def test_any_text_is_read_and_loses_no_words(tokens):
    text = "\n" + "".join(tokens).replace("\r\n", "\n").rstrip("\r")
    text = text if "\r\n" not in text else text.replace("\r", "")
    assert translated(text, "a.md", lambda segment: segment) == text
    assert translated(text, "a.md").lower().count("word") >= text.count("word")
