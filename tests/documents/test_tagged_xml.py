import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman import DragomanError
from dragoman.documents.markup.tagged_xml import TagRules, read_markup, unwrap

LEAVES = st.sampled_from(
    ["a b", " ", "\n", "&amp;", "&lt;", "&own;", "<br/>", "<!-- <b> -->", "<![CDATA[<]]>"]
)
MARKUP = st.recursive(
    LEAVES,
    lambda inner: st.builds(
        lambda name, parts: f"<{name} k='>'>{''.join(parts)}</{name} >",
        st.sampled_from("pbx"),
        st.lists(inner),
    ),
    max_leaves=12,
)


def shown(markup, **rules):
    segments = read_markup(markup, TagRules(**rules)).segments
    signs = {"open": "[", "close": "]", "atom": "#"}
    return [
        "".join(part if isinstance(part, str) else signs[part.kind] for part in each) for each in segments
    ]


@pytest.mark.parametrize(
    ("markup", "rules", "segments"),
    [
        ("Turn <b>it</b> off &amp; go.", {}, ["Turn [it] off & go."]),
        ("<doc><h>Title</h><p>A <i>b</i><br/></p></doc>", {}, ["Title", "A [b]#"]),
        ("<a>One</a><a> two</a>", {"inline": ["a"]}, ["[One][ two]"]),
        ("<a>One</a><a> two</a>", {"outline": False}, ["[One][ two]"]),
        ("One<i>two<cut/>three</i>", {"splitting": ["cut"]}, ["One", "two", "three"]),
        ("Hi <x>a <b>b</b></x>, 1 < 2", {"ignored": ["x"]}, ["Hi #, 1 < 2"]),
        ("<x>a</x><p>b</p>", {"ignored": ["x"]}, ["b"]),
        ("a\n b\n\nc", {"wrapped": True}, ["a b\n\nc"]),
    ],
)
def test_segments(markup, rules, segments):
    assert shown(markup, **rules) == segments


@given(st.lists(MARKUP, max_size=3).map("".join), st.booleans())
def test_untranslated_markup_comes_back_unchanged(markup, outline):
    document = read_markup(markup, TagRules(splitting=["p"], ignored=["x"], outline=outline))
    assert document.render(document.segments).decode() == markup


def test_the_models_output_is_escaped():
    assert read_markup("<p>a</p>", TagRules()).render([("<b> &",)]) == b"<p>&lt;b&gt; &amp;</p>"


def test_control_characters_and_empty_translations_never_reach_the_answer():
    document = read_markup("<p>one</p><p>two</p>", TagRules())
    assert document.render([("e\x00in\ns",), (" \x1b",)]) == b"<p>ein s</p><p>two</p>"


@pytest.mark.parametrize("markup", ["<a>", "</a>", "<a><b></a></b>", "<a>" * 200 + "</a>" * 200])
def test_malformed_markup_is_refused(markup):
    with pytest.raises(DragomanError, match="not XML"):
        read_markup(markup, TagRules())


@pytest.mark.parametrize("piece", ["<a ", '<a "', "<!", "&a", " ", "<!--"])
def test_long_runs_of_broken_markup_are_plain_text(piece):
    markup = "a" + piece * 50_000
    assert len(shown(markup)) == 1 and unwrap(markup) == markup
