"""From tokens and attention that are made up, so that the right answer is known."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.speech import spoken_language
from dragoman.speech.alignment import Alignment, _monotonic_starts
from dragoman.speech.excerpts import Excerpt, runs
from dragoman.speech.seams import continued, merged, without
from dragoman.speech.spoken_language import Part
from dragoman.speech.utterances import utterances
from dragoman.speech.words import HeardWord, Hearing, split_words


def words_from(tokens):
    return split_words(range(len(tokens)), [-0.1] * len(tokens), tokens.__getitem__)


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        (' He| said|,| "|it|\'s| 3|.|5|."', ' He| said,| "it\'s| 3.5."'),
        (" Qu|oi| ?| «| Non| »| -| oui| -", " Quoi ?| « Non »| - oui -"),
        ("我们|明天|去|「|北京|」|。|OK|吗|?", "我们|明天|去|「北京」。|OK|吗?"),
        ("私|は|コー|ヒー|を|飲|み|ます|。|これ", "私は|コーヒーを|飲みます。|これ"),
        ("ท|ี่|ไ|ป|ม|า", "ที่|ไป|มา"),
        (" ...", ""),
    ],
)
def test_tokens_make_words(tokens, expected):
    assert "|".join(word.text for word in words_from(tokens.encode().split(b"|"))) == expected


@given(st.text("aé語ก😀 .«", max_size=12), st.integers(1, 4))
def test_words_hold_all_the_tokens_however_characters_are_cut(text, size):
    data = f"a{text}".encode()
    tokens = [data[first : first + size] for first in range(0, len(data), size)]
    words = words_from(tokens)
    assert [token for word in words for token in word.ids] == list(range(len(tokens)))
    assert "".join(word.text for word in words).replace(" ", "") == f"a{text}".replace(" ", "")


@given(st.integers(1, 4), st.integers(4, 8), st.integers(0, 99))
def test_time_warping_finds_the_best_path(tokens, columns, seed):
    weights = np.random.default_rng(seed).random((tokens, columns))
    paths = [[0, *cuts, columns] for cuts in itertools.combinations(range(1, columns), tokens - 1)]
    best = max(
        paths,
        key=lambda path: sum(row[a:b].sum() for row, a, b in zip(weights, path, path[1:], strict=False)),
    )
    assert _monotonic_starts(weights).tolist() == best


def aligned(seconds, speech):
    """Each token attends to one of `seconds` of an excerpt that skips 100 s of the recording after 4 s."""
    frames = np.arange(375)
    voice = np.any([(first <= frames * 0.032) & (frames * 0.032 < last) for first, last in speech], axis=0)
    excerpt = Excerpt(frames + 3125 * (frames >= 125), np.ones((375, 512), np.float32), np.float32(voice))
    attention = np.exp(-(((np.arange(1500) / 50 - np.array(seconds)[:, None]) / 0.15) ** 2)) + 1e-6
    return Alignment(np.float32(attention), excerpt)


def placed(seconds, speech, text=" la"):
    words, skipped = aligned(seconds, speech).place([HeardWord(text, (1,), (0.0,))] * len(seconds))
    return words, [(first * 0.032, last * 0.032) for first, last in runs(skipped)]


def test_words_get_the_recordings_times_and_keep_out_of_pauses():
    words, skipped = placed([2.7, 3.1, 3.5, 4.5, 4.9], [(2.5, 3.7), (4.3, 5.1)])
    # Between two words, the boundary is 60 ms after the attention's.
    assert [word.start for word in words] == pytest.approx([2.5, 2.96, 3.36, 104.3, 104.76], abs=0.03)
    assert [word.end for word in words] == pytest.approx([2.96, 3.36, 3.7, 104.76, 105.1], abs=0.03)
    assert not skipped


def test_speech_that_no_token_attends_to_is_skipped():
    speech = [(0, 1), (1.4, 2.1), (2.5, 3.5), (4.5, 12)]
    words, skipped = placed([0.2, 0.8, 2.7, 3.3, 4.7, 5.2, 9.0, 9.5], speech)
    assert np.ravel(skipped) == pytest.approx([1.2, 2.3, 5.4, 8.7, 9.7, 12], abs=0.15)
    assert max(word.end - word.start for word in words) < 0.7


@given(
    st.lists(st.floats(0, 13), min_size=1, max_size=30),
    st.lists(st.tuples(st.floats(0, 11), st.floats(0.04, 5)), min_size=1, max_size=5),
)
def test_whatever_the_attention_words_are_in_order_and_have_some_length(seconds, stretches):
    words, _ = placed(seconds, [(start, start + length) for start, length in stretches])
    times = [time for word in words for time in (word.start, word.end)]
    assert times == sorted(times)
    assert all(0 <= word.start < word.end < word.start + 1.2 for word in words)


def test_a_long_number_may_take_long():
    assert placed([0.2, 1.9], [(0, 3.5)], " la")[1]
    assert not placed([0.2, 1.9], [(0, 3.5)], " 1455")[1]


def test_a_phrase_that_is_really_repeated_is_no_loop():
    ids, speech = [9, *[1, 2] * 5], [(0, 4)]
    assert aligned(np.linspace(0.2, 3.8, 11), speech).before_loop(ids) == 11
    assert aligned([0.2, *[0.6, 1.0] * 5], speech).before_loop(ids) == 3
    assert aligned(np.linspace(0.2, 3.8, 40), speech).before_loop([7] * 40) == 1


def test_words_heaped_on_one_moment_are_dropped():
    words, _ = placed([*np.arange(0.2, 3, 0.3), *[3.4] * 7], [(0, 3.6)])
    assert len(words) == 10


def opinion(**given):
    return {"en": 1e-4, "cy": 1e-4, "pt": 1e-4, **given}


def test_a_short_or_accented_utterance_keeps_the_language():
    assert spoken_language.decide(opinion(cy=0.9, en=0.05), 8, ["en"]) == "en"
    assert spoken_language.decide(opinion(pt=0.99, en=0.002), 0.8, ["en"]) == "en"
    assert spoken_language.decide(opinion(pt=0.99, en=0.002), 3, ["en"]) == "pt"
    assert spoken_language.decide(opinion(pt=0.9, en=0.05), 1.5, ["pt", "en"]) == "pt"
    assert spoken_language.decide(opinion(cy=0.5, en=0.4), 0.5, []) == "cy"


def test_a_doubtful_part_goes_with_the_neighbour_that_it_is_closer_to():
    opinions = [opinion(en=0.99), opinion(cy=0.5, en=0.1, pt=0.1), opinion(pt=0.99)]
    for pauses, middle in [((0.1, 0.6), "en"), ((0.6, 0.1), "pt")]:
        parts = [Part(0, 0, 3, pause) for pause in (0.5, *pauses)]
        assert spoken_language.guess(parts, opinions, ()) == ["en", middle, "pt"]


def said(text, start, language="en"):
    return [
        HeardWord(f" {word}", (1,), (-0.1,), start + n / 2, start + n / 2 + 0.4, language)
        for n, word in enumerate(text.split())
    ]


def test_an_utterance_is_a_sentence_in_one_language_without_long_pauses():
    windows = [
        said("Mr. Smith came. He saw that.", 0),
        [],
        said("it rained and", 3) + said("Então", 4.5, "pt"),
    ]
    found = list(utterances(map(Hearing, [*windows, said("saiu", 9, "pt")]), "test"))
    assert [each.text for each in found] == ["Mr. Smith came.", "He saw that it rained and", "Então", "saiu"]
    assert all(" ".join(word.text for word in each.words) == each.text for each in found)


@pytest.mark.parametrize(
    ("before", "pause", "after", "language", "expected"),
    [
        ("It rained", 1.0, "We left.", "en", "It rained. We left."),
        ("It cost 500", 0.2, "Nós saímos.", "pt", "It cost 500. Nós saímos."),
        ("We went to", 1.0, "Rome.", "en", "We went to Rome."),
        ("It rained,", 1.0, "We left.", "en", "It rained, We left."),
        ("It rained", 1.0, "and we left.", "en", "It rained and we left."),
        ("It rained.", 0.2, "and we left.", "en", "It rained and we left."),
        ("It rained,", 0.2, "And we left.", "en", "It rained, and we left."),
        ("It rained", 0.2, "And we left.", "en", "It rained, and we left."),
        ("We went to", 0.2, "The station.", "en", "We went to the station."),
        ("It rained.", 0.2, "And we left.", "en", "It rained. And we left."),
        ("We met", 0.2, "Maria.", "en", "We met Maria."),
    ],
)
def test_two_searches_come_to_agree_on_a_sentence_s_end(before, pause, after, language, expected):
    words = said(before, 0)
    joined = continued(words, said(after, words[-1].end + pause, language))
    assert "".join(word.text for word in joined).strip() == expected


@pytest.mark.parametrize(
    ("first", "again", "language", "expected"),
    [
        ("Gut. Die", "Nós não temos.", "pt", "Gut. Nós não temos. Die Höhle liegt hoch."),
        ("Gut. Die", "Die sehr alte", "de", "Gut. Die sehr alte Höhle liegt hoch."),
        ("Gut. Ja.", "Nós não temos.", "pt", "Gut. Nós não temos. Höhle liegt hoch."),
        ("Gut, die", "eine sehr alte", "de", "Gut, eine sehr alte Höhle liegt hoch."),
    ],
)
def test_a_first_word_that_was_timed_in_skipped_speech_is_kept_once(first, again, language, expected):
    words, new = said(first, 0, "de") + said("Höhle liegt hoch.", 2, "de"), said(again, 0.5, language)
    found = merged([without(words, words[1:2], new), new])
    assert "".join(word.text for word in found).strip() == expected
    assert all(a.start < a.end <= b.start for a, b in itertools.pairwise(found))


def test_speech_that_got_no_words_is_named_by_the_next_utterance_or_the_last():
    windows = [Hearing(said("One.", 0) + said("Two.", 9), [(3, 5.5)]), Hearing(said("End.", 30), [(61, 70)])]
    assert [each.warnings for each in utterances(windows, "test")] == [
        (),
        ("The speech from 0:03 to 0:06 got no words.",),
        ("The speech from 1:01 to 1:10 got no words.",),
    ]


def test_speech_without_full_stops_is_still_divided():
    found = list(utterances((Hearing(said("la " * 50, 25 * n)) for n in range(8)), "test"))
    assert sum(len(each.words) for each in found) == 400
    assert all(5 < each.end - each.start <= 30 for each in found)
