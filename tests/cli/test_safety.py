"""Commands and calls that could lose work, mislead, or end in a traceback."""

import subprocess
import sys
import wave
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.models import random_model

from dragoman import DragomanError, Translator
from dragoman.cli.main import main
from dragoman.documents.unwrapping import unwrap

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(random_model(tmp_path_factory.mktemp("model")).path)


@pytest.fixture
def run(model, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        chosen = [] if "--model" in words else ["--model", model]
        status = main(["translate", *chosen, "--beam", "1", *words])
        return status, *capfd.readouterr()

    return run


def test_two_input_files_get_no_advice_to_overwrite_one(run):
    status, _, said = run("-i", "one.md", "two.md")
    assert status == 1 and "--out" in said and " -o" not in said


@pytest.mark.parametrize("flag", ["-o", "--out", "--to", "--from", "--model", "--glossary"])
def test_a_second_value_never_displaces_the_first(run, flag):
    status, output, said = run(flag, "fr", flag, "de")
    assert (status, output) == (1, "") and f"{flag} takes one value, but is given both fr and de" in said


def test_a_flag_may_be_repeated_with_the_same_value(run):
    assert run("2", "--to", "de", "--to", "de") == (0, "2\n", "")


def test_a_reviewed_catalogue_keeps_its_translations(run):
    Path("new.pot").write_text('msgid "Old"\nmsgstr ""\n\nmsgid "New"\nmsgstr ""\n')
    Path("de.po").write_text('# Checked.\nmsgid "Old"\nmsgstr "Alt"\n')
    assert run("-i", "new.pot", "-o", "de.po")[0] == 0
    assert (
        'msgid "Old"\nmsgstr "Alt"' in Path("de.po").read_text()
        and 'msgid "New"' in Path("de.po").read_text()
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We will not\nrefund your money.", ["We will not refund your money."]),
        ("> > We will not\n> > refund it.\n> why?", ["> > We will not refund it.", "> why?"]),
        (f"{'Long ' * 12}with\nAnna.\n\nRegards,\nBob", [f"{'Long ' * 12}with Anna.", "", "Regards,", "Bob"]),
        (f"{'Long ' * 12}list\n- one\n- two", [f"{'Long ' * 12}list", "- one", "- two"]),
        ("It is well-\nknown.", ["It is well-known."]),
        (f"{'好' * 30}\n天气。", [f"{'好' * 30}天气。"]),
    ],
)
def test_wrapped_lines_are_joined(text, expected):
    assert [line for _, line in unwrap(text.split("\n"))] == expected


def test_a_wrapped_file_gets_a_hint_and_then_whole_sentences(run, model):
    Path("a.txt").write_text("We will not\nrefund your money.\n\nThanks.")
    assert "line 1" in (said := run("-i", "a.txt")[2]) and "--unwrap" in said
    assert "--unwrap" not in run("-i", "a.txt", "-o", "b.txt", "--unwrap")[2]
    expected = Translator(model).translate("We will not refund your money.\n\nThanks.", beam=1)
    assert Path("b.txt").read_bytes().decode() == expected
    Path("a.txt").write_text("a lower-cased corpus\nhas no stops\n")
    assert "--unwrap" not in run("-i", "a.txt")[2]


def test_a_loop_of_links_is_an_error(run):
    Path("a").symlink_to("b")
    Path("b").symlink_to("a")
    for words in (("-i", "a"), ("1", "-o", "a"), ("1", "-o", "a/out"), ("1", "--report", "a/r.json")):
        status, _, said = run(*words)
        assert status == 1 and "symbolic links" in said


def test_the_report_and_the_output_replace_no_input(run):
    Path("m.json").write_text("{}")
    assert "another name" in run("-i", "m.json", "-o", "x.json", "--report", "m.json")[2]
    assert "is a memory" in run("1", "--format", "text", "--memory", "m.json", "-o", "m.json")[2]


def test_closed_standard_streams_give_no_traceback(model, tmp_path):
    (tmp_path / "7.5").touch()  # So there is a warning to give.
    command = f"{sys.executable} -m dragoman translate --model {model} 7.5"
    closed_output, closed_error = (
        subprocess.run(f"{command} {closing}", shell=True, capture_output=True, text=True, cwd=tmp_path)
        for closing in (">&-", "2>&-")
    )
    assert closed_output.returncode == 1 and closed_output.stderr.startswith(
        "error: Standard output is closed"
    )
    assert (closed_error.returncode, closed_error.stdout) == (0, "7.5\n")


def test_running_out_of_memory_is_an_error(run, monkeypatch):
    monkeypatch.setattr("dragoman.workflows.inputs.open_input", lambda *_: bytearray(1 << 60))
    status, _, said = run("-i", "a.md")
    assert status == 1 and "Out of memory" in said


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.translate({"k": "v"}), "not dict"),
        (lambda t: t.translate("so", batch_size="8"), "whole number"),
        (lambda t: t.translate("so", length_penalty="1"), "length penalty"),
        (lambda t: t.translate("so", prefix="a\nb"), "one line"),
        (lambda t: t.translate("so", memory={"a": "b"}), "path"),
        (lambda t: t.score(["a\udc80"], ["b"]), "not UTF-8"),
        (lambda t: t.score(["a"], [None]), "Target 1 .* not a missing value"),
    ],
)
def test_a_mistaken_argument_is_named(model, call, message):
    with pytest.raises(DragomanError, match=message):
        call(Translator(model))


def test_a_reviewed_xliff_file_keeps_the_targets_whose_sources_are_unchanged(run, t5_small):
    unit = '<trans-unit id="{}"><source>{}</source>{}</trans-unit>'.format
    file = '<xliff version="1.2"><file><body>{}{}</body></file></xliff>'.format
    Path("new.xlf").write_text(file(unit(1, "The dog", ""), unit(2, "The cat", "")))
    Path("de.xlf").write_text(
        file(unit(1, "The dog", "<target>Wauwau</target>"), unit(2, "Go", "<target>Los</target>"))
    )
    command = ["translate", "--model", t5_small, "-i", "new.xlf", "-o", "de.xlf"]
    assert main(command) == 1 and "Los" in Path("de.xlf").read_text()
    assert main([*command, "--overwrite"]) == 0
    assert [each.text for each in ElementTree.parse("de.xlf").iter("target")] == ["Wauwau", "Die Katze"]


def test_only_the_chosen_columns_of_a_table_are_translated(run, t5_small):
    Path("a.csv").write_text("id,name\nthe dog,The cat\n")
    assert "--columns" in run("-i", "a.csv")[2]
    assert run("--model", t5_small, "-i", "a.csv", "--columns", "name")[1] == "id,name\nthe dog,Die Katze\n"
    Path("a.md").write_text("1")
    assert "is for CSV, TSV and Excel" in run("-i", "a.md", "--columns", "name")[2]


def test_android_strings_are_known_by_their_content(run, t5_small):
    Path("errors.xml").write_text('<resources><string name="cat">The cat</string></resources>')
    [string] = ElementTree.fromstring(run("--model", t5_small, "-i", "errors.xml")[1])
    assert (string.get("name"), string.text) == ("cat", "Die Katze")


@pytest.mark.parametrize("name", ["talk.wav", "talk.aiff", "talk"])
def test_a_recording_is_sent_on_to_transcribe(run, name):
    with wave.open(name, "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(bytes(3200))
    status, _, said = run("-i", name)
    assert status == 1 and "dragoman transcribe" in said
