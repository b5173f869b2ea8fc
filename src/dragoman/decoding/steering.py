"""Steers a search by approved translations, and is the reference for the native engine's own steering.

Each token of an approved translation is kept with the decoder's state just before it. At each step of a new
search, the tokens whose states are nearest to the present one vote for themselves (Khandelwal et al. 2021).
Only the tokens of a few similar sentences take part (Dai et al. 2023).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

Candidate = tuple[float, int]
"""A next token: (log-probability, id). Banned tokens have no share of the probability."""

TOKEN, LOG_PROB, FAVOURITE, FAVOURITE_LOG_PROB, PREVIOUS, LOG_WEIGHT = range(6)
"""The columns of the votes. The favourite is the token that the model would have written in that place."""


class Tuning(NamedTuple):
    """The terms of the logarithm of a vote's weight, beside which the model's whole distribution weighs 1."""

    voters: int = 8
    sharpness: float = 8.0
    """Times the cosine distance between the states."""
    same_previous: float = 1.4
    """Where the same token went before."""
    per_nat: float = 0.2
    """For each nat by which the model finds the token less likely than it did for the approved source."""
    free_nats: float = 4.0
    per_further_nat: float = 1.0
    """Where the token or the favourite has fallen further than `free_nats`, the two sources differ in just
    what is being translated: a number, a name, a negation or an opposite. The vote then fades out."""


def quantised(states: np.ndarray) -> np.ndarray:
    """In int8, whose products are exact on any processor. Only a state's direction counts."""
    peaks = np.abs(states).max(-1, keepdims=True, initial=np.float32(1e-20))
    return (states * (np.float32(127) / peaks)).astype(np.int8)


@dataclass(frozen=True, eq=False)
class Steering:
    """The tokens of some approved translations."""

    states: np.ndarray
    """`[tokens, d_model]`, as `quantised` gives them."""
    votes: np.ndarray
    """`[tokens, 6]`, in float32."""
    tuning: Tuning = Tuning()  # noqa: RUF009 - It is a tuple.

    @cached_property
    def tokens(self) -> list[int]:
        """What a row must score, whatever their rank."""
        return sorted(set(self.votes[:, [TOKEN, FAVOURITE]].astype(int).ravel().tolist()))

    @cached_property
    def _keys(self) -> tuple[np.ndarray, np.ndarray]:
        keys = self.states.astype(float)  # Whole numbers of this size stay exact.
        return keys, np.maximum((keys * keys).sum(1), 1)

    def joined(self, other: "Steering") -> "Steering":
        return Steering(
            np.vstack([self.states, other.states]), np.vstack([self.votes, other.votes]), self.tuning
        )

    def steer(
        self, row: Sequence[Candidate], count: int, named: int, state: np.ndarray, previous: int
    ) -> list[Candidate]:
        """A row's answer, with the votes counted.

        `row` has up to `count` best tokens, then so many `named` ones, and last the `tokens`, which go.
        """
        end = len(row) - len(self.tokens)
        now = {token: log_prob for log_prob, token in row[end:]}
        shares, total = self._shares(now, state, previous)
        normaliser = math.log(total)
        voted = {
            token: _single(min(math.log(math.exp(now[token]) + share) - normaliser, 0.0))
            for token, share in shares.items()
        }
        given = [(voted.get(token, _single(log_prob - normaliser)), token) for log_prob, token in row[:end]]
        best = {token: log_prob for log_prob, token in given[: end - named]} | voted
        ranked = sorted(best, key=lambda token: (-best[token], token))[:count]
        return [(best[token], token) for token in ranked] + given[end - named :]

    def _shares(
        self, now: dict[int, float], state: np.ndarray, previous: int
    ) -> tuple[dict[int, float], float]:
        """The sum of each token's votes, and that of all votes and the model."""
        (keys, squares), query, tuning = self._keys, quantised(state).astype(float), self.tuning
        distances = 1 - keys @ query / np.sqrt(max(query @ query, 1) * squares)
        nearest = np.argsort(distances, kind="stable")[: tuning.voters]
        shares: dict[int, float] = {}
        total = 1.0
        for distance, vote in zip(distances[nearest].tolist(), self.votes[nearest].tolist(), strict=True):
            token = int(vote[TOKEN])
            fall = max(vote[LOG_PROB] - now[token], 0.0)
            favourites_fall = vote[FAVOURITE_LOG_PROB] - now[int(vote[FAVOURITE])]
            further = max(max(fall, favourites_fall) - tuning.free_nats, 0.0)
            weight = math.exp(
                vote[LOG_WEIGHT]
                - tuning.sharpness * distance
                + tuning.same_previous * (vote[PREVIOUS] == previous)
                - tuning.per_nat * fall
                - tuning.per_further_nat * further
            )
            if weight > 0:
                total += weight
                shares[token] = shares.get(token, 0.0) + weight
        return shares, total


def _single(value: float) -> float:
    """Rounded as a back end's own log-probabilities are."""
    return float(np.float32(value))
