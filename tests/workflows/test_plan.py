"""A sync decides, and then writes: what each plan is, and what may happen between the two."""

import gc
import weakref
from pathlib import Path

import pytest
from support.syncing import Capitals, edit, everything, get, put, run

from dragoman.errors import DragomanError
from dragoman.workflows import lookahead
from dragoman.workflows.sync.apply import Applier
from dragoman.workflows.sync.plans import Copy, Keep, Merge, Refuse, Remove, Write
from dragoman.workflows.sync.result import Tally

PLANS = {
    "de/bad.json": Refuse,
    "de/changed.md": Merge,
    "de/logo.png": Copy,
    "de/new-name.md": Write,
    "de/same.md": Keep,
    "de/shorter.md": Write,
    "de/gone.md": Remove,
}


def sync(**settings):
    return run("en", "{lang}", "de", **settings)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """It needs each of the plans."""
    monkeypatch.chdir(tmp_path)
    for name in ("changed", "gone", "old-name", "same", "shorter"):
        put(f"en/{name}.md", f"One.\n\nTwo.\n\nOf {name}.\n")
    put("en/logo.png", b"\0")
    sync()
    put("en/bad.json", "{")
    edit("en/changed.md", "Two", "Three")
    put("en/logo.png", b"\0\0")
    Path("en/old-name.md").rename("en/new-name.md")
    edit("en/shorter.md", "Two.\n\n", "")
    Path("en/gone.md").unlink()


def watch(monkeypatch, owner, method, before):
    original = getattr(owner, method)

    def watched(self, target, plan):
        before(target, plan)
        return original(self, target, plan)

    monkeypatch.setattr(owner, method, watched)


def test_a_check_is_the_plans_alone(monkeypatch):
    plans, before = {}, everything()
    watch(monkeypatch, Tally, "add_planned", lambda target, plan: plans.update({target.name: plan}))
    monkeypatch.delattr(Applier, "apply")
    result = sync(check=True, model=None)
    assert everything() == before
    assert {name: type(plans[name]) for name in PLANS} == PLANS
    assert [each.segment for each in plans["de/changed.md"].pending.passages] == [("Three.",)]
    assert (result.unchanged, list(result.failed)) == (["de/same.md"], ["de/bad.json"])


@pytest.mark.parametrize("name", [name for name, plan in PLANS.items() if plan not in (Keep, Refuse)])
def test_an_edit_between_a_plan_and_its_applying_stays(name, monkeypatch):
    def edit_once(target, plan):
        if target.name == name and isinstance(plan, PLANS[name]):
            put(name, "Eigenes.\n")

    original = Applier.apply
    monkeypatch.setattr(
        Applier, "apply", lambda self, plans: original(self, (edit_once(*each) or each for each in plans))
    )
    assert "was edited while" in sync().failed[name]
    assert get(name) == "Eigenes.\n"


@pytest.mark.slow
@pytest.mark.parametrize(("limit", "value", "held"), [("_MOST_BYTES", 10, 1), ("_MOST_FILES", 2, 2)])
def test_files_are_let_go_as_the_sync_goes_on(limit, value, held, monkeypatch):
    def remember(self, plans, original=Applier.apply):
        return original(self, (note(*each) for each in plans))

    def note(target, plan):
        if isinstance(plan, Merge):
            documents.append(weakref.ref(plan.pending.inputs.source))
        return target, plan

    def count(target, plan):
        if target.name[3].isdigit():
            gc.collect()
            alive.append(sum(each() is not None for each in documents))

    documents, alive = [], []
    for number in range(4):
        put(f"en/{number}.md", "Something new.\n")
    monkeypatch.setattr(lookahead, limit, value)
    monkeypatch.setattr(Applier, "apply", remember)
    watch(monkeypatch, Tally, "add_done", count)
    sync()
    assert alive == [held] * 4


def test_small_files_share_one_stream_and_fail_alone():
    class Choosy(Capitals):
        def segments(self, segments, journal=None):
            streams.append(list(segments))
            for result in super().segments(streams[-1]):
                if result.segment == ("OF C.",):
                    raise DragomanError("Not this one.")
                yield result

    streams = []
    sync()
    for name in "abcd":
        put(f"en/{name}.md", f"Of {name}.\n\nThe end of {name}.\n")
    result = sync(model=Choosy)
    assert [len(each) for each in streams] == [8, 2]
    assert list(result.failed) == ["de/bad.json", "de/c.md"]
    assert all(get(f"de/{name}.md") == get(f"en/{name}.md").upper() for name in "abd")


def test_a_session_is_opened_once_for_each_language_that_needs_it():
    def model(language):
        opened.append(language)
        return Capitals(language)

    opened = []
    sync()
    run("en", "{lang}", ["fr", "de", "it"], model=model)
    assert opened == ["fr", "it"]


def test_a_check_refuses_what_a_sync_would():
    put("en/a.json", '{"yes": "Yes"}')
    sync()
    put("de/a.json", '{"yes": "Ja"')
    Path("en/a.json").unlink()
    assert sync(check=True).failed["de/a.json"] == sync().failed["de/a.json"]
    assert get("de/a.json") == '{"yes": "Ja"'


def test_a_target_that_another_source_has_taken_over_is_not_removed():
    put("en/a.pot", 'msgid "Yes"\nmsgstr ""\n')
    sync()
    edit("de/a.po", "YES", "Ja")
    Path("en/a.pot").rename("en/a.po")
    assert sync().removed == []
    assert 'msgstr "Ja"' in get("de/a.po")
