"""What one caller has had translated, or has in flight, and the stores that may hold more.

A translation depends only on its sentence and the session, so a remembered one is the same as a new one.
"""

from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future
from typing import NamedTuple, Protocol

from dragoman.pipeline.lookup.glossary import Glossary
from dragoman.pipeline.options import Options
from dragoman.pipeline.results import Parts

MOST_BYTES = 4 << 20


class Query(NamedTuple):
    """All that a sentence's result depends on, given the route."""

    sentence: str
    options: Options
    glossary: Glossary | None = None
    align: bool = False
    spellings: tuple[str, ...] = ()
    """Of the sentence's atoms, by which a memory knows them."""
    cautious: bool = False
    """Its first translation has broken a document, so one that keeps to the source's form is wanted."""

    def __hash__(self) -> int:
        return hash(self.sentence)  # The rest is nearly always the same, and slow to hash.


class Store(Protocol):
    """Results that outlast a call: a translation memory's, or those of an interrupted job."""

    def get(self, query: Query) -> Parts:
        """Empty for a sentence that it does not hold."""

    def put(self, results: Sequence[tuple[Query, Parts]]) -> None:
        """It is offered all that the model translates."""


class SentenceCache:
    """The latest results, up to about `MOST_BYTES`.

    It has no lock: the jobs that share it must run on one thread, as those of one engine do.
    """

    def __init__(self) -> None:
        self._known: OrderedDict[Query, Parts] = OrderedDict()
        self._size = 0
        self._in_flight: dict[Query, Future[None] | None] = {}  # The first job to wait makes the future.

    def claim(self, queries: Sequence[Query]) -> tuple[dict[Query, Parts], list[Query]]:
        """Those that are known, and those that are now the caller's to translate and `release`.

        The rest are in flight in other jobs.
        """
        known, claimed = {}, []
        for query in queries:
            if query in self._known:
                self._known.move_to_end(query)
                known[query] = self._known[query]
            elif query not in self._in_flight:
                self._in_flight[query] = None
                claimed.append(query)
        return known, claimed

    def release(self, claimed: Sequence[Query], results: dict[Query, Parts]) -> None:
        """A cancelled job has no results, and a job that waited for it then takes over."""
        for query, parts in results.items():
            self._known[query] = parts
            self._size += _bytes(query, parts)
        while self._size > MOST_BYTES:
            self._size -= _bytes(*self._known.popitem(last=False))
        for query in claimed:
            if released := self._in_flight.pop(query):
                released.set_result(None)

    def released(self, query: Query) -> Future[None] | None:
        """What to wait for, if the sentence is in flight."""
        if query in self._in_flight and self._in_flight[query] is None:
            self._in_flight[query] = Future()
        return self._in_flight.get(query)


def _bytes(query: Query, parts: Parts) -> int:
    """Roughly."""
    size = 2 * len(query.sentence)
    for _, result in parts:
        size += 500 + 2 * len(result.translation) * (1 + len(result.alternatives))
        if result.alignment:
            size += result.alignment.shares.nbytes + 80 * sum(result.alignment.shares.shape)
    return size + 200
