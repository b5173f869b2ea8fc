"""What an unfinished job has translated, kept so that the same command goes on from there."""

import dataclasses
import hashlib
import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from dragoman.errors import warn
from dragoman.pipeline.alignment.links import WordAlignment
from dragoman.pipeline.lookup.cache import Query
from dragoman.pipeline.results import Alternative, NearMatch, Notice, Parts, SentenceResult

if TYPE_CHECKING:
    import sqlite3

T = TypeVar("T")
J = TypeVar("J", bound="JournalFile")

SUFFIX = ".journal"
SECONDS_BETWEEN_WRITES = 1.0


def journal_beside(output: Path, identity: object) -> AbstractContextManager["Journal"]:
    """It stays only if the block fails. `identity` names the models, memory and settings of its entries."""
    return kept_on_failure(Journal(path_beside(output), identity))


def path_beside(output: Path) -> Path:
    return output.with_name(f".{output.name[:100]}{SUFFIX}")


@contextmanager
def kept_on_failure(journal: J) -> Iterator[J]:
    try:
        yield journal
    except BaseException:
        journal.close()
        raise
    journal.discard()


class JournalFile:
    """JSON values by key, in an SQLite file that only its owner can read. The first write makes it."""

    TABLE: str

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.Lock()  # The engine's thread records, and the caller's closes.
        self._database: sqlite3.Connection | None = None
        self._closed = False
        self._resumes = _is_ours(path)

    def read(self, key: bytes, restore: Callable[[Any], T]) -> T | None:
        if not self._resumes:
            return None
        with self._connected() as database:
            select = f"SELECT parts FROM {self.TABLE} WHERE key = ?"
            for (value,) in database.execute(select, [key]) if database else ():
                return restore(json.loads(value))
        return None

    def write(self, entries: Iterable[tuple[bytes, object]]) -> None:
        if rows := [(key, json.dumps(value)) for key, value in entries]:
            with self._connected() as database:
                if database:
                    database.executemany(f"INSERT OR REPLACE INTO {self.TABLE} VALUES (?, ?)", rows)
                    database.commit()

    def close(self) -> None:
        self._disconnect()

    def discard(self) -> None:
        self._disconnect()
        for path in (self._path, self._path.with_name(f"{self._path.name}-journal")):
            with suppress(OSError):
                path.unlink()

    @contextmanager
    def _connected(self) -> Iterator["sqlite3.Connection | None"]:
        """None once it is closed. A journal that fails is given up, since the job itself can go on."""
        import sqlite3

        with self._lock:
            try:
                if not (self._database or self._closed):
                    if not self._resumes:
                        os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
                    self._database = sqlite3.connect(self._path, check_same_thread=False)
                    self._database.execute("PRAGMA synchronous = OFF")
                    self._database.execute(
                        f"CREATE TABLE IF NOT EXISTS {self.TABLE} (key PRIMARY KEY, parts)"
                    )
            except (OSError, sqlite3.Error) as error:
                self._give_up(error)
            try:
                yield None if self._closed else self._database
            except (sqlite3.Error, ValueError, TypeError, KeyError) as error:
                self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        self._closed = True
        warn(f"Cannot use {self._path} ({error}), so this job cannot be resumed if it is interrupted.")

    def _disconnect(self) -> None:
        with self._lock:
            self._closed = True
            if self._database:
                self._database.close()


class Journal(JournalFile):
    """Of sentences. A job that is over within a second never makes its file."""

    TABLE = "sentences"

    def __init__(self, path: Path, identity: object) -> None:
        super().__init__(path)
        self._identity = identity
        self._waiting: list[tuple[Query, Parts]] = []
        self._written_at = time.monotonic()

    def get(self, query: Query) -> Parts:
        """Empty for a sentence that it does not hold."""
        return (self.read(self._key(query), _parts) or []) if self._resumes else []

    def put(self, results: Sequence[tuple[Query, Parts]]) -> None:
        self._waiting += results
        if time.monotonic() - self._written_at >= SECONDS_BETWEEN_WRITES:
            self._write()

    def close(self) -> None:
        if self._database:
            self._write()
        super().close()

    def _write(self) -> None:
        waiting, self._waiting, self._written_at = self._waiting, [], time.monotonic()
        self.write(
            (self._key(query), [[*place, *_values(result)] for place, result in parts])
            for query, parts in waiting
        )

    def _key(self, query: Query) -> bytes:
        described = (self._identity, query.sentence, query.align, query.options.prefix)
        return hashlib.sha256(ascii(described).encode()).digest()[:16]


def _is_ours(path: Path) -> bool:
    """In a shared folder, someone else's file of this name must neither be believed nor be written to."""
    try:
        return not path.is_symlink() and path.stat().st_uid == os.geteuid()
    except OSError:
        return False


def _values(result: SentenceResult) -> list[object]:
    alignment = result.alignment
    return [
        result.translation,
        result.confidence,
        [dataclasses.astuple(notice) for notice in result.warnings],
        [dataclasses.astuple(alternative) for alternative in result.alternatives],
        result.copied,
        (alignment.source, alignment.target, alignment.shares.tobytes().hex()) if alignment else None,
        [(pair.source, pair.translation, pair.similarity) for pair in result.steered_by],
    ]


def _parts(stored: list) -> Parts:
    return [((start, end), _result(*values)) for start, end, *values in stored]


def _result(
    translation: str,
    confidence: float,
    warnings: list,
    alternatives: list,
    copied: list,
    aligned: Any,
    steered_by: Sequence[list] = (),
) -> SentenceResult:
    alignment = None
    if aligned:
        source, target = (list(map(tuple, words)) for words in aligned[:2])
        shares = np.frombuffer(bytes.fromhex(aligned[2]), np.float32).reshape(len(target), len(source))
        alignment = WordAlignment(source, target, shares)
    return SentenceResult(
        translation,
        confidence,
        tuple(Notice(*each) for each in warnings),
        tuple(Alternative(*each) for each in alternatives),
        tuple((tuple(source), tuple(target)) for source, target in copied),
        alignment,
        steered_by=tuple(NearMatch(*each) for each in steered_by),
    )
