"""`atranslate` and its cancellation, and the end of a translator's life."""

import asyncio
import pickle
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import released
from support.resources import WAIT

from dragoman import DragomanError, Translator
from dragoman.translator import session_of

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")

LINES = [f"The dog sees {number} birds." for number in range(3000)]


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return released.thawed("toy", tmp_path_factory.mktemp("toy"))


def scheduler_of(translator):
    return session_of(translator, sample=lambda: "The old dog sees the red cat.").route.engine.scheduler


@pytest.mark.parametrize("source", ["en", "auto"])
@pytest.mark.parametrize("given", [LINES, " ".join(LINES)], ids=["list", "text"])
def test_cancelling_stops_the_engine(toy, monkeypatch, source, given):
    translator = Translator(toy, source=source, target="de")
    scheduler, begun = scheduler_of(translator), []
    begin, has_begun, is_cancelled = scheduler.backend.begin, threading.Event(), threading.Event()

    def held(requests):
        begun.extend(requests)
        has_begun.set()
        is_cancelled.wait(WAIT)
        begin(requests)

    async def cancel():
        task = asyncio.create_task(translator.atranslate(given))
        await asyncio.to_thread(has_begun.wait, WAIT)  # The loop runs while the engine is held up.
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        is_cancelled.set()

    monkeypatch.setattr(scheduler.backend, "begin", held)
    asyncio.run(cancel())
    scheduler.finish()
    assert 0 < len(begun) <= 32 and scheduler.running == 0
    assert asyncio.run(translator.atranslate("The old cat sleeps.")) == "Das alte Katze schläft."


def test_concurrent_callers_share_batches(toy, monkeypatch):
    translator, lines = Translator(toy), LINES[:12]
    expected, scheduler = translator.translate(lines), scheduler_of(translator)
    submit, begin = scheduler.submit, scheduler.backend.begin
    submitted, together, all_wait = [], [], threading.Event()

    def counted(*arguments):
        submitted.append(submit(*arguments))
        if len(submitted) == len(lines):
            all_wait.set()
        return submitted[-1]

    def held(requests):
        all_wait.wait(WAIT)
        together.append(len(requests))
        begin(requests)

    async def everyone():
        async with translator:
            return await asyncio.gather(*map(translator.atranslate, lines))

    monkeypatch.setattr(scheduler, "submit", counted)
    monkeypatch.setattr(scheduler.backend, "begin", held)
    assert asyncio.run(everyone()) == expected and max(together) >= len(lines) // 2
    assert repr(translator).endswith("closed>")


@pytest.mark.parametrize("source", ["en", "auto"])
def test_closing_frees_the_back_end_at_once(toy, source):
    before = set(threading.enumerate())
    with Translator(toy, source=source, target="de") as translator:
        translator.translate(LINES[:3], glossary={"dog": "Köter"})
        backend = weakref.ref(scheduler_of(translator).backend)
    assert backend() is None and set(threading.enumerate()) <= before
    translator.close()
    for use in (translator.translate, translator.details, translator.stream):
        with pytest.raises(DragomanError, match="is closed"):
            use(LINES)
    assert repr(translator) == f"<Translator model={str(toy)!r} source={source!r} target='de' closed>"


@pytest.mark.parametrize("source", ["en", "auto"])
def test_a_call_that_has_begun_outlasts_closing(toy, source):
    translator = Translator(toy, source=source, target="de")
    expected = translator.translate(LINES[:40], batch_size=1)
    found = translator.translate(LINES[:40], batch_size=1, progress=lambda *_: translator.close())
    assert found == expected


@pytest.mark.parametrize("source", ["en", "auto"])
def test_so_does_an_awaited_call_that_still_waits_for_a_thread(toy, source):
    translator = Translator(toy, source=source, target="de")
    expected, is_closed = translator.translate(LINES[:3]), threading.Event()

    async def close_early():
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(1))
        loop.run_in_executor(None, is_closed.wait, WAIT)
        task = asyncio.create_task(translator.atranslate(LINES[:3]))
        await asyncio.sleep(0)
        translator.close()
        is_closed.set()
        return await task

    assert asyncio.run(close_early()) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_the_native_threads_end_with_the_last_translator(toy):
    program = """if True:
        import os, sys, time
        from dragoman import Translator
        threads = lambda: len(os.listdir("/proc/self/task"))
        before = threads()
        for _ in range(5):
            first, second = (Translator(sys.argv[1], threads=3) for _ in range(2))
            first.close()
            assert threads() >= before + 3
            with second:
                assert second.translate("The old cat sleeps.") == "Das alte Katze schläft."
            while threads() > before:  # The system lists a thread for a moment after it was joined.
                time.sleep(0.001)
    """
    subprocess.run([sys.executable, "-c", program, toy], check=True, timeout=WAIT)


def test_closing_one_unpickled_copy_leaves_the_others(toy):
    pickled = pickle.dumps(Translator(toy))
    first, second = pickle.loads(pickled), pickle.loads(pickled)
    with first:
        expected = first.translate(LINES[:2])
    with second:
        assert second.translate(LINES[:2]) == expected
        backend = weakref.ref(scheduler_of(second).backend)
    assert backend() is None
