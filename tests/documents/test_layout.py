"""Cues made of timed words, and the files that hold them."""

import html
import itertools
import random
import unicodedata

import pysubs2
import pytest
from hypothesis import given, strategies
from support.segments import hostile_texts, visible

from dragoman.documents.formats import parse
from dragoman.documents.subtitles.layout import Spoken, lay_out
from dragoman.documents.subtitles.writing import write_ass, write_srt, write_vtt

TEXTS = {
    "en": "Printing, in the only sense with which we are concerned, differs from most of the arts. Yes. So",
    "de": "Die Donaudampfschifffahrtsgesellschaft fährt, weil es regnet, nicht mit dem neuen Schiff. Nein.",
    "ja": "今日は 、とても良い 天気です ね。 明日 は「東京」 へ行っ て、コンピューター を 買い ます。",
    "zh": "今天 天气 很好， 我们 去 公园 散步 吧。 他 说：“明天 见。”",
    "ko": "오늘은 날씨가 아주 좋습니다. 우리는 내일 공원에 갈 것입니다.",
    "th": "วันนี้อากาศดีมากเราจะไปเดินเล่นที่สวนสาธารณะกันเถอะเพื่อนของฉันก็จะไปด้วย แล้วเจอกัน",
}
WIDTHS = {"ja": 16, "zh": 16, "ko": 16}


def spoken(text, language="en", start=1.0, speed=15):
    """At so many characters a second. A `|` is a pause of two seconds."""
    words = []
    for word in text.split():
        end = start + (2 if word == "|" else (len(word) + 1) / speed)
        if word != "|":
            words.append(Spoken(word, start, end, language, language not in ("ja", "zh")))
        start = end
    return words


def lines(text, language="en", speed=15):
    return [list(cue.lines) for cue in lay_out(spoken(text, language, speed=speed))]


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        (
            "The house is small. The garden is large.",
            "en",
            [["The house is small."], ["The garden is large."]],
        ),
        ("Yes. No. Maybe so.", "en", [["Yes. No. Maybe so."]]),
        ("Wait | for me.", "en", [["Wait"], ["for me."]]),
        (
            "When we got to the station at last, the train had already left.",
            "en",
            [["When we got to the station at last,", "the train had already left."]],
        ),
        (
            "She handed the old letter to Mr. John Smith in the kitchen.",
            "en",
            [["She handed the old letter", "to Mr. John Smith in the kitchen."]],
        ),
        (
            "Nós queríamos ficar na praia porque o dia estava lindo.",
            "pt",
            [["Nós queríamos ficar na praia", "porque o dia estava lindo."]],
        ),
    ],
)
def test_breaks_fall_at_natural_places(text, language, expected):
    assert lines(text, language) == expected


def test_japanese_breaks_after_a_particle_and_gains_no_spaces():
    assert lines("新しい コンピューター を 東京 で 買い まし た。", "ja", 7) == [
        ["新しいコンピューターを", "東京で買いました。"]
    ]


def test_a_lone_word_stays_a_second_and_ends_with_the_recording():
    assert [(cue.start, cue.end) for cue in lay_out([Spoken("No.", 3.0, 3.2, "en")])] == [(3.0, 4.0)]
    assert [(cue.start, cue.end) for cue in lay_out([Spoken("No.", 3.0, 3.2, "en")], 3.6)] == [(2.6, 3.6)]


def talk(rng):
    words, now = [], rng.uniform(0, 2)
    for language in rng.choices(list(TEXTS), k=3):
        width = WIDTHS.get(language, 42)
        for text in rng.choices(TEXTS[language].split(), k=rng.randint(8, 60)):
            end = now + len(text) * rng.uniform(1.7, 4) / width
            words.append(Spoken(text, now, end, language, language not in ("ja", "zh")))
            now = end + rng.choices([0, 0.2, 0.9, 1.2, 30], [30, 4, 1, 1, 1])[0]
    return words


@pytest.mark.parametrize("seed", range(40))
def test_the_rules_hold_for_any_talk(seed):
    words = talk(random.Random(seed))
    cues = lay_out(words)
    assert visible("".join(line for cue in cues for line in cue.lines)) == "".join(w.text for w in words)
    behind = iter([word for word in words for _ in word.text])
    for cue in cues:
        own = list(itertools.islice(behind, len(visible("".join(cue.lines)))))
        assert len(cue.lines) in (1, 2)
        assert len({word.language for word in own}) == 1
        assert max(map(len, cue.lines)) <= WIDTHS.get(own[0].language, 42)
        assert not [line for line in cue.lines if unicodedata.category(line[0]) == "Mn" or line[0] in "っー"]
        assert own[0].start - 0.01 <= cue.start <= own[0].end + 0.51
        assert 0.5 <= round(cue.end - cue.start, 2) <= 7.5
        assert cue.end <= own[-1].end + 1.5
        assert all(after.start - before.end <= 1.01 for before, after in itertools.pairwise(own))
    assert sum(cue.end - cue.start < 0.99 for cue in cues) <= 1
    for before, after in itertools.pairwise(cues):
        assert after.start == before.end or after.start - before.end >= 0.499


times = strategies.lists(strategies.floats(0, 20), min_size=24, max_size=24)


@given(hostile_texts, times, strategies.booleans())
def test_spoken_text_stays_text_whatever_it_is_and_whenever_it_comes(texts, times, is_spaced):
    words = [Spoken(text, *times[2 * n : 2 * n + 2], "en", is_spaced) for n, text in enumerate(texts)]
    cues = lay_out([Spoken("So", 0, 0, "en"), *words, Spoken("x" * 100, 9, 9, "en")])
    assert all(0 < len(line) <= 42 for cue in cues for line in cue.lines)
    assert all(cue.start < cue.end for cue in cues)
    assert all(before.end <= after.start for before, after in itertools.pairwise(cues))
    for format, write in {"srt": write_srt, "vtt": write_vtt, "ass": write_ass}.items():
        content = write(cues)
        read = pysubs2.SSAFile.from_string(content, format)
        assert [(each.start, each.end) for each in read] == [
            (round(1000 * cue.start), round(1000 * cue.end)) for cue in cues
        ]
        for event, cue in zip(read, cues, strict=True):
            shown = html.unescape(event.text.replace("\\N", "\n")) if format == "vtt" else event.plaintext
            said = "\n".join(cue.lines).replace("\\N", "\n") if format == "vtt" else "\n".join(cue.lines)
            assert unicodedata.normalize("NFKC", shown) == unicodedata.normalize("NFKC", said)
        assert parse(content.encode(), f"a.{format}", encoding="utf-8").passages
