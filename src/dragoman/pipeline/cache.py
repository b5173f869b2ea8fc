"""The look-up step: a sentence is translated once, however often it comes.

A translation depends on its sentence alone, so a remembered one is the same bytes as a new one.
"""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple

from dragoman.decoding.scheduler import Job, gather
from dragoman.model_store.config import Direction
from dragoman.pipeline.options import Options
from dragoman.pipeline.sentence import Parts

MOST_BYTES = 4 << 20


class Query(NamedTuple):
    """All that a sentence's result depends on, given the model."""

    sentence: str
    direction: Direction
    options: Options
    align: bool


class SentenceCache:
    """One caller's latest results from one model, up to about `MOST_BYTES`.

    It has no lock: the jobs that share it must run on one thread, as those of one engine do.
    """

    def __init__(self) -> None:
        self._known: OrderedDict[Query, Parts] = OrderedDict()
        self._size = 0
        self._in_work: dict[Query, _Work] = {}

    def look_up(self, queries: Sequence[Query], translate: Callable[[Query], Job[Parts]]) -> Job[list[Parts]]:
        """Recall each sentence, wait for the job that has it in work, or else translate it."""
        found: dict[Query, Parts] = {}
        while missing := dict.fromkeys(query for query in queries if query not in found):
            new, awaited = [], []
            for query in missing:
                if query in self._known:
                    self._known.move_to_end(query)
                    found[query] = self._known[query]
                elif query in self._in_work:
                    awaited.append((query, self._in_work[query]))
                else:
                    new.append(query)
            if new:
                found |= yield from self._translate(new, translate)
            # A job never waits while it has sentences in work, so two jobs never wait for each other.
            for query, work in awaited:
                if not work.over:
                    work.done = work.done or Future()
                    yield work.done
                if query in work.results:  # Otherwise that job was cancelled, and this one takes over.
                    found[query] = work.results[query]
        return [found[query] for query in queries]

    def _translate(
        self, queries: list[Query], translate: Callable[[Query], Job[Parts]]
    ) -> Job[dict[Query, Parts]]:
        work = _Work()
        self._in_work.update(dict.fromkeys(queries, work))
        try:
            results = yield from gather([translate(query) for query in queries])
            work.results = dict(zip(queries, results, strict=True))
        finally:
            work.over = True
            for query in queries:
                del self._in_work[query]
            if work.done:
                work.done.set_result(None)
        for query, parts in work.results.items():
            self._known[query] = parts
            self._size += _bytes(query, parts)
        while self._size > MOST_BYTES:
            self._size -= _bytes(*self._known.popitem(last=False))
        return work.results


class _Work:
    """Some sentences that one job is translating."""

    def __init__(self) -> None:
        self.results: dict[Query, Parts] = {}
        self.over = False
        self.done: Future[None] | None = None  # Made by the first job to wait.


def _bytes(query: Query, parts: Parts) -> int:
    """Roughly."""
    size = 2 * len(query.sentence)
    for _, result in parts:
        size += 500 + 2 * len(result.translation) * (1 + len(result.alternatives))
        if result.alignment:
            size += result.alignment.shares.nbytes + 80 * sum(result.alignment.shares.shape)
    return size + 200
