"""What jobs have worked out or have in flight, and the stores that may hold more.

A translation depends only on its sentence and the session, so a remembered one is the same as a new one.
"""

import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from dragoman.decoding.scheduling.scheduler import Job, Scheduler
from dragoman.pipeline.lookup.glossary import Glossary
from dragoman.pipeline.options import Options
from dragoman.pipeline.results import NearMatch, Parts

MOST_BYTES = 4 << 20

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

Caches = weakref.WeakKeyDictionary[Scheduler, "JobCache[Any, Any]"]
"""What each engine has made of some pairs. Whatever holds the pairs holds this, so both go together."""


class Example(NamedTuple):
    """An approved pair that is to steer a sentence."""

    pair: NearMatch
    source: str
    translation: str
    """These two are without any markup. Through English, the source becomes English."""
    caches: Caches


class Examples(NamedTuple):
    pairs: tuple[Example, ...] = ()
    sentence_case: bool = False
    """The translators write a Label in Title Case as they would a sentence."""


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
    examples: Examples = Examples()

    def __hash__(self) -> int:
        return hash(self.sentence)  # The rest is nearly always the same, and slow to hash.


class Store(Protocol):
    """Results that outlast a call: a translation memory's, or those of an interrupted job."""

    def get(self, query: Query) -> Parts:
        """Empty for a sentence that it does not hold."""

    def put(self, results: Sequence[tuple[Query, Parts]]) -> None:
        """It is offered all that the model translates."""


class JobCache(Generic[Key, Value]):
    """The latest values, up to about `most_bytes`.

    It has no lock: the jobs that share it must run on one thread, as those of one engine do.
    """

    def __init__(self, most_bytes: int, size: Callable[[Key, Value], int]) -> None:
        self._known: OrderedDict[Key, Value] = OrderedDict()
        self._room, self._size = most_bytes, size
        self._in_flight: dict[Key, Future[None] | None] = {}  # The first job to wait makes the future.

    def once_each(
        self, keys: Sequence[Key], work: Callable[[list[Key]], Job[list[Value]]]
    ) -> Job[list[Value]]:
        """`work` gets only those that are not known, and that no other job has in flight."""
        found: dict[Key, Value] = {}
        missing = keys
        while True:
            claimed = self._claim(missing, found)
            results: dict[Key, Value] = {}
            try:
                results = dict(zip(claimed, (yield from work(claimed)), strict=True)) if claimed else {}
            finally:
                self._release(claimed, results)
            found |= results
            missing = [key for key in missing if key not in found]
            if not missing:
                return [found[key] for key in keys]
            # A job never waits while it has keys in flight, so two jobs never wait for each other.
            if missing[0] in self._in_flight:
                released = self._in_flight[missing[0]] = self._in_flight[missing[0]] or Future()
                yield released

    def _claim(self, keys: Sequence[Key], found: dict[Key, Value]) -> list[Key]:
        """Adds the known ones to `found`. Those that it returns are the caller's to work on and release."""
        claimed = []
        for key in keys:
            if key in self._known:
                self._known.move_to_end(key)
                found[key] = self._known[key]
            elif key not in self._in_flight:
                self._in_flight[key] = None
                claimed.append(key)
        return claimed

    def _release(self, claimed: Sequence[Key], results: dict[Key, Value]) -> None:
        """A cancelled job has no results, and a job that waited for it then takes over."""
        for key, value in results.items():
            self._known[key] = value
            self._room -= self._size(key, value)
        while self._room < 0:
            self._room += self._size(*self._known.popitem(last=False))
        for key in claimed:
            if released := self._in_flight.pop(key):
                released.set_result(None)


class SentenceCache(JobCache[Query, Parts]):
    """What one caller has had translated."""

    def __init__(self) -> None:
        super().__init__(MOST_BYTES, _bytes)


def _bytes(query: Query, parts: Parts) -> int:
    """Roughly."""
    size = 2 * len(query.sentence)
    for _, result in parts:
        size += 500 + 2 * len(result.translation) * (1 + len(result.alternatives))
        if result.alignment:
            size += result.alignment.shares.nbytes + 80 * sum(result.alignment.shares.shape)
    return size + 200
