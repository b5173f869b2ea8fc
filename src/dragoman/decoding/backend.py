"""What the search needs from a model. The native engine and PyTorch both provide it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dragoman.model_store.config import Direction

Candidate = tuple[float, int]
"""A next token: (log-probability, id). Banned tokens have no share of the probability."""

FIRST = -1
"""The parent of a row that starts a new output."""


@dataclass(frozen=True)
class Attention:
    """Attention weights, each `[layers, heads, queries, keys]`.

    Decoder position t has read the start token and `target[:t]`, and is about to write `target[t]`.
    """

    encoder: np.ndarray
    decoder: np.ndarray
    cross: np.ndarray


@dataclass(frozen=True)
class ScoreRequest:
    """A request for `Backend.force`."""

    source: Sequence[int]
    target: Sequence[int]
    attention: bool = False


@dataclass(frozen=True)
class TargetScores:
    """What the model makes of a given output."""

    log_probs: list[float]
    """One for each target token, from the full output layer."""
    attention: Attention | None = None


class Backend(Protocol):
    """Holds encoded sentences in numbered slots, and the key/value caches of the live hypotheses (rows).

    One thread uses it at a time.
    """

    def prepare(self, direction: Direction) -> None:
        """Do, on any thread, what the first source of this direction would otherwise wait for."""

    def encode(self, sources: Sequence[Sequence[int]], directions: Sequence[Direction] = ()) -> list[int]:
        """Encode each source into a free slot, and return the slots. Its direction may pick a shortlist."""

    def release(self, slot: int) -> None:
        """Free a slot that no later row will name."""

    def step(
        self,
        slots: Sequence[int],
        parents: Sequence[int],
        tokens: Sequence[int],
        counts: Sequence[int],
        scored: Mapping[int, Sequence[int]],
    ) -> list[list[Candidate]]:
        """Advance any set of hypotheses by one token.

        Row r continues row `parents[r]` of the previous call (or starts, with `FIRST`) by reading
        `tokens[r]`, and attends to `slots[r]`. Rows of the previous call that nobody continues are dropped.
        A row's answer is its `counts[r]` best next tokens, best first (fewer if the vocabulary runs out),
        and then the tokens `scored.get(r, ())` in that order, whatever their rank.
        """

    def force(self, source: Sequence[int], target: Sequence[int], attention: bool = False) -> TargetScores:
        """Run the decoder over all of `target` at once. Live rows and slots are left as they are."""
