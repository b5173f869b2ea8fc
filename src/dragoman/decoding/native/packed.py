"""Keeps packed weights on disk, so that a later start only has to map them into memory."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dragoman.decoding.native.packing import LAYOUT, Tensors, pack_model
from dragoman.errors import DragomanError
from dragoman.model_store.folder import WEIGHTS, ModelFolder
from dragoman.model_store.locate import cache_folder
from dragoman.model_store.tensors import map_tensors, write_tensors

PACKED = "packed"
"""The cache's folder, inside a model's. Deleting it changes no translation."""


def packed_model(folder: ModelFolder, quantised: bool) -> Tensors:
    def pack() -> Tensors:
        return pack_model(folder.config, folder.weights(), quantised)

    return cached(folder, folder.path / WEIGHTS, pack) if quantised else pack()


def cached(folder: ModelFolder, original: Path, pack: Callable[[], Tensors]) -> Tensors:
    """What `pack` makes of the file `original`, packed anew if that file or the model has changed."""
    stamp = {"layout": str(LAYOUT), "config": _digest(folder.config.to_json())}
    try:
        for path in (folder.path / WEIGHTS, original):
            status = path.stat()
            stamp[path.name] = f"{status.st_size} {status.st_mtime_ns}"
    except OSError:
        return pack()  # It reports the missing file.
    name = f"{original.stem}.int8"
    # The second place serves models on read-only storage.
    places = (folder.path / PACKED / name, cache_folder() / PACKED / _digest(bytes(folder.path)) / name)
    for place in places:
        with suppress(DragomanError):
            tensors, found = map_tensors(place)
            if found == stamp:
                return tensors
    tensors = pack()
    for place in places:
        with suppress(DragomanError, OSError):
            place.parent.mkdir(parents=True, exist_ok=True)
            write_tensors(place, tensors, stamp)
            return map_tensors(place)[0]
    return tensors


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
