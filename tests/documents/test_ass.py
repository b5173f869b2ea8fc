"""ASS and SSA, as pysubs2 reads them before and after."""

import re

import pysubs2
import pytest
from hypothesis import given, strategies
from support.segments import Hostile, by_hand, hostile_texts, sketches, translated, visible

from dragoman import DragomanError
from dragoman.documents.formats import parse

DRAWING = r"{\p1}m 0 0 l 100 0 100 100 b 0 1 2 3 4 5{\p0}"


def ass(*texts, format="ass"):
    """A text may come with other fields of its event."""
    file = pysubs2.SSAFile()
    file.info["Title"] = "The old house"
    file.styles["Sign"] = pysubs2.SSAStyle(fontname="Comic Sans", italic=True)
    for number, each in enumerate(texts):
        text, fields = (each, {}) if isinstance(each, str) else each
        file.append(pysubs2.SSAEvent(start=1000 * number, end=1000 * number + 900, text=text, **fields))
    return file.to_string(format)


def texts_of(content):
    return [event.text for event in pysubs2.SSAFile.from_string(content)]


def all_but_text(content):
    file = pysubs2.SSAFile.from_string(content)
    return file.info, file.styles, [event.as_dict() | {"text": ""} for event in file]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([r"{\an8\i1}Wait, here.{\i0}"], ["Wait, here."]),
        ([r"I went\Nto see", r"{\fad(9,9)}the {\i1}old{\i0} cat."], ["I went ¦to see ¦the ⟨old⟩ cat."]),
        ([r"- Who is\N- Me."], ["Who is", "Me."]),
        ([r"A {\c&HFF&}red{\c&HFFFFFF&} and {\fs40\b1}big{\r} cat."], ["A ⟨red⟩ and ⟨big⟩ cat."]),
        ([r"{\c&H1&}One {\c&H2&}two {\c&H3&}three."], ["One ¦two ¦three."]),
        ([r"{\pos(1,2)\i1}Hello{\i0} there."], ["Hello¦ there."]),
        (["Go {ask the editor}home."], ["Go ¦home."]),
        ([DRAWING, r"{\p1}m 0 0 l 1 1", f"See {DRAWING} this."], ["See ¦ this."]),
        ([r"{\k20}twin{\kf30}kle {\k20}star", "how are you."], ["twin¦kle ¦star", "how are you."]),
        ([("twin", {"effect": "fx"}), ("A note.", {"type": "Comment"})], []),
        (["I went", ("to town.", {"name": "Bo"})], ["I went", "to town."]),
        (["I went", ("no entry", {"style": "Sign"})], ["I went", "no entry"]),
        ([r"{\pos(1,1)}no entry", r"{\pos(1,9)}keep out"], ["no entry", "keep out"]),
        (["no entry", r"{\frz2}no entry"], ["no entry", "no entry"]),
    ],
)
def test_finds_the_sentences(events, expected):
    assert sketches(ass(*events), "a.ass") == expected


@pytest.mark.parametrize(
    ("events", "output", "expected"),
    [
        ([r"The {\i1}old{\i0} cat."], "O gato @0velho@1.", [r"O gato {\i1}velho{\i0}."]),
        (
            [r"{\an8}I {\b1}saw{\b0}", r"{\an2}it."],
            "Ich @0habe @2gesehen@1.",
            [r"{\an8}Ich {\b1}habe", r"{\an2}{\b1}gesehen{\b0}."],
        ),
        (
            [r"We said that\Nwe go."],
            "Wir sagten doch, dass wir @0gehen.",
            [r"Wir sagten doch,\Ndass wir gehen."],
        ),
        ([r"{\k20}Twin{\k30}kle {\k50}star"], "Brilha@0 @1estrela", [r"{\k20}Brilha{\k30} {\k50}estrela"]),
        ([r"Look{\p1}m 0 0 l 1 1"], "Olha", [r"Olha{\p1}m 0 0 l 1 1"]),
        (["Text"], "a {\\b1} \\N,\nb\\", ["a ｛\\b1｝ ＼N, b＼"]),
    ],
)
def test_tags_follow_their_words(events, output, expected):
    assert texts_of(translated(ass(*events), "a.ass", by_hand(output))) == expected


@pytest.mark.parametrize("format", ["ass", "ssa"])
def test_only_the_words_of_dialogue_change(format):
    fields = {"name": "Old man", "style": "Sign", "effect": "Banner;30", "marginl": 7}
    content = ass(("Yes, no, maybe.", fields), ("A note.", {"type": "Comment"}), format=format)
    result = translated(content, f"a.{format}")
    assert result == content.replace("Yes, no, maybe.", "YES, NO, MAYBE.")
    assert all_but_text(result) == all_but_text(content)


def test_the_format_line_tells_the_fields_and_a_short_line_is_named():
    content = (
        "[Events]\r\nFormat: Start, End, Text\r\nDialogue: 0:0:1.0,0:0:2.0,Yes, sir.\r\nDialogue: oops\r\n"
    )
    assert translated(content, "a.ass") == content.replace("Yes, sir", "YES, SIR")
    document = parse(content.encode(), "a.ass")
    assert [passage.place for passage in document.passages] == ["line 3"]
    assert document.warnings == ["a.ass, line 4 has too few fields, and is left as it is."]


def test_other_text_is_refused():
    with pytest.raises(DragomanError, match=r"a\.ass has no \[Events\].*--format text"):
        translated("Just words.\n", "a.ass")


PARTS = [
    "It runs",
    r"on {\b1}and{\b0} on",
    r"{\an8}ends here.",
    "- Yes.",
    DRAWING,
    r"{\k9}la{\k8}la",
    r"a\hb",
]
events = strategies.lists(strategies.sampled_from([*PARTS, r"\N", " "]), min_size=1, max_size=4).map("".join)


@given(strategies.lists(events, min_size=1, max_size=5), hostile_texts, strategies.randoms())
def test_any_output_leaves_events_tags_and_drawings_whole(events, texts, random):
    content, model = ass(*events), Hostile(texts, random)
    result = translated(content, "a.ass", model)
    assert all_but_text(result) == all_but_text(content)
    for before, after in zip(texts_of(content), texts_of(result), strict=True):
        fixed = [re.findall(r"\{\\p1\}.*?\{\\p0\}|\{\\[ak][^}]*\}", each) for each in (before, after)]
        assert fixed[0] == fixed[1]
    shown = visible(re.sub(r"\{\\p1\}.*?\{\\p0\}|\{.*?\}|\\[Nh]", "", "".join(texts_of(result))))
    assert list(filter(str.isalpha, shown)) == list(filter(str.isalpha, "".join(model.words())))
