"""Remembers which targets were found up to date, so that the next run need not parse them.

The lock file cannot: a digest of a whole file would change with every branch that touches the file.
"""

import functools
import hashlib
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dragoman.cache_folder import cache_folder
from dragoman.errors import DragomanError
from dragoman.files import atomic
from dragoman.workflows.sync.records import TargetRecord, digest


class Settled:
    """A cache: it holds only digests, and a run that cannot use it is only slower."""

    def __init__(self, folder: Path) -> None:
        self._path = cache_folder() / "sync" / digest(os.fsencode(folder.resolve()))
        self._states: dict[str, str] = {}
        with suppress(OSError, ValueError):
            self._states = dict(line.split() for line in self._path.read_text().splitlines())
        self._saved = dict(self._states)

    def holds(self, target: tuple[str, str], files: tuple[str | None, ...], record: TargetRecord) -> bool:
        """`target` is its language and name, and `files` are the digests of its source and of itself."""
        known = self._states.get(digest(ascii(target)))
        return known is not None and known == _state(files, record)

    def add(self, target: tuple[str, str], files: tuple[str | None, ...], record: TargetRecord) -> None:
        self._states[digest(ascii(target))] = _state(files, record)

    def save(self) -> None:
        if self._states != self._saved:
            with suppress(OSError, DragomanError):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with atomic.replacing(self._path, private=True) as scratch:
                    scratch.write_text("".join(f"{name} {state}\n" for name, state in self._states.items()))


def _state(files: tuple[str | None, ...], record: TargetRecord) -> str:
    described = _installation(), files, replace(record, passages=()), list(map(tuple, record.passages))
    return hashlib.sha256(ascii(described).encode()).hexdigest()[:32]


@functools.cache
def _installation() -> tuple[str, int]:
    """Another may have other rules, even if it has the same version."""
    return __file__, max(each.stat().st_mtime_ns for each in Path(__file__).parent.rglob("*.py"))
