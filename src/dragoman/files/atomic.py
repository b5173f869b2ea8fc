"""Safe writes: a file is written whole or left as it was, and a pipe or a device is never replaced."""

import errno
import glob
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from dragoman.errors import DragomanError

PARTIAL_SUFFIX = ".partial"
_STANDARD_INPUT, _STANDARD_OUTPUT = 0, 1


def scratch_beside(path: Path) -> Path:
    """A new, hidden name under which to write what is to become `path`."""
    return path.with_name(f".{_short_name(path)}.{os.urandom(4).hex()}{PARTIAL_SUFFIX}")


def _short_name(path: Path) -> str:
    """File systems limit a name's bytes, and a character may take four."""
    return os.fsencode(path.name)[:100].decode(errors="ignore")


def write_scratch(scratch: Path, content: bytes | Path, like: Path) -> None:
    """For a caller that must do the renaming itself. A path as `content` is copied.

    The file gets the permissions of `like` before it gets any text, and its owner may always write.
    """
    mode = like.stat().st_mode & 0o777 | 0o200
    with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        if isinstance(content, Path):
            with content.open("rb") as original:
                shutil.copyfileobj(original, file)
        else:
            file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, and move it into place if the block succeeds."""
    target = Path(os.path.realpath(path))  # A symbolic link keeps pointing at the new content.
    scratch = scratch_beside(target)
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


def regular_file(place: Path | int) -> os.stat_result | None:
    """The status of a path or a descriptor, unless it is absent, a pipe or a device."""
    try:
        status = os.stat(place)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def is_same_file(input: Path | None, output: Path | None) -> bool:
    """By any name or link. None is standard input or output, which the shell may have tied to a file."""
    read, written = regular_file(input or _STANDARD_INPUT), regular_file(output or _STANDARD_OUTPUT)
    return bool(read and written and os.path.samestat(read, written))


def check_writable(path: Path) -> None:
    """Fails now if the write would fail after the work."""
    try:
        if path.is_symlink() and Path(os.path.realpath(path)).is_symlink():
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        if path.is_dir():
            raise DragomanError(f"Cannot write {path}: it is a folder. Name a file in it.")
        if path.exists() and not os.access(path, os.W_OK):
            raise DragomanError(f"Cannot write {path}: it is read-only. Name another file.")
        if not is_stream(path):
            tempfile.TemporaryFile(dir=os.path.dirname(os.path.realpath(path))).close()  # noqa: PTH120
    except OSError as error:
        raise DragomanError(
            f"Cannot write {path}: {error.strerror or error}. Check that its folder exists and is writable."
        ) from error


def is_stream(path: Path) -> bool:
    """Renaming a file over /dev/null or a named pipe would destroy it."""
    return path.exists() and (not path.is_file() or path.parent in (Path("/dev"), Path("/dev/fd")))


@contextmanager
def writing(path: Path | None) -> Iterator[Callable[[bytes], object]]:
    """A function that writes to `path`, or to standard output for None. A stream gets each write at once."""
    if path is None:
        sys.stdout.flush()
        yield lambda data: _write_all(sys.stdout.buffer, data)
    elif is_stream(path):
        with path.open("ab") as stream:
            yield lambda data: _write_all(stream, data)
    else:
        with replacing(path) as scratch, scratch.open("xb") as file:
            usual_mode = scratch.stat().st_mode
            with suppress(OSError):  # Some file systems have no modes.
                scratch.chmod(0o600)  # A kill would leave it behind, and the text may be private.
            yield file.write
            with suppress(OSError):
                scratch.chmod(usual_mode)


def remove_partials(path: Path) -> None:
    """What killed processes left of their attempts to write `path`."""
    target = Path(os.path.realpath(path))
    remove_partials_in(target.parent, glob.escape(_short_name(target)))


def remove_partials_in(folder: Path, pattern: str = "*") -> None:
    """Those of all files whose names match. No other process may be writing them."""
    for scratch in folder.glob(f".{pattern}.{'[0-9a-f]' * 8}{PARTIAL_SUFFIX}"):
        with suppress(OSError):
            scratch.unlink()


def _write_all(stream: BinaryIO, data: bytes) -> None:
    done = 0
    while done < len(data):  # Under `python -u`, standard output may take only a part.
        done += stream.write(data[done:]) or 0
    stream.flush()
