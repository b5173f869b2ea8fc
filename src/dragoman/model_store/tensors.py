"""Safetensors files as NumPy arrays, read or memory-mapped.

The safetensors library copies what it loads and aligns data to 8 bytes. The engine computes straight from the
mapping and wants whole cache lines, so the container is read and written here; tests hold it to the library.
"""

import json
import math
import mmap
import os
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dragoman.errors import DragomanError
from dragoman.files import atomic
from dragoman.paths import file_version

_TYPES = {
    "F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "I16": "<i2",
    "I8": "i1", "U8": "u1", "BOOL": "?",
}  # fmt: skip
_NAMES = {np.dtype(code): name for name, code in _TYPES.items()}
_CACHE_LINE = 64
_MOST_READ = 1 << 30  # macOS refuses to read 2 GiB in one call.


def widen_bfloat16(bits: np.ndarray) -> np.ndarray:
    """float32 values from bfloat16 ones held as uint16, a type that NumPy lacks."""
    return (bits.astype(np.uint32) << 16).view(np.float32)


@dataclass(frozen=True)
class Deferred:
    """A tensor that is read each time NumPy asks for it, so that a large model is never all in memory."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[], np.ndarray]

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return self.read().astype(dtype or self.dtype, copy=False)


Tensor = np.ndarray | Deferred


def as_float32(tensor: Tensor) -> Deferred:
    return Deferred(tensor.shape, np.dtype(np.float32), lambda: np.asarray(tensor))


class _Entry(NamedTuple):
    kind: str
    shape: tuple[int, ...]
    start: int
    size: int

    def tensor(self, content: np.ndarray) -> np.ndarray:
        if self.kind == "BF16":
            return widen_bfloat16(content.view("<u2")).reshape(self.shape)
        return content.view(_TYPES[self.kind]).reshape(self.shape)


class TensorFile:
    """An open file. What is read from it is all of one version, or else there is an error."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._reporting():
            self._descriptor = os.open(path, os.O_RDONLY)
            weakref.finalize(self, os.close, self._descriptor)
            status = os.fstat(self._descriptor)
            self._size, self._version = status.st_size, file_version(status)
            start = 8 + int.from_bytes(os.pread(self._descriptor, 8, 0), "little")
            if start > self._size:
                raise ValueError("its header is cut short")
            header = json.loads(self._read(8, start - 8).tobytes())
            self.metadata: dict[str, str] = dict(header.pop("__metadata__", None) or {})
            self._entries = {name: self._entry(start, name, entry) for name, entry in header.items()}
        self.shapes = {name: entry.shape for name, entry in self._entries.items()}

    def read(self, name: str) -> np.ndarray:
        entry = self._entries[name]
        with self._reporting():
            return entry.tensor(self._read(entry.start, entry.size))

    def deferred(self) -> dict[str, Deferred]:
        types = _TYPES | {"BF16": "<f4"}
        return {
            name: Deferred(entry.shape, np.dtype(types[entry.kind]), partial(self.read, name))
            for name, entry in self._entries.items()
        }

    def tensors(self, *, mapped: bool) -> dict[str, np.ndarray]:
        """A mapping loads only what is used, but follows the file: truncating that kills the process."""
        with self._reporting():
            if mapped:
                content = np.frombuffer(mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ), np.uint8)
            else:
                content = self._read(0, self._size)
            return {
                name: entry.tensor(content[entry.start : entry.start + entry.size])
                for name, entry in self._entries.items()
            }

    def _read(self, start: int, size: int) -> np.ndarray:
        room = np.empty(size + _CACHE_LINE, np.uint8)
        content = room[-room.ctypes.data % _CACHE_LINE :][:size]
        done = 0
        while done < size:
            count = os.preadv(self._descriptor, [content[done:][:_MOST_READ].data], start + done)
            if not count:
                break
            done += count
        if done < size or file_version(os.fstat(self._descriptor)) != self._version:
            raise DragomanError(f"{self._path} changed while it was read. Try again once it is complete.")
        return content

    def _entry(self, start: int, name: str, stated: dict) -> _Entry:
        kind, shape, (begin, end) = stated["dtype"], tuple(stated["shape"]), stated["data_offsets"]
        width = 2 if kind == "BF16" else np.dtype(_TYPES[kind]).itemsize
        if start + end > self._size:
            raise ValueError(f"it ends before the tensor '{name}' does")
        if not 0 <= begin <= end or end - begin != math.prod(shape) * width:
            raise ValueError(f"the size of '{name}' does not match its shape")
        return _Entry(kind, shape, start + begin, end - begin)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DragomanError(
                f"Cannot read {self._path}: {error.strerror}. Copy or download it again."
            ) from error
        except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
            raise damaged(self._path, error) from error


def map_tensors(path: Path) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """The file's tensors, read-only, and its metadata. For a file that nobody writes over."""
    file = TensorFile(path)
    return file.tensors(mapped=True), file.metadata


def read_tensors(path: Path) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """As `map_tensors`, but they stay as they are whatever becomes of the file."""
    file = TensorFile(path)
    return file.tensors(mapped=False), file.metadata


def damaged(path: Path, cause: object) -> DragomanError:
    return DragomanError(f"{path} is truncated or damaged ({str(cause)[:200]}). Copy or download it again.")


def write_tensors(
    path: Path, tensors: Mapping[str, Tensor], metadata: Mapping[str, str] | None = None
) -> None:
    with atomic.replacing(path) as scratch, scratch.open("wb") as file:
        file.writelines(serialised(tensors, metadata))


def serialised(
    tensors: Mapping[str, Tensor], metadata: Mapping[str, str] | None = None
) -> Iterator[bytes | memoryview]:
    """A file's content. Tensors that fill whole cache lines come first, so each starts on one.

    Every import's digest follows from these bytes, so their layout must stay as it is.
    """
    sizes = {name: math.prod(tensor.shape) * tensor.dtype.itemsize for name, tensor in tensors.items()}
    order = sorted(tensors, key=lambda name: (sizes[name] % _CACHE_LINE > 0, -tensors[name].dtype.itemsize))
    header: dict[str, object] = {"__metadata__": dict(metadata)} if metadata else {}
    offset = 0
    for name in order:
        tensor = tensors[name]
        span = [offset, offset + sizes[name]]
        header[name] = {"dtype": _NAMES[tensor.dtype], "shape": tensor.shape, "data_offsets": span}
        offset = span[1]
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-(8 + len(text)) % _CACHE_LINE)
    yield len(text).to_bytes(8, "little") + text
    for name in order:
        yield np.ascontiguousarray(tensors[name]).data
