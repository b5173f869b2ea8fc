"""Translates a sentence once, however often it comes. A translation depends on its sentence alone, so a
remembered one is the same bytes as a new one."""

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import TypeVar

from dragoman.decoding.scheduler import Job, ScoreRequest
from dragoman.decoding.search import Search
from dragoman.pipeline.sentence import SentenceResult

T = TypeVar("T")
Key = tuple[str, bool]
"""A sentence, and whether it is aligned."""

MOST_BYTES = 4 << 20


class Repeats:
    """The latest outcomes, up to about `MOST_BYTES`. Only the scheduler's driver thread uses it."""

    def __init__(self) -> None:
        self._known: OrderedDict[Key, SentenceResult] = OrderedDict()
        self._size = 0
        self._in_work: dict[Key, _Work] = {}

    def outcomes(
        self, wanted: Mapping[Key, Callable[[], Job[SentenceResult]]]
    ) -> Job[dict[Key, SentenceResult]]:
        """Recall each sentence, wait for the job that has it in work, or else translate it."""
        found: dict[Key, SentenceResult] = {}
        others: dict[Key, _Work] = {}
        while len(found) < len(wanted):
            new = []
            for key in wanted:
                if key in found:
                    continue
                if key in self._known:
                    self._known.move_to_end(key)
                    found[key] = self._known[key]
                elif key in self._in_work:
                    others[key] = self._in_work[key]
                else:
                    new.append(key)
            if new:
                found |= yield from self._translate({key: wanted[key]() for key in new})
            # A job never waits while it has sentences in work, so two jobs never wait for each other.
            while others:
                key, work = others.popitem()
                if not work.over:
                    work.done = work.done or Future()
                    yield work.done
                if key in work.outcomes:  # Otherwise that job was cancelled, and this one takes over.
                    found[key] = work.outcomes[key]
        return found

    def _translate(self, jobs: dict[Key, Job[SentenceResult]]) -> Job[dict[Key, SentenceResult]]:
        work = _Work()
        self._in_work.update(dict.fromkeys(jobs, work))
        try:
            work.outcomes = dict(zip(jobs, (yield from together(list(jobs.values()))), strict=True))
        finally:
            work.over = True
            for key in jobs:
                del self._in_work[key]
            if work.done:
                work.done.set_result(None)
        for key, outcome in work.outcomes.items():
            self._remember(key, outcome)
        return work.outcomes

    def _remember(self, key: Key, outcome: SentenceResult) -> None:
        self._known[key] = outcome
        self._size += _bytes(key, outcome)
        while self._size > MOST_BYTES:
            self._size -= _bytes(*self._known.popitem(last=False))


class _Work:
    """Some sentences that one job is translating."""

    def __init__(self) -> None:
        self.outcomes: dict[Key, SentenceResult] = {}
        self.over = False
        self.done: Future[None] | None = None  # Made by the first job to wait.


def _bytes(key: Key, outcome: SentenceResult) -> int:
    """Roughly."""
    texts = len(key[0]) + len(outcome.translation) * (1 + len(outcome.alternatives))
    aligned = outcome.affinity
    return 400 + 2 * texts + (aligned.shares.nbytes + 80 * sum(aligned.shares.shape) if aligned else 0)


def together(jobs: Sequence[Job[T]]) -> Job[list[T]]:
    """Run jobs that yield searches and `ScoreRequest`s as one, with their searches side by side."""
    results: dict[int, T] = {}
    while len(results) < len(jobs):
        searches: list[Search] = []
        for index, job in enumerate(jobs):
            if index in results:
                continue
            try:
                request = next(job)
                while isinstance(request, ScoreRequest):
                    request = job.send((yield request))
            except StopIteration as stop:
                results[index] = stop.value
            else:
                assert not isinstance(request, Future)
                searches += request
        if searches:
            yield searches
    return [results[index] for index in range(len(jobs))]
