"""Clients' glossaries, in SQLite. This is saved data: every later release must read each earlier format.

Each call has its own connection and is one transaction, so threads and servers may share the file.
"""

import functools
import json
import os
import re
import sqlite3
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from platformdirs import user_data_path
from starlette.exceptions import HTTPException

from dragoman.cache_folder import user_folder
from dragoman.errors import LOGGER, DragomanError, warn
from dragoman.languages.codes import language_fit
from dragoman.pipeline.lookup.glossary import Glossary
from dragoman.server.pairs import LanguagePair, from_to

FILE = "glossaries.sqlite"
FORMAT = 1
MOST_GLOSSARIES = 1000
MOST_DICTIONARIES = 200
MOST_ENTRIES = 20_000
MOST_BYTES = 256 << 20
QUOTA_EXCEEDED = 456
PAGE_ID = "00000000-0000-4000-8000-000000000001"

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_TABLES = (
    "CREATE TABLE glossaries (id TEXT PRIMARY KEY, name TEXT NOT NULL, created TEXT NOT NULL)",
    """CREATE TABLE dictionaries (
        revision TEXT PRIMARY KEY,
        glossary TEXT NOT NULL REFERENCES glossaries ON DELETE CASCADE,
        source TEXT NOT NULL,
        target TEXT NOT NULL,
        count INTEGER NOT NULL,
        entries TEXT NOT NULL,
        UNIQUE (glossary, source, target)
    )""",
)

Terms = dict[str, str]
Dictionaries = Mapping[LanguagePair, Terms]


@dataclass(frozen=True)
class StoredGlossary:
    id: str
    name: str
    created: str
    """In ISO 8601."""
    counts: dict[LanguagePair, int]
    """How many entries each of its dictionaries has."""


class GlossaryStore:
    """Its calls wait for the disk, so they belong on a thread. The file is made for the first glossary."""

    def __init__(self, folder: Path | None) -> None:
        self._path = (folder or user_folder(user_data_path)) / FILE
        self._built = functools.lru_cache(16)(self._build)
        self._is_usable = False
        try:
            with self._connect(writing=folder is not None):
                self._is_usable = True
        except (OSError, sqlite3.Error) as error:
            warn(self._explain(error), "glossary")

    @property
    def is_absent(self) -> bool:
        """Whether no glossary has ever been stored. This call alone needs no thread."""
        return not os.path.exists(self._path)  # noqa: PTH110 - Path's own raises where it may not look.

    def create(self, name: str, dictionaries: Dictionaries) -> StoredGlossary:
        with self._transaction(writing=True) as database:
            return _write(database, _insert(database, str(uuid.uuid4()), name), dictionaries)

    def all(self) -> list[StoredGlossary]:
        with self._transaction() as database:
            ids = database.execute("SELECT id FROM glossaries ORDER BY rowid").fetchall()
            return [_describe(database, id) for (id,) in ids]

    def describe(self, id: str) -> StoredGlossary:
        with self._transaction() as database:
            return _describe(database, id)

    def entries(self, id: str, pair: LanguagePair) -> Terms:
        with self._transaction() as database:
            return _entries(database, _revision(database, id, pair))

    def edit(self, id: str, name: str | None, additions: Dictionaries) -> StoredGlossary:
        """The additions join the entries that are there, and replace those for the same terms."""
        with self._transaction(writing=True) as database:
            present = _describe(database, id).counts
            if name:
                database.execute("UPDATE glossaries SET name = ? WHERE id = ?", (name, id))
            merged = {
                pair: _entries(database, _revision(database, id, pair)) | terms if pair in present else terms
                for pair, terms in additions.items()
            }
            return _write(database, id, merged)

    def replace(self, id: str, dictionaries: Dictionaries) -> None:
        with self._transaction(writing=True) as database:
            _describe(database, id)
            _write(database, id, dictionaries)

    def delete(self, id: str, pair: LanguagePair | None = None) -> None:
        """The glossary, or only one of its dictionaries."""
        with self._transaction(writing=True) as database:
            if pair:
                database.execute(
                    "DELETE FROM dictionaries WHERE revision = ?", (_revision(database, id, pair),)
                )
            else:
                database.execute("DELETE FROM glossaries WHERE id = ?", (_describe(database, id).id,))
        self._built.cache_clear()

    def for_translating(self, ids: Sequence[str], source: str, target: str) -> Glossary:
        """Of each glossary, the dictionary that fits the languages best. The first one with a term wins."""

        def fit(pair: LanguagePair) -> tuple[int, int]:
            return language_fit(target, pair[1]), language_fit(source, pair[0])

        revisions = []
        with self._transaction() as database:
            for id in ids:
                fitting = [pair for pair in _describe(database, id).counts if all(fit(pair))]
                if not fitting:
                    raise DragomanError(f"The glossary {id} has no dictionary {from_to(source, target)}.")
                revisions.append(_revision(database, id, max(fitting, key=fit)))
        return self._built(tuple(revisions))

    def page_terms(self, pair: LanguagePair, add: Mapping[str, str], remove: Collection[str]) -> Terms:
        """The page's terms are an ordinary glossary with a fixed id, made for the first of them."""
        is_change = bool(add or remove)
        if not (is_change or self._is_usable):
            return {}
        check_terms(add)
        with self._transaction(writing=is_change) as database:
            revision = _find_revision(database, PAGE_ID, pair)
            terms = _entries(database, revision) if revision else {}
            for term in remove:
                terms.pop(term, None)
            terms |= add
            if is_change and terms:
                if not database.execute("SELECT 1 FROM glossaries WHERE id = ?", (PAGE_ID,)).fetchone():
                    _insert(database, PAGE_ID, "Page")
                _write(database, PAGE_ID, {pair: terms})
            elif is_change:
                database.execute("DELETE FROM dictionaries WHERE revision = ?", (revision,))
        return terms

    def page_glossary(self, pair: LanguagePair) -> Glossary | None:
        if not self._is_usable:
            return None
        with self._transaction() as database:
            revision = _find_revision(database, PAGE_ID, pair)
        return self._built((revision,)) if revision else None

    def _build(self, revisions: tuple[str, ...]) -> Glossary:
        terms: Terms = {}
        with self._transaction() as database:
            for revision in reversed(revisions):
                terms |= _entries(database, revision)
        return Glossary(terms)

    @contextmanager
    def _transaction(self, writing: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            with self._connect(writing) as database:
                yield database
        except (OSError, sqlite3.Error) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
                raise HTTPException(
                    QUOTA_EXCEEDED, "There is no room for more entries. Delete some."
                ) from None
            LOGGER.error(self._explain(error))
            raise HTTPException(503, "This server cannot keep glossaries. Its log says why.") from None

    @contextmanager
    def _connect(self, writing: bool) -> Iterator[sqlite3.Connection]:
        if writing and not self._path.exists():
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
        place = self._path if self._path.exists() else ":memory:"
        with closing(sqlite3.connect(place, timeout=10, isolation_level=None)) as database:
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("PRAGMA secure_delete = ON")
            pages = MOST_BYTES // database.execute("PRAGMA page_size").fetchone()[0]
            database.execute(f"PRAGMA max_page_count = {pages}")
            database.execute("BEGIN IMMEDIATE" if writing or not _format(database) else "BEGIN")
            found = _format(database)
            if found > FORMAT:
                raise sqlite3.DatabaseError(f"it has format {found}, from a later release of Dragoman")
            if not found:
                for statement in (*_TABLES, f"PRAGMA user_version = {FORMAT}"):
                    database.execute(statement)
            yield database
            database.execute("COMMIT")

    def _explain(self, error: Exception) -> str:
        reason = getattr(error, "strerror", None) or error
        return f"Glossaries cannot be kept in {self._path}: {reason}. Name another folder with --data."


def check_terms(terms: Mapping[str, str]) -> None:
    """Refuses what could not be used, or not be given back as TSV."""
    Glossary(terms)
    for term, translation in terms.items():
        if _CONTROL.search(term + translation):
            raise DragomanError(
                f"The glossary's entry for {term[:40]!r} holds a control character. Take it out."
            )


def _insert(database: sqlite3.Connection, id: str, name: str) -> str:
    if database.execute("SELECT count(*) FROM glossaries").fetchone()[0] >= MOST_GLOSSARIES:
        raise HTTPException(
            QUOTA_EXCEEDED, f"Too many glossaries: {MOST_GLOSSARIES:,} is the limit. Delete one."
        )
    now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    database.execute("INSERT INTO glossaries VALUES (?, ?, ?)", (id, name, now))
    return id


def _format(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]


def _describe(database: sqlite3.Connection, id: str) -> StoredGlossary:
    row = database.execute("SELECT id, name, created FROM glossaries WHERE id = ?", (id,)).fetchone()
    if row is None:
        raise HTTPException(404, "There is no such glossary.")
    rows = database.execute("SELECT source, target, count FROM dictionaries WHERE glossary = ?", (id,))
    return StoredGlossary(row[0], row[1], row[2], {(source, target): count for source, target, count in rows})


def _find_revision(database: sqlite3.Connection, id: str, pair: LanguagePair) -> str | None:
    """The name of a dictionary as it stands. Each change gives it another."""
    query = "SELECT revision FROM dictionaries WHERE glossary = ? AND source = ? AND target = ?"
    row = database.execute(query, (id, *pair)).fetchone()
    return row[0] if row else None


def _revision(database: sqlite3.Connection, id: str, pair: LanguagePair) -> str:
    revision = _find_revision(database, id, pair)
    if revision is None:
        _describe(database, id)
        raise HTTPException(404, f"The glossary has no dictionary {from_to(*pair)}.")
    return revision


def _entries(database: sqlite3.Connection, revision: str) -> Terms:
    row = database.execute("SELECT entries FROM dictionaries WHERE revision = ?", (revision,)).fetchone()
    if row is None:
        raise HTTPException(429, "The glossary has just been changed. Try again.", {"Retry-After": "1"})
    return json.loads(row[0])


def _write(database: sqlite3.Connection, id: str, dictionaries: Dictionaries) -> StoredGlossary:
    for pair, terms in dictionaries.items():
        if len(terms) > MOST_ENTRIES:
            raise DragomanError(f"A dictionary may have {MOST_ENTRIES:,} entries, and not {len(terms):,}.")
        row = uuid.uuid4().hex, id, *pair, len(terms), json.dumps(terms, ensure_ascii=False)
        database.execute("REPLACE INTO dictionaries VALUES (?, ?, ?, ?, ?, ?)", row)
    stored = _describe(database, id)
    if len(stored.counts) > MOST_DICTIONARIES:
        raise DragomanError(f"A glossary may have {MOST_DICTIONARIES} dictionaries. Start another.")
    return stored
