"""Searches that run in Python, advanced together by one call of the back end for each step."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

from dragoman.decoding.backend import FIRST, Backend, Candidate, Search, SearchOptions, SearchRequest
from dragoman.decoding.search import BeamSearch

K = TypeVar("K")

_NO_STATES = np.empty(0)


@dataclass(slots=True)
class _RunningSearch:
    search: Search
    options: SearchOptions
    slot: int
    unread: list[int]
    """What is left of the framing's context. Until then, the search's first row waits."""
    first_row: int = FIRST
    traced: list[tuple[np.ndarray, tuple[float, ...]]] = field(default_factory=list)

    def wanted(self) -> tuple[int, Mapping[int, Sequence[int]]]:
        """The search's `count` and `scored`, with what steering or a trace needs. A prefix has no count."""
        search, steering = self.search, self.options.steering
        if not search.count:
            return int(self.options.trace), search.scored
        if not steering:
            return search.count, search.scored
        rows = range(len(search.tokens))
        return search.count, {row: [*search.scored.get(row, ()), *steering.tokens] for row in rows}

    def advance(self, rows: Sequence[Sequence[Candidate]], states: np.ndarray) -> None:
        search, steering = self.search, self.options.steering
        if search.count and steering:
            rows = [
                steering.steer(
                    row, search.count, len(search.scored.get(at, ())), states[at], search.tokens[at]
                )
                for at, row in enumerate(rows)
            ]
        elif not search.count and self.options.trace:
            [[(favourite_log_prob, favourite), (log_prob, token)]] = rows
            vote = token, log_prob, favourite, favourite_log_prob, search.tokens[0], 0.0
            self.traced.append((states[0], vote))
            rows = [rows[0][1:]]
        search.advance(rows)

    def hypotheses(self) -> list[Any]:
        if not self.traced:
            return self.search.hypotheses
        trace = tuple(np.array(each, np.float32) for each in zip(*self.traced, strict=True))
        return [dataclasses.replace(each, trace=trace) for each in self.search.hypotheses]


@dataclass
class SteppedSearches(Generic[K]):
    """Each search has a key of the caller's."""

    backend: Backend
    running: dict[K, _RunningSearch] = field(default_factory=dict)

    def add(self, requests: Mapping[K, SearchRequest]) -> list[tuple[K, Exception]]:
        """Encode their sources, and start their searches. Returns those that failed."""
        try:
            searches = [(request.search or BeamSearch)(request) for request in requests.values()]
            slots = self.backend.encode(
                [request.source for request in requests.values()],
                [request.framing.direction for request in requests.values()],
            )
        except Exception as error:
            if len(requests) == 1:
                return [(next(iter(requests)), error)]
            # One bad sentence must not fail its neighbours.
            return [failure for key in requests for failure in self.add({key: requests[key]})]
        for key, search, slot in zip(requests, searches, slots, strict=True):
            self.running[key] = _RunningSearch(
                search, requests[key].options, slot, [*requests[key].framing.context]
            )
        return []

    def remove(self, key: K) -> None:
        self.backend.release(self.running.pop(key).slot)

    def step(self) -> list[tuple[K, list[Any] | Exception]]:
        """Returns those that are over, each with its hypotheses or its error. They are removed."""
        over: list[tuple[K, list[Any] | Exception]] = []
        try:
            if any(each.options.steering or each.options.trace for each in self.running.values()):
                rows, states = self.backend.step_with_states(*self._gather_rows())
            else:
                rows, states = self.backend.step(*self._gather_rows()), _NO_STATES
        except Exception as error:
            over = [(key, error) for key in self.running]
        else:
            for key, running in self.running.items():
                search = running.search
                if running.unread:
                    del running.unread[0]
                    continue
                try:
                    own = slice(running.first_row, running.first_row + len(search.tokens))
                    running.advance(rows[own], states[own])
                    if not search.tokens:
                        over.append((key, running.hypotheses()))
                except Exception as error:
                    over.append((key, error))
        for key, _ in over:
            self.remove(key)
        return over

    def _gather_rows(self) -> tuple[list[int], list[int], list[int], list[int], dict[int, Sequence[int]]]:
        slots: list[int] = []
        parents: list[int] = []
        tokens: list[int] = []
        counts: list[int] = []
        scored: dict[int, Sequence[int]] = {}
        for running in self.running.values():
            search, previous, first = running.search, running.first_row, len(tokens)
            running.first_row = first
            count, named = (0, {}) if running.unread else running.wanted()
            for parent in search.parents:
                slots.append(running.slot)
                parents.append(previous if parent == FIRST else previous + parent)
                counts.append(count)
            tokens += running.unread[:1] or search.tokens
            if named:
                scored.update((first + row, wanted) for row, wanted in named.items())
        return slots, parents, tokens, counts, scored
