"""A prepared corpus as one model reads it: batches of pairs with their prompts and special tokens."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dragoman.architecture import Architecture
from dragoman.corpus.tokenised import PreparedCorpus, TokenisedPairs, cut, epoch_batches
from dragoman.model.fast import BatchLayout, pad
from dragoman.model_store.config import ModelConfig
from dragoman.model_store.directions import Framing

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


def training_flops(architecture: Architecture, examples: Sequence[Example]) -> int:
    """The arithmetic in the matrix products of one pass forward and back, padding aside."""
    a = architecture
    width = a.heads * (a.key_size + a.value_size)
    projections = a.d_model * width  # Of keys and values; those of queries and the output cost the same.
    encoder, decoder = ((2 + a.gated) * a.d_model * a.inner_size(stack) for stack in ("encoder", "decoder"))
    s, t = np.array([(len(source), len(target)) for source, target in examples]).T
    span = 2 * a.window + 1 if a.window else np.maximum(s, t)
    multiply_adds = (
        a.encoder_layers * s * (2 * projections + encoder + width * np.minimum(s, span))
        + a.decoder_layers * s * projections
        + a.decoder_layers * t * (3 * projections + decoder + width * (np.minimum(t, span) + s))
        + t * a.d_model * a.vocab_size
    )
    return 6 * int(multiply_adds.sum())  # Two operations each; the way back costs twice the way forward.


class Dataset:
    def __init__(self, corpus: PreparedCorpus, config: ModelConfig) -> None:
        self.corpus, self.vocabulary = corpus, corpus.vocabulary
        self.framing = Framing.of(config, self.vocabulary)

    def epoch(self, tokens: int, seed: int, epoch: int) -> list[np.ndarray]:
        """The indices of each batch's pairs."""
        pairs, weights = self.corpus.train, np.array(self.corpus.weights, np.float32)
        by_pair = None if (weights == 1).all() else weights[pairs.corpus]
        return epoch_batches(*self._lengths(pairs), tokens, (seed, epoch), by_pair)

    def training_batch(self, indices: np.ndarray) -> list[Example]:
        return self._examples(self.corpus.train, indices)

    def validation_batches(self, tokens: int) -> Iterator[list[Example]]:
        lengths = self._lengths(self.corpus.valid)
        for indices in cut(np.argsort(np.maximum(*lengths), kind="stable"), *lengths, tokens):
            yield self._examples(self.corpus.valid, indices)

    def validation_source(self, index: int) -> list[int]:
        return self._examples(self.corpus.valid, np.array([index]))[0][0]

    def _lengths(self, pairs: TokenisedPairs) -> tuple[np.ndarray, np.ndarray]:
        return (
            pairs.source_lengths.astype(np.int32) + len(self.framing.source(())),
            pairs.target_lengths.astype(np.int32) + len(self.framing.target(())),
        )

    def _examples(self, pairs: TokenisedPairs, indices: np.ndarray) -> list[Example]:
        source, target = self.framing.source, self.framing.target
        return [
            (source(pairs.source(index).tolist()), target(pairs.target(index).tolist()))
            for index in indices.tolist()
        ]
