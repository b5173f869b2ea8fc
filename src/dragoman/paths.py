"""Paths as callers give them, and what identifies a file's content."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

PathLike = str | os.PathLike[str]
Name = TypeVar("Name", bound=PathLike)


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
