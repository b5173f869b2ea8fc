"""Which of a project's translations steer the search for the rest, and that they do no more than steer."""

import itertools
import json
from pathlib import Path
from unittest import mock

import pytest
from support.released import thawed
from support.syncing import Capitals, edit, everything, get, put, run

import dragoman
from dragoman.workflows.sync import steering
from dragoman.workflows.sync.lock import Lock


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pairs_of_sync(*arguments, **settings):
    """None if no session was opened."""
    session = Capitals("de")
    model = mock.Mock(return_value=session)
    assert run(*(arguments or ("en", "{lang}", "de")), model=model, **settings).ok
    return list(session.pairs) if model.called else None


def catalogue(name, **texts):
    put(name, json.dumps(texts, indent=2))


def test_only_people_s_work_steers():
    catalogue("en/a.json", open="Open a file", save="Save it", status="Status", close="Close it")
    catalogue("de/a.json", open="Datei öffnen", status="Status", close="Zumachen")
    put("en/b.pot", 'msgid "Print it"\nmsgstr ""\n')
    put("de/b.po", '#, fuzzy\nmsgid "Print it"\nmsgstr "Malen"\n')
    assert pairs_of_sync() == [("Close it", "Zumachen"), ("Open a file", "Datei öffnen")]
    put("en/c.md", "Something new.\n")
    assert pairs_of_sync() == [("Close it", "Zumachen"), ("Open a file", "Datei öffnen")]


def test_a_withdrawn_translation_does_not_steer_though_another_key_has_it():
    catalogue("en/a.json", verb="Open", state="Open", save="Save it")
    catalogue("de/a.json", verb="Offen", state="Offen", save="Sichern")
    assert pairs_of_sync() is None
    catalogue("de/a.json", state="Offen", save="Sichern")
    assert pairs_of_sync() == [("Save it", "Sichern")]


def test_a_changed_source_is_steered_by_the_wording_of_the_old_one_from_then_on():
    put("en/a.md", "See [the *red* guide](a.html).\n\nTwo.\n")
    pairs_of_sync()
    edit("de/a.md", "SEE [THE *RED* GUIDE]", "Siehe [das *rote* Heft]")
    assert pairs_of_sync() is None
    for old, new in (("red", "blue"), ("Two", "Three")):
        edit("en/a.md", old, new)
        assert pairs_of_sync() == [("See the red guide.", "Siehe das rote Heft.")]


def test_pairs_are_as_the_model_reads_and_writes_them():
    entries = {
        'msgid "_Open %s..."': 'msgstr "%s ö_ffnen..."',
        'msgid "<b>Salt</b> &amp; pepper"': 'msgstr "<b>Salz</b> &amp; Pfeffer"',
        'msgid "%d file"\nmsgid_plural "%d files"': 'msgstr[0] "%d Datei"\nmsgstr[1] "%d Dateien"',
        'msgid "_Status"': 'msgstr "S_tatus"',
    }
    empty = {key: 'msgstr[0] ""\nmsgstr[1] ""' if "plural" in key else 'msgstr ""' for key in entries}
    for name, own in (("en/a.pot", empty | {'msgid "New"': 'msgstr ""'}), ("de/a.po", entries)):
        put(name, "".join(f"{key}\n{text}\n\n" for key, text in own.items()))
    assert pairs_of_sync() == [
        ("%d file", "%d Datei"),
        ("%d files", "%d Dateien"),
        ("Open %s...", "%s öffnen..."),
        ("Salt & pepper", "Salz & Pfeffer"),
    ]


def test_the_pairs_depend_neither_on_the_files_order_nor_on_an_interruption(tmp_path, monkeypatch):
    def commit(self, *arguments, original=Lock.commit):
        if next(commits) == stop:
            raise KeyboardInterrupt
        original(self, *arguments)

    found = []
    for (first, second), stop in itertools.product(("ab", "ba"), (None, 0, 1, 2)):
        (tmp_path / f"{first}{stop}").mkdir()
        monkeypatch.chdir(tmp_path / f"{first}{stop}")
        catalogue(f"en/{first}.json", verb="Open", moved="Move it", old="Old text")
        catalogue(f"de/{first}.json", verb="Öffnen", moved="Schieben", old="Alter Text")
        catalogue(f"en/{second}.json", state="Open", gone="Gone now")
        catalogue(f"de/{second}.json", state="Offen", gone="Jetzt weg")
        pairs_of_sync()
        catalogue(f"en/{first}.json", verb="Open", old="New text")
        catalogue(f"en/{second}.json", state="Open", here="Move it", lent="Open")
        put("en/z.md", "The last file.\n")
        if stop is not None:
            commits = itertools.count()
            with mock.patch.object(Lock, "commit", commit), pytest.raises(KeyboardInterrupt):
                pairs_of_sync()
        found.append(pairs_of_sync())
    assert len(found[0]) == 5
    assert all(each == found[0] for each in found)


@pytest.mark.parametrize("front", ["keyword", "dragoman.toml"])
def test_steering_can_be_turned_off(front):
    catalogue("en/a.json", open="Open a file", save="Save it")
    catalogue("de/a.json", open="Datei öffnen")
    put("dragoman.toml", 'to = ["de"]\nsteer = false\n[[files]]\nsource = "en"\ntarget = "{lang}"\n')
    assert (pairs_of_sync(steer=False) if front == "keyword" else pairs_of_sync(None)) == []


def test_new_pairs_alone_rewrite_nothing_and_cost_nothing(monkeypatch):
    catalogue("en/a.json", open="Open a file", save="Save a file")
    pairs_of_sync()
    edit("de/a.json", "OPEN A FILE", "Datei öffnen")
    edited = get("de/a.json")
    with mock.patch.object(steering, "steering_pairs", None):
        assert pairs_of_sync() is None
        before = everything()
        assert pairs_of_sync() is None
    assert (get("de/a.json"), everything()) == (edited, before)
    assert pairs_of_sync(redo="machine") == [("Open a file", "Datei öffnen")]


def test_a_pair_is_lent_only_by_the_plan_and_a_memory_s_files_still_match(tmp_path):
    put("en/a.md", "The bird sings.\n")
    put("de/a.md", "Der Vogel zwitschert.\n")
    put("en/b.md", "The bird sings.\n\nThe bird sings. The old cat sleeps.\n\nThe red dog sleeps.\n")
    put("memory.tsv", "en\tde\nThe red dog sleeps.\tBello pennt.\n")
    model = str(thawed("toy", tmp_path))
    assert dragoman.sync("en", "{lang}", to="de", model=model, memory="memory.tsv", report="r.json").ok
    rows = {
        row["source"]: row
        for row in json.loads(Path("r.json").read_text())["passages"]
        if "b.md" in row["file"]
    }
    lent, searched, matched = (rows[each] for each in get("en/b.md").strip().split("\n\n"))
    assert (lent["translation"], lent["origin"], len(lent["warnings"])) == (
        "Der Vogel zwitschert.",
        "memory",
        1,
    )
    assert (matched["translation"], matched["origin"]) == ("Bello pennt.", "memory")
    assert searched["origin"] == "model"
