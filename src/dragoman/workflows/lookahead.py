"""Translates small files together, since one of them would leave most of the engine's batch empty."""

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from typing import Generic, TypeVar

from dragoman.errors import DragomanError
from dragoman.pipeline.lookup.cache import Query, Store
from dragoman.pipeline.results import Parts
from dragoman.pipeline.session import Session

File = TypeVar("File")
Row = TypeVar("Row")
Result = TypeVar("Result")

Translating = Callable[[Store | None], Generator[Result, None, None]]
"""Gives the results of one file's lines or segments, with the help of that file's journal."""

# A bundle's files are all held at once.
_MOST_BYTES = 128_000
_MOST_FILES = 256


def bundles(files: Iterable[File], size_of: Callable[[File], int | None]) -> Iterator[list[File]]:
    """The files in their order, a few at a time. One that is large, or of unknown size, is alone."""
    bundle: list[File] = []
    held = 0
    for file in files:
        size = size_of(file)
        size = _MOST_BYTES + 1 if size is None else size
        if bundle and held + size > _MOST_BYTES:
            yield bundle
            bundle, held = [], 0
        bundle.append(file)
        held += size
        if not 0 < held <= _MOST_BYTES or len(bundle) == _MOST_FILES:
            yield bundle
            bundle, held = [], 0
    if bundle:
        yield bundle


class Lookahead:
    """What the files of one bundle ask of one session. Add them all before any results are taken."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.texts = _Stream(session.texts)
        self.segments = _Stream(session.segments)

    def close(self) -> None:
        self.texts.close()
        self.segments.close()


class _Stream(Generic[Row, Result]):
    """Several files' rows, from whose results each file takes its own in turn.

    To the session it is a journal. It stands for that of the file whose turn it is, which is the one that a
    later run would begin with.
    """

    def __init__(
        self, translate: Callable[[Iterable[Row], Store | None], Generator[Result, None, None]]
    ) -> None:
        self._translate = translate
        self._rows: list[Row] = []
        self._journal: Store | None = None
        self._results = self._translated()
        self._given = 0

    def _translated(self) -> Generator[Result, None, None]:
        with closing(self._translate(self._rows, self)) as results:
            for result in results:
                self._given += 1
                yield result

    def add(self, rows: Iterable[Row]) -> Translating[Result]:
        own, start = list(rows), len(self._rows)
        self._rows += own

        def take(journal: Store | None) -> Generator[Result, None, None]:
            self._journal = journal
            with suppress(DragomanError):  # A file that failed before its turn has left its results.
                list(itertools.islice(self._results, start - self._given))
            found = list(itertools.islice(self._results, len(own)))
            # An error ends the stream, and is the fault of one file alone.
            yield from found if len(found) == len(own) else self._translate(own, journal)

        return take

    def get(self, query: Query) -> Parts:
        return self._journal.get(query) if self._journal else []

    def put(self, results: Sequence[tuple[Query, Parts]]) -> None:
        if self._journal:
            self._journal.put(results)

    def close(self) -> None:
        self._results.close()
