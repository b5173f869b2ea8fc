"""Searches that run in Python, advanced together by one call of the back end for each step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from dragoman.decoding.backend import FIRST, Backend, Search, SearchRequest
from dragoman.decoding.search import BeamSearch

K = TypeVar("K")


@dataclass(slots=True)
class _RunningSearch:
    search: Search
    slot: int
    first_row: int = FIRST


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
            self.running[key] = _RunningSearch(search, slot)
        return []

    def remove(self, key: K) -> None:
        self.backend.release(self.running.pop(key).slot)

    def step(self) -> list[tuple[K, list[Any] | Exception]]:
        """Returns those that are over, each with its hypotheses or its error. They are removed."""
        over: list[tuple[K, list[Any] | Exception]] = []
        try:
            rows = self.backend.step(*self._gather_rows())
        except Exception as error:
            over = [(key, error) for key in self.running]
        else:
            for key, running in self.running.items():
                search = running.search
                try:
                    search.advance(rows[running.first_row : running.first_row + len(search.tokens)])
                    if not search.tokens:
                        over.append((key, search.hypotheses))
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
            for parent in search.parents:
                slots.append(running.slot)
                parents.append(FIRST if parent == FIRST else previous + parent)
                counts.append(search.count)
            tokens += search.tokens
            if search.scored:
                scored.update((first + row, wanted) for row, wanted in search.scored.items())
        return slots, parents, tokens, counts, scored
