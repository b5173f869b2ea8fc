"""One process at a time. The system frees a lock however its holder ends."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dragoman.errors import DragomanError


@contextmanager
def locked(lock_file: Path, refusal: str | None = None) -> Iterator[None]:
    """Waits for another holder, unless `refusal` gives an error to raise instead. Makes the file's folder."""
    from filelock import FileLock, Timeout  # It brings asyncio along, which translating does not need.

    lock_file.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(lock_file).acquire(blocking=refusal is None)
    except Timeout as error:
        raise DragomanError(refusal) from error
    with lock:
        yield


@contextmanager
def locked_folder(folder: Path, before_waiting: Callable[[], object]) -> Iterator[None]:
    """For a user's own folder, where a file of ours would end up in git. filelock cannot lock a folder."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            before_waiting()
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
