"""Whisper-base on real recordings."""

import gc
import json
import sqlite3
import stat
import weakref
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import pytest
from support.resources import data_file, hub_model
from support.sounds import clip, encoded, headerless, silence

from dragoman import Transcriber
from dragoman.decoding.engine import EngineOptions
from dragoman.errors import DragomanError, DragomanWarning
from dragoman.speech import excerpts
from dragoman.speech.audio import RATE
from dragoman.speech.journal import SpeechJournal, speech_journal
from dragoman.speech.model import SpeechModel
from dragoman.speech.recogniser import Recogniser

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::dragoman.errors.DragomanWarning")]

ENGLISH = "clips/en/fleurs-000"
SAID = (
    "However, due to the slow communication channels, styles in the West could lag behind by 25 to 30 years."
)


@pytest.fixture(scope="module")
def model():
    return SpeechModel.load(hub_model("openai/whisper-base"))


def hear(model, *parts, **options):
    return list(Recogniser(model, 1).recognise(headerless(*parts), **options))


def text(found):
    return " ".join(each.text for each in found)


def spoil(monkeypatch, model, change, times):
    """What the first searches find is changed."""
    search, left = model.search, iter(range(times))

    def spoilt(*arguments, **options):
        [found] = yield from search(*arguments, **options)
        if next(left, None) is None:
            return [found]
        rows = change(list(range(len(found.ids))))
        ids, log_probs = (tuple(values[row] for row in rows) for values in (found.ids, found.log_probs))
        return [replace(found, ids=ids, log_probs=log_probs, attention=found.attention[[*rows, -1]])]

    monkeypatch.setattr(model, "search", spoilt)


def test_a_late_track_has_the_containers_times(model):
    [found] = Recogniser(model, 1).recognise(data_file("speech/video/late-audio.mkv"))
    [alone] = hear(model, clip(ENGLISH) / 8)
    assert found.text.lower() == alone.text.lower() == SAID.lower()
    assert [word.start - 4.9 for word in found.words] == pytest.approx(
        [w.start for w in alone.words], abs=0.25
    )


def test_music_and_silence_give_no_words(model):
    reports = []
    assert not hear(model, clip("nothing/jazz"), silence(40), progress=lambda *report: reports.append(report))
    assert len(reports) > 5
    assert reports[-1] == (101, 101)
    assert Recogniser(model).identify(headerless(silence(3))) == (None, 0)


def test_the_language_follows_the_speaker(model):
    parts = clip(ENGLISH), clip("clips/pt/fleurs-002"), clip("clips/de/commonvoice-17805616")
    found = hear(model, *parts)
    assert [each.language for each in found] == ["en", "pt", "de"]
    assert "controle do carro" in found[1].text
    assert "Hauptstadt" in found[2].text
    assert found[0].end < len(parts[0]) / RATE < found[1].start
    assert Recogniser(model).identify(headerless(parts[1])) == ("pt", pytest.approx(1, abs=0.1))


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows[:9],
        lambda rows: rows[:3] + rows[14:],
        lambda rows: rows[:9] + rows[5:9] * 9,
        lambda _: [],
    ],
    ids=["ends early", "skips", "loops", "says nothing"],
)
def test_speech_that_got_no_words_is_searched_again(model, monkeypatch, change):
    spoil(monkeypatch, model, change, 1)
    words = text(hear(model, clip(ENGLISH), language="en")).lower()
    assert [words.count(word) for word in ("however", "communication", "west", "years")] == [1] * 4


def test_speech_that_never_gets_words_is_named(model, monkeypatch):
    spoil(monkeypatch, model, lambda _: [], 99)
    with pytest.warns(DragomanWarning, match="speech from 1:01 to 1:04 got no words"):
        assert not hear(model, silence(60), clip(ENGLISH)[: round(3.7 * RATE)], language="en")


def test_names_are_spelt_as_given_and_only_where_they_were_said(model):
    samples = clip("clips/en/librispeech-533-1066-0002")
    names = ["Jamieson", "Liddy", "Terry Bell", "Member", "Exciton", "Kubernetes", "moment"]
    plain, named = text(hear(model, samples)).split(), text(hear(model, samples, names=names)).split()
    assert "Jamieson" not in plain
    assert {"Jamieson", "Liddy"} <= {word.strip(",") for word in named}
    assert {word.strip(",") for word in set(named) - set(plain)} <= {"Jamieson", "Liddy"}


def test_a_name_that_takes_the_place_of_a_likely_one_is_pointed_out(model):
    samples = clip("clips/en/librispeech-533-1066-0002")
    for names, expected in (([], False), (["Kubernetes"], False), (["Jamieson"], True)):
        warnings = [warning for each in hear(model, samples, names=names) for warning in each.warnings]
        assert any("first heard a similar one" in each for each in warnings) == expected


@pytest.fixture
def three_windows(monkeypatch):
    monkeypatch.setattr(excerpts, "WINDOW_FRAMES", 250)
    return clip("clips/pt/fleurs-000")


def test_threads_change_nothing_and_an_interrupted_job_resumes(model, three_windows, tmp_path, monkeypatch):
    whole = hear(SpeechModel.load(model.engine.folder, EngineOptions(threads=3)), three_windows)
    output, windows, make = tmp_path / "talk.srt", [], model.window
    monkeypatch.setattr(model, "window", lambda features: windows.append(1) or make(features))

    def interrupt(done, _):
        if done:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt), speech_journal(output) as journal:
        hear(model, three_windows, journal=journal, progress=interrupt)
    [path] = tmp_path.iterdir()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    def windows_heard(*parts, **options):
        windows.clear()
        with closing(SpeechJournal(path)) as journal:
            return hear(model, *parts, journal=journal, **options), len(windows)

    assert windows_heard(three_windows) == (whole, 2)
    assert windows_heard(three_windows) == (whole, 0)
    assert windows_heard(three_windows, language="pt")[1] == 3
    assert windows_heard(silence(1), three_windows[: 5 * RATE])[1] == 1
    with speech_journal(output):
        pass
    assert not path.exists()


def test_closing_lets_a_stream_end_and_then_frees_the_model(three_windows):
    wav, name = encoded(three_windows, "wav", "pcm_s16le"), str(hub_model("openai/whisper-tiny"))
    with Transcriber(name, source="pt", threads=1) as transcriber:
        assert repr(transcriber) == f"<Transcriber model={name!r} source='pt' threads=1>"
        model = weakref.ref(transcriber._model)
        whole = tuple(transcriber.stream(wav, beam=1))
        stream = transcriber.stream(wav, beam=1)
        first = next(stream)
    assert (first, *stream) == whole
    assert repr(transcriber).endswith(" closed>")
    with pytest.raises(DragomanError, match="closed"):
        transcriber.transcribe(wav)
    gc.collect()
    assert model() is None


def test_the_first_format_of_journal_is_read(tmp_path):
    """The sample was written by the first release. Never write it again."""
    with closing(sqlite3.connect(tmp_path / "journal")) as database:
        database.executescript(
            (Path(__file__).parents[1] / "released/speech-journal-1.sql").read_text("utf-8")
        )
        [(key, stored)] = database.execute("SELECT * FROM windows")
    with closing(SpeechJournal(tmp_path / "journal")) as journal:
        hearing = journal.get(key)
        assert [(word.text, word.start, word.ids) for word in hearing.words] == [
            (" Olá,", 1.2, (6141, 842, 11)),
            (" mundo.", 1.6, (7968, 13)),
        ]
        assert (hearing.missed, hearing.languages) == ([(3.2, 4.8)], ("en", "pt"))
        journal.write([(key, {**json.loads(stored), "version": 2})])
        assert journal.get(key) is None
