"""The units of one translation memory in SQLite. A large file's index is kept in the user's cache."""

import hashlib
import itertools
import os
import re
import sqlite3
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from dragoman.corpus.readers import CorpusSpec, read_pairs
from dragoman.errors import DragomanError, warn
from dragoman.files.atomic import regular_file, replacing
from dragoman.files.tables import Languages, MissingLanguagesError
from dragoman.languages.codes import language_name
from dragoman.model_store.vocabulary import tidy
from dragoman.pipeline.lookup.index_files import index_folder, open_index, stamp_of
from dragoman.text.garbled import find_garbled

SMALLEST_CACHED = 1 << 18
"""In bytes. A smaller file is read anew at each start."""

_MOST_CANDIDATES = 30
_COMMON = 500  # A word in this many units.
_MOST_WORDS = 24
_TABLES = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE units (source TEXT, translation TEXT, source_hash INTEGER, shape_hash INTEGER);
CREATE TABLE about (memory BLOB, stamp TEXT, count INTEGER, digest TEXT);
CREATE VIRTUAL TABLE words USING fts5 (source, content = units, detail = none, columnsize = 0);
"""
_INDEXES = """
CREATE INDEX by_source ON units (source_hash);
CREATE INDEX by_shape ON units (shape_hash) WHERE shape_hash IS NOT NULL;
INSERT INTO words (words) VALUES ('rebuild');
"""


class MemoryIndex:
    """`shape` gives what the sources that can stand in for each other have in common."""

    def __init__(self, path: Path, languages: Languages, shape: Callable[[str], str]) -> None:
        self._path, self._languages, self._shape = path, languages, shape
        self._lock = threading.Lock()
        self._file: Path | None = None
        self._database = self._cached() or self._built(":memory:")
        weakref.finalize(self, self._database.close)
        [(self.count, self.digest)] = self._rows("SELECT count, digest FROM about")
        if not self.count:
            pair = " to ".join(language_name(code or "any language") for code in languages)
            warn(f"{path} holds no translations from {pair}, so it is not used.")

    def with_source(self, source: str) -> list[str]:
        """Its translations, in the file's order."""
        return [translation for found, translation in self._units("source", source) if found == source]

    def with_shape(self, shape: str) -> list[tuple[str, str]]:
        return self._units("shape", shape)

    def sharing_words(self, words: Sequence[str]) -> list[tuple[str, str]]:
        """The units that have most of these words, counting rare ones more."""
        longest = sorted(dict.fromkeys(filter(str.isalnum, words)), key=len, reverse=True)[:_MOST_WORDS]
        holders = "SELECT rowid FROM words WHERE words MATCH ? LIMIT ?"
        counts = {
            word: self._rows(f"SELECT count(*) FROM ({holders})", word, _COMMON)[0][0] for word in longest
        }
        rare = [word for word, count in counts.items() if 0 < count < _COMMON]
        common = [word for word, count in counts.items() if count == _COMMON]
        votes: Counter[int] = Counter()
        # A common word tells little alone, but a few of them together do.
        for phrase in [*rare, *(" ".join(common[start : start + 3]) for start in (0, 3) if common[start:])]:
            rows = self._rows(holders, phrase, _COMMON)
            votes.update({row: _COMMON // len(rows) for (row,) in rows})
        query = "SELECT source, translation FROM units WHERE rowid = ?"
        return [self._rows(query, row)[0] for row, _ in votes.most_common(_MOST_CANDIDATES)]

    def _units(self, column: str, text: str) -> list[tuple[str, str]]:
        query = f"SELECT source, translation FROM units WHERE {column}_hash = ? ORDER BY rowid LIMIT ?"
        return self._rows(query, _hash(text), _MOST_CANDIDATES)

    def _rows(self, query: str, *values: object) -> list:
        try:
            with self._lock:
                return self._database.execute(query, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise DragomanError(
                f"The index of {self._path} is damaged ({error}). Delete {self._file}, and run again."
            ) from error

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
            digest = hashlib.sha256()
            count = database.executemany("INSERT INTO units VALUES (?, ?, ?, ?)", self._read(digest)).rowcount
            database.execute("INSERT INTO about VALUES (?, ?, ?, ?)", (*about, count, digest.hexdigest()))
            database.executescript(_INDEXES)
        except sqlite3.Error as error:
            database.close()
            raise DragomanError(
                f"Cannot index {self._path} in {self._file or 'memory'}: {error}. "
                "Check that the disk has free space."
            ) from error
        return database

    def _read(self, digest: "hashlib._Hash") -> Iterator[tuple[str, str, int, int | None]]:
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
                digest.update(_bytes(source, translation))
                shape = self._shape(source)
                yield source, translation, _hash(source), None if shape == source else _hash(shape)
        if garbled:
            more = f" (and {len(garbled) - 1} more)" if len(garbled) > 1 else ""
            warn(f"{self._path}, line {garbled[0]}{more} has garbled text, so it is left out. Fix it.")


class AddedPairs:
    """Units that are in no file, with the methods of a `MemoryIndex`. The newest comes first."""

    def __init__(self, shape: Callable[[str], str]) -> None:
        self._shape = shape
        self._lock = threading.Lock()
        self._translations: dict[str, str] = {}
        self._by_shape: dict[str, list[str]] = {}
        self._by_word: dict[str, list[str]] = {}
        self.digest = ""

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._shape,), (self.pairs(), self.digest)

    def __setstate__(self, state: tuple[list[tuple[str, str]], str]) -> None:
        self.add(state[0])
        self.digest = state[1]

    @property
    def count(self) -> int:
        return len(self._translations)

    def pairs(self) -> list[tuple[str, str]]:
        with self._lock:
            return list(self._translations.items())

    def add(self, pairs: Iterable[tuple[str, str]]) -> None:
        units = [unit for unit in itertools.starmap(_unit, pairs) if all(unit)]
        with self._lock:
            for source, translation in units:
                is_new = source not in self._translations
                self._translations[source] = translation
                if is_new:
                    self._by_shape.setdefault(self._shape(source), []).append(source)
                    for word in set(re.findall(r"\w+", source.casefold())):
                        self._by_word.setdefault(word, []).append(source)
                self.digest = hashlib.sha256(self.digest.encode() + _bytes(source, translation)).hexdigest()

    def with_source(self, source: str) -> list[str]:
        return [self._translations[source]] if source in self._translations else []

    def with_shape(self, shape: str) -> list[tuple[str, str]]:
        sources = self._by_shape.get(shape, [])[: -_MOST_CANDIDATES - 1 : -1]
        return [(source, self._translations[source]) for source in sources]

    def sharing_words(self, words: Sequence[str]) -> list[tuple[str, str]]:
        votes: Counter[str] = Counter()
        for word in dict.fromkeys(words):
            sources = self._by_word.get(word, [])[-_COMMON:]
            votes.update({source: _COMMON // len(sources) for source in sources})
        return [(source, self._translations[source]) for source, _ in votes.most_common(_MOST_CANDIDATES)]


def _unit(source: str, translation: str) -> tuple[str, str]:
    return tidy(source), " ".join(filter(None, map(str.strip, re.split("[\r\n]", translation))))


def _bytes(source: str, translation: str) -> bytes:
    return f"{source}\n{translation}\n".encode(errors="surrogatepass")


def _hash(text: str) -> int:
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
