"""What people expect of any command: --quiet, --strict, short options, suggestions and completion."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from support.released import thawed

import dragoman
from dragoman.cli.commands import COMMANDS, command_parser, parse
from dragoman.cli.main import main
from dragoman.cli.messages import showing_messages
from dragoman.errors import notify, warn

SOUND, DOUBTFUL = "The bird sings.", "Птица поёт в саду каждое утро."


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return str(thawed("toy", tmp_path_factory.mktemp("model")))


@pytest.fixture
def run(toy, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    return lambda words: (main([*words.split(), "--model", toy, "-f", "en", "-t", "de"]), *capfd.readouterr())


@pytest.mark.parametrize(
    ("words", "output"),
    [
        ("translate -i a.txt -o b.txt", "b.txt"),
        ("translate -i a.txt -o b.txt --json", "b.txt"),
        ("translate -i a.txt --out de --json", "de/a.txt.jsonl"),
        ("translate -i a.txt -o b.txt --format markdown --report r.html", "b.txt"),
        ("sync a.txt {lang}.txt --report r.json", "de.txt"),
        ("bulk a.txt --out de", "de/a.txt"),
    ],
)
@pytest.mark.parametrize("last", [SOUND, DOUBTFUL])
def test_a_strict_run_writes_all_and_fails_only_after_a_warning(run, words, output, last):
    Path("a.txt").write_text(f"{SOUND}\n\n" * 9 + f"{last}\n")
    status, printed, said = run(f"{words} --strict --quiet")
    assert "Vogel" in Path(output).read_text() and not printed
    if last == SOUND:
        assert (status, said) == (0, "")
    else:
        assert status == 1 and said.startswith("error: ") and said.endswith("(--strict).\n")


def test_a_warning_alone_changes_no_status_and_quiet_hides_it(run):
    Path("a.txt").write_text(f"{DOUBTFUL}\n")
    status, printed, said = run("translate -i a.txt")
    assert status == 0 and "warning: a.txt, line 1" in said
    assert run("translate -i a.txt -q") == (0, printed, "")
    assert run("translate -i absent.txt -q")[2].startswith("error: Cannot read absent.txt")


def test_a_resumed_bulk_job_is_as_strict_about_its_finished_shards(run):
    Path("a.txt").write_text(f"{DOUBTFUL}\n")
    assert [run(f"bulk a.txt --out de {flag}")[0] for flag in ("", "", "--strict")] == [0, 0, 1]


def test_quiet_shows_no_bar_on_a_terminal(run, monkeypatch):
    monkeypatch.setattr("dragoman.progress._SECONDS_BEFORE_BAR", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    Path("a.txt").write_text("1\n")
    assert "Translating" in run("translate -i a.txt --out de")[2]
    assert run("translate -i a.txt --out pt -q") == (0, "", "")


def test_a_notice_is_no_warning_and_a_repeated_warning_is_one(capsys):
    with showing_messages() as messages:
        notify("100% fetched.")
        for message in ("One.", "Two.", "One."):
            warn(message)
    assert (messages.warnings, capsys.readouterr().err) == (
        2,
        "100% fetched.\nwarning: One.\nwarning: Two.\n",
    )


def test_a_running_text_is_warned_of_once_and_reported_everywhere(run):
    Path("a.html").write_text(f"<p>{SOUND} {SOUND} {SOUND}</p>\n<p>{DOUBTFUL}</p>\n" * 5)
    said = run("translate -i a.html --report r.json")[2]
    (warning,) = (line for line in said.splitlines() if "a.html, line" in line)
    assert "line 2:" in warning and "in 4 more places" in warning
    assert sum(bool(each["warnings"]) for each in json.loads(Path("r.json").read_text())["passages"]) == 5


@pytest.mark.parametrize("command", COMMANDS)
def test_every_language_option_has_its_letter(command):
    parser = command_parser(command)
    for each in parser.subcommands.values() or [parser]:
        known = each._option_string_actions
        assert known.get("-f") is known.get("--from") and known.get("-t") is known.get("--to")


def test_a_sentence_may_begin_with_a_dash():
    arguments = parse(["translate", "-thanks, he said", "-fpt", "-qt", "de"])
    assert (arguments.text, arguments.source_language) == (["-thanks, he said"], "pt")
    assert arguments.quiet and arguments.target_language == "de"
    assert parse(["translate", "--glossary=my terms.csv"]).glossary == Path("my terms.csv")


@pytest.mark.parametrize(
    ("words", "meant"),
    [
        ("trasnlate Hi", "translate"),
        ("version", "--version"),
        ("translate --form=pt Hi", "--from"),
        ("translate -to pt Hi", "--to"),
        ("translate --target pt Hi", "--to"),
        ("translate --in_place", "--in-place"),
        ("translate --precision flaot32", "float32"),
        ("bulk a.txt --otu de", "--out"),
        ("review exprot a.xlf", "export"),
        ("study cost", "costs"),
        ("study costs --lenghts 3", "--lengths"),
    ],
)
def test_a_slip_gets_a_suggestion(capsys, words, meant):
    with pytest.raises(SystemExit, match="2"):
        main(words.split())
    assert f"Did you mean '{meant}'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("slip", "meant"),
    [("portugese", "pt"), ("Germna", "de"), ("jp", "ja"), ("jap", "ja"), ("cn", "zh"), ("sp", "es")],
)
def test_so_does_a_language(toy, slip, meant):
    for model in {None, toy}:
        with pytest.raises(dragoman.DragomanError, match=f"Did you mean '{meant}'"):
            dragoman.Translator(model, source=slip, target="en")


@pytest.mark.parametrize("words", ["models get en-spansh", "translate -f pt,spansh -t en Olá"])
def test_so_does_one_of_several_languages(words, capsys):
    assert main(words.split()) == 1
    assert "Did you mean 'es'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("translate -f en.txt -t de -o kept.txt", "en.txt is a file. Put -i before it"),
        ("translate -t de.txt -o kept.txt Hi", "Unknown language 'de.txt'"),
        ("translate -f csv -t de -i en.txt", "write --format csv"),
        ("translate -f atuo -t de Hi", "Did you mean 'auto'"),
        ("translate -t pt-en Hi", "Write --from pt --to en"),
        ("translate --model en-pt Hi", "Firefox's is firefox:en-pt"),
        ("info en-pt", "Firefox's is firefox:en-pt"),
        ("models get pt", "is a language, not a model"),
    ],
)
def test_a_value_in_the_wrong_place_is_shown_the_right_one(words, advice, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("en.txt").write_text(SOUND)
    Path("kept.txt").write_text("Mine")
    assert main(words.split()) == 1 and advice in capsys.readouterr().err
    assert Path("kept.txt").read_text() == "Mine"


def test_so_does_a_language_in_a_project_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text(SOUND)
    Path("dragoman.toml").write_text('to = ["portugese"]\n[[files]]\nsource = "a.txt"\ntarget = "{lang}.txt"')
    assert main(["sync"]) == 1
    assert "Did you mean 'pt'" in capsys.readouterr().err


def test_what_is_like_no_language_gets_no_suggestion():
    for word in ("xx", "legalese"):
        with pytest.raises(dragoman.DragomanError, match="Give a code such as"):
            dragoman.Translator(target=word)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("tran", ["translate", "transcribe"]),
        ("translate --glossary-", ["--glossary-encoding", "--glossary-columns"]),
        ("sync -t p", ["pa", "pl", "ps", "pt"]),
        ("translate -f es,pt", ["es,pt"]),
        ("translate --precision f", ["float32"]),
        ("translate --format md", ["mdx"]),
        ("translate -i other.md no", ["notes.txt"]),
        ("translate --model fire", ["firefox:en-pt"]),
    ],
)
def test_bash_completes(tmp_path, typed, expected):
    (tmp_path / "notes.txt").touch()
    (tmp_path / "cache/models-1/+firefox+en-pt").mkdir(parents=True)
    (tmp_path / "cache/models-1/+firefox+en-pt/config.json").touch()
    line = f"dragoman {typed}"
    script = f"""
        eval "$(dragoman completion bash)"
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)}
        $(complete -p dragoman | sed 's/.*-F //') && printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "DRAGOMAN_CACHE": str(tmp_path / "cache")}
    found = subprocess.run(["bash", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert found.stdout.replace("\\", "").split() == expected, found.stderr
