"""Finds where a model looks while it writes: from its search, or by leading it through a text once more."""

import functools
from collections.abc import Sequence

import numpy as np

from dragoman.decoding.backend import ScoreRequest
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.model_store.directions import Framing
from dragoman.model_store.vocabulary import Vocabulary
from dragoman.pipeline.alignment.links import (
    WordAlignment,
    align_by_position,
    align_words,
    token_weights,
)
from dragoman.pipeline.alignment.pieces import piece_ranges
from dragoman.pipeline.protection.protector import ProtectedSentence
from dragoman.pipeline.protection.restoration import decode
from dragoman.pipeline.protection.unknown_tokens import UNKNOWN_CHARACTER
from dragoman.pipeline.searching import Attempt
from dragoman.text.offsets import OffsetMap
from dragoman.text.words import Range

_LONGEST_GIVEN = 512  # Tokens. The weights grow with the square.

Known = Sequence[tuple[Range, Range]]
"""Stretches of the sentence and of the translation that are certain to correspond."""


class Aligner:
    def __init__(self, vocabulary: Vocabulary, unknown: int, framing: Framing) -> None:
        self.vocabulary, self.unknown, self.framing = vocabulary, unknown, framing
        self._source_piece = functools.cache(vocabulary.source_piece)
        self._target_piece = functools.cache(
            lambda token: UNKNOWN_CHARACTER if token == unknown else vocabulary.target_piece(token)
        )

    def align(self, attempt: Attempt, output: OffsetMap, known: Known = ()) -> Job[WordAlignment]:
        """`output` leads from the attempt's draft to the text whose words are to be aligned."""
        ids = attempt.hypothesis.ids[len(self.framing.target_prefix) : self.framing.longest - 1]
        written = decode(self.vocabulary, ids, self.unknown)
        cross = attempt.hypothesis.cross
        return self._align(attempt.protected, attempt.source, ids, written, output, known, cross)

    def align_given(self, protected: ProtectedSentence, translation: str, known: Known) -> Job[WordAlignment]:
        """For a translation that the model did not write."""
        read = self.vocabulary.encode(protected.model_input.text)
        ids = self.vocabulary.encode_target(translation)
        if not (read and ids) or max(len(read), len(ids)) > min(self.framing.room, _LONGEST_GIVEN):
            return align_by_position((protected.sentence, translation), known)
        source, ids = self.framing.source(read), ids[: self.framing.longest - len(self.framing.target(()))]
        return (yield from self._align(protected, source, ids, translation, OffsetMap(translation), known))

    def _align(
        self,
        protected: ProtectedSentence,
        source: list[int],
        ids: Sequence[int],
        written: str,
        output: OffsetMap,
        known: Known,
        cross: np.ndarray | None = None,
    ) -> Job[WordAlignment]:
        """`ids` spell the text `written`."""
        framing, model_input = self.framing, protected.model_input
        if cross is None:
            scores = yield ScoreRequest(source, framing.target(ids), attention=True)
            cross = scores.attention.cross
        columns = slice(len(framing.source_prefix), -1)
        rows = slice(len(framing.target_prefix), len(framing.target_prefix) + len(ids))
        read = piece_ranges(list(map(self._source_piece, source[columns])), model_input.text)
        wrote = piece_ranges(list(map(self._target_piece, ids)), written)
        places = (
            list(map(model_input.backward, read)) if model_input.old else read,
            list(map(output.forward, wrote)) if output.old else wrote,
        )
        weights = token_weights(cross, columns, rows)
        return align_words(weights, (protected.sentence, output.text), places, known)
