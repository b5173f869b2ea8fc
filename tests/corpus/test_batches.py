import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.corpus.tokenised import epoch_batches, even_parts

lengths = st.integers(1, 60)


@given(st.lists(st.tuples(lengths, lengths), min_size=1, max_size=200), st.integers(1, 300))
def test_an_epoch_holds_each_pair_once_within_the_limit(pairs, tokens):
    source, target = np.array(pairs).T
    batches = epoch_batches(source, target, tokens, [1])
    assert sorted(np.concatenate(batches)) == list(range(len(pairs)))
    assert all(len(each) == 1 or max(source[each].sum(), target[each].sum()) <= tokens for each in batches)


def test_batches_are_full_of_like_lengths_and_follow_the_seed():
    generator = np.random.default_rng(0)
    source = generator.integers(8, 40, 20_000)
    target = source + generator.integers(-3, 4, 20_000)
    batches = epoch_batches(source, target, 1000, [1, 0])
    assert target.sum() / len(batches) > 950
    assert all(np.ptp(np.maximum(source, target)[each]) <= 2 for each in batches)
    assert all(map(np.array_equal, batches, epoch_batches(source, target, 1000, [1, 0])))
    assert not any(map(np.array_equal, batches, epoch_batches(source, target, 1000, [1, 1])))


def test_a_weight_is_how_often_a_pair_appears():
    ones, weights = np.ones(4000, int), np.repeat([2.5, 0.25], 2000)
    counts = np.bincount(np.concatenate(epoch_batches(ones, ones, 100, [1], weights)), minlength=4000)
    assert set(counts[:2000]) == {2, 3}
    assert [counts[:2000].mean(), counts[2000:].mean()] == pytest.approx([2.5, 0.25], abs=0.04)


def test_an_epoch_is_never_empty():
    ones = np.ones(3, int)
    assert len(epoch_batches(ones, ones, 100, [1], np.full(3, 1e-9, np.float32))) == 1


@given(st.integers(1, 50), st.integers(1, 9))
def test_even_parts_cover_a_batch(count, parts):
    pieces = [list(range(count))[part] for part in even_parts(count, parts)]
    assert [index for piece in pieces for index in piece] == list(range(count))
    assert len(pieces) == parts and max(map(len, pieces)) - min(map(len, pieces)) <= 1
