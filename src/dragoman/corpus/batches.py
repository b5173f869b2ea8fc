"""Batches of pairs of like length (§5.1). An epoch's batches depend on nothing but its seed."""

import itertools
from collections.abc import Sequence

import numpy as np

_MOST_PADDED = 2  # Times the token limit. Only attention meets padding, but it must fit in memory.


def epoch_batches(
    source_lengths: np.ndarray,
    target_lengths: np.ndarray,
    tokens: int,
    seed: Sequence[int],
    weights: np.ndarray | None = None,
) -> list[np.ndarray]:
    """The indices of each batch's pairs, with the batches in random order.

    A batch holds at most `tokens` on either side, unless it is a single pair. A pair of weight 2.5 appears
    twice, and with a chance of one half a third time.
    """
    generator = np.random.default_rng(seed)
    pairs = np.arange(len(source_lengths))
    if weights is not None:
        drawn = pairs.repeat((weights + generator.random(len(pairs))).astype(np.int64))
        pairs = drawn if len(drawn) else generator.choice(pairs, 1, p=weights / weights.sum(dtype=np.float64))
    generator.shuffle(pairs)
    longer = np.maximum(source_lengths, target_lengths)
    pairs = pairs[np.argsort(longer[pairs], kind="stable")]
    batches = cut(pairs, source_lengths, target_lengths, tokens)
    return [batches[index] for index in generator.permutation(len(batches))]


def cut(
    pairs: np.ndarray, source_lengths: np.ndarray, target_lengths: np.ndarray, tokens: int
) -> list[np.ndarray]:
    """`pairs`, which must run from short to long, in batches that are as full as `tokens` allows."""
    sources, targets = source_lengths[pairs], target_lengths[pairs]
    batches, start = [], 0
    while start < len(pairs):
        ahead = slice(start, start + tokens // int(max(sources[start], targets[start])) * 2 + 1)
        longest = np.maximum.accumulate(np.maximum(sources[ahead], targets[ahead]))
        fits = (
            (sources[ahead].cumsum() <= tokens)
            & (targets[ahead].cumsum() <= tokens)
            & (longest * np.arange(1, len(longest) + 1) <= _MOST_PADDED * tokens)
        )
        end = start + max(1, int(fits.sum()))
        batches.append(pairs[start:end])
        start = end
    return batches


def even_parts(count: int, parts: int) -> list[slice]:
    """Cuts `count` pairs of like length into `parts` runs. Some are empty if there are too few pairs."""
    bounds = [-(-count * part // parts) for part in range(parts + 1)]
    return [slice(*pair) for pair in itertools.pairwise(bounds)]
