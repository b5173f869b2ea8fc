"""Noise on the training pairs, which keeps a model from learning a small corpus by heart."""

from collections.abc import Callable

import numpy as np

from dragoman.model_store.config import ModelConfig
from dragoman.model_store.vocabulary import BYTE_PIECE, Vocabulary
from dragoman.training.settings import TrainingSettings

Merges = dict[int, tuple[int, int]]
"""For a piece, the two that it can be cut into."""

# All pairs are exercises up to the first of these shares of a run, and fewer and fewer up to the second.
_EXERCISES_FADE = 0.05, 0.15
_LONG_RUN = 1200  # Steps. A longer run needs no more exercises than this one.
_REPLACED, _LEFT_OUT = 0.3, 0.1


class Noise:
    def __init__(self, vocabulary: Vocabulary, config: ModelConfig, settings: TrainingSettings) -> None:
        self._settings, self._unknown = settings, config.tokens.unknown
        self._merges: tuple[Merges, ...] = ()
        if settings.subword_dropout:
            size = config.architecture.vocab_size
            self._merges = (
                _merges(vocabulary.source_piece, config.architecture.source_vocab_size or size),
                _merges(vocabulary.target_piece, size),
            )

    def exercise_chance(self, step: int, progress: float) -> float:
        least = self._settings.copying
        return least and float(np.interp(max(progress, step / _LONG_RUN), _EXERCISES_FADE, (1, least)))

    def apply(
        self,
        source: list[int],
        target: list[int],
        room: int,
        generator: np.random.Generator,
        exercise_chance: float = 0.0,
    ) -> tuple[list[int], list[int]]:
        """A pair's ids, without special tokens. Neither side grows past `room`."""
        if exercise_chance and generator.random() < exercise_chance:
            source, target = copying_exercise(source, target, generator)
        if self._merges:
            sides = zip((source, target), self._merges, strict=True)
            finer = [self._split(ids, merges, generator) for ids, merges in sides]
            if max(map(len, finer)) <= room:
                source, target = finer
        if self._settings.word_dropout:
            dropped = generator.random(len(source)) < self._settings.word_dropout
            source = np.where(dropped, self._unknown, source).tolist()
        return source, target

    def _split(self, ids: list[int], merges: Merges, generator: np.random.Generator) -> list[int]:
        """Like BPE-dropout (Provilkov et al. 2020), but by undoing merges, so it needs only the ids."""
        done, waiting = [], ids[::-1]
        while waiting:
            token = waiting.pop()
            if token in merges and generator.random() < self._settings.subword_dropout:
                waiting += merges[token][::-1]
            else:
                done.append(token)
        return done


def copying_exercise(
    source: list[int], target: list[int], generator: np.random.Generator
) -> tuple[list[int], list[int]]:
    """From little text, a model is slow to learn that it must look at its source.

    Here it can neither guess the pieces that were replaced, nor find its place by counting.
    """
    replaced = generator.random(len(target)) < _REPLACED
    written = np.where(replaced, generator.choice(source + target, len(target)), target)
    read = written[generator.random(len(target)) >= _LEFT_OUT]
    return read.tolist() or written.tolist(), written.tolist()


def _merges(piece_of: Callable[[int], str], size: int) -> Merges:
    """For each piece that two others can spell, the most frequent such two. Frequent pieces have low ids."""
    ids = {piece_of(token): token for token in reversed(range(size))}
    merges = {}
    for piece, token in ids.items():
        cuts = [(piece[:at], piece[at:]) for at in range(1, len(piece))]
        found = [(ids[left], ids[right]) for left, right in cuts if left in ids and right in ids]
        if found and not BYTE_PIECE.fullmatch(piece):
            merges[token] = min(found, key=max)
    return merges
