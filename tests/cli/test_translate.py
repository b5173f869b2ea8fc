import json
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.models import random_model

from dragoman import Translator
from dragoman.cli.main import main
from dragoman.translator import session_of

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")
PATIENCE = 600


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model"
    random_model(path)
    return path


@pytest.fixture(scope="module")
def translate(model):
    translator = Translator(model, threads=1, exact=True)
    return lambda text: translator.translate(text, beam=1)


@pytest.fixture
def flags(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ["translate", "--model", str(model), "--beam", "1", "--threads", "1", "--exact"]


@pytest.fixture
def start(flags):
    started = []

    def start(*more, python=("-m", "dragoman"), **streams):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
        # A shell starts its background jobs, and so their children, deaf to Ctrl-C.
        listen = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
        started.append(
            subprocess.Popen([sys.executable, *python, *flags, *more], preexec_fn=listen, **streams)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.__exit__(None, None, None)


def ask(process, line):
    process.stdin.write(line)
    process.stdin.flush()
    return process.stdout.readline()


def test_each_argument_gives_a_line(flags, translate, capsys):
    assert main([*flags, "One.", "", "Two."]) == 0
    assert capsys.readouterr().out == translate("One.\n\nTwo.\n")


def test_an_argument_may_be_markup(flags, capsys):
    assert main([*flags, "--format", "html", "<p><b>One</b></p><code>Two</code>"]) == 0
    assert re.fullmatch("<p><b>(?!One)[^<>]+</b></p><code>Two</code>\n", capsys.readouterr().out)


def test_a_file_goes_to_standard_output_as_plain_utf8_lines(flags, translate, capsys):
    Path("news.en").write_bytes("Café\r\n<p>Two".encode("utf-16"))
    assert main([*flags, "-i", "news.en"]) == 0
    output = capsys.readouterr()
    assert output.out == translate("Café\n<p>Two\n")
    assert "warning: news.en, line 2: " in output.err


def test_json_has_an_object_for_each_line(flags, translate):
    Path("a.txt").write_bytes("Кафе\r\n\r\nTwo".encode("cp1251"))
    assert main([*flags, "-i", "a.txt", "-o", "a.jsonl", "--json", "--encoding", "cp1251"]) == 0
    found = [json.loads(line) for line in Path("a.jsonl").read_bytes().split(b"\n")[:-1]]
    assert [(each["source"], each["translation"]) for each in found] == [
        (s, translate(s)) for s in ("Кафе", "", "Two")
    ]


def test_in_place_replaces_the_input(flags, translate):
    Path("b.md").write_text("`code` One\n")
    assert main([*flags, "-i", "b.md", "--in-place", "--format", "text"]) == 0
    assert Path("b.md").read_text() == translate("`code` One\n")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("-i absent.txt", "Cannot read absent.txt: No such file"),
        ("-i .", "Cannot read .: Is a directory"),
        ("-i a.txt -o absent/b.txt", "Cannot write absent/b.txt: No such file"),
        ("-i a.txt -o .", "it is a folder"),
        ("-i a.txt -o a.txt", "a.txt is the input file itself"),
        ("-i a.txt -o b.docx", "a translation keeps its format"),
        ("b.txt -i a.txt", "either TEXT or -i"),
        ("--encoding klingon", "Unknown encoding 'klingon'"),
        ("-i a.txt --format tex", "Unknown format 'tex'"),
        ("-i a.txt --format srt", "a.txt has no subtitle timings"),
        ("-i a.txt --format html --json", "--json is for plain text"),
        ("-i a.txt --format html --raw", "Raw translation is for plain text"),
        ("Hi --format html --raw", "Raw translation is for plain text"),
        ("-i bad.txt", "bad.txt, line 3: the byte 0xFF"),
        ("Hi --in-place", "--in-place needs a file"),
        ("Hi --glossary absent.csv", "Cannot read absent.csv"),
        ("Hi --glossary a.txt -o a.txt", "a.txt is the glossary"),
    ],
)
def test_mistakes_are_reported_before_the_model_loads(flags, monkeypatch, capsys, more, message):
    monkeypatch.setattr(
        "dragoman.cli.translate.session_for", lambda *_, **__: pytest.fail("The model was loaded.")
    )
    Path("a.txt").write_text("One\n")
    Path("bad.txt").write_bytes("é\n\n".encode() + b"\xff\n")
    assert main([*flags, *more.split()]) == 1
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["a.txt", "bad.txt"]


def test_a_catalogue_chooses_its_language(flags, model, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "dragoman.cli.translate.session_for",
        lambda _, given, sample, has_rows: (
            asked.append(given.target) or session_of(Translator(model, exact=True))
        ),
    )
    Path("a.po").write_text('msgid ""\nmsgstr "Language: de_AT\\n"\n\nmsgid "42"\nmsgstr ""\n')
    assert main(["translate", "-i", "a.po"]) == main(["translate", "-i", "a.po", "--to", "fr"]) == 0
    assert asked == ["de_AT", "fr"]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_on_a_terminal(flags, monkeypatch, capsys, is_terminal):
    monkeypatch.setattr("dragoman.progress._SECONDS_BEFORE_BAR", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    Path("a.txt").write_text("1\n2\n3\n")
    assert main([*flags, "-i", "a.txt", "-o", "b.txt"]) == 0
    assert ("3/3" in capsys.readouterr().err) == is_terminal


def test_an_open_pipe_is_answered_at_once_with_nothing_heavy_imported(start, translate):
    process = start(
        python=("-c", "import sys; from dragoman.cli.main import main; main(); print(*sys.modules)")
    )
    for line in ("One.\n", "\n", "Two.\n"):
        assert ask(process, line.encode()).decode() == translate(line)
    modules = set(process.communicate(timeout=PATIENCE)[0].decode().split())
    assert "sentencepiece" in modules  # So the list was read rightly.
    assert not modules & {"torch", "rich", "markdown_it", "huggingface_hub", "dragoman.documents.tokens"}


def test_a_typed_line_is_answered_at_once_and_ctrl_c_ends_cleanly(start, translate):
    keyboard, terminal = pty.openpty()
    process = start(stdin=terminal)
    os.write(keyboard, b"One.\n")
    assert process.stdout.readline().decode() == translate("One.\n")
    process.send_signal(signal.SIGINT)
    errors = process.communicate(timeout=PATIENCE)[1]
    os.close(keyboard)
    os.close(terminal)
    assert process.returncode == 130
    assert errors.endswith(b"Interrupted.\n")
    assert b"Traceback" not in errors


def test_a_closed_pipe_ends_cleanly(start):
    process = start()
    assert ask(process, b"1\n") == b"1\n"
    process.stdout.close()
    process.stdin.write(b"2\n")
    process.stdin.flush()
    assert process.wait(PATIENCE) == 141
    assert process.stderr.read() == b""


def test_the_shell_cannot_make_the_input_its_output(start):
    Path("a.txt").write_text("One\n")
    with Path("a.txt").open("rb") as read, Path("a.txt").open("ab") as written:
        process = start(stdin=read, stdout=written)
        assert b"Standard output is the input file itself" in process.communicate(timeout=PATIENCE)[1]
    assert Path("a.txt").read_text() == "One\n"
