"""Safetensors files as memory-mapped NumPy arrays.

The safetensors library copies what it loads and aligns data to 8 bytes. The engine computes straight from the
mapping and wants whole cache lines, so the container is read and written here; tests hold it to the library.
"""

import json
import math
import mmap
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from dragoman.errors import DragomanError
from dragoman.files import atomic

_TYPES = {
    "F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "I16": "<i2",
    "I8": "i1", "U8": "u1", "BOOL": "?",
}  # fmt: skip
_NAMES = {np.dtype(code): name for name, code in _TYPES.items()}
_CACHE_LINE = 64


def widen_bfloat16(bits: np.ndarray) -> np.ndarray:
    """float32 values from bfloat16 ones held as uint16, a type that NumPy lacks."""
    return (bits.astype(np.uint32) << 16).view(np.float32)


def map_tensors(path: Path) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """The file's tensors, read-only, and its metadata."""
    try:
        with path.open("rb") as file:
            data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        start = 8 + int.from_bytes(data[:8], "little")
        if start > len(data):
            raise ValueError("its header is cut short")
        header = json.loads(data[8:start])
        metadata = header.pop("__metadata__", None) or {}
        return {name: _view(data, start, name, entry) for name, entry in header.items()}, dict(metadata)
    except OSError as error:
        raise DragomanError(f"Cannot read {path}: {error.strerror}. Copy or download it again.") from error
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        raise damaged(path, error) from error


def damaged(path: Path, cause: object) -> DragomanError:
    return DragomanError(f"{path} is truncated or damaged ({str(cause)[:200]}). Copy or download it again.")


def _view(data: mmap.mmap, start: int, name: str, entry: dict) -> np.ndarray:
    bfloat16 = entry["dtype"] == "BF16"
    dtype = np.dtype("<u2" if bfloat16 else _TYPES[entry["dtype"]])
    begin, end = entry["data_offsets"]
    count = math.prod(entry["shape"])
    if start + end > len(data):
        raise ValueError(f"it ends before the tensor '{name}' does")
    if not 0 <= begin <= end or end - begin != count * dtype.itemsize:
        raise ValueError(f"the size of '{name}' does not match its shape")
    array = np.frombuffer(data, dtype, count, start + begin).reshape(entry["shape"])
    return widen_bfloat16(array) if bfloat16 else array


def write_tensors(
    path: Path, tensors: Mapping[str, np.ndarray], metadata: Mapping[str, str] | None = None
) -> None:
    """Write atomically. Tensors that fill whole cache lines come first, so each starts on one."""
    order = sorted(
        tensors, key=lambda name: (tensors[name].nbytes % _CACHE_LINE > 0, -tensors[name].itemsize)
    )
    header: dict[str, object] = {"__metadata__": dict(metadata)} if metadata else {}
    offset = 0
    for name in order:
        tensor = tensors[name]
        span = [offset, offset + tensor.nbytes]
        header[name] = {"dtype": _NAMES[tensor.dtype], "shape": tensor.shape, "data_offsets": span}
        offset = span[1]
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-(8 + len(text)) % _CACHE_LINE)
    with atomic.replacing(path) as scratch, scratch.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name in order:
            file.write(np.ascontiguousarray(tensors[name]).data)
