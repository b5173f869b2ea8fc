"""The SHA-256 of a model's large files, without reading them at every start.

A note keeps each checksum, and holds while the file's times and samples of its content stay the same. A
copy has other times. It is then read by a hash that is ten times as fast, and which the note has too.
"""

import functools
import hashlib
import json
import os
import stat
from contextlib import suppress
from pathlib import Path

from dragoman.cache_folder import cache_folder
from dragoman.errors import DragomanError
from dragoman.files import atomic
from dragoman.paths import file_digest, file_version, is_version_reliable

PACKED = "packed"
"""The folder for what is worked out from a model's files. Deleting it changes no translation."""

_NOTE_FORMAT = 1
_SMALL = 1 << 18  # Bytes. Such a file is read as quickly as its note.
_LEAST_SAMPLES = 128
_SAMPLE_BYTES = 64
_WIDEST_GAP = 1 << 19  # Bytes between samples.


def checksum(path: Path) -> str:
    """Raises OSError if the file cannot be read."""
    if path.stat().st_size <= _SMALL:
        return file_digest(path)
    return _checksum_at(path, atomic.Snapshot.of(path, strict=True))


def forget_checksum(path: Path) -> None:
    """For a file that has changed with no sign of it, as on a failing disk."""
    _checksum_at.cache_clear()
    for note in _writable_notes_of(path):
        with suppress(OSError):
            note.unlink()


def is_read_only(folder: Path) -> bool:
    """For one that is yet to be made, its parent decides. The mode counts for root too."""
    existing = next(filter(os.path.exists, (folder, *folder.absolute().parents)))
    return not (os.access(existing, os.W_OK) and existing.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP))


def spare_place(folder: Path) -> Path:
    """In the cache, for what cannot be kept in a read-only folder."""
    return cache_folder() / PACKED / hashlib.sha256(bytes(folder)).hexdigest()[:24]


def _state(path: Path) -> str:
    """A write changes the file's times, and a hole that a crash has left changes the samples."""
    with path.open("rb", buffering=0) as file:
        status = os.fstat(file.fileno())
        state = hashlib.sha256(ascii((status.st_ino, file_version(status, strict=True))).encode())
        count = max(_LEAST_SAMPLES, status.st_size // _WIDEST_GAP + 1)
        for index in range(count):
            state.update(os.pread(file.fileno(), _SAMPLE_BYTES, status.st_size * index // count))
    return state.hexdigest()


@functools.lru_cache(256)
def _checksum_at(path: Path, snapshot: atomic.Snapshot) -> str:
    state = _state(path)
    notes = list(filter(None, map(_read_note, _notes_of(path))))
    for note in notes:
        if note["state"] == state:
            return note["sha256"]
    import xxhash

    is_reliable = is_version_reliable(path.stat())
    with path.open("rb") as file:
        quick = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
    found = next((note["sha256"] for note in notes if note["xxh3"] == quick), None) or file_digest(path)
    if not snapshot.is_current:
        raise DragomanError(f"{path} changed while it was read. Try again once it is complete.")
    _write_note(path, {"state": state if is_reliable else "", "xxh3": quick, "sha256": found})
    return found


def _notes_of(path: Path) -> list[Path]:
    """The first is copied with the model."""
    beside = path.parent if path.suffix == ".int8" else path.parent / PACKED
    return [folder / f"{path.name}.checksum" for folder in (beside, spare_place(path.parent))]


def _writable_notes_of(path: Path) -> list[Path]:
    return [note for note in _notes_of(path) if not is_read_only(note.parent)]


def _read_note(note: Path) -> dict[str, str] | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        values = json.loads(note.read_bytes())
        if values["version"] == _NOTE_FORMAT:
            return {name: str(values[name]) for name in ("state", "xxh3", "sha256")}
    return None


def _write_note(path: Path, values: dict[str, str]) -> None:
    """Without one, the next start only takes longer."""
    for note in _writable_notes_of(path):
        with suppress(OSError, DragomanError):
            note.parent.mkdir(parents=True, exist_ok=True)
            atomic.write_bytes(note, json.dumps({"version": _NOTE_FORMAT, **values}).encode())
            return
