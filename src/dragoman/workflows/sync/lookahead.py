"""Translates small files together, since one of them would leave most of the engine's batch empty."""

import itertools
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing

from dragoman.documents.tokens import Passage
from dragoman.files.atomic import regular_file
from dragoman.pipeline.lookup.cache import Query, Store
from dragoman.pipeline.results import Parts, TranslatedSegment
from dragoman.pipeline.session import Session
from dragoman.workflows.sync.plans import Merge, Plan, Write
from dragoman.workflows.sync.targets import Target
from dragoman.workflows.translate_document import Results, translate_passages

# A window's files are all held at once.
_MOST_BYTES = 128_000
_MOST_FILES = 256


def windows(plans: Iterable[tuple[Target, Plan]]) -> Iterator[list[tuple[Target, Plan]]]:
    """The plans in their order, a few at a time. A large file is alone."""
    window: list[tuple[Target, Plan]] = []
    held = 0
    for target, plan in plans:
        source = regular_file(target.source) if isinstance(plan, Merge | Write) else None
        size = source.st_size if source else 0
        if window and held + size > _MOST_BYTES:
            yield window
            window, held = [], 0
        window.append((target, plan))
        held += size
        if not 0 < held <= _MOST_BYTES or len(window) == _MOST_FILES:
            yield window
            window, held = [], 0
    if window:
        yield window


class Lookahead:
    """One stream of several files' passages, from which each file takes its own in turn.

    To the session it is a journal. It stands for that of the file whose turn it is, which is the one that a
    later run would begin with.
    """

    def __init__(self, session: Session) -> None:
        self.session = session
        self._passages: list[Passage] = []
        self._journal: Store | None = None
        self._stream = self._translated()

    def _translated(self) -> Generator[tuple[Passage, TranslatedSegment], None, None]:
        with closing(self.session.segments((passage.prose for passage in self._passages), self)) as results:
            yield from zip(self._passages, results, strict=True)

    def add(self, passages: Sequence[Passage]) -> None:
        """Before any are taken."""
        self._passages += passages

    def take(self, passages: Sequence[Passage], journal: Store) -> Results:
        self._journal, wanted = journal, set(passages)
        own = dict(itertools.islice((pair for pair in self._stream if pair[0] in wanted), len(passages)))
        # An error ends the stream, and is the fault of one file alone.
        return own if len(own) == len(wanted) else translate_passages(passages, self.session, journal)

    def get(self, query: Query) -> Parts:
        return self._journal.get(query) if self._journal else []

    def put(self, results: Sequence[tuple[Query, Parts]]) -> None:
        if self._journal:
            self._journal.put(results)

    def close(self) -> None:
        self._stream.close()
