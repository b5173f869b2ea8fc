"""What the native engine runs whole, against the Python search and single calls on the same engine."""

import dataclasses
import math
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.models import PIECES, random_model, random_weights, variant

from dragoman import DragomanError, Translator
from dragoman.decoding.backend import ScoreRequest, SearchOptions, SearchRequest
from dragoman.decoding.engine import Engine, EngineOptions
from dragoman.decoding.native.backend import NativeBackend
from dragoman.decoding.scheduling.gathering import gather
from dragoman.decoding.scheduling.scheduler import Client, Scheduler
from dragoman.decoding.search import BeamSearch
from dragoman.decoding.steering import Steering, Tuning, quantised
from dragoman.model_store.directions import Framing

PATIENCE = 600
END, START = 0, PIECES
FRAMING = Framing(start=START, end=END)
TOKENS = st.integers(0, PIECES - 1)
SOURCES = st.lists(TOKENS, min_size=1, max_size=40)
OPTIONS = st.builds(
    SearchOptions,
    beam=st.integers(1, 7),
    length_penalty=st.sampled_from([0, 0.6, 2.0]),
    max_length=st.integers(1, 14),
    n_best=st.integers(1, 5),
    margin=st.sampled_from([0.0, 0.3, 1.5, math.inf]),
    banned=st.frozensets(st.integers(0, 12), max_size=3),
)
SEARCHES = st.tuples(SOURCES, st.lists(TOKENS, max_size=3).map(tuple), OPTIONS)
APPROVED = st.lists(st.tuples(SOURCES, st.lists(st.integers(1, 20), max_size=6)), min_size=1, max_size=3)

pytestmark = pytest.mark.filterwarnings("ignore::dragoman.DragomanWarning")


@pytest.fixture(scope="module", params=["t5", "ssru", "window"])
def folder(request, tmp_path_factory):
    architecture = variant(request.param, output_bias=True)
    weights = random_weights(architecture)
    # Outputs then end at various lengths, and the banned tokens are likely ones. Twins make exact ties.
    weights["output_bias"][:13] += 2
    weights["output_bias"][END] += 1
    for name in ("output_bias", "embedding.weight"):
        weights[name][5:9] = weights[name][9:13]
    return random_model(tmp_path_factory.mktemp("model"), architecture, weights=weights)


@pytest.fixture(scope="module")
def engines(folder):
    return {threads: Engine(folder, EngineOptions(threads=threads)) for threads in (1, 2, 3)}


def searching(source, prefix, options, search=None):
    return (yield SearchRequest(source, dataclasses.replace(FRAMING, target_prefix=prefix), options, search))


def steered(source, prefix, options, search, approved):
    """By the traces of some pairs, which come back too."""
    traces = []
    for read, written in approved:
        led = SearchOptions(1, 0.0, len(written) + 1, trace=True)
        [found] = yield from searching(read, (*written, END), led, search)
        traces.append(found.trace)
    states, votes = map(np.concatenate, zip(*traces, strict=True))
    steering = Steering(quantised(states), votes, Tuning(voters=3, sharpness=2.0, free_nats=0.1))
    found = yield from searching(source, prefix, dataclasses.replace(options, steering=steering), search)
    return found, states.tolist(), votes.tolist()


def scoring(source, target):
    return (yield ScoreRequest(source, target, attention=True))


@given(st.lists(SEARCHES, min_size=1, max_size=12), st.integers(1, 3), st.none() | st.integers(1, 5))
def test_the_native_search_equals_the_python_one(engines, searches, threads, batch_size):
    jobs = [searching(*search, kind) for search in searches for kind in (None, BeamSearch)]
    found = list(engines[threads].run(jobs, batch_size))
    assert found[::2] == found[1::2]


@given(st.lists(st.tuples(SEARCHES, APPROVED), min_size=1, max_size=4), st.integers(1, 3))
def test_native_steering_equals_the_python_one(engines, searches, threads):
    jobs = [steered(*search, kind, approved) for search, approved in searches for kind in (None, BeamSearch)]
    found = list(engines[threads].run(jobs))
    assert found[::2] == found[1::2]


@given(st.lists(SEARCHES, min_size=1, max_size=6), st.integers(1, 3))
def test_the_attention_that_a_search_keeps_equals_that_of_a_forced_pass(folder, engines, searches, threads):
    jobs = [searching(*start, dataclasses.replace(options, attention=True)) for *start, options in searches]
    alone = NativeBackend(folder)
    for (source, *_), found in zip(searches, engines[threads].run(jobs), strict=True):
        for hypothesis in found:
            if hypothesis.ended:
                expected = alone.force(source, [*hypothesis.ids, END], attention=True)
                np.testing.assert_array_equal(hypothesis.cross, expected.attention.cross)
            else:
                assert hypothesis.cross is None


def test_an_ordinary_search_takes_no_python_step(folder, monkeypatch):
    monkeypatch.delattr(NativeBackend, "step")
    assert Translator(folder.path).translate("the hen")


@given(st.lists(st.tuples(SOURCES, SOURCES), min_size=1, max_size=20), st.integers(1, 3))
def test_scorings_in_a_batch_equal_single_ones(folder, engines, pairs, threads):
    jobs = [scoring(*pair) for pair in pairs]
    nested = gather([gather(jobs[:3]), searching([4], (), SearchOptions(1, 0, 3)), *jobs[3:]])
    first, _, *rest = engines[threads].submit(nested).result(PATIENCE)
    alone = NativeBackend(folder)
    for pair, found in zip(pairs, first + rest, strict=True):
        expected = alone.force(*pair, attention=True)
        assert found.log_probs == expected.log_probs
        for kind, weights in vars(expected.attention).items():
            assert np.array_equal(getattr(found.attention, kind), weights)


@pytest.mark.parametrize(
    "bad",
    [
        ([], (), SearchOptions(1, 0, 3)),
        ([PIECES + 1], (), SearchOptions(1, 0, 3)),
        ([3], (-1,), SearchOptions(1, 0, 3)),
        ([3], (), SearchOptions(0, 0, 3)),
        ([3], (), SearchOptions(1, 0, 10**6)),
        ([3], (), SearchOptions(1, 0, 3, n_best=0)),
    ],
)
def test_a_bad_search_fails_alone(engines, bad):
    good, client = ([3], (), SearchOptions(2, 0, 3)), Client()
    before, failed, after = (engines[2].submit(searching(*s), client) for s in (good, bad, good))
    assert isinstance(failed.exception(PATIENCE), DragomanError)
    assert before.result(PATIENCE) == after.result(PATIENCE) != []


def test_scores_that_are_not_finite_fail_only_their_sentence(tmp_path):
    architecture = variant("marian")
    weights = random_weights(architecture)
    weights["source_embedding.weight"][7] = 3e38
    engine = Engine(random_model(tmp_path, architecture, weights=weights), EngineOptions(precision="float32"))
    jobs = [searching([token], (), SearchOptions(2, 0, 3)) for token in (6, 7)]
    good, *bad = map(engine.submit, [*jobs, scoring([7], [3])])
    assert good.result(PATIENCE)
    assert all("not finite" in str(future.exception(PATIENCE)) for future in bad)


def test_cancelling_ends_a_running_search_and_frees_its_cache(folder):
    backend = NativeBackend(folder, threads=2)
    scheduler, endless = Scheduler(backend, 4), SearchOptions(4, 0, 16_000, banned=frozenset({END}))
    for _ in range(3):
        future = scheduler.submit(searching([3], (), endless), Client())
        while not scheduler.running:
            time.sleep(0)
        future.cancel()
        while scheduler.running:
            time.sleep(0)
    scheduler.finish()
    assert backend.engine.cached_tokens < 16_000


def in_new_process(program, *arguments):
    command = [sys.executable, "-W", "ignore", "-c", program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=True).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="It counts threads as Linux lists them.")
def test_all_engines_share_one_set_of_threads(tmp_path):
    program = """
import os, sys
from dragoman.decoding.native.backend import NativeBackend
from dragoman.model_store.locate import locate
backends = []
for _ in range(20):
    backends.append(NativeBackend(locate(sys.argv[1]), threads=3))
    backends[-1].force([3], [4])
    print(len(os.listdir("/proc/self/task")))
"""
    assert len(set(in_new_process(program, random_model(tmp_path).path).split())) == 1


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["native", pytest.param("torch", marks=pytest.mark.torch)])
def test_the_interpreter_may_exit_while_the_driver_holds_the_last_reference(tmp_path, backend):
    program = """
import sys
from dragoman import Translator
print(bool(Translator(sys.argv[1], backend=sys.argv[2]).translate("the hen")))
"""
    assert in_new_process(program, random_model(tmp_path).path, backend) == "True\n"


@pytest.mark.slow
def test_the_interpreter_may_exit_in_the_middle_of_a_stream(tmp_path):
    program = """
import sys
from dragoman import Translator
stream = Translator(sys.argv[1], threads=2).stream(f"line {n}" for n in range(10**9))
print(bool(next(stream)))
"""
    assert in_new_process(program, random_model(tmp_path).path) == "True\n"


@pytest.mark.parametrize("linger", [0, 1], ids=["a new driver each time", "one driver"])
def test_ctrl_c_at_any_moment_leaves_the_engine_working(tmp_path, monkeypatch, linger):
    monkeypatch.setattr("dragoman.decoding.scheduling.scheduler._LINGER", linger)
    engine, moments = Engine(random_model(tmp_path), EngineOptions(threads=2)), random.Random(0)

    def search():
        return list(engine.run([searching([3], (), SearchOptions(1, 0, 2))]))

    expected, handler = search(), signal.signal(signal.SIGALRM, signal.default_int_handler)
    monkeypatch.setattr(sys, "unraisablehook", lambda _: None)  # It may land in a finaliser.
    try:
        for _ in range(500):
            try:
                signal.setitimer(signal.ITIMER_REAL, moments.uniform(1e-6, 3e-4))
                search()
                signal.setitimer(signal.ITIMER_REAL, 0)
            except (KeyboardInterrupt, RuntimeError):  # `Thread.start` can turn the one into the other.
                pass
    finally:
        signal.signal(signal.SIGALRM, handler)
    assert search() == expected
