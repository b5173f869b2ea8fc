"""From utterances to translated, timed words."""

import itertools
import json
import random

import pytest
from support.hearing import Script, said, silent_wav
from support.models import random_model
from support.segments import by_hand

from dragoman import DragomanError, DragomanWarning, Transcriber, Translator
from dragoman.pipeline.results import TranslatedSegment
from dragoman.speech.transcript import transcript_of
from dragoman.speech.translation import translated
from dragoman.text.segment import Mark, plain_text


def through(model, *utterances, target="de"):
    def translate(language, segments):
        return [TranslatedSegment(model(each)) for each in segments] if language == "en" else None

    return list(translated(utterances, target, translate))


def cues(utterances):
    return [(cue.start, " ".join(cue.lines)) for cue in transcript_of(utterances, 99).subtitles()]


def test_a_sentence_is_translated_whole_across_a_pause_and_each_part_keeps_its_time():
    model = by_hand("Gestern gingen wir @0zum alten Bahnhof.", "Er war zu.")
    heard = said("Yesterday we went...", 1), said("to the old station.", 5), said("It was shut.", 9)
    first, second = through(model, *heard)
    assert first.source.text == "Yesterday we went... to the old station."
    assert cues([first, second]) == [(1, "Gestern gingen wir"), (5, "zum alten Bahnhof."), (9, "Er war zu.")]


@pytest.mark.parametrize(
    "second", [said("to the station.", 6), said("To the station.", 2), said("zum Bahnhof.", 2, "de")]
)
def test_no_sentence_crosses_a_long_pause_a_capital_or_a_language(second):
    assert len(through(lambda segment: segment, said("We went"), second)) == 2


def test_a_part_that_alignment_leaves_empty_shares_its_neighbour_s_words():
    [sentence] = through(by_hand("@0Eins zwei drei vier fünf sechs."), said("One two three | four five six."))
    assert [text for _, text in cues([sentence])] == ["Eins zwei drei", "vier fünf sechs."]


def test_a_script_without_spaces_is_timed_and_joined_without_them():
    model = by_hand("昨日私たちは@0古い駅へ行きました。", "閉まっていました。")
    result = through(model, said("Yesterday we | went to the station."), said("It was shut.", 9), target="ja")
    assert [text for _, text in cues(result)] == [
        "昨日私たちは",
        "古い駅へ行きました。",
        "閉まっていました。",
    ]
    assert transcript_of(result, 99).text == "昨日私たちは古い駅へ行きました。閉まっていました。"


@pytest.mark.parametrize("seed", range(30))
def test_translated_words_come_in_order_and_never_in_a_pause_wherever_the_marks_land(seed):
    rng = random.Random(seed)

    def model(segment):
        parts = [f"{'w' * rng.randint(1, 12)} " for _ in range(rng.randint(1, 30))]
        marks = [part for part in segment if isinstance(part, Mark)]
        places = sorted(rng.randint(0, len(parts)) for _ in marks)
        for place, mark in reversed(list(zip(places, marks, strict=True))):
            parts.insert(place, mark)
        written.append(plain_text(tuple(parts)).split())
        return tuple(parts)

    written = []
    heard = said(" ".join(["So", *rng.choices(["we", "walked", "home,", "|"], [4, 4, 1, 1], k=20), "now."]))
    [sentence] = through(model, heard)
    assert [[word.text for word in sentence.words]] == written
    assert all(a.start < a.end <= b.start for a, b in itertools.pairwise(sentence.words))
    for before, after in itertools.pairwise(heard.words):
        if after.start - before.end > 1:
            assert all(word.end <= before.end or word.start >= after.start for word in sentence.words)
    assert heard.start <= sentence.words[0].start and sentence.words[-1].end <= heard.end


def test_each_sentence_is_translated_from_its_own_language_with_the_glossary_and_the_memory(
    monkeypatch, tmp_path, firefox_en_pt
):
    heard = [
        said("The last train leaves | from the old harbour.", 1),
        said("A casa é pequena.", 8, "pt"),
        said("Das Haus ist klein.", 11, "de"),
        said("Good night.", 14),
    ]
    script = Script(monkeypatch, *heard)
    (tmp_path / "terms.csv").write_text("fr,pt,en\nport,ancoradouro,harbour\n")
    (tmp_path / "memory.tsv").write_text("en\tpt\nGood night.\tDurma bem.\n")
    transcriber = Transcriber(translation_model=firefox_en_pt)
    with pytest.warns(DragomanWarning, match="at 0:11: No model translates German into Portuguese") as caught:
        result = transcriber.transcribe(
            silent_wav(), glossary=tmp_path / "terms.csv", memory=tmp_path / "memory.tsv"
        )
    assert [(each.message.kind, each.message.index) for each in caught] == [("untranslated", 2)]
    assert script.calls[0]["names"] == ["harbour"]
    first, *others = json.loads(result.render("json"))["segments"]
    assert [(each["text"], each["language"], "source" in each) for each in others] == [
        ("A casa é pequena.", "pt", False),
        ("Das Haus ist klein.", "de", False),
        ("Durma bem.", "pt", True),
    ]
    assert first["source"]["text"] == heard[0].text and result.language == "pt"
    early, late = result.subtitles()[:2]
    assert (
        "último" in early.lines[0]
        and "ancoradouro" in late.lines[0]
        and late.start == heard[0].words[4].start
    )

    script.utterances = heard[2:3]
    with pytest.raises(DragomanError, match=r"does not translate de to pt.*--translation-model"):
        transcriber.transcribe(silent_wav())


@pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
def test_two_named_models_translate_through_english(monkeypatch, tmp_path, firefox_pt_en):
    Script(monkeypatch, said("A casa é pequena.", language="pt"))
    route = f"{firefox_pt_en},{random_model(tmp_path / 'en-de').path}"
    result = Transcriber(translation_model=route).transcribe(silent_wav())
    assert result.language == "de"
    assert result.text.split() == Translator(route).translate("A casa é pequena.").split()


def test_a_target_that_no_model_writes_is_refused_without_hearing_the_rest(monkeypatch):
    monkeypatch.setattr("dragoman.model_store.choosing.opus_offers", tuple)
    Script(monkeypatch, *(said("Good night.", 2 * n) for n in range(20)), AssertionError("heard to the end"))
    with pytest.raises(DragomanError, match=r"cannot be translated.*English to Swahili"):
        Transcriber(target="sw").transcribe(silent_wav())
