"""A prepared corpus as one model reads it: with its prompt and its special tokens."""

from collections.abc import Iterator

import numpy as np

from dragoman.corpus.batches import cut, epoch_batches
from dragoman.corpus.prepared import PreparedCorpus, TokenisedPairs
from dragoman.model_store.config import ModelConfig
from dragoman.training.examples import Example


class Material:
    def __init__(self, corpus: PreparedCorpus, config: ModelConfig) -> None:
        self.corpus, self.vocabulary, self._tokens = corpus, corpus.vocabulary, config.tokens
        self._lead = [*config.tokens.source_prefix, *self.vocabulary.encode(config.directions[0].prompt)]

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
            pairs.source_lengths.astype(np.int32) + len(self._lead) + 1,
            pairs.target_lengths.astype(np.int32) + len(self._tokens.target_prefix) + 1,
        )

    def _examples(self, pairs: TokenisedPairs, indices: np.ndarray) -> list[Example]:
        prefix, end = self._tokens.target_prefix, self._tokens.end
        return [
            ([*self._lead, *pairs.source(index).tolist(), end], [*prefix, *pairs.target(index).tolist(), end])
            for index in indices.tolist()
        ]
