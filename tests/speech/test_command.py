"""`dragoman transcribe` and `Transcriber`: what they write, and what they refuse to."""

import importlib.util
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import av
import pysubs2
import pytest
from support.hearing import Script, said, silent_wav
from support.models import random_model
from support.resources import data_file, hub_model
from support.sounds import tone

from dragoman import DragomanError, Transcriber
from dragoman.cli.main import main

HEARD = said("The house is small.", 1), said("It is raining.", 5)
TEXT = "The house is small.\nIt is raining.\n"


@pytest.fixture
def script(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in ("a.wav", "b.wav"):
        Path(name).write_bytes(silent_wav(8))
    return Script(monkeypatch, *HEARD)


@pytest.fixture
def run(script, capfd):
    def run(line):
        status = main(["transcribe", *line.split()])
        return status, *capfd.readouterr()

    return run


@pytest.mark.parametrize("format", ["srt", "vtt", "ass"])
def test_the_suffix_or_the_flag_tells_the_format(run, format):
    assert run(f"a.wav -o a.{format}") == (0, "", "")
    cues = pysubs2.load(f"a.{format}", format_=format)
    assert [(cue.start, cue.text) for cue in cues] == [(1000, HEARD[0].text), (5000, HEARD[1].text)]
    assert run(f"a.wav --format {format}")[1] == Path(f"a.{format}").read_text()
    assert (
        Transcriber().transcribe(Path("a.wav").read_bytes()).render(format) == Path(f"a.{format}").read_text()
    )


def test_text_and_json(run):
    assert run("a.wav b.wav") == (0, 2 * TEXT, "")
    content = json.loads(run("a.wav --format json")[1])
    assert (content["version"], content["language"], content["duration"]) == (1, "en", 8)
    assert content["text"] == "The house is small. It is raining."
    assert content["segments"][1].keys() == {"start", "end", "text", "language", "words", "warnings"}
    assert content["segments"][1]["words"][0] == {"start": 5, "end": 5.2, "text": "It", "confidence": 0.9}
    assert tuple(Transcriber().stream("a.wav")) == HEARD


@pytest.mark.parametrize(
    ("labels", "source", "track", "expected"),
    [
        ("eng por", "pt-BR", None, 2),
        ("eng por por", "pt", None, 2),
        ("eng por", None, None, 1),
        ("eng por", "de", None, 1),
        ("eng por", "pt", 1, 1),
        ("und por", "pt", None, 1),
    ],
)
def test_the_spoken_language_chooses_among_labelled_tracks(script, labels, source, track, expected):
    file = io.BytesIO()
    with av.open(file, "w", format="matroska") as container:
        streams = [container.add_stream("pcm_s16le", rate=16_000, layout="mono") for _ in labels.split()]
        for stream, label in zip(streams, labels.split(), strict=True):
            stream.metadata["language"] = label
        for number, stream in enumerate(streams, 1):  # Each lasts as many seconds as its number.
            frame = av.AudioFrame.from_ndarray(tone(number)[None], format="flt", layout="mono")
            frame.rate, frame.pts = 16_000, 0
            container.mux(stream.encode(frame))
    assert Transcriber(source=source).transcribe(file.getvalue(), track=track).duration == expected


def test_no_speech_gives_an_empty_file_and_says_so(run, script):
    script.utterances = []
    assert run("a.wav -o a.srt") == (0, "", "warning: a.wav has no speech that could be heard.\n")
    assert Path("a.srt").read_bytes() == b""


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("a.wav -o a.docx", "does not tell what to write"),
        ("a.wav -o a.srt --format vtt", "named as srt"),
        ("a.wav --format sbv", "cannot be written as 'sbv'"),
        ("a.wav -o a.wav --format srt", "an input of this run"),
        ("a.wav -o link.srt", "an input of this run"),
        ("a.wav --glossary names.txt -o names.txt", "an input of this run"),
        ("a.wav --glossary absent.csv", "absent.csv"),
        ("a.wav -o pt.json", "may hold people's translations"),
        ("a.wav -o absent/a.srt", "Cannot write"),
        ("absent.wav", "absent.wav"),
        ("a.wav b.wav -o a.srt", "--out"),
        ("a.wav b.wav --format srt", "--out"),
        ("a.wav -o a.srt --out folder", "not both"),
        ("a.wav a.mp3 --out folder", "would both become folder/a.srt. Rename one"),
        ("a.wav --out b.wav", "is a file"),
        ("a.wav --to portugese", "Unknown language"),
        ("a.wav --from zu", "does not know Zulu"),
        ("a.wav --from en --to sw", "English to Swahili"),
        ("a.wav --memory names.txt", "Name a target language"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_heard(run, script, line, reason, monkeypatch):
    monkeypatch.setattr("dragoman.model_store.choosing.opus_offers", tuple)
    Path("link.srt").symlink_to("a.wav")
    Path("names.txt").write_text("Dragoman\n")
    Path("pt.json").write_text('{"open": "Abrir"}')
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, _, errors = run(line)
    assert status == 1 and reason in errors
    assert not script.calls and {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_folder_keeps_what_it_has_and_one_bad_input_loses_no_other(run):
    Path("bad.mp3").write_text("Not a recording.")
    Path("b.wav").chmod(0o600)
    status, _, errors = run("bad.mp3 a.wav absent.wav b.wav --out subs")
    assert status == 1 and "bad.mp3" in errors and "absent.wav" in errors and "2 of 4 recordings" in errors
    assert sorted(os.listdir("subs")) == ["a.srt", "b.srt"]  # noqa: PTH208
    assert Path("subs/b.srt").stat().st_mode & 0o077 == 0
    Path("subs/a.srt").write_text("Edited.")
    status, _, errors = run("a.wav --out subs")
    assert status == 0 and "--overwrite" in errors and Path("subs/a.srt").read_text() == "Edited."
    assert run("a.wav --out subs --overwrite")[0] == 0
    assert Path("subs/a.srt").read_text() == Path("subs/b.srt").read_text()


def test_a_rerun_transcribes_only_the_recordings_that_have_changed(run, script):
    assert run("a.wav b.wav --out subs")[0] == 0
    Path("a.wav").write_bytes(silent_wav(9))
    script.utterances[:] = [said("It is snowing.", 1)]
    assert run("a.wav b.wav --out subs --strict")[0] == 0
    assert "snowing" in Path("subs/a.srt").read_text() and "raining" in Path("subs/b.srt").read_text()
    status, _, errors = run("b.wav --out subs --beam 2")
    assert status == 1 and "was made with another" in errors
    Path("subs/a.srt").write_text("Edited.")
    Path("a.wav").write_bytes(silent_wav(10))
    assert run("a.wav b.wav --out subs")[0] == 1 and Path("subs/a.srt").read_text() == "Edited."


@pytest.mark.parametrize("changed", ["speech", "translation"])
def test_a_rerun_knows_a_model_by_its_digest_and_not_by_its_name(run, script, changed):
    script.utterances[:] = [said("Es regnet.", 1, "de")]
    random_model(Path("first"))
    assert run("a.wav --out subs --model whisper --translation-model first")[0] == 0
    Path("first").rename("second")
    line = "a.wav --out subs --model renamed --translation-model second"
    status, _, errors = run(line)
    assert status == 0 and "Kept" in errors
    if changed == "speech":
        script.digest = "another's"
    else:
        Path("second").rename("old")
        random_model(Path("second"), seed=1)
    status, _, errors = run(line)
    assert status == 1 and "was made with another" in errors


def test_an_interruption_leaves_the_old_file(run, script):
    Path("a.srt").write_text("Old.")
    script.utterances.append(KeyboardInterrupt())
    assert run("a.wav -o a.srt")[0] == 130
    assert Path("a.srt").read_text() == "Old." and not list(Path().glob("*.partial"))


def test_without_the_extra_it_says_how_to_install_it(run, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    status, _, errors = run("a.wav")
    assert status == 1 and 'pip install ".[speech]"' in errors


def test_python_refuses_what_is_no_recording_or_keyword(script):
    with pytest.raises(DragomanError, match="not list"):
        Transcriber().transcribe(["a.wav"])
    with pytest.raises(TypeError, match="language"):
        Transcriber().transcribe("a.wav", language="en")


@pytest.mark.slow
def test_a_real_recording_from_a_pipe_becomes_portuguese_subtitles_in_step(firefox_en_pt):
    models = ["--model", hub_model("openai/whisper-tiny"), "--translation-model", firefox_en_pt]
    words = [sys.executable, "-m", "dragoman", "transcribe", "-", "--format", "srt", *models]
    done = subprocess.run(
        words, input=data_file("speech/video/late-audio.mkv").read_bytes(), capture_output=True
    )
    assert done.returncode == 0, done.stderr
    cues = pysubs2.SSAFile.from_string(done.stdout.decode())
    assert 4900 < cues[0].start < 6500 and "comunicação" in " ".join(cue.plaintext for cue in cues)


def test_the_command_starts_without_the_translator():
    code = "import sys, dragoman.cli.transcribe; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert {"dragoman.pipeline.session", "torch", "rich"}.isdisjoint(modules.split())
