"""The units of one translation memory in SQLite. A large file's index is kept in the user's cache."""

import hashlib
import itertools
import os
import re
import sqlite3
import threading
import weakref
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from dragoman.corpus.readers import CorpusSpec, read_pairs
from dragoman.errors import DragomanError, warn
from dragoman.files.atomic import regular_file, replacing
from dragoman.files.tables import Languages, MissingLanguagesError
from dragoman.languages.codes import language_name
from dragoman.model_store.vocabulary import tidy
from dragoman.pipeline.lookup.cache import Caches
from dragoman.pipeline.lookup.index_files import checked, index_folder, open_index, stamp_of, with_checksum
from dragoman.pipeline.lookup.similar import (
    LENGTH_BITS,
    LONGEST_LIST,
    Unit,
    drops_title_case,
    entry,
    sentence_pairs,
    unit_of,
)
from dragoman.pipeline.lookup.variables import shape_of, variables_of
from dragoman.text.garbled import find_garbled

SMALLEST_CACHED = 1 << 18
"""In bytes. A smaller file is read anew at each start."""

_MOST_CANDIDATES = 30
_UNITS_KEPT = 20_000
_PAIR = "id, source, translation, checksum"
_TABLES = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE units (
    id INTEGER PRIMARY KEY, source TEXT, translation TEXT, checksum INTEGER,
    source_hash INTEGER, shape_hash INTEGER
);
CREATE TABLE about (
    memory BLOB, stamp TEXT, count INTEGER, digest TEXT, sentence_case INTEGER, checksum INTEGER
);
CREATE TABLE words (word TEXT PRIMARY KEY, count INTEGER, entries BLOB, checksum INTEGER) WITHOUT ROWID;
"""
_INDEXES = """
CREATE INDEX by_source ON units (source_hash);
CREATE INDEX by_shape ON units (shape_hash) WHERE shape_hash IS NOT NULL;
"""


class MemoryIndex:
    """Each row ends in a checksum. An index that fails one is built again."""

    def __init__(self, path: Path, languages: Languages) -> None:
        self._path, self._languages = path, languages
        self._lock = threading.Lock()
        self._file: Path | None = None
        self._recent: dict[int, Unit] = {}
        self.count, self.digest, self.sentence_case = 0, "", 0
        self.caches = Caches()
        self._open()
        if not self.count:
            pair = " to ".join(language_name(code or "any language") for code in languages)
            warn(f"{path} holds no translations from {pair}, so it is not used.", "memory")

    def with_source(self, source: str) -> list[str]:
        """Its translations, in the file's order."""
        return [translation for found, translation in self._units("source", source) if found == source]

    def with_shape(self, shape: str) -> list[tuple[str, str]]:
        return self._units("shape", shape)

    def lists(self, words: Sequence[str]) -> dict[str, tuple[int, bytes]]:
        query = f"SELECT * FROM words WHERE word IN ({_marks(words)})"
        return {word: (count, entries) for word, count, entries in self._rows(query, *words)}

    def units(self, rows: Sequence[int]) -> list[Unit]:
        found = {row: self._recent.get(row) for row in rows}
        if missing := [row for row, unit in found.items() if unit is None]:
            query = f"SELECT {_PAIR} FROM units WHERE id IN ({_marks(missing)})"
            read = {row: unit_of(*pair) for row, *pair in self._rows(query, *missing)}
            if len(self._recent) > _UNITS_KEPT:
                self._recent = {}
            self._recent |= read
            found |= read
        return list(filter(None, found.values()))

    def _units(self, column: str, text: str) -> list[tuple[str, str]]:
        query = f"SELECT {_PAIR} FROM units WHERE {column}_hash = ? ORDER BY id LIMIT ?"
        return [row[1:] for row in self._rows(query, _hash(text), _MOST_CANDIDATES)]

    def _rows(self, query: str, *values: object) -> list:
        with self._lock:
            try:
                return checked(self._database.execute(query, values))
            except (sqlite3.DatabaseError, ValueError):
                if not self._file:
                    raise
            self._database.close()  # Damage deep in the file shows only when that part is read.
            with suppress(OSError):
                self._file.unlink()
            self._open()
            return checked(self._database.execute(query, values))

    def _open(self) -> None:
        is_stuck = self._file and self._file.exists()  # It is damaged, and could not be deleted.
        self._database = (None if is_stuck else self._cached()) or self._built(":memory:")
        self._recent = {}
        weakref.finalize(self, self._database.close)
        about = self._database.execute("SELECT count, digest, sentence_case FROM about").fetchone()
        self.count, self.digest, self.sentence_case = about

    def _cached(self) -> sqlite3.Connection | None:
        """None for a small file or a pipe, and where the cache cannot be written."""
        status = regular_file(self._path)
        if not status or status.st_size < SMALLEST_CACHED or not os.access(self._path, os.R_OK):
            return None
        name = _hash(f"{self._path.resolve()} {self._languages}") % (1 << 64)
        self._file = index_folder() / f"{name:016x}.sqlite"
        if database := open_index(self._file):
            return database
        with suppress(OSError):
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(self._file.parent, os.W_OK):
            return None
        with replacing(self._file, private=True) as scratch:
            # SQLite's own locks would, on some systems, collide with that of the partial file.
            self._built(f"{scratch.as_uri()}?nolock=1").close()
        return open_index(self._file)

    def _built(self, address: str) -> sqlite3.Connection:
        about = bytes(self._path.resolve()), stamp_of(self._path)
        database = sqlite3.connect(address, uri=True, check_same_thread=False)
        try:
            database.executescript(_TABLES)
            contents = _Contents()
            database.executemany("INSERT INTO units VALUES (?, ?, ?, ?, ?, ?)", contents.units(self._read()))
            database.executemany(
                "INSERT INTO words VALUES (?, ?, ?, ?)", map(with_checksum, contents.words())
            )
            summary = contents.count, contents.digest.hexdigest(), contents.sentence_case
            database.execute("INSERT INTO about VALUES (?, ?, ?, ?, ?, ?)", with_checksum((*about, *summary)))
            database.executescript(_INDEXES)
        except sqlite3.Error as error:
            database.close()
            raise DragomanError(
                f"Cannot index {self._path} in {self._file or 'memory'}: {error}. "
                "Check that the disk has free space."
            ) from error
        return database

    def _read(self) -> Iterator[tuple[str, str]]:
        try:
            pairs = read_pairs(CorpusSpec(str(self._path)), self._languages, as_memory=True).pairs
        except MissingLanguagesError:
            return
        garbled = []
        for pair in pairs:
            if pair.ragged:
                raise DragomanError(
                    f"{self._path}, line {pair.line} has a cell too many. "
                    "Put a text that holds the separator in quotation marks."
                )
            if find_garbled(pair.source) or find_garbled(pair.target):
                garbled.append(pair.line)
                continue
            source, translation = _unit(pair.source, pair.target)
            if source and translation:
                yield source, translation
        if garbled:
            more = f" (and {len(garbled) - 1} more)" if len(garbled) > 1 else ""
            warn(
                f"{self._path}, line {garbled[0]}{more} has garbled text, so it is left out. Fix it.",
                "memory",
            )


class _Contents:
    """The rows of a new index, and its totals once those have been taken."""

    def __init__(self) -> None:
        self._entries: defaultdict[str, array[int]] = defaultdict(partial(array, "I"))
        self.count = self.sentence_case = 0
        self.digest = hashlib.sha256()

    def units(self, pairs: Iterable[tuple[str, str]]) -> Iterator[tuple[object, ...]]:
        """A paragraph is found whole by its text. Its sentences follow it, and are found by words."""
        row, seen = 0, set()
        for source, translation in pairs:
            self.count += 1
            self.digest.update(_bytes(source, translation))
            shape, source_hash = _shape(source), _hash(source)
            shape_hash, row = None if shape == source else _hash(shape), row + 1
            yield *with_checksum((row, source, translation)), source_hash, shape_hash
            if source_hash in seen:  # Only a source's first translation is ever used.
                continue
            seen.add(source_hash)
            sentences = sentence_pairs(source, translation)
            for pair in sentences:
                if len(sentences) > 1:
                    row += 1
                    yield *with_checksum((row, *pair)), None, None
                words = unit_of(*pair).words
                self.sentence_case += drops_title_case(*pair)
                each = entry(row, words)
                for word in words:
                    self._entries[word].append(each)

    def words(self) -> Iterator[tuple[str, int, bytes]]:
        """A common word keeps the entries of its shortest units."""
        for word in sorted(self._entries):
            entries = np.frombuffer(self._entries[word], np.uint32)
            count = len(entries)
            if count > LONGEST_LIST:
                entries = entries[np.argsort(entries % (1 << LENGTH_BITS), kind="stable")[:LONGEST_LIST]]
            yield word, count, entries.tobytes()


class AddedPairs:
    """Units that are in no file, with the methods of a `MemoryIndex`. The newest comes first."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # Of writers. Readers only take steps that are whole in themselves.
        self._history: list[tuple[str, str]] = []
        self._translations: dict[str, str] = {}
        self._by_shape: dict[str, list[str]] = {}
        self._units: list[Unit] = []
        self._row_of: dict[str, int] = {}
        self._entries: dict[str, array[int]] = {}
        self.count = self.sentence_case = 0
        self.digest = ""
        self.caches = Caches()

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (), self._history[:]

    def add(self, pairs: Iterable[tuple[str, str]]) -> None:
        units = [unit for unit in itertools.starmap(_unit, pairs) if all(unit)]
        with self._lock:
            for source, translation in units:
                if self._translations.get(source) != translation:
                    self._add(source, translation)

    __setstate__ = add

    def _add(self, source: str, translation: str) -> None:
        before = self._translations.get(source)
        self._translations[source] = translation
        if before is None:
            self._by_shape.setdefault(_shape(source), []).append(source)
        for sentence, withdrawn in sentence_pairs(source, before) if before else ():
            row = self._row_of[sentence]
            if self._units[row].translation == withdrawn:
                self._units[row] = self._units[row]._replace(translation="")
        for pair in sentence_pairs(source, translation):
            self._add_unit(unit_of(*pair))
        self._history.append((source, translation))
        self.count = len(self._translations)
        self.digest = hashlib.sha256(self.digest.encode() + _bytes(source, translation)).hexdigest()

    def _add_unit(self, unit: Unit) -> None:
        row = self._row_of.setdefault(unit.source, len(self._units))
        if row < len(self._units):
            self._units[row] = unit
            return
        self._units.append(unit)
        self.sentence_case += drops_title_case(unit.source, unit.translation)
        for word in unit.words:
            self._entries.setdefault(word, array("I")).append(entry(row, unit.words))

    def with_source(self, source: str) -> list[str]:
        return [self._translations[source]] if source in self._translations else []

    def with_shape(self, shape: str) -> list[tuple[str, str]]:
        sources = self._by_shape.get(shape, [])[: -_MOST_CANDIDATES - 1 : -1]
        return [(source, self._translations[source]) for source in sources]

    def lists(self, words: Sequence[str]) -> dict[str, tuple[int, bytes]]:
        found = ((word, self._entries.get(word)) for word in words)
        return {word: (len(each), each[: -LONGEST_LIST - 1 : -1].tobytes()) for word, each in found if each}

    def units(self, rows: Sequence[int]) -> list[Unit]:
        return [unit for unit in map(self._units.__getitem__, rows) if unit.translation]


def _shape(source: str) -> str:
    return shape_of(source, variables_of(source))


def _marks(values: Sequence[object]) -> str:
    return ",".join("?" * len(values))


def _unit(source: str, translation: str) -> tuple[str, str]:
    return tidy(source), " ".join(filter(None, map(str.strip, re.split("[\r\n]", translation))))


def _bytes(source: str, translation: str) -> bytes:
    return f"{source}\n{translation}\n".encode(errors="surrogatepass")


def _hash(text: str) -> int:
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
