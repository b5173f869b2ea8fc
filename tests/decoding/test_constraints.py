"""The constrained search against brute force, on a toy model whose probabilities are random."""

import itertools
import random

import numpy as np
import pytest

from dragoman.decoding.backend import FIRST, SearchOptions, SearchRequest
from dragoman.decoding.constraints import Phrase, constrained
from dragoman.model_store.directions import Framing

TEXTS = ["", "?", " a", " b", " c", "s", "ing", " ("]
END, UNKNOWN, A, B, C, S, ING, BRACKET = range(len(TEXTS))
FRAMING = Framing(end=END, start=9)


def log_probs(seed, prefix):
    generator = random.Random(f"{seed} {prefix}")
    logits = np.array([generator.gauss(0, 1.5) for _ in TEXTS])
    return (logits - np.logaddexp.reduce(logits)).tolist()


def run(seed, phrases, framing=FRAMING, shortcut=True, **settings):
    options = SearchOptions(**{"beam": 1, "length_penalty": 0.0, "max_length": 8, **settings})
    request = constrained(SearchRequest([A], framing, options), phrases, TEXTS.__getitem__)
    search = request.search(request)
    prefixes = []
    while search.tokens:
        if not shortcut:
            search._notable, search._known = range(len(TEXTS)), {}
        assert len(search.tokens) <= request.options.beam
        prefixes = [
            () if p == FIRST else (*prefixes[p], t)
            for p, t in zip(search.parents, search.tokens, strict=True)
        ]
        rows = []
        for row, prefix in enumerate(prefixes):
            scored = [(log_prob, token) for token, log_prob in enumerate(log_probs(seed, prefix))]
            rows.append(
                sorted(scored, reverse=True)[: search.count] + [scored[t] for t in search.scored.get(row, ())]
            )
        search.advance(rows)
    return search.hypotheses


def words(ids):
    return "".join(TEXTS[token] for token in ids).replace("?", " ? ").replace("(", "( ").split()


@pytest.mark.parametrize("seed", range(6))
def test_a_wide_beam_finds_the_best_output_that_holds_the_phrase(seed):
    def total(ids):
        return sum(log_probs(seed, ids[:place])[token] for place, token in enumerate((*ids, END)))

    def allowed(ids):
        places = [place for place in range(len(ids)) if ids[place : place + 2] == (A, B)]
        return len(places) == 1 and ids[places[0] + 2 :][:1] not in ((S,), (ING,))

    outputs = (
        ids for length in range(2, 5) for ids in itertools.product(range(1, len(TEXTS)), repeat=length)
    )
    found = run(seed, [Phrase((A, B), exact=True)], beam=300, max_length=5)[0]
    assert found.ids == max(filter(allowed, outputs), key=total)
    assert found.log_prob == pytest.approx(total(found.ids))


@pytest.mark.parametrize("seed", range(30))
def test_a_narrow_beam_still_holds_every_phrase_exactly(seed):
    phrases = [Phrase((A,), times=2, exact=True), Phrase((B, C)), Phrase((B, S), exact=True)]
    found = run(seed, phrases, max_length=6 + seed % 5, n_best=3)
    assert found
    for hypothesis in found:
        written = words(hypothesis.ids)
        assert (written.count("a"), written.count("bs")) == (2, 1)
        assert ("b", "c") in itertools.pairwise(written)


@pytest.mark.parametrize("seed", range(20))
def test_a_banned_token_is_written_only_inside_its_phrase(seed):
    phrase = Phrase((A, UNKNOWN, ING), times=seed % 2)
    found = run(seed, [phrase], banned=frozenset({UNKNOWN}), beam=4, n_best=4)
    assert found
    for hypothesis in found:
        text = "".join(TEXTS[token] for token in hypothesis.ids)
        assert text.count("?") == text.count(" a?ing") >= phrase.times


@pytest.mark.parametrize("seed", range(30))
def test_remembering_what_tokens_do_changes_nothing(seed):
    phrases = [
        Phrase((A, UNKNOWN), times=seed % 2),
        Phrase((B, C), exact=True, glued=(S, C), ending=seed % 3),
    ]
    settings = {"banned": frozenset({UNKNOWN}), "n_best": 4, "max_length": 5 + seed % 5}
    assert run(seed, phrases, **settings) == run(seed, phrases, shortcut=False, **settings)


def test_an_ending_is_as_long_as_the_phrase_allows():
    found = {
        word
        for seed in range(40)
        for hypothesis in run(seed, [Phrase((A,), exact=True, ending=1)], n_best=4)
        for word in words(hypothesis.ids)
        if word.startswith("a")
    }
    assert found == {"a", "as"}


def test_the_models_own_prefix_comes_first():
    framing = Framing(end=END, start=9, target_prefix=(C, BRACKET))
    ids = run(0, [Phrase((A, B))], framing)[0].ids
    assert ids[:2] == (C, BRACKET) and (A, B) in itertools.pairwise(ids)
