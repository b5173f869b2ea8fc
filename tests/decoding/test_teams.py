"""Threads that share one pass, on models that are wide enough for every kind of work to be divided."""

import random

import numpy as np
import pytest
from support.models import PIECES, random_model, variant

from dragoman.decoding.backend import FIRST, ScoreRequest
from dragoman.decoding.native.backend import NativeBackend
from dragoman.decoding.native.cache import packed_lexicon
from dragoman.model_store.folder import SHORTLIST
from dragoman.model_store.tensors import write_tensors

VOCABULARY = 2000
LENGTHS = (1, 3, 5, 13, 70, 210)


@pytest.fixture(scope="module", params=["t5", "ssru"])
def folder(request, tmp_path_factory):
    architecture = variant(
        request.param, vocab_size=VOCABULARY, d_model=256, d_ff=768, heads=6, d_k=64, d_v=64
    )
    folder = random_model(tmp_path_factory.mktemp("model"), architecture)
    lexicon = {"offsets": np.zeros(VOCABULARY + 1), "targets": np.zeros(0), "frequent": np.arange(1, 1500)}
    write_tensors(folder.path / SHORTLIST, {name: array.astype(np.int32) for name, array in lexicon.items()})
    return folder


def sentence(length):
    return random.Random(length).choices(range(2, PIECES), k=length)


def answers(folder, threads, length):
    """A new engine each time, because one that has met a busy machine uses fewer threads."""
    backend = NativeBackend(folder, threads=threads, shortlists=lambda _: packed_lexicon(folder))
    tokens = sentence(length)
    slots = backend.encode([tokens]) * length
    first = backend.step(slots, [FIRST] * length, tokens, [3] * length, {})
    second = backend.step(slots, range(length), tokens[::-1], [3] * length, {})
    forced = backend.force(tokens, tokens[::-1], attention=True)
    return first, second, forced.log_probs, forced.attention.cross.tobytes()


@pytest.mark.parametrize("length", LENGTHS)
def test_no_size_of_team_changes_a_bit(folder, length):
    alone = answers(folder, 1, length)
    for threads in (2, 3, 6):
        assert answers(folder, threads, length) == alone


@pytest.mark.parametrize("way", ["waiting", "polling", "interrupted"])
def test_a_lone_urgent_request_ends_however_it_is_collected(folder, way):
    backend = NativeBackend(folder, threads=2)
    backend.begin([(7, ScoreRequest(sentence(4), sentence(5)), True)])
    if way == "interrupted":
        backend.interrupt()
    outcomes = []
    while not outcomes:
        outcomes = backend.collect(wait=way != "polling")
    assert outcomes == [(7, backend.force(sentence(4), sentence(5)))]
