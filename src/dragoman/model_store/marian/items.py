"""Reads the named items of a model file: Marian's `.npz` or Bergamot's `.bin`, gzipped or not.

No size that a file states is trusted: arrays are views of bytes that were really there.
"""

import gzip
import io
import math
import struct
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import NamedTuple

import numpy as np
from numpy.lib import format as npy

from dragoman.errors import DragomanError
from dragoman.model_store.tensors import damaged

_MOST_ITEMS = 100_000
_MOST_AXES = 4
_CHUNK = 2**20
# Weights shrink by less than a half, and vocabularies to about a quarter. Anything far beyond is a bomb.
_MOST_EXPANSION, _ALWAYS_ALLOWED = 8, 2**24

_PLAIN_TYPES = {0x0101: "i1", 0x0402: "<f2", 0x0404: "<f4"}
_INTGEMM_TYPES = {0x4101: "i1", 0x4102: "<i2"}
_UNREADABLE = (
    ValueError, TypeError, EOFError, OverflowError, RuntimeError, SyntaxError, TokenError,
    gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, struct.error,
)  # fmt: skip


class Item(NamedTuple):
    values: np.ndarray
    """In Marian's shape, where a matrix is `[inputs, outputs]` and a vector is one row."""
    scale: float | None = None
    """What whole-number values are multiplied by."""


def read_items(path: Path) -> dict[str, Item]:
    data = read_gunzipped(path)
    try:
        return _npz_items(data, _most_unpacked(path)) if data.startswith(b"PK") else _bin_items(data)
    except _UNREADABLE as error:
        raise damaged(path, error) from error


def read_gunzipped(path: Path) -> bytes:
    """Its content tells whether a file is gzipped, since a download may arrive unpacked under its name."""
    try:
        data = path.read_bytes()
        if not data.startswith(b"\x1f\x8b"):
            return data
        limit, unpacked = _most_unpacked(path), io.BytesIO()
        with gzip.open(io.BytesIO(data)) as file:
            while chunk := file.read(_CHUNK):
                unpacked.write(chunk)
                _require_within(unpacked.tell(), limit)
        return unpacked.getvalue()
    except _UNREADABLE as error:
        raise damaged(path, error) from error
    except OSError as error:
        raise DragomanError(f"Cannot read {path}: {error.strerror}. Copy or download it again.") from error


def _most_unpacked(path: Path) -> int:
    return _MOST_EXPANSION * path.stat().st_size + _ALWAYS_ALLOWED


def _require_within(size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(f"it unpacks to over {_MOST_EXPANSION} times its size, as no model does")


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self._rest = memoryview(data)

    def take(self, size: int) -> memoryview:
        if size > len(self._rest):
            raise ValueError("it is shorter than its header says")
        taken, self._rest = self._rest[:size], self._rest[size:]
        return taken

    def numbers(self, count: int, code: str = "Q") -> tuple[int, ...]:
        return struct.unpack(f"<{count}{code}", self.take(count * struct.calcsize(code)))


def _bin_items(data: bytes) -> dict[str, Item]:
    """A version and a count; then every item's header, name and shape; then padding, and their contents."""
    cursor = _Cursor(data)
    version, count = cursor.numbers(2)
    if version != 1 or count > _MOST_ITEMS:
        raise ValueError("it does not begin as Marian's binary format does")
    headers = [cursor.numbers(4) for _ in range(count)]
    if any(axes > _MOST_AXES for _, _, axes, _ in headers):
        raise ValueError(f"a tensor has over {_MOST_AXES} axes")
    names = [bytes(cursor.take(length)).rstrip(b"\0").decode() for length, _, _, _ in headers]
    shapes = [cursor.numbers(axes, "I") for _, _, axes, _ in headers]
    cursor.take(*cursor.numbers(1))
    return {
        name: _bin_item(name, kind, shape, cursor.take(size))
        for name, shape, (_, kind, _, size) in zip(names, shapes, headers, strict=True)
    }


def _bin_item(name: str, kind: int, shape: tuple[int, ...], content: memoryview) -> Item:
    if name.endswith("QuantMultA"):  # A fixed scale for a product's input, of no use here and of any type.
        return Item(np.empty(0))
    if kind in _PLAIN_TYPES:
        return Item(_array(name, content, np.dtype(_PLAIN_TYPES[kind]), shape))
    if kind not in _INTGEMM_TYPES:
        raise ValueError(f"{name!r} has the type {kind:#x}, and only floats and portable intgemm can be read")
    dtype = np.dtype(_INTGEMM_TYPES[kind])
    # But for the embeddings, these matrices lie transposed.
    values = _array(name, content, dtype, shape, transposed="Wemb" not in name)
    (multiplier,) = struct.unpack_from("<f", content, values.nbytes)
    if not 1e-30 < multiplier <= math.inf:  # A matrix of zeros has an infinite one.
        raise ValueError(f"{name!r} has the multiplier {multiplier}")
    return Item(values, 1 / multiplier)


def _npz_items(data: bytes, limit: int) -> dict[str, Item]:
    """NumPy's own loader would allocate whatever shape a header claims."""
    items = {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        _require_within(sum(member.file_size for member in archive.infolist()), limit)
        for member in archive.infolist():
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("it is compressed in a way that NumPy does not use")
            with archive.open(member) as file:
                name = member.filename.removesuffix(".npy")
                items[name] = _npy_item(name, file.read(member.file_size))
    return items


def _npy_item(name: str, content: bytes) -> Item:
    file = io.BytesIO(content)
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, transposed, dtype = read_header(file)
    if dtype.kind not in "fiu":
        raise ValueError(f"{name!r} does not hold numbers")
    return Item(_array(name, memoryview(content)[file.tell() :], dtype, shape, transposed))


def _array(
    name: str, content: memoryview, dtype: np.dtype, shape: tuple[int, ...], transposed: bool = False
) -> np.ndarray:
    count = math.prod(shape)
    if min(shape, default=0) < 0 or count * dtype.itemsize > len(content):
        raise ValueError(f"{name!r} is smaller than its shape")
    flat = np.frombuffer(content, dtype, count)
    return flat.reshape(shape[::-1]).T if transposed else flat.reshape(shape)
