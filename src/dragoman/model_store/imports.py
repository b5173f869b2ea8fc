"""The models that were imported into the cache.

An import gets there whole or not at all, by one process at a time, and is made again if it is damaged.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dragoman.cache_folder import cache_folder
from dragoman.errors import DragomanError
from dragoman.files import atomic
from dragoman.files.locking import locked
from dragoman.model_store.checksums import PACKED, checksum, forget_checksum
from dragoman.model_store.folder import CONFIG, ModelFolder
from dragoman.model_store.sources import FIREFOX

IMPORTER = "importer-2"
"""An empty file in each import. The number is raised when an importer is found to write a wrong model."""
_CHECKSUMS = "checksums.json"
_CHECKSUMS_FORMAT = 1
_FIREFOX_PLACE = "+firefox+"  # No hub name has a plus sign, and not every file system allows a colon.
_HOLE = 1 << 18  # No real model has this many bytes of zeros in a row.


def imports_folder() -> Path:
    return cache_folder() / "models-1"


def place_of(name: str) -> Path:
    """The folder for a hub name or one of Firefox's, which the caller has checked."""
    return imports_folder() / name.replace(FIREFOX, _FIREFOX_PLACE).replace("/", "--")


def is_import(path: Path) -> bool:
    return path.is_relative_to(imports_folder())


def packed_place(place: Path) -> Path:
    """The packed files that an import runs from lie beside it, out of the way of what is copied into it."""
    return place.with_name(f".{place.name}.{PACKED}")


def cached_names() -> list[str]:
    """The models that were fetched by name, in alphabetical order."""
    places = (config.parent.name for config in imports_folder().glob(f"[!.]*/{CONFIG}"))
    return sorted(place.replace(_FIREFOX_PLACE, FIREFOX).replace("--", "/") for place in places)


def open_import(place: Path) -> ModelFolder:
    """Without reading its weights."""
    folder = ModelFolder.open(place)
    if folder.config.vocabulary == "marian" and not (place / IMPORTER).exists():
        raise DragomanError(f"{place} was converted by an importer that could take the wrong output layer.")
    return folder


def open_whole(place: Path) -> ModelFolder | None:
    """None if the import is absent or damaged."""
    try:
        folder = open_import(place)
        _ = folder.weights(), folder.vocabulary
        check_import(place)
    except DragomanError:
        return None
    return folder


def check_import(place: Path, *, thorough: bool = False) -> None:
    """Raises if its files are not those that were imported. `thorough` reads every byte anew."""
    try:
        if (place / _CHECKSUMS).exists():
            _compare_checksums(place, thorough)
        elif os.access(place, os.W_OK):
            _adopt(place)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise DragomanError(
            f"The model in {place} is damaged ({error}). Load it again by its name, which repairs it."
        ) from error


def _compare_checksums(place: Path, thorough: bool) -> None:
    record = json.loads((place / _CHECKSUMS).read_bytes())
    if record.get("version", 1) > _CHECKSUMS_FORMAT:
        return  # To call it damaged would replace a later release's import.
    if record["import"] != place.name:
        raise ValueError("another model was copied over it")
    for name, expected in record["sha256"].items():
        if thorough:
            forget_checksum(place / name)
        if checksum(place / name) != expected:
            raise ValueError(f"{name} has changed")


def _adopt(place: Path) -> None:
    """An earlier release recorded no checksums, and without them only one kind of damage shows."""
    zeros = bytes(_HOLE)
    for path in ModelFolder.open(place).files():
        with path.open("rb") as file:
            while block := file.read(_HOLE):
                if block == zeros:
                    raise ValueError("a part is all zeros")
    with suppress(OSError, DragomanError):  # A full disk must not keep the model from opening.
        _record_checksums(place, place)


def _record_checksums(path: Path, place: Path) -> None:
    """Of the folder `path`, which is or will be the import at `place`."""
    checksums = {file.name: checksum(file) for file in (path / CONFIG, *ModelFolder.open(path).files())}
    record = {"version": _CHECKSUMS_FORMAT, "import": place.name, "sha256": checksums}
    atomic.write_bytes(path / _CHECKSUMS, json.dumps(record, indent=2).encode())


def cached_import(
    place: Path, label: str, write: Callable[[Path], object], supersedes_siblings: bool = False
) -> ModelFolder:
    """The import at `place`. If it is absent or damaged, `write` makes it at a given path."""
    if folder := open_whole(place):
        return folder
    try:
        with _workspace(place) as workspace:
            if folder := open_whole(place):
                return folder  # Another process held the lock, and did the work.
            write(workspace / "model")
            (workspace / "model" / IMPORTER).touch()
            _record_checksums(workspace / "model", place)
            for old in place.parent.glob("[!.]*") if supersedes_siblings else [place]:
                shutil.rmtree(old, ignore_errors=True)
                shutil.rmtree(packed_place(old), ignore_errors=True)
            (workspace / "model").rename(place)
    except OSError as error:
        raise DragomanError(
            f"Cannot import {label} into the cache: {error.filename or place}: {error.strerror}. "
            "Set DRAGOMAN_CACHE to a writable folder with free space."
        ) from error
    return ModelFolder.open(place)


def remove_import(place: Path) -> None:
    """It leaves its place in one step, so that no other process finds half a model."""
    try:
        with _workspace(place) as workspace:
            place.rename(workspace / "model")
            shutil.rmtree(packed_place(place), ignore_errors=True)
    except OSError as error:
        raise DragomanError(f"Cannot remove {place}: {error.strerror}.") from error


@contextmanager
def _workspace(place: Path) -> Iterator[Path]:
    """An empty folder beside `place`, under its lock. What a killed process left there is cleared first."""
    workspace = place.with_name(f".{place.name}.partial")
    with locked(place.with_name(f".{place.name}.lock")):
        shutil.rmtree(workspace, ignore_errors=True)
        workspace.mkdir()
        try:
            yield workspace
        finally:
            shutil.rmtree(workspace, ignore_errors=True)
