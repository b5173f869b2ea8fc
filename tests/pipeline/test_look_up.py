"""Translation memories and journals, as the pipeline and the files consult them."""

import json
import os
import re
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.models import random_model
from support.resources import data_file

from dragoman import Translator, translate_file
from dragoman.cli.main import main
from dragoman.pipeline.lookup import journal

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
UNITS = {
    "Save the file.": "Datei sichern.",
    "It is late. Go home.": "Feierabend!",
    "Send 12 pages to %s.": "An %s gehen 12 Seiten.",
    "Press the red button on the left side now.": "Jetzt links den roten Knopf drücken.",
}


@pytest.fixture
def memory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("memory.tsv").write_text("en\tde\n" + "".join(f"{a}\t{b}\n" for a, b in UNITS.items()))
    return "memory.tsv"


def test_approved_sentences_and_paragraphs_never_reach_the_model(untrained, encoded, memory):
    sources = encoded(untrained)
    found = untrained.details(
        ["It is late. Go home.", "Save the file. Send 30 pages to %d.\n"], memory=memory
    )
    assert [each.translation for each in found] == ["Feierabend!", "Datei sichern. An %d gehen 30 Seiten.\n"]
    assert {sentence.origin for each in found for sentence in each.sentences} == {"memory"}
    assert found[0].sentences[0].alignments and not sources


def test_without_steering_a_near_match_is_only_reported(untrained, memory):
    text = "Press the green button on the left side now."
    Path("a.txt").write_text(f"{text}\nSave the file.\n")
    translate_file(untrained, "a.txt", "b.txt", memory=memory, report="report.json", steer=False)
    assert Path("b.txt").read_text().split("\n") == [untrained.translate(text), "Datei sichern.", ""]
    near, approved = json.loads(Path("report.json").read_text())["passages"]
    assert [each["translation"] for each in near["near_matches"]] == ["Jetzt links den roten Knopf drücken."]
    assert (near["origin"], approved["origin"], approved["place"]) == ("model", "memory", "line 2")


def test_tags_are_put_into_an_approved_translation(german, memory):
    Path("a.html").write_text("<p>Press the <b>red</b> button on the left side now.</p>")
    translate_file(german, "a.html", "b.html", memory=[memory])
    assert Path("b.html").read_text() == "<p>Jetzt links den <b>roten</b> Knopf drücken.</p>"


def test_every_unit_of_a_real_memory_comes_back_as_approved(t5_small, encoded):
    path, translator = data_file("formats/tico19.en-fr.tmx"), Translator(t5_small, target="fr")
    units = [
        ["".join(each.itertext()) for each in unit.iter("seg")] for unit in ElementTree.parse(path).iter("tu")
    ]
    approved = {}
    for source, target in units:
        approved.setdefault(source, []).append(target.strip())
    sources = encoded(translator)
    found = translator.translate(list(approved), memory=path)
    assert [
        text for text, each in zip(approved, found, strict=True) if each.strip() not in approved[text]
    ] == []
    assert len(units) > 3000 and not sources


def lines(count):
    return [f"Line number {number} is <b>here</b>." for number in range(count)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "shape"), [("a.txt", "{}\n"), ("a.html", "<p>{}</p>\n"), ("a.md", "{}\n\n")]
)
def test_an_interrupted_file_goes_on_where_it_stopped(untrained, encoded, tmp_path, monkeypatch, name, shape):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(journal, "SECONDS_BETWEEN_WRITES", 0)
    Path(name).write_text("".join(map(shape.format, lines(60))))
    translate_file(untrained, name, f"whole-{name}")

    def interrupt(done, _):
        if done == 25:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        translate_file(untrained, name, f"out-{name}", batch_size=1, progress=interrupt)
    [left] = Path().glob(".*")
    assert stat.S_IMODE(left.stat().st_mode) == 0o600
    sources = encoded(untrained)
    translate_file(untrained, name, f"out-{name}")
    assert Path(f"out-{name}").read_bytes() == Path(f"whole-{name}").read_bytes()
    assert len(set(map(tuple, sources))) <= 60 - 25 and not list(Path().glob(".*"))


@pytest.mark.slow
@pytest.mark.parametrize("change", ["settings", "damage"])
def test_a_journal_that_does_not_fit_changes_nothing(untrained, tmp_path, monkeypatch, change):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(journal, "SECONDS_BETWEEN_WRITES", 0)
    Path("a.txt").write_text("\n".join(lines(9)))
    with pytest.raises(ZeroDivisionError):
        translate_file(untrained, "a.txt", "b.txt", beam=3, progress=lambda done, _: 1 / (done - 8))
    if change == "damage":
        Path(".b.txt.journal").write_bytes(b"not a database" * 99)
    beam = 1 if change == "settings" else 3
    translate_file(untrained, "a.txt", "b.txt", beam=beam)
    assert Path("b.txt").read_text() == "\n".join(untrained.translate(lines(9), beam=beam))
    assert not list(Path().glob(".*"))


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_job_leaves_nothing_readable(tmp_path, monkeypatch, number):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text("\n".join(lines(200_000)))
    command = [
        "translate",
        "--model",
        str(random_model(tmp_path / "model").path),
        "-i",
        "a.txt",
        "-o",
        "b.txt",
    ]
    with subprocess.Popen([sys.executable, "-m", "dragoman", *command], stderr=subprocess.DEVNULL) as process:
        while not Path(".b.txt.journal").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(number)
    left = {re.sub(r".*\.", "", path.name): stat.S_IMODE(path.stat().st_mode) for path in Path().glob(".*")}
    assert set(left.values()) == {0o600} and ("partial" in left) == (number == signal.SIGKILL)
    Path("a.txt").write_text("\n".join(lines(3)))
    assert main(command) == 0 and sorted(os.listdir()) == ["a.txt", "b.txt", "model"]  # noqa: PTH208
    assert Path("b.txt").stat().st_mode == Path("a.txt").stat().st_mode
