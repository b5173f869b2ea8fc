"""Beam search against brute force, on made-up distributions and on both back ends."""

import dataclasses
import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.models import random_model, variant

from dragoman.decoding.backend import FIRST, SearchOptions, SearchRequest
from dragoman.decoding.engine import Engine, EngineOptions
from dragoman.decoding.search import BeamSearch
from dragoman.model_store.directions import Framing

END, SIZE = 0, 4
FRAMING = Framing(end=END, start=SIZE)
SEEDS = st.integers(0, 10**6)


def distribution(seed, prefix):
    return np.log(np.random.default_rng([seed, len(prefix), *prefix]).dirichlet([0.7] * SIZE)).tolist()


def search_table(seed, options, framing=FRAMING):
    """The hypotheses, and how many rows they cost."""
    search, prefixes, cost = BeamSearch(SearchRequest([END], framing, options)), [], 0
    while search.tokens:
        pairs = zip(search.parents, search.tokens, strict=True)
        prefixes = [() if parent == FIRST else (*prefixes[parent], token) for parent, token in pairs]
        rows = []
        for row, prefix in enumerate(prefixes):
            candidates = list(zip(distribution(seed, prefix), range(SIZE), strict=True))
            best = sorted(candidates, reverse=True)[: search.count]
            rows.append(best + [candidates[token] for token in search.scored.get(row, ())])
        cost += len(rows)
        search.advance(rows)
    return search.hypotheses, cost


def rank_all(log_prob, words, max_length, alpha):
    outputs = [ids for length in range(1, max_length) for ids in itertools.product(words, repeat=length)]
    scores = {ids: log_prob([*ids, END]) / ((5 + len(ids) + 1) / 6) ** alpha for ids in outputs}
    return sorted(scores.items(), key=lambda entry: -entry[1])


@given(SEEDS, st.sampled_from([0, 0.6, 2]), st.integers(1, 5))
def test_a_wide_beam_equals_exhaustive_search(seed, alpha, n_best):
    def log_prob(ids):
        return sum(distribution(seed, ids[:i])[token] for i, token in enumerate(ids))

    found, _ = search_table(seed, SearchOptions(SIZE**4, alpha, 4, n_best))
    expected = rank_all(log_prob, range(1, SIZE), 4, alpha)[:n_best]
    assert [(h.ids, h.score) for h in found] == [(ids, pytest.approx(score)) for ids, score in expected]


@pytest.mark.parametrize("backend", ["native", "torch"])
def test_a_wide_beam_equals_exhaustive_search_on_a_model(tmp_path, backend):
    folder = random_model(tmp_path, variant("paper", vocab_size=SIZE + 1))
    engine = Engine(folder, EngineOptions(backend, "cpu", 1, "float32"))
    source = [2, 3, 1, END]
    found = engine.submit(
        engine.search(source, engine.framing(), SearchOptions(SIZE**4, 0.6, 4, n_best=5))
    ).result()
    force = engine.scheduler.backend.force
    expected = rank_all(lambda ids: sum(force(source, ids).log_probs), range(1, SIZE), 4, 0.6)[:5]
    assert [(h.ids, h.score) for h in found] == [(ids, pytest.approx(s, abs=1e-4)) for ids, s in expected]


@given(SEEDS)
def test_beam_one_is_greedy(seed):
    ids = [1 + int(np.argmax(distribution(seed, ())[1:]))]
    while len(ids) < 12 and (token := int(np.argmax(distribution(seed, ids)))) != END:
        ids.append(token)
    (found,), _ = search_table(seed, SearchOptions(1, 0.6, 12))
    assert (found.ids, found.ended) == (tuple(ids), len(ids) < 12)


@given(SEEDS, st.integers(1, 50), st.sampled_from([0.5, math.inf]))
def test_outputs_are_bounded_allowed_and_never_empty(seed, beam, margin):
    framing = dataclasses.replace(FRAMING, target_prefix=(3, 2))
    found, _ = search_table(seed, SearchOptions(beam, 0, 7, beam, margin, frozenset({2})), framing)
    assert found
    for hypothesis in found:
        assert hypothesis.ids[:2] == (3, 2)
        assert 3 <= len(hypothesis.ids) <= 7
        assert not {END, 2} & set(hypothesis.ids[2:])


def test_a_margin_saves_rows():
    wide, narrow = (
        sum(search_table(seed, SearchOptions(4, 0.6, 12, margin=margin))[1] for seed in range(30))
        for margin in (math.inf, 1.0)
    )
    assert narrow < 0.8 * wide


def test_samples_follow_the_distribution():
    options = [SearchOptions(4, 0.6, 1, sample_seed=seed) for seed in range(2000)]
    firsts = [search_table(3, each)[0][0].ids[0] for each in options]
    expected = np.exp(distribution(3, ())[1:])  # The end token is never first.
    np.testing.assert_allclose(
        np.bincount(firsts, minlength=SIZE)[1:] / 2000, expected / expected.sum(), atol=0.04
    )


def test_a_sample_depends_on_its_seed_and_source_alone(tmp_path):
    engine = Engine(random_model(tmp_path), EngineOptions(threads=2))
    framing = dataclasses.replace(engine.framing(), target_prefix=(7,))

    def samples(seed, tokens, batch_size):
        options = SearchOptions(4, 0.6, 9, sample_seed=seed)
        return list(engine.run((engine.search([t, END], framing, options) for t in tokens), batch_size))

    found = samples(0, range(2, 12), None)
    assert all(len(each) == 1 and each[0].ids[0] == 7 for each in found)
    assert found == samples(0, range(11, 1, -1), 1)[::-1] != samples(1, range(2, 12), None)
