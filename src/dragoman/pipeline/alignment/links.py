"""Which words of a translation belong to which words of its source, read from the model's attention."""

import bisect
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dragoman.model_store.vocabulary import BYTE_PIECE
from dragoman.text.words import Range, is_unspaced, word_ranges

_SAME_WORD = 0.5
_STRONG_LINK = 0.3
_SHARPENING = 1.5  # The power to which the attention just after a token is raised.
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
        pairs = {(row, int(column)) for row, column in enumerate(self.shares.argmax(1))}
        linked = {column for _, column in pairs}
        for column, row in enumerate(self.shares.argmax(0)):
            if column not in linked and self.shares[row, column] >= _STRONG_LINK:
                pairs.add((int(row), column))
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
    after = cross[: -(-layers // 3), :, rows.start + 1 : rows.stop + 1, columns].mean((0, 1), dtype=float)
    before = cross[layers // 2 :, :, rows, columns].mean((0, 1), dtype=float)
    return _normalised(_normalised(after) ** _SHARPENING * (_normalised(before) + _TIE_BREAK_FLOOR))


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
    words = [
        [text[a:b].lower() for a, b in ranges] for text, ranges in zip(texts, (source, target), strict=True)
    ]
    same = np.array([[word == other for other in words[0]] for word in words[1]], ndmin=2)
    shares = _normalised(
        shares * (1 + same) + _SAME_WORD * same * (same.sum(1, keepdims=True) == 1) * (shares > _LEAST_SHARE)
    )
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


def _overlap(words: Sequence[Range], tokens: Sequence[Range]) -> np.ndarray:
    """`[words, tokens]`: whether they have a character in common."""
    first, second = np.array(words, int).reshape(-1, 1, 2), np.array(tokens, int).reshape(1, -1, 2)
    return (np.minimum(first[..., 1], second[..., 1]) > np.maximum(first[..., 0], second[..., 0])).astype(
        float
    )


def _normalised(shares: np.ndarray) -> np.ndarray:
    shares = shares + 1e-9
    return shares / shares.sum(1, keepdims=True)


_SPACE_MARKERS = "▁Ġ"


def piece_ranges(pieces: Sequence[str], text: str) -> list[Range]:
    """Where each piece lies in the text that they spell. A piece that is only a space gets what follows.

    Pieces and text are laid side by side by their bytes other than spaces, which works for every kind of
    vocabulary. If the totals differ, because something was normalised, the pieces are stretched to fit.
    """
    places = [index for index, character in enumerate(text) if not character.isspace()]
    if not places:
        return [(0, 0)] * len(pieces)
    ends = list(itertools.accumulate(len(text[index].encode(errors="replace")) for index in places))
    bare = ["x" if BYTE_PIECE.fullmatch(piece) else piece.strip(_SPACE_MARKERS) for piece in pieces]
    # A byte-level vocabulary writes each byte as one character.
    measures = [len(piece.encode()) for piece in bare], [len(piece) for piece in bare]
    sizes = min(measures, key=lambda sizes: abs(sum(sizes) - ends[-1]))
    total = max(sum(sizes), 1)

    def place(byte: int) -> int:
        return places[min(bisect.bisect_right(ends, byte * ends[-1] // total), len(places) - 1)]

    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [(place(start), place(max(start, end - 1)) + 1) for start, end in bounds]
