import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.pipeline.alignment.pieces import piece_ranges
from dragoman.text.offsets import Edit, OffsetMap, compose
from dragoman.text.spans import find_spans


def found(text):
    return [text[start:end] for start, end, _ in find_spans(text)]


@pytest.mark.parametrize(
    "span",
    [
        "https://a.example/b_(c)?d=e&f=%20#g", "HTTP://A.EXAMPLE", "ftp://[::1]/x",
        "www.a.example/b", "a.example.org", "git.example.io/a/b.git",
        "https://de.example/wiki/Köln", "mailto:a@b.example", "o'hara+x@mail.b.example", "`a. B`",
        "``a ` b``", "%s", "%1$d", "%-8.2f", "%(name)s", "%lld", "%@", "%1", "%d%%", "%PATH%",
        "%{n}", "{}", "{0}", "{name!r:>8}", "{{ a.b }}", "${HOME}", "$HOME", "{% if a %}",
        "{n, plural, one {#} other {# x}}", "<b>", '<a href="x. Y">', "&nbsp;", "&#x27;",
        r"C:\a\b.txt", r"\\host\share", r"\n", "\x1b[1;31m", "🙂", "👩🏽‍🚀", "🇩🇪", "❤️", "1️⃣", "‼️",
        "🏴󠁧󠁢󠁳󠁣󠁴󠁿", "A1+/" * 30, "s m i t h", ":-)", ";)", "A B C D",
    ],
)  # fmt: skip
def test_a_span_is_found_whole_and_without_the_punctuation_around_it(span):
    for frame in ("See {} now", "See {}.", "{}, then", "See ( {} )?"):
        assert found(frame.replace("{}", span, 1)) == [span]


def test_an_address_ends_at_a_bracket_or_a_quotation_mark():
    assert found('(see https://a.example/b) or "www.c.example", <d@e.example>') == [
        "https://a.example/b", "www.c.example", "d@e.example",
    ]  # fmt: skip


@pytest.mark.parametrize(
    "text",
    [
        "50% off, 100 % sure, 5%of",
        "US$5 or $5",
        "a < b > c",
        "AT&T; R&D",
        "e.g. and/or 5 km/h",
        "it`s Tom`s",
        "@ home",
    ],
)
def test_ordinary_text_has_no_spans(text):
    assert found(text) == []


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("%d", "number"), ("{file_count}", "number"), ("Got %s files", "number"),
        ("{name} likes it", "name"), ("{account}", "name"), ("If %s is set", "name"),
        ("🙂", "decoration"), ("<file>", "name"),
    ],
)  # fmt: skip
def test_a_placeholder_for_a_count_is_told_from_one_for_a_name(text, kind):
    assert [span.kind for span in find_spans(text)] == [kind]


@given(st.lists(st.tuples(st.text("ab", max_size=3), st.text("c", max_size=3), st.text("d", max_size=3))))
def test_a_rewrite_keeps_track_of_the_text_between_its_edits(parts):
    original, edits = "", []
    for kept, old, new in parts:
        original += kept + old
        edits.append(Edit(len(original) - len(old), len(original), new))
    rewrite = OffsetMap(original, edits)
    assert rewrite.text == "".join(kept + new for kept, _, new in parts)
    before, after = (
        [(i, i + 1) for i, c in enumerate(text) if c in "ab"] for text in (original, rewrite.text)
    )
    assert list(map(rewrite.forward, before)) == after
    assert list(map(rewrite.backward, after)) == before


def test_composing_accents_keeps_track_of_words():
    rewrite = compose("Zoe\u0308 a\u0300 \u1112\u1161\u11ab")
    assert rewrite.text == "Zoë à 한"
    assert [rewrite.backward(word) for word in ((0, 3), (4, 5), (6, 7))] == [(0, 4), (5, 7), (8, 11)]


@pytest.mark.parametrize(
    "pieces", [["▁Gr", "ü", "n", "▁ist"], ["Gr", "Ã¼", "n", "Ġist"]], ids=["sentencepiece", "byte-level"]
)
def test_pieces_are_found_in_their_text(pieces):
    assert piece_ranges(pieces, "Grün  ist") == [(0, 2), (2, 3), (3, 4), (6, 9)]
    assert piece_ranges(["▁", "<0xC3>", "<0xBC>", "▁a"], "ü a") == [(0, 1), (0, 1), (0, 1), (2, 3)]
