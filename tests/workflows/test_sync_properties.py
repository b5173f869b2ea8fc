"""Random histories of edits, corrections and kills, against a plain model of what each file should hold."""

import itertools
import json
import os
import random
import re
from pathlib import Path

import pytest
from support.syncing import Capitals, everything, get, put, run

FORMATS = {
    "md": lambda texts: "".join(f"{text}\n\n" for text in texts.values()),
    "txt": lambda texts: "".join(f"{text}\n" for text in texts.values()),
    "html": lambda texts: "<ul>" + "".join(f"<li>{text}</li>" for text in texts.values()) + "</ul>",
    "json": lambda texts: json.dumps({f"key{key}": text for key, text in texts.items()}, indent=2),
    "pot": lambda texts: "".join(f'msgid "{text}"\nmsgstr ""\n\n' for text in texts.values()),
}
WORDING = re.compile(r"TEXT [A-Z]+\.|Own [a-z]+\.")
WRITES = ("replace", "unlink", "fsync", "mkdir", "rmdir", "open")


def target_of(name):
    return "de/" + name.replace(".pot", ".po")


def wordings(name):
    """Without a PO file's obsolete entries."""
    return WORDING.findall(re.sub("#~.*", "", get(target_of(name))))


def killed_sync(before_write, arguments=("en", "{lang}", "de")):
    """In a child that dies, with no cleaning up, just before one of its writes. Whether it got that far."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, 9)
        return status == 9
    status, count = 1, itertools.count()
    try:
        for name in WRITES:

            def dying(*given, call=getattr(os, name), **keywords):  # noqa: B008
                return os._exit(9) if next(count) == before_write else call(*given, **keywords)

            setattr(os, name, dying)
        status = int(not run(*arguments).ok)
    finally:
        os._exit(status)


class History:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.words = map("".join, itertools.product("abcdefghij", repeat=3))
        self.files = {}
        self.corrections = {}
        put("en/logo.png", b"\0")
        for _ in range(3):
            self.add_file()

    def text(self):
        return f"Text {next(self.words)}."

    def add_file(self):
        name = f"{self.random.choice(['', 'sub/'])}{next(self.words)}.{self.random.choice(list(FORMATS))}"
        self.save(name, {next(self.words): self.text() for _ in range(4)})

    def save(self, name, texts):
        self.files[name] = texts
        put(f"en/{name}", FORMATS[name.split(".")[1]](texts))

    def edit_source(self):
        name = self.random.choice(list(self.files))
        entries = list(self.files[name].items())
        at, kind = self.random.randrange(len(entries)), self.random.randrange(11)
        if kind < 3:
            entries[at] = entries[at][0], self.text()
        elif kind < 6:
            entries.insert(at + kind % 2, (next(self.words), self.text()))
        elif kind < 8 and len(entries) > 1:
            del entries[at]
        elif kind < 10:
            entries.insert(self.random.randrange(len(entries)), entries.pop(at))
        else:
            del self.files[name]
            Path("en", name).unlink()
            self.add_file()
            return
        self.save(name, dict(entries))

    def correct(self):
        name = self.random.choice(list(self.files))
        machine = (
            [each for each in wordings(name) if each.isupper()] if Path(target_of(name)).exists() else []
        )
        if machine:
            old, new = self.random.choice(machine), f"Own {next(self.words)}."
            put(target_of(name), get(target_of(name)).replace(old, new))
            self.corrections[name, old] = new

    def kill(self):
        killed_sync(self.random.randrange(25))

    def sync_and_verify(self):
        result = run("en", "{lang}", "de")
        assert result.ok
        lock, standing = get("dragoman.lock"), set()
        for name, texts in self.files.items():
            expected = [self.corrections.get((name, text.upper()), text.upper()) for text in texts.values()]
            assert wordings(name) == expected
            standing.update(expected)
        set_aside = set(WORDING.findall(lock))
        assert set_aside == set(self.corrections.values()) - standing
        before = everything()
        sources = {name for name in before if name.startswith("en/")}
        assert set(before) - sources == {"dragoman.lock", "de/logo.png", *map(target_of, self.files)}
        assert run("en", "{lang}", "de", check=True).ok
        run("en", "{lang}", "de")
        assert everything() == before


pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not hasattr(os, "fork"), reason="A kill is staged by forking."),
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SYNC_HISTORIES", "12"))))
def test_no_correction_is_lost_and_a_second_run_changes_no_byte(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    history = History(seed)
    for _ in range(6):
        for _ in range(8):
            history.random.choices([history.edit_source, history.correct, history.kill], [3, 3, 1])[0]()
        history.sync_and_verify()


def test_a_kill_before_any_one_write_loses_nothing(tmp_path, monkeypatch):
    for write in itertools.count():
        (tmp_path / str(write)).mkdir()
        monkeypatch.chdir(tmp_path / str(write))
        history = History(0)
        run("en", "{lang}", "de")
        for _ in range(9):
            history.correct()
        gone, *others = history.files
        del history.files[gone]
        Path("en", gone).unlink()
        for name in others:
            history.save(name, history.files[name] | {next(iter(history.files[name])): history.text()})
        was_killed = killed_sync(write)
        history.correct()
        history.sync_and_verify()
        if not was_killed:
            break
    assert write > 15


def test_a_kill_between_the_languages_of_one_file_keeps_the_first_ones_record(tmp_path, monkeypatch):
    def model(language):
        asked.append(language)
        return Capitals(language)

    arguments, asked = ("a.xcstrings", "a.xcstrings", ["de", "fr"]), []
    for write in itertools.count():
        (tmp_path / str(write)).mkdir()
        monkeypatch.chdir(tmp_path / str(write))
        put("a.xcstrings", json.dumps({"sourceLanguage": "en", "strings": {"Yes": {}}}))
        was_killed = killed_sync(write, arguments)
        missing = 2 - get("a.xcstrings").count("YES")
        asked.clear()
        assert run(*arguments, model=model).ok
        assert len(asked) == missing
        if not was_killed:
            break
