"""Writes that either happen whole or leave the old file as it was."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dragoman.errors import DragomanError

PARTIAL_SUFFIX = ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, and move it into place if the block succeeds."""
    target = path.resolve()  # A symbolic link keeps pointing at the new content.
    scratch = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}{PARTIAL_SUFFIX}")
    try:
        yield scratch
        with scratch.open("rb") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except OSError as error:
        raise DragomanError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Check that its folder exists, is writable and has free space."
        ) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
