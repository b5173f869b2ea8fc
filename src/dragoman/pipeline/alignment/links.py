"""Which words of a translation belong to which words of its source, read from the model's attention."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dragoman.text.words import Range, is_unspaced, word_ranges

_SAME_WORD = 0.5
_STRONG_LINK = 0.3
_TIE_BREAK_FLOOR = 0.05  # Keeps the attention just before a token from vetoing a link.
_GLANCE_DAMPING = 0.5
_LEAST_SHARE = 0.02  # For the same word on both sides to count as a link.
_BESIDE_KNOWN = 0.1  # What is left of other words' attention to a source whose translation is certain.


class WordAlignment(NamedTuple):
    source: list[Range]
    target: list[Range]
    shares: np.ndarray
    """`[target words, source words]`. Each row sums to 1."""

    def links(self) -> list[tuple[Range, Range]]:
        """(source, target): each target word's best source, and the other half of a compound."""
        best = self.shares.argmax(1).tolist()
        pairs, linked = list(enumerate(best)), set(best)
        for column, row in enumerate(self.shares.argmax(0).tolist()):
            if column not in linked and self.shares[row, column] >= _STRONG_LINK:
                pairs.append((row, column))
        return [(self.source[column], self.target[row]) for row, column in sorted(pairs)]

    def cut_scores(self, offset: int) -> np.ndarray:
        """For a cut before each target word, and one after the last: how well it matches a source offset."""
        before = self.shares[:, : sum(start < offset for start, _ in self.source)].sum(1)
        return np.concatenate([[0.0], np.cumsum(2 * before - 1)])

    def gaps(self, text: str) -> np.ndarray:
        """The cuts of `cut_scores` that fall between two words, and not beside punctuation or in a word."""
        inner = [
            start > end or (is_unspaced(text[start]) and text[start].isalnum())
            for (_, end), (start, _) in zip(self.target, self.target[1:], strict=False)
        ]
        return np.array([True, *inner, True])


def token_weights(cross: np.ndarray, columns: slice, rows: slice) -> np.ndarray:
    """`[target tokens, source tokens]` from `Attention.cross`, for the tokens of the text itself.

    Just after the decoder has written a token, its first layers look back at that token's source (Chen et
    al. 2020). That is the sharper sign. Just before, its last layers look there too, which breaks ties.
    Idle heads rest on the prompt and the end token, and so count for little here.
    """
    layers = len(cross)
    after = _mean_of_heads(cross[: -(-layers // 3)])[rows.start + 1 : rows.stop + 1, columns]
    before = _mean_of_heads(cross[layers // 2 :])[rows, columns]
    after = _normalised(after)
    sharpened = after * np.sqrt(after)
    return _normalised(sharpened * (_normalised(before) + _TIE_BREAK_FLOOR))


def _mean_of_heads(layers: np.ndarray) -> np.ndarray:
    heads = layers.reshape(-1, *layers.shape[2:])
    return np.add.reduce(heads, dtype=float) / len(heads)


def align_words(
    weights: np.ndarray,
    texts: tuple[str, str],
    tokens: tuple[Sequence[Range], Sequence[Range]],
    known: Sequence[tuple[Range, Range]] = (),
) -> WordAlignment:
    """Gather `weights` into words. `tokens` gives their places in the source and the target, and `known`
    the stretches that are certain to correspond."""
    source, target = word_ranges(texts[0]), word_ranges(texts[1])
    shares = _overlap(target, tokens[1]) @ weights @ _overlap(source, tokens[0]).T
    shares = _normalised(shares)
    # A source word that every target word glances at says little about any of them.
    shares = _normalised(shares / np.sqrt(shares.sum(0) + _GLANCE_DAMPING))
    for row, same in _same_words(texts, source, target):
        for column in same:
            share = shares.item(row, column)
            shares[row, column] = 2 * share + (_SAME_WORD if len(same) == 1 and share > _LEAST_SHARE else 0)
    shares = _normalised(shares)
    for source_range, target_range in known:
        columns = np.flatnonzero(_overlap(source, [source_range]))
        rows = np.flatnonzero(_overlap(target, [target_range]))
        shares[:, columns] *= _BESIDE_KNOWN
        shares[rows] = 0
        shares[np.ix_(rows, columns)] = np.eye(len(rows)) if len(rows) == len(columns) else 1
    return WordAlignment(source, target, _normalised(shares).astype(np.float32))


def align_by_position(texts: tuple[str, str], known: Sequence[tuple[Range, Range]] = ()) -> WordAlignment:
    """With no model to ask: words correspond if they are the same, or about as far into their texts."""
    words = word_ranges(texts[0]), word_ranges(texts[1])
    source, target = (np.linspace(0, 1, len(each)) for each in words)
    distances = np.abs(target[:, None] - source) * len(source)
    return align_words(_normalised(np.exp(-distances)), texts, words, known)


def _same_words(
    texts: tuple[str, str], source: Sequence[Range], target: Sequence[Range]
) -> list[tuple[int, list[int]]]:
    """Each target word that the source has too, with its places there."""
    columns: dict[str, list[int]] = {}
    for column, (start, end) in enumerate(source):
        columns.setdefault(texts[0][start:end].lower(), []).append(column)
    words = [texts[1][start:end].lower() for start, end in target]
    return [(row, columns[word]) for row, word in enumerate(words) if word in columns]


def _overlap(words: Sequence[Range], tokens: Sequence[Range]) -> np.ndarray:
    """`[words, tokens]`: whether they have a character in common."""
    first, second = (np.fromiter(itertools.chain(*each), int, 2 * len(each)) for each in (words, tokens))
    starts, ends = np.maximum(first[::2, None], second[::2]), np.minimum(first[1::2, None], second[1::2])
    return (starts < ends).astype(float)


def _normalised(shares: np.ndarray) -> np.ndarray:
    shares = shares + 1e-9
    shares /= np.add.reduce(shares, 1, keepdims=True)
    return shares
