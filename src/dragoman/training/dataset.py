"""A prepared corpus as one model reads it: batches of pairs with their prompts and special tokens."""

import dataclasses
import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dragoman.corpus.pieces import SYNTHETIC_TAG
from dragoman.corpus.tokenised import PreparedCorpus, TokenisedPairs, cut, epoch_batches
from dragoman.model_store.config import Direction, ModelConfig
from dragoman.model_store.directions import Framing
from dragoman.torch_runtime.packing import BatchLayout, pad
from dragoman.training.noise import Noise
from dragoman.training.settings import TrainingSettings

Example = tuple[list[int], list[int]]
"""All that the encoder reads, and all that the decoder is to write, special tokens included."""

_ROW_MULTIPLE = 32  # oneDNN compiles a kernel for each shape, so rounding lets batches share them.


@dataclass(frozen=True)
class Batch:
    source: Tensor
    sources: BatchLayout
    target_input: Tensor
    """The targets, shifted right behind the start token."""
    targets: BatchLayout
    target_output: Tensor
    """`[tokens]`, for one view."""

    @classmethod
    def of(cls, examples: Sequence[Example], start: int, device: torch.device, views: int = 1) -> "Batch":
        """With several `views`, the whole batch follows itself that many times."""
        source, sources = pad([source for source, _ in examples] * views, device, _ROW_MULTIPLE)
        shifted = [[start, *target[:-1]] for _, target in examples]
        target_input, targets = pad(shifted * views, device, _ROW_MULTIPLE)
        output = np.fromiter(itertools.chain.from_iterable(target for _, target in examples), np.int64)
        return cls(source, sources, target_input, targets, torch.from_numpy(output).to(device))


class Dataset:
    def __init__(
        self,
        corpus: PreparedCorpus,
        config: ModelConfig,
        settings: TrainingSettings,
        directions: Sequence[Direction],
        synthetic: Collection[int] = (),
    ) -> None:
        """`directions` has one for each corpus, and `synthetic` numbers those whose sources a model wrote."""
        self.corpus, self.vocabulary, self.directions = corpus, corpus.vocabulary, directions
        self._settings, self._noise = settings, Noise(self.vocabulary, config, settings)
        self._framings = [
            Framing.of(config, self.vocabulary, _tagged(direction) if number in synthetic else direction)
            for number, direction in enumerate(directions)
        ]

    def epoch(self, epoch: int) -> list[np.ndarray]:
        """The indices of each batch's pairs."""
        pairs, weights, settings = self.corpus.train, self._weights(), self._settings
        by_pair = None if (weights == 1).all() else weights[pairs.corpus]
        return epoch_batches(*self._lengths(pairs), settings.batch_tokens, (settings.seed, epoch), by_pair)

    def training_batch(self, indices: np.ndarray, step: int, progress: float = 1.0) -> list[Example]:
        # The noise depends on the step alone, so no random state needs saving or sharing.
        generator = np.random.default_rng((self._settings.seed, step))
        examples, exercises = [], self._noise.exercise_chance(step, progress)
        for framing, source, target in self._pairs(self.corpus.train, indices):
            room = framing.longest - max(len(framing.source(())), len(framing.target(())))
            source, target = self._noise.apply(source, target, room, generator, exercises)
            examples.append((framing.source(source), framing.target(target)))
        return examples

    def validation_batches(self) -> Iterator[list[Example]]:
        valid, lengths = self.corpus.valid, self._lengths(self.corpus.valid)
        order = np.argsort(np.maximum(*lengths), kind="stable")
        for indices in cut(order, *lengths, self._settings.pass_tokens):
            yield [(framing.source(s), framing.target(t)) for framing, s, t in self._pairs(valid, indices)]

    def validation_source(self, index: int) -> tuple[list[int], Framing]:
        [(framing, source, _)] = self._pairs(self.corpus.valid, np.array([index]))
        return framing.source(source), framing

    def validation_pairs(self) -> dict[Direction, np.ndarray]:
        """The indices of each direction's, where it has any."""
        numbers = self._direction_numbers()[self.corpus.valid.corpus]
        return {self.directions[number]: np.flatnonzero(numbers == number) for number in np.unique(numbers)}

    def _direction_numbers(self) -> np.ndarray:
        return np.array([self.directions.index(each) for each in self.directions])

    def _weights(self) -> np.ndarray:
        """Each corpus's, with the directions balanced by temperature. The epoch keeps its size."""
        weights = np.array(self.corpus.weights, np.float32)
        if self._settings.temperature == 1:
            return weights
        numbers = self._direction_numbers()[: len(weights)]
        sizes = np.bincount(numbers, weights * np.bincount(self.corpus.train.corpus, minlength=len(weights)))
        shares = (sizes / sizes.max()) ** (1 / self._settings.temperature)
        wanted = shares / shares.sum() * sizes.sum()
        return weights * np.divide(wanted, sizes, out=np.zeros_like(sizes), where=sizes > 0)[numbers]

    def _lengths(self, pairs: TokenisedPairs) -> tuple[np.ndarray, np.ndarray]:
        added = np.array([(len(each.source(())), len(each.target(()))) for each in self._framings], np.int32)
        return pairs.source_lengths + added[pairs.corpus, 0], pairs.target_lengths + added[pairs.corpus, 1]

    def _pairs(
        self, pairs: TokenisedPairs, indices: np.ndarray
    ) -> Iterator[tuple[Framing, list[int], list[int]]]:
        for index in indices.tolist():
            framing = self._framings[pairs.corpus[index]]
            yield framing, pairs.source(index).tolist(), pairs.target(index).tolist()


def _tagged(direction: Direction) -> Direction:
    return dataclasses.replace(direction, prompt=f"{direction.prompt} {SYNTHETIC_TAG}".strip())
