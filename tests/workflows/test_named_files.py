"""Mistakes in naming an input or an output are refused, and ordinary files never are."""

from pathlib import Path

import pytest
from support.models import random_model
from support.syncing import put
from support.syncing import run as sync

from dragoman.cli.main import main
from dragoman.text.spans import find_spans

CODE = {
    "Makefile": "all: hello\n\techo Building the whole project now\n",
    "Dockerfile": "FROM python\nCOPY . /app\n",
    ".gitignore": "build\n",
    "requirements.txt": "black\nflask\n",
    "dev-requirements.txt": "# What the tests need.\npytest>=8\nblack\n",
    "robots.txt": "User-agent: *\nDisallow: /drafts/\n",
    "pinned.txt": "black==24.1.0\nrequests[socks]>=2,<3\n",
    "settings": 'HOST=localhost\nexport GREETING="Good morning"\n',
}
PROSE = {
    "Notes 12.03.2026": "We met at noon.\n",
    "Letter to Mr. Brown": "Dear sir\n",
    "requirements.txt": "The app must start quickly.\nUsers can log in\n",
    "shopping.txt": "milk\neggs\nolive oil\n",
    "words.txt": "dog = Hund\ncat=Katze\nfile(s)\nitem(s)\n",
    "app.txt": "10:00:01 INFO db.pool size=4\nlevel=warn msg=slow path=/api/v1\n\tat a.B.c(B.java:1)\n",
    "links.txt": "https://example.org/a\nhttps://example.org/b\n",
    "howto": "Set these:\nHOST=localhost\nPORT=80\nThen start it.\n",
    "empty.txt": "",
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return random_model(tmp_path_factory.mktemp("model")).path


@pytest.fixture
def run(model, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    Path("a.txt").write_text("The house\n")
    Path("a.md").write_text("The house\n")
    Path("a.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nThe house\n")
    return lambda *words: (
        main(["translate", "--model", str(model), "--beam", "1", *words]),
        capfd.readouterr().err,
    )


@pytest.mark.parametrize("texts", [["a.txt"], ["notes"], ["Hello", "a.txt"]])
def test_a_forgotten_i_replaces_nothing(run, texts):
    Path("notes").write_text("The house\n")
    Path("n.txt").write_text("Mine")
    status, said = run(*texts, "-o", "n.txt")
    assert (status, Path("n.txt").read_text()) == (1, "Mine") and "put -i before it" in said


@pytest.mark.parametrize(
    "words",
    ["-i a.md -o b.pdf", "-i a.md -o b.html", "-i a.srt -o b.vtt", "-i a.txt -o b.DOC", "Hi -o b.json"],
)
def test_an_output_named_as_another_format_is_refused(run, words):
    status, said = run(*words.split())
    assert status == 1 and "keeps its format" in said and not list(Path().glob("b.*"))


@pytest.mark.parametrize(
    "words",
    [
        "-i a.md -o b.txt",
        "-i a.txt -o b.md",
        "-i a.srt -o b.de",
        "-i a.txt --json -o b.json",
        "-i a.txt --format html -o b.html",
        "-i a.srt --format text -o b.srt",
    ],
)
def test_an_output_whose_name_misleads_nobody_is_written(run, words):
    assert run(*words.split())[0] == 0 and Path(words.split()[-1]).read_text()


@pytest.mark.parametrize("name", CODE)
def test_code_is_refused_unless_it_is_called_text(run, name):
    put(name, CODE[name])
    status, said = run("-i", name, "-o", "out")
    assert status == 1 and "add --format text" in said and not Path("out").exists()
    assert "holds code" in sync(name, "{lang}.txt", ["de"]).failed["de.txt"]
    assert run("-i", name, "-o", "out", "--format", "text")[0] == 0


@pytest.mark.parametrize("name", PROSE)
def test_a_text_a_list_and_a_log_are_translated(run, name):
    put(name, PROSE[name])
    assert run("-i", name, "-o", "out")[0] == 0
    assert Path("out").read_text().count("\n") == PROSE[name].count("\n")


COMMANDS = [
    "$ cat file | sort",
    '  $ git commit -m "Fix it. Then rest"',
    "ann@box:~/src$ make all",
    "$ ./run now",
]


def test_a_shell_line_is_copied(run):
    put("a.txt", "\n".join(COMMANDS) + "\n")
    assert run("-i", "a.txt", "-o", "out")[0] == 0
    assert Path("out").read_text().splitlines() == COMMANDS


@pytest.mark.parametrize("text", ["$ 5 off today", "$ per hour", "$ ab $ is the area", "It costs 5 $ each"])
def test_a_dollar_is_no_prompt(text):
    assert find_spans(text) == []
