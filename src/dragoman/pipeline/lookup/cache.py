"""The look-up step: the caller's own repeats, a translation memory, and the journal of an interrupted job.

A translation depends on its sentence alone, so a remembered one is the same bytes as a new one.
"""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, NamedTuple, Protocol

from dragoman.decoding.scheduling.scheduler import Job
from dragoman.model_store.config import Direction
from dragoman.pipeline.options import Options
from dragoman.pipeline.results import NearMatch, Parts, SentenceResult
from dragoman.text.spans import ATOMS
from dragoman.text.words import Range

if TYPE_CHECKING:
    from dragoman.pipeline.lookup.memory import TranslationMemory

MOST_BYTES = 4 << 20


class Query(NamedTuple):
    """All that a sentence's result depends on, given the model."""

    sentence: str
    direction: Direction
    options: Options
    align: bool
    spellings: tuple[str, ...] = ()
    """Of the sentence's atoms, by which a memory knows them."""

    def __hash__(self) -> int:
        return hash(self.sentence)  # The rest is nearly always the same, and slow to hash.


Translate = Callable[[list[Query]], Job[list[Parts]]]


class Journal(Protocol):
    def recall(self, query: Query) -> Parts:
        """Empty for a sentence that it does not hold."""

    def record(self, results: Sequence[tuple[Query, Parts]]) -> None: ...


class SentenceCache:
    """One caller's latest results from one model, up to about `MOST_BYTES`, and what else it may consult.

    It has no lock: the jobs that share it must run on one thread, as those of one engine do.
    """

    def __init__(self, memory: "TranslationMemory | None" = None, journal: Journal | None = None) -> None:
        self.memory = memory
        self._journal = journal
        self._known: OrderedDict[Query, Parts] = OrderedDict()
        self._size = 0
        self._in_work: dict[Query, _Work] = {}

    def look_up(self, queries: Sequence[Query], translate: Translate) -> Job[list[Parts]]:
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
            if len(new) == len(queries):
                return list((yield from self._translate(new, translate)).values())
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

    def _translate(self, queries: list[Query], translate: Translate) -> Job[dict[Query, Parts]]:
        work = _Work()
        self._in_work.update(dict.fromkeys(queries, work))
        try:
            if self.memory or self._journal:
                results = yield from self._recall_or_translate(queries, translate)
            else:
                results = yield from translate(queries)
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

    def _recall_or_translate(self, queries: list[Query], translate: Translate) -> Job[list[Parts]]:
        found = {query: self.approved(query) for query in queries} if self.memory else {}
        new = [query for query in queries if not found.get(query)]
        if self._journal:
            found |= {query: self._journal.recall(query) for query in new}
        unknown = [query for query in new if not found.get(query)]
        if unknown:
            found.update(zip(unknown, (yield from translate(unknown)), strict=True))
        if self._journal:
            self._journal.record([(query, found[query]) for query in unknown])
        for query in new:
            match = self.memory.near(query.sentence) if self.memory and query.options.near_matches else None
            if match and found[query]:
                (place, first), *rest = found[query]
                found[query] = [(place, first._replace(near_matches=(NearMatch(*match),))), *rest]
        return [found[query] for query in queries]

    def approved(self, query: Query) -> Parts:
        """The memory's translation, if it has one that begins as the caller asks."""
        recalled = self.memory.recall(query.sentence, query.spellings) if self.memory else None
        if not (recalled and recalled.translation.startswith(query.options.prefix)):
            return []
        sources, targets = atom_places(query.sentence), atom_places(recalled.translation)
        copied = sorted((sources[atom], place) for atom, place in zip(recalled.atoms, targets, strict=True))
        result = SentenceResult(recalled.translation, 1.0, copied=tuple(copied), origin="memory")
        return [((0, len(query.sentence)), result)]


def atom_places(text: str) -> list[Range]:
    return [(at, at + 1) for at, character in enumerate(text) if character in ATOMS]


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
