"""Tells whether a file in the cache is still as it was written, without reading all of it at every start.

A sound file is sealed: its time of modification is a date that follows from samples of it. A later write
changes the time, and a hole left by a crash changes the samples. An import also has checksums, which decide
once a seal is broken, since copying a cache breaks them all.
"""

import hashlib
import json
import os
import time
from contextlib import suppress
from pathlib import Path

from dragoman.errors import DragomanError
from dragoman.files import atomic
from dragoman.paths import file_digest

CHECKSUMS = "checksums.json"

_LEAST_SAMPLES = 128
_SAMPLE_BYTES = 64
_WIDEST_GAP = 1 << 19  # Bytes between samples.
_HOLE = 1 << 18  # No real model has this many bytes of zeros in a row.
_YEAR_2000 = 946_684_800


def seal(path: Path, salt: str = "") -> None:
    os.utime(path, (time.time(), _seal_date(path, salt)))


def is_sealed(path: Path, salt: str = "") -> bool:
    return path.stat().st_mtime == _seal_date(path, salt)


def _seal_date(path: Path, salt: str) -> int:
    digest = hashlib.sha256(salt.encode())
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        count = max(_LEAST_SAMPLES, size // _WIDEST_GAP + 1)
        for index in range(count):
            digest.update(os.pread(file.fileno(), _SAMPLE_BYTES, size * index // count))
    return _YEAR_2000 + 2 * (int(digest.hexdigest()[:24], 16) % 2**28)  # Some file systems count in twos.


def has_hole(path: Path) -> bool:
    """The one kind of damage that shows without a checksum."""
    zeros = bytes(_HOLE)
    with path.open("rb") as file:
        return zeros in iter(lambda: file.read(_HOLE), b"")


def record_checksums(files: list[Path], place: Path) -> None:
    """For the files of one folder, which is or will be the import at `place`."""
    checksums = {file.name: file_digest(file) for file in files}
    for file in files:
        with suppress(OSError):  # Without a seal, it only takes longer to check.
            seal(file, checksums[file.name])
    record = {"import": place.name, "sha256": checksums}
    atomic.write_bytes(files[0].with_name(CHECKSUMS), json.dumps(record, indent=2).encode())


def verified_checksums(place: Path, *, thorough: bool = False) -> dict[str, str]:
    """Those of an import, by file name, or an error if a file differs. `thorough` trusts no seal."""
    try:
        record = json.loads((place / CHECKSUMS).read_bytes())
        checksums = dict(record["sha256"])
        if record["import"] != place.name:
            raise ValueError("another model was copied over it")
        for name, expected in checksums.items():
            if thorough or not is_sealed(place / name, expected):
                if file_digest(place / name) != expected:
                    if thorough:
                        os.utime(place / name)  # With its seal broken, the quick check fails too.
                    raise ValueError(f"{name} has changed")
                with suppress(OSError):
                    seal(place / name, expected)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise DragomanError(
            f"The model in {place} is damaged ({error}). Load it again by its name, which repairs it."
        ) from error
    return checksums
