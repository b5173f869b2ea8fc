"""Counts the n-grams that translations share with their references, for many lines at once."""

import itertools
from collections.abc import Sequence

import numpy as np

Line = Sequence[str]
"""A string of characters, or a list of words."""


def ngram_totals(lines: Sequence[Line], order: int) -> np.ndarray:
    """`[lines, order]`: how many n-grams each line has, for n from 1."""
    return np.maximum(np.array([len(line) for line in lines])[:, None] - np.arange(order), 0)


def ngram_matches(hypotheses: Sequence[Line], references: Sequence[Sequence[Line]], order: int) -> np.ndarray:
    """`[lines, order]`. An n-gram matches at most as often as it stands in one of its line's references."""
    texts, lines = list(itertools.chain(hypotheses, *references)), len(hypotheses)
    symbols, lengths = _symbols(texts), np.array([len(text) for text in texts])
    side_of, line_of = np.divmod(np.arange(len(texts)).repeat(lengths), lines)
    ends, base = lengths.cumsum().repeat(lengths), int(symbols.max(initial=0)) + 1
    # An n-gram is known by where it starts. Equal ones in a line and its references have the same id.
    starts, ids, can_grow = np.arange(len(symbols)), line_of, np.ones(len(symbols), bool)
    matches = np.zeros((lines, order), np.int64)
    for n in range(order):
        kept = can_grow & (starts + n < ends[starts])
        starts = starts[kept]
        distinct, ids = np.unique(ids[kept] * base + symbols[starts + n], return_inverse=True)
        counts = np.bincount(
            side_of[starts] * len(distinct) + ids, minlength=len(distinct) * (1 + len(references))
        )
        counts = counts.reshape(1 + len(references), len(distinct))
        shared, lines_of_ids = np.minimum(counts[0], counts[1:].max(axis=0)), np.empty_like(distinct)
        lines_of_ids[ids] = line_of[starts]
        matches[:, n] = np.bincount(lines_of_ids, shared, lines)
        can_grow = shared[ids] > 0
    return matches


def _symbols(texts: Sequence) -> np.ndarray:
    """A number for each character or word, with the texts end to end."""
    if isinstance(texts[0], str):
        return np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4")
    words = list(itertools.chain.from_iterable(texts))
    numbers = dict(zip(words, itertools.count()))
    return np.fromiter(map(numbers.__getitem__, words), np.int64, len(words))
