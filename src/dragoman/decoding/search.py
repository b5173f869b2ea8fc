"""Beam search (§6.1) for one sentence, and the reference for the back ends' own. Greedy search is beam 1."""

import math
import random
from collections.abc import Mapping, Sequence

from dragoman.decoding.backend import FIRST, Candidate, Hypothesis, SearchRequest

Extension = tuple[float, int, int]
"""A live hypothesis with one more token: (log-probability of the whole, its row, the token)."""

SAMPLED_FROM = 10
"""As in the top-k sampling of Edunov et al. (2018)."""


class BeamSearch:
    """A hypothesis that ends keeps its place in the beam, so the beam narrows until none is live."""

    def __init__(self, request: SearchRequest) -> None:
        source, framing, options = request.source, request.framing, request.options
        self.tokens = [framing.start]
        self.parents = [FIRST]
        self.count = 0
        self.scored: Mapping[int, Sequence[int]] = {}
        self._framing = framing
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
    def hypotheses(self) -> list[Hypothesis]:
        """The n best, with any that were cut off behind all that ended."""
        if len(self._finished) == 1:
            return self._finished[:]
        ranked = sorted(self._finished, key=lambda found: (not found.ended, -found.score))
        return ranked[: self._options.n_best]

    def advance(self, rows: Sequence[Sequence[Candidate]]) -> None:
        if self._draws:
            rows = [self._draw(self._draws, rows[0])]
        live, options, end = self._live, self._options, self._framing.end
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
        prefix, options = self._framing.target_prefix, self._options
        if length < len(prefix):
            self.count, self.scored, self._banned = 0, {0: (prefix[length],)}, frozenset()
            return
        if length == len(prefix):  # An output is never empty.
            self.scored, self._banned = {}, options.banned | {self._framing.end, *self._framing.banned_first}
        else:
            self._banned = options.banned
        wanted = SAMPLED_FROM if self._draws else options.beam - len(self._finished)
        self.count = wanted + len(self._banned)
