"""The words that a sequence of pieces spells, and attention between them."""

import bisect
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from dragoman.errors import DragomanError
from dragoman.model_store.vocabulary import piece_text
from dragoman.schema import suggest
from dragoman.text.words import word_ranges


@dataclass(frozen=True)
class Words:
    texts: list[str]
    members: np.ndarray
    """`[words, pieces]`: 1 where the piece is part of the word. Prompts and special tokens are in none."""

    @classmethod
    def of(cls, pieces: Sequence[str], prefix_length: int = 0) -> "Words":
        spelt = _spelt(pieces, prefix_length)
        text = "".join(spelt)
        ranges = word_ranges(text)
        owners = _owners(spelt, map(len, spelt), [end for _, end in ranges])
        owning = sorted(set(owners) & set(range(len(ranges))))
        members = np.equal.outer(np.array(owning, int), owners).astype(np.float32)
        return cls([text[slice(*ranges[index])] for index in owning], members)

    @classmethod
    def given(cls, texts: Sequence[str], pieces: Sequence[str], prefix_length: int = 0) -> "Words | None":
        """With someone else's division into words. None unless the pieces spell them, and each has one."""
        spelt = _spelt(pieces, prefix_length)
        if "".join("".join(spelt).split()) != "".join(texts):
            return None
        ends = list(itertools.accumulate(map(len, texts)))
        owners = _owners(spelt, (len(piece.strip()) for piece in spelt), ends)
        members = np.equal.outer(np.arange(len(texts)), owners).astype(np.float32)
        return cls(list(texts), members) if members.any(axis=1).all() else None

    def gather(self, weights: np.ndarray, keys: "Words") -> np.ndarray:
        """From pieces to words: the mean over a query's pieces, and the sum over a key's."""
        return self.members / self.members.sum(1, keepdims=True) @ weights @ keys.members.T

    def index(self, word: str) -> int:
        folded = [text.casefold() for text in self.texts]
        if word.casefold() not in folded:
            raise DragomanError(f"The text has no word '{word}'. {suggest(word, set(self.texts))}")
        return folded.index(word.casefold())


def _owners(spelt: Sequence[str], lengths: Iterable[int], word_ends: Sequence[int]) -> list[int]:
    """The word in which each piece begins, or -1 for one that spells nothing."""
    places = zip(spelt, itertools.accumulate(lengths, initial=0), strict=False)
    return [bisect.bisect_right(word_ends, start) if piece else -1 for piece, start in places]


def _spelt(pieces: Sequence[str], prefix_length: int) -> list[str]:
    return [
        "" if index < prefix_length or piece in ("<s>", "</s>", "<pad>") else piece_text(piece)
        for index, piece in enumerate(pieces)
    ]
