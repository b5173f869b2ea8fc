"""Where the indexes of large translation memories are kept, and for how long.

An index holds its memory's text, so it must not outlive the file that it was made from.
"""

import os
import zlib
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from dragoman.cache_folder import cache_folder
from dragoman.files.atomic import regular_file, remove_partials_in
from dragoman.paths import file_version

if TYPE_CHECKING:
    import sqlite3

_FORMAT = 6


def index_folder() -> Path:
    return cache_folder() / "memories"


def stamp_of(memory: Path) -> str:
    """It changes with the file, and is empty once that is gone."""
    status = regular_file(memory)
    return f"{_FORMAT} {file_version(status, strict=True)}" if status else ""


def with_checksum(row: tuple) -> tuple:
    checksum = 0
    for value in row:
        checksum = zlib.crc32(value if isinstance(value, bytes) else f"{value}\n".encode(), checksum)
    return *row, checksum


def checked(rows: Iterable[tuple]) -> list[tuple]:
    """Without their checksums, of which a wrong one raises ValueError."""
    found = list(rows)
    if any(with_checksum(row[:-1]) != row for row in found):
        raise ValueError("a row of the index has been altered")
    return [row[:-1] for row in found]


def open_index(file: Path) -> "sqlite3.Connection | None":
    """The index, if it is whole and was made from its memory as that is now."""
    import sqlite3  # Most runs have no index.

    with suppress(sqlite3.Error, ValueError, TypeError):
        address = f"{file.as_uri()}?immutable=1&mode=ro"
        with closing(sqlite3.connect(address, uri=True)) as database:
            [(memory, stamp, *_)] = checked(database.execute("SELECT * FROM about"))
        if stamp == stamp_of(Path(os.fsdecode(memory))):
            return sqlite3.connect(address, uri=True, check_same_thread=False)
    return None


def remove_stale_indexes() -> None:
    """Those of memories that were deleted or changed, and what killed runs left of theirs."""
    folder = index_folder()
    with suppress(OSError):
        remove_partials_in(folder)
        for file in folder.glob("*.sqlite"):
            if database := open_index(file):
                database.close()
            else:
                file.unlink(missing_ok=True)
