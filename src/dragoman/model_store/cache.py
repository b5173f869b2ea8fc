"""Where imported models are kept, and how one gets there: whole or not at all, by one process at a time."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dragoman.errors import DragomanError
from dragoman.files.locking import locked
from dragoman.model_store.folder import CONFIG, ModelFolder

FIREFOX = "firefox:"
"""What the names of Firefox's models begin with."""
IMPORTER = "importer-2"
"""An empty file in each import. The number is raised when an importer is found to write a wrong model."""
_FIREFOX_PLACE = "+firefox+"  # No hub name has a plus sign, and not every file system allows a colon.


def cache_folder() -> Path:
    """Where converted models and packed weights are kept. It need not exist yet."""
    if chosen := os.environ.get("DRAGOMAN_CACHE"):
        return Path(chosen).expanduser().absolute()
    if (base := Path(os.environ.get("XDG_CACHE_HOME", ""))).is_absolute():
        return base / "dragoman"
    from platformdirs import user_cache_path

    return user_cache_path("dragoman")


def imports_folder() -> Path:
    return cache_folder() / "models-1"


def place_of(name: str) -> Path:
    """The folder for a hub name or one of Firefox's, which the caller has checked."""
    return imports_folder() / name.replace(FIREFOX, _FIREFOX_PLACE).replace("/", "--")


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
    except DragomanError:
        return None
    return folder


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
            for old in place.parent.glob("[!.]*") if supersedes_siblings else [place]:
                shutil.rmtree(old, ignore_errors=True)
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
