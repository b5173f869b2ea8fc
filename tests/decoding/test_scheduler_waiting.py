"""Jobs that wait for a future or for a `ScoreRequest`, and what becomes of those that are given up."""

import threading
from concurrent.futures import Future

import pytest
from support.resources import WAIT

from dragoman.decoding.backend import ScoreRequest, SearchOptions, SearchRequest, TargetScores
from dragoman.decoding.scheduling.gathering import gather
from dragoman.decoding.scheduling.scheduler import Client, Scheduler
from dragoman.model_store.directions import Framing


class Endless:
    """A back end that never writes the end token, and logs its calls."""

    def __init__(self):
        self.calls = []
        self.go = threading.Event()

    def takes(self, request):
        return False

    def encode(self, sources, directions):
        if [] in sources:
            raise ValueError("empty source")
        return [0] * len(sources)

    def release(self, slot):
        pass

    def step(self, slots, parents, tokens, counts, scored):
        self.go.wait(WAIT)
        self.calls.append("step")
        return [[(-1.0, 2)] for _ in tokens]

    def force(self, source, target, attention=False):
        self.calls.append("force")
        return TargetScores([-1.0] * len(target))


def searching(steps, source=(2,), closed=None, count=1):
    try:
        framing = Framing(end=0, start=3)
        yield [SearchRequest(list(source), framing, SearchOptions(1, 0.0, steps)) for _ in range(count)]
        return "searched"
    finally:
        if closed:
            closed.set()


def test_a_waiting_job_holds_up_nobody_and_resumes_later():
    backend, signal, client = Endless(), Future(), Client(batch_size=1)
    backend.go.set()
    scheduler = Scheduler(backend, 1)

    def waiting():
        yield signal
        return signal.result(0)

    first, second = scheduler.submit(waiting(), client), scheduler.submit(searching(3), client)
    assert second.result(WAIT) == "searched" and not first.done()
    signal.set_result("woken")
    assert first.result(WAIT) == "woken"


@pytest.mark.parametrize("count", [1, 5], ids=["running", "partly queued"])
def test_a_cancelled_job_is_closed(count):
    backend, closed = Endless(), threading.Event()
    scheduler = Scheduler(backend, 2)
    future = scheduler.submit(searching(10**6, closed=closed, count=count), Client())
    while not scheduler.running:
        closed.wait(0.001)
    future.cancel()
    backend.go.set()
    assert closed.wait(WAIT)


def test_a_job_whose_search_fails_is_closed():
    closed = threading.Event()
    future = Scheduler(Endless(), 2).submit(searching(3, source=(), closed=closed), Client())
    assert isinstance(future.exception(WAIT), ValueError) and closed.wait(WAIT)


def test_many_forces_do_not_stall_another_client():
    def forcing():
        total = 0.0
        for _ in range(100):
            total += sum((yield ScoreRequest([2], [2, 0])).log_probs)
        return total

    backend = Endless()
    scheduler = Scheduler(backend, 2)
    short, long = scheduler.submit(searching(5), Client()), scheduler.submit(forcing(), Client())
    backend.go.set()
    assert (short.result(WAIT), long.result(WAIT)) == ("searched", -200)
    assert backend.calls[:30].count("step") == 5


def test_gathered_jobs_may_wait_for_each_other():
    backend, done, first, second = Endless(), Future(), Future(), Future()
    done.set_result(None)
    backend.go.set()

    def waiting(future, then=None):
        yield future
        found = yield from searching(2)
        if then:
            then.set_result(None)
        return found

    # The job that is listed first can only go on after the second has, which waits for the third.
    jobs = [waiting(second), waiting(first, second), gather([waiting(done, first), searching(1)])]
    found = Scheduler(backend, 2).submit(gather(jobs), Client()).result(WAIT)
    assert found == ["searched", "searched", ["searched", "searched"]]


def test_when_a_gathered_job_fails_the_others_are_closed():
    closed = threading.Event()

    def failing():
        raise ValueError
        yield

    jobs = [searching(3, closed=closed), failing()]
    future = Scheduler(Endless(), 2).submit(gather(jobs), Client())
    assert isinstance(future.exception(WAIT), ValueError) and closed.is_set()
