"""Keeps the few things that were costly to make, for callers who ask for the same again and again."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from dragoman.files.atomic import regular_file
from dragoman.paths import PathLike, file_digest, file_version, is_version_reliable

T = TypeVar("T")


class _Kept(NamedTuple):
    key: object
    version: object
    value: Any


class Recent:
    """The `most` values that were used last. Its pickle is empty.

    Each change is one assignment, so no lock can be left held by a fork or by Ctrl-C. At worst, two threads
    make the same value.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._kept: tuple[_Kept, ...] = ()

    def __reduce__(self) -> tuple[object, ...]:
        return Recent, (self._most,)

    def get(self, key: object, version: object, make: Callable[[], T]) -> T:
        """The value that was made for an equal key and version. One of another version gives way."""
        kept = self._kept
        found = next((each for each in kept if each.key == key), None)
        others = tuple(each for each in kept if each is not found)
        if found is None or found.version != version:
            found = _Kept(key, version, make())
        self._kept = (found, *others)[: self._most]
        return found.value


class ReadOnce(Recent):
    """For one job, all of whose files get the same glossary and memory, even if those come through a pipe."""

    def __init__(self, recent: Recent | None) -> None:
        super().__init__(sys.maxsize)
        self._recent = recent

    def get(self, key: object, version: object, make: Callable[[], T]) -> T:
        recent = self._recent
        return super().get(key, None, lambda: recent.get(key, version, make) if recent else make())


def content_version(path: PathLike) -> object:
    """It changes when the file's content may have. For a pipe or a missing file it is never the same."""
    status = regular_file(Path(path))
    if status is None:
        return object()
    version = status.st_dev, status.st_ino, file_version(status, strict=True)
    if is_version_reliable(status):
        return version
    try:
        return version, file_digest(Path(path))
    except OSError:
        return object()
