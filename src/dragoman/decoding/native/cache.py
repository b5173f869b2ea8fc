"""Keeps packed weights on disk, so that a later start only has to map or read them.

They are mapped only from the cache's own places. A model's folder can be written over by `cp` at any time,
which would change a mapping or kill the process, so a packed file in there is read.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from dragoman.decoding.native.lexicon import pack_lexicon
from dragoman.decoding.native.packing import LAYOUT, Tensors, pack_model
from dragoman.errors import DragomanError
from dragoman.model_store.folder import SHORTLIST, WEIGHTS, ModelFolder
from dragoman.model_store.integrity import is_sealed, seal
from dragoman.model_store.locate import PACKED, cache_folder, is_import, packed_place
from dragoman.model_store.tensors import TensorFile, write_tensors
from dragoman.paths import file_version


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
            stamp[path.name] = " ".join(map(str, file_version(path.stat())))
    except OSError:
        return pack()  # It reports the missing file.
    name = f"{original.stem}.int8"
    inside = folder.path / PACKED / name
    # The last place serves models on read-only storage.
    places = [inside, cache_folder() / PACKED / _digest(bytes(folder.path)) / name]
    if is_import(folder.path):
        places.insert(0, packed_place(folder.path) / name)
    for place in places:
        with suppress(DragomanError, OSError):
            file = TensorFile(place)
            if file.metadata == stamp and is_sealed(place):
                return file.tensors(mapped=place != inside)
    tensors = pack()
    for place in places:
        with suppress(DragomanError, OSError):
            place.parent.mkdir(parents=True, exist_ok=True)
            write_tensors(place, tensors, stamp)
            seal(place)
            file = TensorFile(place)
            return file.tensors(mapped=place != inside) if file.metadata == stamp else tensors
    return tensors


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
