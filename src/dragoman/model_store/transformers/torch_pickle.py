"""Reads `pytorch_model.bin` into NumPy, in its zip and its legacy layout.

The unpickler knows tensors and dictionaries, and can import nothing, so a file cannot run code.
"""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from dragoman.errors import DragomanError
from dragoman.model_store.tensors import damaged, widen_bfloat16

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGES = {
    "DoubleStorage": "<f8", "FloatStorage": "<f4", "HalfStorage": "<f2", "BFloat16Storage": "<u2",
    "LongStorage": "<i8", "IntStorage": "<i4", "ByteStorage": "u1", "BoolStorage": "?",
}  # fmt: skip


class _Storage(NamedTuple):
    key: str
    kind: str


class _Tensor(NamedTuple):
    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], path: Path) -> None:
        super().__init__(file)
        self._path = path
        self.storages: dict[str, _Storage] = {}

    def find_class(self, module: str, name: str) -> Any:
        # The functions are made afresh because a pickle can set attributes on whatever it is given.
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, strides, *_: _Tensor(storage, offset, shape, strides)
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        if module == "torch" and name in _STORAGES:
            return name
        raise DragomanError(
            f"{self._path} holds '{module}.{name}', which is not a tensor and could run code, so it is "
            "refused. Use a copy of the model with model.safetensors."
        )

    def persistent_load(self, identity: Any) -> _Storage:
        _, kind, key, *_ = identity
        return self.storages.setdefault(key, _Storage(key, kind))


def read_pickled(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file:
            zipped = file.read(2) == b"PK"
            file.seek(0)
            tensors, content = _open_zip(file, path) if zipped else _open_legacy(file, path)
            return {name: _array(tensor, content(tensor.storage.key)) for name, tensor in tensors.items()}
    except DragomanError:
        raise
    except OSError as error:
        raise DragomanError(f"Cannot read {path}: {error.strerror}. Copy or download it again.") from error
    except Exception as error:  # A damaged pickle can raise almost anything.
        raise damaged(path, error) from error


def _open_zip(file: IO[bytes], path: Path) -> tuple[dict[str, _Tensor], Callable[[str], Any]]:
    archive = zipfile.ZipFile(file)
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise ValueError("PyTorch does not compress its archives")
    root = archive.namelist()[0].partition("/")[0]
    unpickler = _Unpickler(archive.open(f"{root}/data.pkl"), path)
    tensors = unpickler.load()
    return tensors, {key: archive.read(f"{root}/data/{key}") for key in unpickler.storages}.__getitem__


def _open_legacy(file: IO[bytes], path: Path) -> tuple[dict[str, _Tensor], Callable[[str], Any]]:
    """Five pickles (magic, version, system, tensors, storage keys), then each storage after its length."""
    magic, _, _ = (_Unpickler(file, path).load() for _ in range(3))
    if magic != _LEGACY_MAGIC:
        raise ValueError("it is not a PyTorch file")
    unpickler = _Unpickler(file, path)
    tensors, keys = unpickler.load(), _Unpickler(file, path).load()
    rest, contents = np.memmap(path, np.uint8, "r")[file.tell() :], {}
    for key in keys:
        size = int.from_bytes(rest[:8].tobytes(), "little")
        end = 8 + size * np.dtype(_STORAGES[unpickler.storages[key].kind]).itemsize
        if end > len(rest):
            raise ValueError("it ends before its last tensor does")
        contents[key], rest = rest[8:end], rest[end:]
    return tensors, contents.__getitem__


def _array(tensor: _Tensor, content: Any) -> np.ndarray:
    dtype = np.dtype(_STORAGES[tensor.storage.kind])
    strides = [stride * dtype.itemsize for stride in tensor.strides]
    # This constructor checks that the view lies within the buffer, unless the buffer is empty.
    array = np.ndarray(tensor.shape, dtype, content, tensor.offset * dtype.itemsize, strides)
    if array.nbytes > len(content):
        raise ValueError("a tensor is larger than its storage")
    return widen_bfloat16(array) if tensor.storage.kind == "BFloat16Storage" else array
