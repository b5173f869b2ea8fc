import html
import re

import pysubs2
import pytest
from hypothesis import given, settings, strategies
from support.segments import Hostile, by_hand, hostile_texts, sketches, translated, visible

from dragoman import DragomanError


def srt(*cues, pause=0):
    times = [f"00:00:{n * (1 + pause):02},000 --> 00:00:{n * (1 + pause):02},900" for n in range(len(cues))]
    return "".join(
        f"{n}\n{time}\n{cue}\n\n" for n, (time, cue) in enumerate(zip(times, cues, strict=True), 1)
    )


def vtt(*cues):
    return "WEBVTT\n\n" + re.sub(r",(\d00)", r".\1", srt(*cues))


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (["<i>Wait here.</i>"], ["Wait here."]),
        (
            ["I went to see", "Mary in\nParis.", "She was out."],
            ["I went to see ¦Mary in ¦Paris.", "She was out."],
        ),
        (["<i>I went</i>", "{\\an8}<i>to <b>see</b> her.</i>"], ["I went ¦to ⟨see⟩ her."]),
        (["I was going...", "...to say no."], ["I was going ¦to say no."]),
        (["Ask Mr.", "Smith."], ["Ask Mr. ¦Smith."]),
        (["- Who is\n- Me.", "[door slams]", "It is me."], ["Who is", "Me.", "[door slams]", "It is me."]),
        (["Chapter One", "The Storm"], ["Chapter One", "The Storm"]),
        (["so we went", "to the shop"], ["so we went ¦to the shop"]),
        (["1984", "♪"], []),
    ],
)
def test_finds_the_sentences(cues, expected):
    assert sketches(srt(*cues), "a.srt") == expected
    assert translated(srt(*cues), "a.srt", lambda segment: segment) == srt(*cues)


def test_no_sentence_crosses_a_long_pause_or_a_change_of_voice():
    assert sketches(srt("I went", "to see her.", pause=9), "a.srt") == ["I went", "to see her."]
    assert sketches(vtt("<v Al>I went", "<v Al>to", "<v Bo>see her."), "a.vtt") == ["I went ¦to", "see her."]


def test_captions_without_punctuation_are_divided():
    found = sketches(srt(*["and so it goes on"] * 50), "a.srt")
    assert sum(len(each.split()) for each in found) == 250
    assert max(len(each.split()) for each in found) <= 60


@pytest.mark.parametrize(
    ("cues", "output", "expected"),
    [
        (["<i>Wait here.</i>"], "Warte hier.", ["<i>Warte hier.</i>"]),
        (
            ["<i>I saw</i>", "<i>the cat.</i>"],
            "Ich sah @0die Katze.",
            ["<i>Ich sah</i>", "<i>die Katze.</i>"],
        ),
        (["I <b>saw</b>", "it."], "Ich @0habe @2gesehen@1.", ["Ich <b>habe</b>", "<b>gesehen</b>."]),
        (["I was...", "...there."], "Ich war @0da.", ["Ich war...", "...da."]),
        (["One\ntwo\nthree."], "@0Eins. @1", ["Eins."]),
        (["We said that\nwe go."], "Wir sagten, dass wir @0gehen.", ["Wir sagten, dass wir\ngehen."]),
        (
            ["We said that\nwe go."],
            "Wir sagten doch, dass wir @0gehen.",
            ["Wir sagten doch,\ndass wir gehen."],
        ),
        (["Oh", "my", "no."], "@0Nein. @1", ["…", "Nein.", "…"]),
        (["Text"], "a --> <b> {\\an8} 2<3", ["a --＞ ＜b> ｛\\an8} 2<3"]),
    ],
)
def test_each_cue_gets_its_share(cues, output, expected):
    assert translated(srt(*cues), "a.srt", by_hand(output)) == srt(*expected)


def test_webvtt_keeps_all_but_the_cue_text():
    text = (
        "WEBVTT title\n\nNOTE a\nb\n\nSTYLE\n::cue {}\n\nname\n00:01.000 --> 00:02.000 line:0\n%s\n\nNOTE c\n"
    )
    cue = "<v Al>Tom &amp; <00:01.500><c.red>Jerry</c>"
    assert translated(text % cue, "a.vtt") == text % "<v Al>TOM &amp; <00:01.500><c.red>JERRY</c>"


@pytest.mark.parametrize(
    "text",
    [
        "1\n00:00:01,000 --> 00:00:02,000\nOne.\n2\n00:00:03,000 --> 00:00:04,000\nTwo.",
        "\n\n1 \n0:0:1.5-->0:0:2.5 \nOne.\n \n\n2\n00:00:03,000 --> 00:00:04,000\n\nTwo.\n\n\n",
        "00:00:01,000 --> 00:00:02,000\nOne.\n\nTwo.\n\n2\n00:00:03,000 --> 00:00:04,000\n\n",
    ],
)
def test_untidy_subrip_is_read(text):
    assert translated(text, "a.srt") == text.upper()


def test_a_file_without_timings_is_refused():
    with pytest.raises(DragomanError, match=r"a\.srt has no subtitle timings.*--format text"):
        translated("Just words.\n", "a.srt")


LINES = ["It runs", "on and <b>on</b> and", "<i>ends here.</i>", "- Yes.", "<u>two\nlines</u> and", "so..."]
cue_lists = strategies.lists(
    strategies.lists(strategies.sampled_from(LINES), min_size=1, max_size=2).map("\n".join),
    min_size=1,
    max_size=5,
)


@pytest.mark.slow
@settings(max_examples=100)
@given(strategies.sampled_from([srt, vtt]), cue_lists, hostile_texts, strategies.randoms())
def test_any_output_leaves_the_cues_and_their_tags_whole(build, cues, texts, random):
    text, model = build(*cues), Hostile(texts, random)
    result = translated(text, f"a.{build.__name__}", model)
    before, after = (each.removeprefix("WEBVTT\n\n").split("\n\n")[:-1] for each in (text, result))
    assert [cue.split("\n")[:2] for cue in after] == [cue.split("\n")[:2] for cue in before]
    assert result.count("-->") == len(cues)
    shown = [cue.split("\n", 2)[2] for cue in after]
    for cue in shown:
        assert all(line.strip() for line in cue.split("\n"))
        opened = []
        for slash, name in re.findall(r"<(/?)([a-zA-Z]+)", cue):
            assert opened.pop() == name if slash else not opened.append(name)
        assert not opened
    if build is vtt:
        words = visible(html.unescape(re.sub("<.*?>", "", "".join(shown))))
        assert re.sub("[-.…]", "", words) == re.sub("[-.…]", "", "".join(model.words()))


def test_an_independent_reader_sees_the_same_times():
    text = srt("I went", "to <i>see</i>\nher.", "- No.")
    before, after = (pysubs2.SSAFile.from_string(each) for each in (text, translated(text, "a.srt")))
    assert [(e.start, e.end, e.plaintext) for e in after] == [
        (e.start, e.end, e.plaintext.upper()) for e in before
    ]
