"""Turns, hang-ups and the queue. The engine is held or slowed, so that nothing depends on speed."""

import gc
import select
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from support.servers import WAIT, answer_on, pairs_of, running, until

from dragoman.pipeline.pipeline import Pipeline
from dragoman.server import admission

pytestmark = pytest.mark.slow

LONG = "\n".join(f"the line {number} is here" for number in range(20_000))


class Engine:
    """A model whose steps wait while `open` is clear."""

    def __init__(self, model):
        self.pairs = pairs_of(model)
        self.open = threading.Event()
        self.open.set()
        self.encoded = 0

    @contextmanager
    def running(self, **settings):
        with running(self.pairs, **settings) as server:
            [engine] = server.service.models.engines.values()
            self.scheduler = engine.scheduler
            backend = self.scheduler.backend
            self._encode, self._step = backend.encode, backend.step
            backend.takes = lambda request: False
            backend.encode, backend.step = self.encode, lambda *rows: self.step(*rows)
            yield server

    def encode(self, sources, *rest):
        self.encoded += len(sources)
        return self._encode(sources, *rest)

    def step(self, *rows):
        self.open.wait(WAIT)
        time.sleep(0.0005)
        return self._step(*rows)


@pytest.fixture
def engine(toy_model):
    engine = Engine(toy_model)
    yield engine
    engine.open.set()


@pytest.mark.parametrize(
    "long",
    [{"q": LONG}, {"q": LONG.split("\n")[:10_000]}, {"q": LONG.replace("\n", "<p>"), "format": "html"}],
    ids=["text", "list", "html"],
)
def test_a_short_request_overtakes_and_a_hang_up_frees_the_slots(engine, toy, long):
    later = [f"a later line {number}" for number in range(20)]
    with engine.running() as server:
        assert server.translate(later).ok
        alone = engine.encoded  # With the checks' second searches.
        with server.begin(**long) as connection:
            until(lambda: engine.scheduler.running > 1)
            assert server.translate("a short one").json() == toy.translate("a short one").json()
            assert not select.select([connection], [], [], 0)[0]
        until(lambda: server.metric("dragoman_requests_total", status="499") == 1)
        until(lambda: server.metric("dragoman_sentences_running") == 0)
        assert server.metric("dragoman_queue_length") == 0
        # Whatever was left of the long request would take turns with these, and be encoded too.
        before = engine.encoded
        assert server.translate(later).ok
        assert engine.encoded - before == alone >= len(later)
        assert engine.encoded < 2000


def test_preparing_a_long_text_holds_up_nobody(engine, toy, monkeypatch):
    preparing, released = threading.Event(), threading.Event()
    lines, plain = [f"the {'long ' * 20}line {number}" for number in range(60)], Pipeline.text

    def slow_to_prepare(self, text, *settings):
        if "\n" in text:
            preparing.set()
            released.wait(WAIT)
        return (yield from plain(self, text, *settings))

    monkeypatch.setattr(Pipeline, "text", slow_to_prepare)
    with engine.running() as server:
        connection = server.begin("\n".join(lines))
        preparing.wait(WAIT)
        assert server.translate("a short one").ok
        assert not select.select([connection], [], [], 0)[0]
        released.set()
        assert (
            answer_on(connection)[1]["translatedText"].split("\n")
            == toy.translate(lines).json()["translatedText"]
        )


def test_a_line_of_49000_sentences_is_answered_while_others_are(toy):
    with toy.begin("今天天气很好。" * 49_000) as connection:
        until(lambda: toy.get("/health").ok and select.select([connection], [], [], 0)[0])
        status, answer = answer_on(connection)
    one = toy.translate("今天天气很好。").json()["translatedText"]
    assert status == 200 and answer["translatedText"].count(one) == 49_000


def test_clients_share_a_batch_and_get_what_they_would_alone(engine, toy):
    texts = [f"the line {number} is here" for number in range(8)]
    with engine.running() as server, ThreadPoolExecutor(8) as pool:
        engine.open.clear()
        answers = pool.map(server.translate, texts)
        until(lambda: server.metric("dragoman_queue_length") == 8)
        sizes, step = [], engine.step
        engine.step = lambda *rows: sizes.append(len(set(rows[0]))) or step(*rows)
        engine.open.set()
        assert [answer.json() for answer in answers] == [toy.translate(text).json() for text in texts]
        assert max(sizes) == 8


def test_a_full_queue_answers_429(engine):
    with engine.running(queue=2) as server:
        engine.open.clear()
        waiting = [server.begin(text) for text in ("one", "two")]
        until(lambda: server.metric("dragoman_queue_length") == 2)
        refusals = (
            server.translate("three"),
            server.post("/v2/translate", json={"text": "a", "target_lang": "DE"}),
        )
        assert [(each.status_code, each.headers["Retry-After"]) for each in refusals] == [(429, "1")] * 2
        assert server.get("/health").ok
        engine.open.set()
        assert [answer_on(connection)[0] for connection in waiting] == [200, 200]
        assert server.translate("three").ok


def test_long_texts_cannot_fill_memory_or_crowd_out_short_ones(engine, monkeypatch):
    monkeypatch.setattr(admission, "MOST_BYTES_IN_WORK", 100_000)
    with engine.running() as server, server.begin(LONG):
        until(lambda: server.metric("dragoman_queue_length") == 1)
        assert server.translate(LONG).status_code == 429
        assert server.translate("one").ok


def test_requests_leave_nothing_behind(toy):
    def objects_after(count):
        for number in range(count):
            assert toy.translate(str(number), source="auto").ok
            assert toy.translate("a", target=f"x{number}").status_code == 400
        gc.collect()
        return len(gc.get_objects())

    settled = objects_after(10)
    assert objects_after(150) - settled < 150
