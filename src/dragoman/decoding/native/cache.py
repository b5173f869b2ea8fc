"""Keeps packed weights on disk, so that a later start only has to map them into memory."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dragoman.decoding.native.lexicon import pack_lexicon
from dragoman.decoding.native.packing import BLOCK, LAYOUT, Tensors, pack_model
from dragoman.errors import DragomanError
from dragoman.model_store.folder import SHORTLIST, WEIGHTS, ModelFolder
from dragoman.model_store.locate import cache_folder
from dragoman.model_store.tensors import map_tensors, write_tensors

PACKED = "packed"
"""The cache's folder, inside a model's. Deleting it changes no translation."""

_SAMPLES = 128
_YEAR_2000 = 946_684_800


def packed_model(folder: ModelFolder, quantised: bool) -> Tensors:
    def pack() -> Tensors:
        return pack_model(folder.config, folder.weights(), quantised)

    return cached(folder, folder.path / WEIGHTS, pack) if quantised else pack()


def packed_lexicon(folder: ModelFolder) -> Tensors:
    """Empty if the model has none."""
    path = folder.path / SHORTLIST
    return cached(folder, path, lambda: pack_lexicon(folder)) if path.exists() else {}


def cached(folder: ModelFolder, original: Path, pack: Callable[[], Tensors]) -> Tensors:
    """What `pack` makes of the file `original`, packed anew after a change to either, or to the model."""
    stamp = {"layout": str(LAYOUT), "config": _digest(folder.config.canonical())}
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
        with suppress(DragomanError, OSError):
            tensors, found = map_tensors(place)
            if found == stamp and place.stat().st_mtime == _seal(place):
                return tensors
    tensors = pack()
    for place in places:
        with suppress(DragomanError, OSError):
            place.parent.mkdir(parents=True, exist_ok=True)
            write_tensors(place, tensors, stamp)
            os.utime(place, (time.time(), _seal(place)))
            return map_tensors(place)[0]
    return tensors


def _seal(path: Path) -> int:
    """The time of modification that a sound packed file is given: a date that follows from samples of it.

    A later write changes the time, and a hole left by a crash changes the samples. Reading the whole file
    would slow every start.
    """
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        samples = b"".join(os.pread(file.fileno(), BLOCK, size * i // _SAMPLES) for i in range(_SAMPLES))
    return _YEAR_2000 + 2 * (int(_digest(samples), 16) % 2**28)  # Some file systems count in twos.


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
