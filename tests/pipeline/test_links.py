"""The alignment's arithmetic, against plain statements of the same rules."""

import itertools

import numpy as np
from hypothesis import given, strategies

from dragoman.pipeline.alignment.links import align_words, token_weights
from dragoman.pipeline.alignment.pieces import piece_ranges
from dragoman.text.words import word_ranges

texts = strategies.text("aAbü語😀1,  \t\xa0\u2003", max_size=20)
seeds = strategies.integers(0, 1000)


def normalised(shares):
    return (shares + 1e-9) / (shares + 1e-9).sum(1, keepdims=True)


@given(texts, strategies.lists(strategies.text("ab", max_size=3), max_size=12))
def test_pieces_are_stretched_over_the_visible_bytes(text, pieces):
    places = [at for at, character in enumerate(text) if not character.isspace() for _ in character.encode()]
    bounds = list(itertools.accumulate(map(len, pieces), initial=0))

    def place(byte):
        return places[min(byte * len(places) // max(bounds[-1], 1), len(places) - 1)]

    expected = [
        (place(start), place(max(start, end - 1)) + 1) if places else (0, 0)
        for start, end in itertools.pairwise(bounds)
    ]
    assert piece_ranges([f"▁{piece}" for piece in pieces], text) == expected


@given(strategies.integers(1, 6), seeds)
def test_weights_come_from_the_first_layers_after_a_token_and_the_last_before_it(layers, seed):
    cross = np.random.default_rng(seed).random((layers, 3, 7, 6), np.float32)
    after = cross[: (layers + 2) // 3, :, 2:7, 2:5].mean((0, 1), dtype=float)
    before = cross[layers // 2 :, :, 1:6, 2:5].mean((0, 1), dtype=float)
    expected = normalised(normalised(after) ** 1.5 * (normalised(before) + 0.05))
    np.testing.assert_allclose(token_weights(cross, slice(2, -1), slice(1, 6)), expected, rtol=1e-12)


@given(texts.filter(str.strip), texts.filter(str.strip), seeds)
def test_a_word_gathers_its_tokens_and_favours_the_same_word(source, target, seed):
    random = np.random.default_rng(seed)
    tokens = [
        [tuple(sorted(random.integers(0, len(text) + 1, 2).tolist())) for _ in range(count)]
        for text, count in ((source, 5), (target, 4))
    ]
    weights = random.random((4, 5))
    columns, rows = (
        np.array([[bool({*range(*word)} & {*range(*token)}) for token in own] for word in word_ranges(text)])
        for text, own in zip((source, target), tokens, strict=True)
    )
    read, written = ([text[a:b].lower() for a, b in word_ranges(text)] for text in (source, target))
    same = np.array([[word == other for other in read] for word in written])
    shares = normalised(rows @ weights @ columns.T)
    shares = normalised(shares / np.sqrt(shares.sum(0) + 0.5))
    is_only = same & (same.sum(1, keepdims=True) == 1)
    expected = normalised(normalised(shares * (1 + same) + 0.5 * is_only * (shares > 0.02)))
    np.testing.assert_allclose(align_words(weights, (source, target), tokens).shares, expected, rtol=1e-6)
