"""Scheduling on the real engine: invariance, order, fairness, threads, forks and pickles."""

import itertools
import multiprocessing
import pickle
import queue
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.models import random_model, variant

from dragoman import DragomanError, Translator
from dragoman.decoding.engine import Engine, EngineOptions
from dragoman.decoding.scheduling.scheduler import Client

PATIENCE = 600
WORDS = ["the", "red", "hen", "is", "in", "an", "old", "shed"]
LINES = [" ".join(random.Random(n).choices(WORDS, k=1 + n % 9)) for n in range(24)]

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return random_model(tmp_path_factory.mktemp("model"), variant("t5"))


@pytest.fixture(scope="module")
def alone(folder):
    translator = Translator(folder.path, threads=1)
    return {beam: {line: translator.translate(line, beam=beam) for line in LINES} for beam in (1, 4)}


@pytest.fixture
def engine(folder):
    return Engine(folder, EngineOptions(threads=1))


def search(engine, source):
    return engine.search(source, engine.framing())


@given(
    lines=st.lists(st.sampled_from(LINES), min_size=1, max_size=24, unique=True),
    batch_size=st.none() | st.integers(1, 30),
    threads=st.integers(1, 3),
    beam=st.sampled_from([1, 4]),
)
def test_batch_order_and_threads_change_no_byte(folder, alone, lines, batch_size, threads, beam):
    found = Translator(folder.path, threads=threads).translate(lines, beam=beam, batch_size=batch_size)
    assert found == [alone[beam][line] for line in lines]


def test_one_translator_serves_many_threads(folder, alone):
    translator = Translator(folder.path, threads=2)
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda n: translator.translate(LINES[n::8], beam=1 + n % 2 * 3), range(8)))
    assert found == [[alone[1 + n % 2 * 3][line] for line in LINES[n::8]] for n in range(8)]


def test_a_pickle_is_small_and_translates_alike(folder, alone):
    pickled = pickle.dumps(Translator(folder.path, threads=2))
    assert len(pickled) < 2000
    assert pickle.loads(pickled).translate(LINES[:3]) == [alone[4][line] for line in LINES[:3]]


@pytest.mark.slow
@pytest.mark.forks
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_busy_translator_survives_a_fork(folder, alone):
    translator = Translator(folder.path, threads=2)
    busy = translator.stream(LINES, batch_size=1)
    next(busy)
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(translator.translate(LINES)), daemon=True)
    child.start()
    assert receiver.poll(PATIENCE)
    assert receiver.recv() == list(alone[4].values())
    child.join(PATIENCE)
    assert child.exitcode == 0
    assert list(busy) == list(alone[4].values())[1:]


def test_an_idle_translator_uses_no_cpu(folder):
    translator = Translator(folder.path, threads=3)
    translator.translate(LINES[0])
    time.sleep(0.3)
    before = time.process_time()
    time.sleep(0.5)
    assert time.process_time() - before < 0.1  # Spinning threads would use 0.5 s or more.


def test_a_stream_answers_before_the_next_line_comes(folder, alone):
    typed = queue.SimpleQueue()
    answers = Translator(folder.path).stream(iter(typed.get, None))
    for line in LINES[:3]:
        typed.put(line)
        assert next(answers) == alone[4][line]
    typed.put(None)
    assert list(answers) == []


@pytest.mark.parametrize("streaming", [False, True])
def test_an_endless_input_is_read_only_a_little_ahead(engine, streaming):
    taken = itertools.count()
    results = engine.run((search(engine, [5, 0]) for _ in taken), 2, streaming=streaming)
    assert len(list(itertools.islice(results, 5))) == 5
    results.close()
    assert next(taken) < 5 + 17 * 2  # Sixteen batches ahead, and a job in hand.


def test_lines_before_a_read_error_still_come_out(folder, alone):
    def failing():
        yield LINES[0]
        raise DragomanError("line 2 is damaged")

    answers = Translator(folder.path).stream(failing())
    assert next(answers) == alone[4][LINES[0]]
    with pytest.raises(DragomanError, match="line 2"):
        next(answers)


def test_a_bad_sentence_fails_alone(engine):
    client = Client()
    good, bad, also_good = (engine.submit(search(engine, s), client) for s in ([5, 0], [10**6, 0], [5, 0]))
    with pytest.raises(DragomanError, match="outside the model's vocabulary"):
        bad.result(PATIENCE)
    assert good.result(PATIENCE) == also_good.result(PATIENCE)


def test_a_short_request_overtakes_a_backlog_and_cancelling_frees_the_slots(engine):
    gate, document, finished = threading.Event(), Client(), []

    def hold_the_driver():
        gate.wait(PATIENCE)
        yield []

    engine.submit(hold_the_driver(), document)
    backlog = [engine.submit(search(engine, [5 + n % 200, 0]), document) for n in range(2000)]
    short = engine.submit(search(engine, [7, 0]))
    short.add_done_callback(lambda _: finished.append(sum(not future.cancel() for future in backlog)))
    gate.set()
    short.result(PATIENCE)
    engine.submit(search(engine, [7, 0])).result(PATIENCE)
    assert finished[0] < 200
    assert engine.scheduler.running == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backend": "onnx"}, "native or torch"),
        ({"precision": "int4"}, "int8 or float32"),
        ({"backend": "native", "device": "cuda"}, "torch back end"),
        ({"backend": "torch", "precision": "int8"}, "native"),
        ({"threads": 0}, "thread count"),
    ],
)
def test_impossible_settings_are_refused(folder, settings, message):
    with pytest.raises(DragomanError, match=message):
        Translator(folder.path, **settings)


@pytest.mark.parametrize("settings", [{"beam": 0}, {"beam": 10**6}, {"batch_size": 0}])
def test_impossible_searches_are_refused(folder, settings):
    with pytest.raises(DragomanError, match="must be"):
        Translator(folder.path).translate("the hen", **settings)
