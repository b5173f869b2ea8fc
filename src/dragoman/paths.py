"""Paths as callers give them, and what identifies a file's content."""

import hashlib
import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

PathLike = str | os.PathLike[str]
Name = TypeVar("Name", bound=PathLike)

_COARSEST_CLOCK = 2.0  # Seconds, on FAT.


def one_or_many(names: Name | Iterable[Name]) -> list[Name]:
    """Public functions take a lone path or name where they take several."""
    return [names] if isinstance(names, str | os.PathLike) else list(names)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_version(status: os.stat_result, *, strict: bool = False) -> tuple[int, ...]:
    """A value that changes when the file is written to, and that a faithful copy keeps.

    A `strict` one changes even if the writer puts the old time back, but also with the file's mode or name.
    """
    version = status.st_size, status.st_mtime_ns
    return (*version, status.st_ctime_ns) if strict else version


def is_version_reliable(status: os.stat_result) -> bool:
    """Not just after a write: another within one tick of the file system's clock would not change it."""
    return abs(time.time() - status.st_ctime) > _COARSEST_CLOCK
