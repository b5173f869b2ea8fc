"""Keeps packed weights on disk, so that a later start only has to map or read them.

They are kept in the model's folder, so that a copy of it starts as quickly. A mapping follows its file, and
`cp` over a model in use would change it or kill the process. So a file's name follows from its content, which
keeps any other model off it, and it is mapped only from a read-only folder or a place of the cache's own.
"""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from dragoman.decoding.native.lexicon import pack_lexicon
from dragoman.decoding.native.packing import LAYOUT, Tensors, pack_model
from dragoman.errors import DragomanError
from dragoman.model_store.checksums import PACKED, checksum, is_read_only, spare_place
from dragoman.model_store.folder import SHORTLIST, WEIGHTS, ModelFolder
from dragoman.model_store.imports import is_import, packed_place
from dragoman.model_store.tensors import TensorFile, serialised, write_tensors

_DIGITS = 16


def packed_model(folder: ModelFolder, quantised: bool) -> Tensors:
    def pack() -> Tensors:
        return pack_model(folder.config, folder.weights(), quantised)

    return cached(folder, "model", [], pack) if quantised else pack()


def packed_lexicon(folder: ModelFolder) -> Tensors:
    """Empty if the model has none."""
    path = folder.path / SHORTLIST
    return cached(folder, path.stem, [path], lambda: pack_lexicon(folder)) if path.exists() else {}


def cached(folder: ModelFolder, part: str, originals: Sequence[Path], pack: Callable[[], Tensors]) -> Tensors:
    """What `pack` makes of the model and these further files, packed anew after a change to any of them."""

    def current_stem() -> str:
        return f"{part}.{folder.digest_of([folder.path / WEIGHTS, *originals], LAYOUT)[:_DIGITS]}"

    stem, inside = current_stem(), folder.path / PACKED
    is_writable = not is_read_only(folder.path)
    needs_both = is_writable and is_import(folder.path)
    outside = packed_place(folder.path) if needs_both else spare_place(folder.path)
    places = [outside] if needs_both else [inside, outside]

    def load() -> Tensors | None:
        found = (_load(place, stem, mapped=place == outside or not is_writable) for place in places)
        return next((each for each in found if each is not None), None)

    tensors = load()
    if tensors is not None and (not needs_both or any(inside.glob(f"{stem}.*.int8"))):
        return tensors
    if tensors is None:
        tensors = pack()
    if current_stem() != stem:
        raise DragomanError(f"{folder.path} changed while it was read. Try again once it is complete.")
    is_stored = is_writable and _store(inside, stem, tensors)
    if needs_both or not is_stored:
        _store(outside, stem, tensors)
    stored = load()
    return tensors if stored is None else stored


def _load(place: Path, stem: str, mapped: bool) -> Tensors | None:
    """None if the file is absent or damaged."""
    with suppress(DragomanError, OSError):
        for path in place.glob(f"{stem}.*.int8"):
            file = TensorFile(path)
            if path.name == f"{stem}.{checksum(path)[:_DIGITS]}.int8":
                return file.tensors(mapped=mapped)
    return None


def _store(place: Path, stem: str, tensors: Tensors) -> bool:
    """In place of any that were made of earlier files. False if it cannot be written."""
    if is_read_only(place):
        return False
    content = hashlib.sha256()
    for block in serialised(tensors):
        content.update(block)
    path = place / f"{stem}.{content.hexdigest()[:_DIGITS]}.int8"
    try:
        place.mkdir(parents=True, exist_ok=True)
        for old in place.glob(f"{stem.partition('.')[0]}.*int8*"):
            if not old.name.startswith(path.name):
                old.unlink(missing_ok=True)
        write_tensors(path, tensors)
        checksum(path)  # Its note goes with any copy.
    except (DragomanError, OSError):
        return False
    return True
