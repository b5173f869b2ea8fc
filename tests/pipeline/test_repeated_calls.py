"""What a `Translator` keeps from one call or task for the next, and the `Memory` object."""

import gc
import multiprocessing
import os
import pickle
import sqlite3
import time
import weakref
from contextlib import closing

import pytest
from support.models import random_model
from support.released import thawed
from support.resources import WAIT

from dragoman import DragomanError, Memory, Translator, bulk, paths, translate_file
from dragoman.decoding import engine
from dragoman.pipeline import open_routes
from dragoman.pipeline.lookup import journal, recent
from dragoman.translator import session_of

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")

CAT, BIRD = "The old cat sleeps.", "The bird sings."


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return thawed("toy", tmp_path_factory.mktemp("toy"))


@pytest.fixture
def translator(toy):
    return Translator(toy, threads=1)


@pytest.fixture(autouse=True)
def unpickled(monkeypatch):
    monkeypatch.setattr(open_routes, "_UNPICKLED", kept := open_routes._Unpickled())
    yield kept
    kept.stop()


@pytest.mark.parametrize("clock", ["fine", "stopped"])
@pytest.mark.parametrize(("keyword", "source"), [("glossary", "cat"), ("memory", CAT)])
def test_a_file_is_read_once_for_each_change(translator, tmp_path, monkeypatch, keyword, source, clock):
    if clock == "stopped":
        monkeypatch.setattr(recent, "file_version", lambda status, strict: status.st_size)
    else:
        monkeypatch.setattr(paths, "_COARSEST_CLOCK", -1)
    path, given = tmp_path / "own.tsv", {keyword: tmp_path / "own.tsv"}
    for word in ("Mieze", "Kater", "Mieze"):
        time.sleep(0.02 * (clock == "fine"))
        path.write_text(f"en\tde\n{source}\t{word}\n")
        os.utime(path, (1, 1))
        assert word in translator.translate(CAT, **given)
        first, second = (getattr(session_of(translator, given), keyword) for _ in range(2))
        assert first is second
    path.unlink()
    with pytest.raises(DragomanError, match=r"own\.tsv"):
        translator.translate(CAT, **given)


def test_a_name_means_the_file_in_the_current_folder(translator, tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "_COARSEST_CLOCK", -1)
    monkeypatch.setattr(recent, "file_version", lambda status, strict: paths.file_version(status)[0])
    for word in ("Mieze", "Kater"):
        (tmp_path / word).mkdir()
        monkeypatch.chdir(tmp_path / word)
        (tmp_path / word / "terms.csv").write_text(f"cat,{word}\n")
        assert word in translator.translate(CAT, glossary="terms.csv")


def test_a_mapping_is_read_once_for_each_change_and_few_are_kept(translator):
    terms, made = {}, []
    for word in ("Mieze", "Kater"):
        terms["cat"] = word
        assert word in translator.translate(CAT, glossary=terms)
    assert (
        session_of(translator, glossary=terms).glossary is session_of(translator, glossary={**terms}).glossary
    )
    for number in range(3 * open_routes.MOST_LOOK_UPS):
        made.append(weakref.ref(session_of(translator, glossary={"cat": f"Katze{number}"}).glossary))
    assert sum(each() is not None for each in made) == open_routes.MOST_LOOK_UPS


def test_keywords_that_are_equal_are_still_checked(translator):
    translator.translate(CAT, beam=1)
    with pytest.raises(DragomanError, match="whole number"):
        translator.translate(CAT, beam=1.0)


def test_a_pickle_holds_nothing_of_earlier_calls(translator):
    before = pickle.dumps(translator)
    translator.translate(CAT, glossary={"cat": "Mieze"}, memory=Memory({BIRD: "Piep."}))
    assert pickle.dumps(translator) == before


@pytest.mark.parametrize("source", ["en", "auto"])
def test_copies_share_a_model_until_it_is_unused(toy, monkeypatch, source):
    pickled, loaded, start = (
        pickle.dumps(Translator(toy, source=source, target="de")),
        [],
        engine.Engine._start,
    )
    monkeypatch.setattr(engine.Engine, "_start", lambda self: (loaded.append(weakref.ref(self)), start(self)))
    assert {pickle.loads(pickled).translate(CAT) for _ in range(3)} == {"Das alte Katze schläft."}
    assert len(loaded) == 1

    open_routes._UNPICKLED.stop()
    monkeypatch.setattr(open_routes, "SECONDS_KEPT", 0.05)
    pickle.loads(pickled)
    deadline = time.monotonic() + WAIT
    while loaded[0]():
        assert time.monotonic() < deadline
        time.sleep(0.1)
        gc.collect()


def test_few_models_are_kept(toy, unpickled, monkeypatch):
    monkeypatch.setattr(open_routes, "MOST_UNPICKLED", 2)
    pickles = [pickle.dumps(Translator(toy, source="auto", threads=threads)) for threads in (1, 2, 3)]
    kept = [weakref.ref(pickle.loads(each)._routes) for each in pickles]
    assert [each() is not None for each in kept] == [False, True, True]


def test_a_kept_model_does_not_hide_that_its_folder_has_another(tmp_path):
    pickled = pickle.dumps(Translator(random_model(tmp_path).path))
    pickle.loads(pickled)
    random_model(tmp_path, seed=1)
    with pytest.raises(DragomanError, match="no longer holds the model"):
        pickle.loads(pickled)


@pytest.mark.forks
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_uses_neither_the_threads_nor_the_index_of_its_parent(translator, tmp_path):
    pickled, path = pickle.dumps(translator), tmp_path / "memory.tsv"
    path.write_text(f"en\tde\n{BIRD}\tPiep.\n")
    expected = pickle.loads(pickled).translate([CAT, BIRD], memory=path)
    inherited = session_of(pickle.loads(pickled), memory=path).memory

    def task():
        copy = pickle.loads(pickled)
        is_own = session_of(copy, memory=path).memory is not inherited
        answers.put((is_own, copy.translate([CAT, BIRD], memory=path)))

    context = multiprocessing.get_context("fork")
    answers, child = context.Queue(), context.Process(target=task, daemon=True)
    child.start()
    assert answers.get(timeout=WAIT) == (True, expected) and expected[1] == "Piep."
    child.join()


def test_a_memory_needs_no_languages_and_counts_as_soon_as_it_is_added_to(translator):
    memory, digests = Memory(), set()
    for translation in (None, "Piep.", "Tschilp."):
        if translation:
            memory.add(BIRD, translation)
        digests.add(memory.digest)
        for each in (memory, pickle.loads(pickle.dumps(memory))):
            assert translator.translate(BIRD, memory=each) == (translation or "Das Vogel singt.")
    assert len(digests) == 3 and len(memory) == 1


def test_a_memory_gives_what_its_file_does_and_outlasts_it(translator, tmp_path):
    path, texts = tmp_path / "memory.tsv", ["Page 25 of 30", CAT]
    path.write_text("fr\tde\ten\nPage 3 sur 12\tSeite 3 von 12\tPage 3 of 12\n")
    expected = translator.translate(texts, memory=path)
    read = Memory.read(path, source="English", target="de")
    path.unlink()
    assert expected[0] == "Seite 25 von 30"
    for memory in (read, Memory([("Page 3 of 12", "Seite 3 von 12")])):
        assert translator.translate(texts, memory=memory) == expected


def test_a_memory_refuses_what_is_not_its_own(translator, tmp_path):
    (tmp_path / "french.tsv").write_text(f"en\tfr\n{BIRD}\tL'oiseau chante.\n")
    with pytest.raises(DragomanError, match="read for French, not German"):
        translator.translate(BIRD, memory=Memory.read(tmp_path / "french.tsv", source="en", target="fr"))
    for wrong in ("approved.tmx", tmp_path, ["ab"], [("a", 1)], [("a", "b", "c")]):
        with pytest.raises(DragomanError, match="pair"):
            Memory(wrong)


@pytest.mark.parametrize("is_changed", [False, True])
def test_a_journal_holds_only_for_its_own_memory(translator, tmp_path, monkeypatch, is_changed):
    monkeypatch.setattr(journal, "SECONDS_BETWEEN_WRITES", 0)
    source, output, memory = tmp_path / "a.txt", tmp_path / "b.txt", Memory({BIRD: "Piep."})
    source.write_text(f"{CAT}\n")
    with pytest.raises(ZeroDivisionError):
        translate_file(translator, source, output, memory=memory, progress=lambda *_: 1 / 0)
    with closing(sqlite3.connect(tmp_path / ".b.txt.journal")) as database, database:
        database.execute("UPDATE sentences SET parts = replace(parts, 'Katze', 'Journal')")
    if is_changed:
        memory.add("Good night.", "Gute Nacht.")
    translate_file(translator, source, output, memory=memory)
    assert ("Journal" in output.read_text()) != is_changed


def test_a_bulk_job_notices_added_pairs_and_steering(translator, tmp_path):
    shard, memory = tmp_path / "a.txt", Memory({BIRD: "Piep."})
    shard.write_text(f"{BIRD}\n")
    bulk(translator, shard, tmp_path / "plain")
    assert bulk(translator, shard, tmp_path / "plain", steer=False).shards[0].skipped
    with pytest.raises(DragomanError, match=r"other settings \(memory\)"):
        bulk(translator, shard, tmp_path / "plain", memory=memory)
    for steer in (True, False):
        out = tmp_path / str(steer)
        bulk(translator, shard, out, memory=memory, steer=steer)
        assert bulk(translator, shard, out, memory=Memory({BIRD: "Piep."}), steer=steer).shards[0].skipped
        with pytest.raises(DragomanError, match=r"other settings \(steer\)"):
            bulk(translator, shard, out, memory=memory, steer=not steer)
    memory.add(CAT, "Miau.")
    with pytest.raises(DragomanError, match=r"other settings \(memory\)"):
        bulk(translator, shard, out, memory=memory, steer=False)
