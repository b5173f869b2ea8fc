"""Random histories of edits, renames, reverts, branches, kills and full disks, against a plain model.

Every text has a name of its own: `Text abc.` is translated as `TEXT ABC.` by the machine, and as
`Own abc xyz.` by a person. So the target alone tells whose each translation is, and of which source.
"""

import errno
import itertools
import json
import os
import random
import re
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import pytest
from support.released import thawed
from support.syncing import Capitals, everything, get, put, run

import dragoman
from dragoman.errors import DragomanError


def each(template, before="", after=""):
    return lambda texts: before + "".join(template.format(*pair) for pair in texts.items()) + after


FORMATS = {
    "md": each("{1}\n\n"),
    "txt": each("{1}\n"),
    "html": each("<li>{1}</li>\n", "<ul>\n", "</ul>\n"),
    "json": lambda texts: json.dumps(texts, indent=2),
    "arb": lambda texts: json.dumps({"items": list(texts.values())}, indent=2),
    "yml": each("  {0}: {1}\n", "menu:\n"),
    "xml": each('  <string name="{0}">{1}</string>\n', "<resources>\n", "</resources>\n"),
    "strings": each('/* A note. */\n"{0}" = "{1}";\n\n'),
    "properties": each("{0}={1}\n"),
    "csv": each("{0},{1},9\n", "id,text,price\n"),
    "pot": each('msgctxt "{0}"\nmsgid "{1}"\nmsgstr ""\n\n'),
    "xlf": each(
        '<trans-unit id="{0}">\n<source>{1}</source>\n</trans-unit>\n',
        '<xliff version="1.2"><file><body>\n',
        "</body></file></xliff>\n",
    ),
    "ts": each(
        '<message id="{0}">\n<source>{1}</source>\n<translation type="unfinished"/>\n</message>\n',
        "<TS><context><name>App</name>\n",
        "</context></TS>\n",
    ),
}
PAGES = "md", "txt", "html"
TRANSLATION = re.compile(r"TEXT [A-Z]+\.|Own [a-z]+ [a-z]+\.")
WRITES = ("replace", "unlink", "fsync", "mkdir", "rmdir", "open")
ARGUMENTS, SETTINGS = ("en", "{lang}", "de"), {"columns": ["text"]}
HISTORIES = int(os.environ.get("SYNC_HISTORIES", "4"))

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not hasattr(os, "fork"), reason="A kill is staged by forking."),
]


def target_of(name):
    return "de/" + name.replace(".pot", ".po")


def translations(name):
    """Without the obsolete entries of PO and Qt."""
    exists = Path(target_of(name)).exists()
    return (
        TRANSLATION.findall(re.sub('#~.*|type="(?:vanished|obsolete)".*', "", get(target_of(name))))
        if exists
        else []
    )


def text_behind(translation):
    return translation.rstrip(".").split()[1].lower()


def failing_writes(first, last, fail):
    """Patches for the writes with these numbers."""
    count = itertools.count()

    def failing(call):
        return lambda *given, **keywords: fail() if first <= next(count) < last else call(*given, **keywords)

    return mock.patch.multiple(os, **{name: failing(getattr(os, name)) for name in WRITES})


def killed_sync(before_write, arguments=ARGUMENTS):
    """In a child that dies, with no cleaning up, just before one of its writes. Whether it got that far."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, 9)
        return status == 9
    status = 1
    try:
        with failing_writes(before_write, before_write + 1, lambda: os._exit(9)):
            run(*arguments, **SETTINGS)
        status = 0
    finally:
        os._exit(status)


def git(*words):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    return subprocess.run(["git", *settings, *words], capture_output=True, text=True).stdout


class History:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.words = map("".join, itertools.product("abcdefghij", repeat=3))
        self.files, self.removed_files, self.removed_texts = {}, {}, []
        self.corrections = {}
        """By text, a person's translation."""
        self.unsynced = set()
        """The files that have changed since the last whole run."""
        self.fresh = set()
        """The corrections that no run has seen."""
        put("en/logo.png", b"\0")
        for _ in range(3):
            self.add_file()

    def new_name(self, suffix=None):
        suffix = suffix or self.random.choice(list(FORMATS))
        return f"{self.random.choice(['', 'sub/'])}{next(self.words)}.{suffix}"

    def add_file(self):
        self.save(self.new_name(), [(f"k{next(self.words)}", next(self.words)) for _ in range(5)])

    def save(self, name, entries):
        self.files[name] = entries
        self.unsynced.add(name)
        put(f"en/{name}", FORMATS[name.split(".")[1]]({key: f"Text {text}." for key, text in entries}))

    def editable(self):
        """A text that changes while its correction is new would be a case of both sides changing."""
        names = [name for name in self.files if self.fresh.isdisjoint(translations(name))]
        return self.random.choice(names) if names else None

    def edit_source(self, name=None):
        name = name or self.editable()
        if not name:
            return
        entries, pick = list(self.files[name]), self.random.randrange
        at, key, kind = pick(len(entries)), f"k{next(self.words)}", pick(7)
        if kind == 0:
            self.removed_texts.append(entries[at][1])
            entries[at] = entries[at][0], next(self.words)
        elif kind == 1:
            entries.insert(pick(len(entries) + 1), (key, next(self.words)))
        elif kind == 2 and len(entries) > 2:
            self.removed_texts.append(entries.pop(at)[1])
        elif kind == 3:
            entries.insert(pick(len(entries)), entries.pop(at))
        elif kind == 4:
            entries[at] = key, entries[at][1]
        elif kind == 5 and self.removed_texts:
            entries.insert(at, (key, self.removed_texts.pop(pick(len(self.removed_texts)))))
        elif kind == 6 and len(entries) > 2 and (other := self.editable()) != name:
            self.save(other, [*self.files[other], entries.pop(at)])
        self.save(name, entries)

    def change_files(self):
        name, kind = self.random.choice(list(self.files)), self.random.randrange(4)
        if kind == 0 and self.removed_files:
            self.save(*self.removed_files.popitem())
        elif kind == 1 and len(self.files) > 2:
            self.removed_files[name] = self.files.pop(name)
            Path("en", name).unlink()
        elif kind > 1:
            new = self.new_name(name.split(".")[1])
            self.save(new, self.files.pop(name))
            Path("en", name).unlink()
            if kind == 3 and name not in self.unsynced:
                Path(target_of(new)).parent.mkdir(exist_ok=True)
                Path(target_of(name)).rename(target_of(new))
                self.edit_source()
                self.sync_and_verify()
            elif not self.fresh.isdisjoint(translations(name)):
                self.sync_and_verify()

    def correct(self, name=None):
        name = name or self.random.choice(list(self.files))
        if name not in self.unsynced:
            old = self.random.choice(translations(name))
            new = self.corrections[text_behind(old)] = f"Own {text_behind(old)} {next(self.words)}."
            put(target_of(name), get(target_of(name)).replace(old, new))
            self.fresh.add(new)

    def kill(self):
        killed_sync(self.random.randrange(30))

    def fill_disk(self):
        def fail():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        first = self.random.randrange(30)
        with failing_writes(first, first + self.random.choice([1, 3, 99]), fail):
            try:
                run(*ARGUMENTS, **SETTINGS)
            except (DragomanError, OSError) as error:
                assert "No space" in str(error)
        if Path(".dragoman.lock.journal").exists():
            put(".dragoman.lock.journal", get(".dragoman.lock.journal") + '\n["de", "de/torn')

    def branch_and_merge(self):
        """One branch changes a source, and the other corrects or changes another file or the same."""
        self.sync_and_verify()
        git("init", "-qb", "main")
        ours, theirs = self.random.choices(list(self.files), k=2)
        start = dict(self.files), dict(self.corrections), list(self.removed_texts)
        git("add", "-A"), git("commit", "-qm", "Start"), git("checkout", "-qB", "other")
        self.correct(theirs)
        self.sync_and_verify()
        corrections, self.corrections = self.corrections, start[1]
        git("commit", "-qam", "Correct"), git("checkout", "-q", "main")
        with mock.patch.object(self, "editable", lambda: ours):
            self.edit_source(ours)
        self.sync_and_verify()
        git("commit", "-qam", "Edit"), git("merge", "other")
        self.corrections = corrections
        conflicts = git("diff", "--name-only", "--diff-filter=U").split()
        assert ours == theirs or not conflicts
        for name in set(conflicts) - {"dragoman.lock"}:
            # A target's order is its own, so their side will not do where the order has changed.
            old, new = ([text for _, text in files[ours]] for files in (start[0], self.files))
            may_be_theirs = old == new or sorted(old) != sorted(new) or not ours.endswith((*PAGES, "arb"))
            git("checkout", self.random.choice(["--ours", "--theirs"][: 1 + may_be_theirs]), name)
        self.sync_and_verify(bool(conflicts))
        git("commit", "-qam", "Merge")

    def is_current(self, name):
        found, texts = list(map(text_behind, translations(name))), [text for _, text in self.files[name]]
        return found == texts if name.endswith((*PAGES, "arb")) else sorted(found) == sorted(texts)

    def verify_check(self):
        result = run(*ARGUMENTS, check=True, model=None, **SETTINGS)
        assert not result.ok or all(map(self.is_current, self.files))

    def sync_and_verify(self, after_conflict=False):
        self.verify_check()
        result = run(*ARGUMENTS, **SETTINGS)
        for name, reason in run(*ARGUMENTS, check=True, **SETTINGS).failed.items() if after_conflict else ():
            assert re.search("an earlier text|cannot be matched|in other places", reason)
            git("checkout", "HEAD", "--", name)  # The wrong side was taken.
            result = run(*ARGUMENTS, **SETTINGS)
        assert result.ok, result.failed
        self.unsynced, self.fresh = set(), set()
        standing = {each for name in self.files for each in translations(name)}
        for name in self.files:
            assert self.is_current(name)
        assert set(self.corrections.values()) <= standing | set(TRANSLATION.findall(get("dragoman.lock")))
        for translation in standing:
            text = text_behind(translation)
            if self.corrections.get(text, translation) != translation:
                # A fuzzy translation follows its key, and is never memory. A side of a conflict is a choice.
                assert after_conflict or self.was_a_draft(text), translation
                del self.corrections[text]
        before = {name: content for name, content in everything().items() if not name.startswith(".git")}
        sources = {name for name in before if name.startswith("en/")}
        assert set(before) - sources == {"dragoman.lock", "de/logo.png", *map(target_of, self.files)}
        with mock.patch("dragoman.workflows.sync.settled.Settled.holds", lambda *_: False):
            assert run(*ARGUMENTS, check=True, **SETTINGS).ok
            run(*ARGUMENTS, **SETTINGS)
        assert all(Path(name).read_bytes() == content for name, content in before.items())

    def was_a_draft(self, text):
        return any(
            '"fuzzy"' in line and self.corrections[text] in line for line in get("dragoman.lock").split("\n")
        )


@pytest.mark.parametrize("seed", range(HISTORIES))
def test_no_persons_text_is_lost_and_nothing_stale_passes_a_check(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    history = History(seed)
    history.sync_and_verify()
    steps = {
        history.edit_source: 8,
        history.correct: 8,
        history.change_files: 3,
        history.kill: 2,
        history.fill_disk: 2,
        history.verify_check: 2,
        history.branch_and_merge: 1 if shutil.which("git") else 0,
    }
    for _ in range(5):
        for step in history.random.choices(list(steps), list(steps.values()), k=6):
            step()
        history.sync_and_verify()


@pytest.mark.skipif(not shutil.which("git"), reason="git merges the branches.")
@pytest.mark.parametrize("format", list(FORMATS)[:: 1 if HISTORIES > 4 else 4])
def test_the_side_of_a_conflict_that_brings_removed_text_back_is_stale(format, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    history = History(format)
    name, entries = history.new_name(format), [(f"k{word}", word) for word in ("xa", "xb", "xc", "xd")]
    history.save(name, entries)
    history.sync_and_verify()
    git("init", "-qb", "main")
    git("add", "-A"), git("commit", "-qm", "Start"), git("checkout", "-qb", "other")
    history.correct(name)
    history.sync_and_verify()
    git("commit", "-qam", "Correct"), git("checkout", "-q", "main")
    entries.pop(history.random.randrange(4))
    history.save(name, entries)
    run(*ARGUMENTS, **SETTINGS)
    git("commit", "-qam", "Remove"), git("merge", "other"), git("checkout", "other", "--", target_of(name))
    history.sync_and_verify(after_conflict=True)


@pytest.mark.parametrize("seed", range(max(1, HISTORIES // 10)))
def test_the_same_with_the_real_pipeline(seed, tmp_path, monkeypatch):
    """The toy model knows few words, so a memory gives it the machine's translations."""
    model, memory = str(thawed("toy", tmp_path)), tmp_path / "memory.tsv"
    words = map("".join, itertools.product("abc", "abcdefghij", "abcdefghij"))
    put(memory, "en\tde\n" + "".join(f"Text {word}.\tTEXT {word.upper()}.\n" for word in words))
    monkeypatch.setattr("support.syncing.standing_in", lambda _: mock.MagicMock())
    monkeypatch.setattr(
        dragoman,
        "sync",
        lambda *given, sync=dragoman.sync, **keywords: sync(*given, model=model, memory=memory, **keywords),
    )
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    history = History(1000 + seed)
    for _ in range(3):
        history.sync_and_verify()
        for step in history.random.choices([history.edit_source, history.correct, history.change_files], k=6):
            step()
    history.sync_and_verify()


def test_a_kill_before_any_one_write_loses_nothing(tmp_path, monkeypatch):
    for write in itertools.count():
        (tmp_path / str(write)).mkdir()
        monkeypatch.chdir(tmp_path / str(write))
        history = History(0)
        run(*ARGUMENTS, **SETTINGS)
        history.unsynced.clear()
        for _ in range(9):
            history.correct()
        gone, renamed, changed = history.files
        for name in (gone, renamed):
            entries = history.files.pop(name)
            Path("en", name).unlink()
        history.save(f"new-{Path(renamed).name}", entries)
        history.save(changed, [*history.files[changed], ("new", "new")])
        was_killed = killed_sync(write)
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
