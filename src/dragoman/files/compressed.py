"""The bytes of a corpus file, unpacked on the fly if it is compressed."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from dragoman.errors import DragomanError
from dragoman.files.encodings import unreadable

_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
_CHUNK = 1 << 16


def plain_name(path: Path) -> Path:
    """The name without the suffix that compression added."""
    return path.with_suffix("") if path.suffix.lower() in _SUFFIXES else path


def read_unpacked(path: Path) -> Iterator[bytes]:
    """The content decides, not the name: browsers unpack downloads and leave the suffix."""
    try:
        with ExitStack() as stack:
            raw = stack.enter_context(path.open("rb"))
            file = stack.enter_context(_unpack(raw, raw.peek(10), path))
            while chunk := file.read(_CHUNK):
                yield chunk
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        if isinstance(error, OSError) and error.errno:
            raise unreadable(path, error) from error
        raise DragomanError(f"Cannot unpack {path}: {error}. Copy or download it again.") from error


def _unpack(raw: IO[bytes], head: bytes, path: Path) -> Any:
    if head.startswith(b"\x1f\x8b"):
        return gzip.open(raw)
    if re.match(rb"BZh\d1AY&SY", head):
        return bz2.open(raw)
    if head.startswith(b"\xfd7zXZ"):
        return lzma.open(raw)
    if head.startswith(b"PK\x03\x04") and path.suffix.lower() == ".zip":
        archive = zipfile.ZipFile(raw)
        names = [
            name for name in archive.namelist() if not (name.endswith("/") or name.startswith("__MACOSX"))
        ]
        if len(names) != 1:
            raise DragomanError(f"{path} holds {len(names)} files. Unpack it, and name the ones to use.")
        return archive.open(names[0])
    return raw
