"""Safe writes: a file is written whole or left as it was, and a pipe or a device is never replaced.

A file that exists keeps its mode, and a new one is no more readable than its sources. Until it is whole it is
a hidden partial file, which only its owner can read. Its writer holds a lock on it, which tells it from one
that a killed process left.
"""

import errno
import fcntl
import glob
import os
import shutil
import stat
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from dragoman.errors import DragomanError
from dragoman.paths import file_version

PARTIAL_SUFFIX = ".partial"
STANDARD_INPUT, _STANDARD_OUTPUT = 0, 1
_PRIVATE, _USUAL = 0o600, 0o666

Place = Path | int
"""A file, by its path or its descriptor."""


@dataclass(frozen=True)
class Snapshot:
    """A file at one moment, to tell later whether it has been written to, replaced, made or deleted."""

    place: Place
    version: tuple[int, ...] | None
    strict: bool
    """As for `file_version`."""

    @classmethod
    def of(cls, place: Place, *, strict: bool = False) -> "Snapshot":
        status = regular_file(place)
        version = status and (status.st_dev, status.st_ino, *file_version(status, strict=strict))
        return cls(place, version, strict)

    @property
    def is_current(self) -> bool:
        return self == Snapshot.of(self.place, strict=self.strict)


def _check_unchanged(snapshots: Iterable[Snapshot]) -> None:
    for snapshot in snapshots:
        if not snapshot.is_current:
            name = "Standard input" if snapshot.place == STANDARD_INPUT else snapshot.place
            raise DragomanError(
                f"{name} changed while it was being translated, and is left as it is. Run the job again."
            )


def scratch_beside(path: Path, *, exclusive: bool = False) -> Path:
    """A hidden name under which to write what is to become `path`. All `exclusive` writers get the same."""
    tag = zlib.crc32(os.fsencode(path.name)).to_bytes(4) if exclusive else os.urandom(4)
    return path.with_name(f".{_short_name(path)}.{tag.hex()}{PARTIAL_SUFFIX}")


def _short_name(path: Path) -> str:
    """File systems limit a name's bytes, and a character may take four."""
    return os.fsencode(path.name)[:100].decode(errors="ignore")


def write_scratch(scratch: Path, content: bytes | Path, path: Path, source: Path) -> None:
    """For a caller that must do the renaming to `path` itself. A path as `content` is copied."""
    status = regular_file(source)
    mode = _USUAL | (status.st_mode & 0o111 if status else 0)  # The copy of a script can be run.
    with _partial_file(scratch, path, [source], mode), scratch.open("wb") as file:
        if isinstance(content, Path):
            with content.open("rb") as original:
                shutil.copyfileobj(original, file)
        else:
            file.write(content)


@contextmanager
def replacing(
    path: Path,
    sources: Iterable[Place] = (),
    unchanged: Sequence[Snapshot] = (),
    *,
    exclusive: bool = False,
    private: bool = False,
    durable: bool = True,
) -> Iterator[Path]:
    """Yield an empty file beside `path`, and move it into place if the block succeeds.

    `sources` are the files that its content comes from. It is refused if any of `unchanged` has changed by
    then and, if it is `exclusive`, while another exclusive writer is at work on `path`. A new file that is
    `private` is for its owner alone. One that is not `durable` may be empty after a power cut, and saves the
    wait for the disk.
    """
    target = Path(os.path.realpath(path))  # A symbolic link keeps pointing at the new content.
    scratch = scratch_beside(target, exclusive=exclusive)

    def move_into_place() -> None:
        _check_unchanged(unchanged)
        scratch.replace(target)

    mode = _PRIVATE if private else _USUAL
    try:
        with _partial_file(scratch, target, sources, mode, move_into_place, durable=durable):
            _check_unchanged(unchanged)  # So that no work is spent in vain.
            yield scratch
    except OSError as error:
        if error.filename and str(error.filename) != str(scratch):  # The block failed over another file.
            raise DragomanError(f"{path} was not written: {error.filename}: {error.strerror}.") from error
        raise DragomanError(
            f"Cannot write {path}: {error.strerror or error}. "
            "Check that its folder exists, is writable and has free space."
        ) from error


def write_bytes(path: Path, content: bytes, sources: Iterable[Place] = ()) -> None:
    with replacing(path, sources) as scratch:
        scratch.write_bytes(content)


@contextmanager
def _partial_file(
    scratch: Path,
    target: Path,
    sources: Iterable[Place],
    mode: int,
    finish: Callable[[], None] = lambda: None,
    *,
    durable: bool = True,
) -> Iterator[None]:
    """Makes `scratch`, and holds its lock until `finish` has run. It is deleted if anything fails."""
    statuses = [status for status in map(regular_file, sources) if status]
    # It starts with the mode of a new file, since that is how to learn what the umask or an ACL leaves of it.
    wanted = _PRIVATE if regular_file(target) else _limited(mode, statuses)
    descriptor = _create_locked(scratch, target, wanted)
    made = os.fstat(descriptor)
    try:
        with suppress(OSError):  # Some file systems have no modes.
            os.fchmod(descriptor, _PRIVATE)
        yield
        if durable:
            os.fsync(descriptor)
        with suppress(OSError):
            if existing := regular_file(target):
                _take_over(descriptor, existing)
            else:
                os.fchmod(descriptor, _limited(stat.S_IMODE(made.st_mode), statuses, made.st_gid))
        finish()
    except BaseException:
        if _is_named(descriptor, scratch):  # Once it is renamed, the name may be the next writer's.
            with suppress(OSError):
                scratch.unlink()
        raise
    finally:
        os.close(descriptor)


def _limited(mode: int, sources: Iterable[os.stat_result], group: int | None = None) -> int:
    """`mode`, less all rights of those who cannot read a source. `group` is the new file's, if known."""
    for source in sources:
        if not source.st_mode & stat.S_IROTH:
            mode &= ~stat.S_IRWXO
            if group not in (None, source.st_gid):
                mode &= ~stat.S_IRWXG
        if not source.st_mode & stat.S_IRGRP:
            mode &= ~stat.S_IRWXG
    return mode


def _take_over(descriptor: int, existing: os.stat_result) -> None:
    """The mode of a file, and as far as this user may, the group and owner that the mode refers to."""
    with suppress(OSError):
        os.fchown(descriptor, -1, existing.st_gid)
        os.fchown(descriptor, existing.st_uid, -1)
    os.fchmod(descriptor, stat.S_IMODE(existing.st_mode))


def _create_locked(scratch: Path, target: Path, mode: int) -> int:
    while True:
        try:
            descriptor = os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        except FileExistsError:
            if _remove_abandoned(scratch):
                continue
            raise DragomanError(
                f"Another run is writing {target}. Wait for it, or name another file. "
                f"If there is none, delete {scratch.name} beside it."
            ) from None
        with suppress(OSError):  # Some file systems have no locks.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        if _is_named(descriptor, scratch):  # Or it was taken for abandoned before it was locked.
            return descriptor
        os.close(descriptor)


def _remove_abandoned(scratch: Path) -> bool:
    """Whether the partial file is gone. It stays if its writer is alive."""
    try:
        with open(scratch, "r+b", 0, opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW)) as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if _is_named(file.fileno(), scratch):
                scratch.unlink()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True


def _is_named(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.lstat())
    except OSError:
        return False


def regular_file(place: Place) -> os.stat_result | None:
    """The status of a path or a descriptor, unless it is absent, a pipe or a device."""
    try:
        status = os.stat(place)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def is_same_file(input: Path | None, output: Path | None) -> bool:
    """By any name or link. None is standard input or output, which the shell may have tied to a file."""
    read, written = regular_file(input or STANDARD_INPUT), regular_file(output or _STANDARD_OUTPUT)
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
def writing(
    path: Path | None, sources: Iterable[Place] = (), unchanged: Sequence[Snapshot] = ()
) -> Iterator[Callable[[bytes], object]]:
    """A function that writes to `path`, or to standard output for None. A stream gets each write at once.

    A file has one such writer at a time. The other arguments are those of `replacing`.
    """
    if path and not is_stream(path):
        with replacing(path, sources, unchanged, exclusive=True) as scratch, scratch.open("wb") as file:
            yield file.write
        return
    if path:
        with path.open("ab", buffering=0) as stream:
            yield lambda data: _write_all(stream, data, str(path))
    else:
        sys.stdout.flush()
        yield lambda data: _write_all(sys.stdout.buffer, data, "standard output")
    _check_unchanged(unchanged)


@dataclass(frozen=True)
class Output:
    """Where one translation goes. A `path` of None is standard output."""

    path: Path | None
    sources: tuple[Place, ...]
    snapshots: tuple[Snapshot, ...]

    @classmethod
    def of(cls, path: Path | None, input: Place | None) -> "Output":
        """Make it before either file is read, so that any later change to them is noticed."""
        sources = () if input is None else (input,)
        watched = (*sources, path) if path and not is_stream(path) else sources
        return cls(path, sources, tuple(map(Snapshot.of, watched)))

    def writing(self) -> AbstractContextManager[Callable[[bytes], object]]:
        return writing(self.path, self.sources, self.snapshots)


def remove_partials(path: Path) -> None:
    """What killed processes left of their attempts to write `path`."""
    target = Path(os.path.realpath(path))
    remove_partials_in(target.parent, glob.escape(_short_name(target)))


def remove_partials_in(folder: Path, pattern: str = "*") -> None:
    """Those of all files whose names match, unless they are still being written."""
    for scratch in folder.glob(f".{pattern}.{'[0-9a-f]' * 8}{PARTIAL_SUFFIX}"):
        _remove_abandoned(scratch)


def _write_all(stream: BinaryIO, data: bytes, name: str) -> None:
    done = 0
    try:
        while done < len(data):  # A stream with no buffer may take only a part.
            done += stream.write(data[done:]) or 0
        stream.flush()
    except OSError as error:
        error.filename = name
        raise
