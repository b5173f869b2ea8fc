"""Beam search (§6.1) for one sentence. Greedy search is beam 1."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from dragoman.decoding.backend import FIRST, Candidate
from dragoman.model_store.config import SearchDefaults
from dragoman.model_store.directions import Framing

Extension = tuple[float, int, int]
"""A live hypothesis with one more token: (log-probability of the whole, its row, the token)."""

SAMPLED_FROM = 10
"""As in the top-k sampling of Edunov et al. (2018)."""


class Search(Protocol):
    """What the scheduler drives. The lists describe this sentence's rows for the next step."""

    source: Sequence[int]
    framing: Framing
    width: int
    """The most rows that it will ask for."""
    tokens: list[int]
    """Each row's last token. Empty once the search is over."""
    parents: list[int]
    """Each row's index among this search's previous rows, or `FIRST`."""
    count: int
    """How many best tokens every row wants."""
    scored: Mapping[int, Sequence[int]]
    """By row: tokens to score whatever their rank."""

    def advance(self, rows: Sequence[Sequence[Candidate]]) -> None:
        """Take the back end's answer, and set up the next step."""


@dataclass(frozen=True)
class SearchOptions:
    beam: int
    length_penalty: float
    max_length: int
    """In tokens, the end token included."""
    n_best: int = 1
    margin: float = math.inf
    """Drop hypotheses this many nats behind the leader: an approximation that saves rows."""
    banned: frozenset[int] = frozenset()
    sample_seed: int | None = None
    """Draw each token from the `SAMPLED_FROM` likeliest, with no beam. The seed and the source fix the draws.

    A search under constraints ignores it.
    """

    @classmethod
    def for_source(cls, source: Sequence[int], framing: Framing, search: SearchDefaults) -> "SearchOptions":
        return cls.for_length(len(source), framing.longest, search, math.inf)

    @classmethod
    def for_length(cls, length: int, longest: int, search: SearchDefaults, margin: float) -> "SearchOptions":
        """For a source of this `length`, and a model that writes at most `longest` tokens."""
        max_length = min(search.longest_output(length), longest)
        return cls(search.beam, search.length_penalty, max_length, margin=margin)

    def penalty(self, length: int) -> float:
        return ((5 + length) / 6) ** self.length_penalty


@dataclass(frozen=True)
class Hypothesis:
    ids: tuple[int, ...]
    """Without the end token."""
    log_prob: float
    score: float
    """`log_prob` over the length penalty."""
    ended: bool
    """False if the length limit cut it off."""


class BeamSearch:
    """A hypothesis that ends keeps its place in the beam, so the beam narrows until none is live."""

    def __init__(self, source: Sequence[int], framing: Framing, options: SearchOptions) -> None:
        self.source = source
        self.width = options.beam
        self.tokens = [framing.start]
        self.parents = [FIRST]
        self.count = 0
        self.scored: Mapping[int, Sequence[int]] = {}
        self.framing = framing
        self._options = options
        self._live: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
        self._finished: list[Hypothesis] = []
        self._to_beat = -math.inf  # The score that enters the n-best list, once that is full.
        self._banned = options.banned
        self._draws = (
            None if options.sample_seed is None else random.Random(f"{options.sample_seed} {list(source)}")
        )
        self._ask(0)

    @property
    def options(self) -> SearchOptions:
        return self._options

    @property
    def hypotheses(self) -> list[Hypothesis]:
        """The n best, with any that were cut off behind all that ended."""
        if len(self._finished) == 1:
            return self._finished[:]
        ranked = sorted(self._finished, key=lambda found: (not found.ended, -found.score))
        return ranked[: self._options.n_best]

    def conclude(self, hypotheses: list[Hypothesis]) -> None:
        """Take the result from a back end that has run this search whole."""
        self._finished, self.tokens = hypotheses, []

    def advance(self, rows: Sequence[Sequence[Candidate]]) -> None:
        if self._draws:
            rows = [self._draw(self._draws, rows[0])]
        live, options, end = self._live, self._options, self.framing.end
        length = len(live[0][1]) + 1
        if self.count == 1 == options.beam and rows[0]:
            # Mid-sentence, greedy search has nothing to rank, and a small model's step is shorter than that.
            (total, ids), (log_prob, token) = live[0], rows[0][0]
            if token != end and length < options.max_length:
                live[0], self.tokens = (total + log_prob, (*ids, token)), [token]
                return
        extensions = [
            (total + log_prob, row, token)
            for row, (total, _) in enumerate(live)
            for log_prob, token in rows[row]
            if token not in self._banned
        ]
        extensions.sort(reverse=True)
        del extensions[options.beam - len(self._finished) :]
        floor = self._floor(extensions, length)
        self._live, self.parents, self.tokens = [], [], []
        for total, row, token in extensions:
            if total < floor:
                break
            ids = live[row][1]
            if token == end:
                self._finish(ids, total, length, ended=True)
            elif length >= options.max_length:
                self._finish((*ids, token), total, length, ended=False)
            else:
                self._live.append((total, (*ids, token)))
                self.parents.append(row)
                self.tokens.append(token)
        self._ask(length)

    def _draw(self, draws: random.Random, row: Sequence[Candidate]) -> Sequence[Candidate]:
        """One of the candidates, by its probability."""
        allowed = [candidate for candidate in row if candidate[1] not in self._banned][:SAMPLED_FROM]
        if len(allowed) < 2:
            return allowed
        return draws.choices(allowed, [math.exp(log_prob - allowed[0][0]) for log_prob, _ in allowed])

    def _floor(self, extensions: Sequence[Extension], length: int) -> float:
        """The log-probability under which an extension is not worth a row."""
        options = self._options
        floor = extensions[0][0] - options.margin if extensions else 0.0
        if self._to_beat == -math.inf:
            return floor
        # Log-probability only falls, so the best that is left to hope for is the longest length's penalty.
        hopeless = self._to_beat * options.penalty(options.max_length)
        return max(floor, hopeless, self._to_beat * options.penalty(length) - options.margin)

    def _finish(self, ids: tuple[int, ...], log_prob: float, length: int, *, ended: bool) -> None:
        self._finished.append(Hypothesis(ids, log_prob, log_prob / self._options.penalty(length), ended))
        if len(self._finished) >= self._options.n_best:
            self._to_beat = self.hypotheses[-1].score

    def _ask(self, length: int) -> None:
        """Say what the rows need, now that they hold `length` tokens."""
        prefix, options = self.framing.target_prefix, self._options
        if length < len(prefix):
            self.count, self.scored, self._banned = 0, {0: (prefix[length],)}, frozenset()
            return
        if length == len(prefix):  # An output is never empty.
            self.scored, self._banned = {}, options.banned | {self.framing.end}
        else:
            self._banned = options.banned
        wanted = SAMPLED_FROM if self._draws else options.beam - len(self._finished)
        self.count = wanted + len(self._banned)
