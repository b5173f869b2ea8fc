"""Finds the model folder that a name or path stands for, importing it into the cache if need be.

An import gets there whole or not at all, by one process at a time, and is made again if it is damaged.
"""

import functools
import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from dragoman.cache_folder import cache_folder
from dragoman.errors import DragomanError
from dragoman.files.locking import locked
from dragoman.languages.codes import language_name
from dragoman.model_store.config import ModelConfig, read_json
from dragoman.model_store.folder import CONFIG, WEIGHTS, ModelFolder
from dragoman.model_store.integrity import CHECKSUMS, has_hole, record_checksums, verified_checksums
from dragoman.model_store.sources import FIREFOX, T5_SMALL, FetchError, firefox_offer
from dragoman.model_store.transformers.checkpoint import Checkpoint
from dragoman.model_store.vocabulary import SentencePieceVocabulary
from dragoman.paths import PathLike, file_digest, file_version

if TYPE_CHECKING:
    from dragoman.model_store.registry import RegistryEntry

_PART = r"\w[\w.-]{0,95}"
_HUB_NAME = re.compile(
    rf"(?=.{{1,200}}$)(?!.*(?:--|\.\.))(?:{_PART}/)?{_PART}(?:@{_PART}(?:/{_PART})*)?", re.ASCII
)
_MODEL_FILES = (
    ".json",
    ".safetensors",
    ".bin",
    ".npz",
    ".spm",
    ".model",
    ".yml",
    ".yaml",
    ".gz",
    "merges.txt",
)
PACKED = "packed"
"""The folder for what the engine makes of a model's files. Deleting it changes no translation."""
_IMPORTER = "importer-2"
"""An empty file in each import. The number is raised when an importer is found to write a wrong model."""
_FIREFOX_PLACE = "+firefox+"  # No hub name has a plus sign, and not every file system allows a colon.
_CONFIGS: dict[object, tuple[ModelConfig, PathLike, object]] = {}
_MOST_CONFIGS = 64


def locate(
    name_or_path: PathLike | ModelFolder, *, kind: Literal["text", "speech", "any"] = "text"
) -> ModelFolder:
    """A Dragoman folder as it is. Any other folder, a hub name or `firefox:en-pt` by way of the cache.

    `kind` is what the caller needs the model to read.
    """
    folder = _locate(name_or_path)
    name = folder.path if isinstance(name_or_path, ModelFolder) else os.fspath(name_or_path)
    if kind == "text" and folder.config.speech:
        raise DragomanError(
            f"{name} is a model of speech, and this needs one that reads text. "
            "To turn a recording into text, use `dragoman transcribe`."
        )
    if kind == "speech" and not folder.config.speech:
        raise DragomanError(
            f"{name} reads text, and cannot hear speech. Name a Whisper model, such as openai/whisper-base."
        )
    return folder


def _locate(name_or_path: PathLike | ModelFolder) -> ModelFolder:
    if isinstance(name_or_path, ModelFolder):
        return name_or_path
    name = os.fspath(name_or_path)
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path's own raises on an unknown user.
    if name and os.path.exists(path):  # noqa: PTH110 - Path's own raises on a name that is too long.
        return _locate_folder(path)
    if isinstance(name_or_path, str):
        is_plain = _HUB_NAME.fullmatch(name.removeprefix(FIREFOX))  # It cannot lead out of the cache.
        if is_plain and (folder := _open_whole(place_of(name))):
            return folder
        if name.startswith(FIREFOX):
            return locate_firefox(name)
        if is_plain:
            return _import_from_hub(name)
    raise DragomanError(
        f"Unknown model '{name}': there is no such folder. Give a model's folder, "
        f"a hub name such as {T5_SMALL}, or a name such as {FIREFOX}en-pt."
    )


def config_of(name_or_path: PathLike | ModelFolder) -> ModelConfig:
    """For a caller that asks for each text. `locate` would load and check the model's files each time."""
    if isinstance(name_or_path, ModelFolder):
        return name_or_path.config
    name = os.fspath(name_or_path), _stamp(name_or_path), cache_folder()
    config, path, stamp = _CONFIGS.get(name, (None, "", None))
    if config is None or stamp is None or _stamp(path) != stamp:
        folder = locate(name_or_path)
        config, path = folder.config, folder.path / CONFIG
        if len(_CONFIGS) >= _MOST_CONFIGS:
            _CONFIGS.clear()
        _CONFIGS[name] = config, path, _stamp(path)
    return config


def _stamp(path: PathLike) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    return status.st_ino, *file_version(status, strict=True)


def locate_again(path: Path, imported_from: str | None) -> ModelFolder:
    """A model that was at `path`. A fetched one is found by its name, unless `path` has a copy of it."""
    named = imported_from and ("/" in imported_from or imported_from.startswith(FIREFOX))
    if imported_from and named and (path == place_of(imported_from) or not os.access(path, os.R_OK)):
        return _locate(imported_from)
    return _locate(path)


def locate_firefox(
    name: str, index: Callable[[], Mapping[str, "RegistryEntry"]] | None = None
) -> ModelFolder:
    """`index` gives the registry's index, for a caller that may have read it already."""
    offer = firefox_offer(name)
    if offer is None:
        raise DragomanError(
            f"Unknown model '{name}'. Firefox's are named for their pair, as in {FIREFOX}en-pt."
        )
    if folder := _open_whole(place_of(offer.name)):
        return folder
    from dragoman.model_store import registry

    entry = (index or registry.read_index)().get(offer.name)
    if entry is None and registry.registry_root() is None:
        reason = "DRAGOMAN_REGISTRY is 'none'"
        state = "damaged" if place_of(offer.name).exists() else "not on disk"
        raise FetchError(f"{name} is {state}, and {reason}. Unset it to fetch the model.", reason)
    if entry is None:
        reason = (
            f"the registry has no model for {language_name(offer.source)} to {language_name(offer.target)}"
        )
        raise FetchError(f"Cannot fetch {name}: {reason}. See `dragoman models --available`.", reason)
    return _cached_import(place_of(offer.name), offer.name, lambda out: registry.fetch_entry(entry, out))


def _import_from_hub(name: str) -> ModelFolder:
    from dragoman.model_store.transformers.hub import hub_checkpoint  # It would double the start-up.

    checkpoint = hub_checkpoint(*name.split("@"))
    return _cached_import(place_of(name), name, lambda out: _import_checkpoint(checkpoint, name, out))


def _import_checkpoint(checkpoint: Checkpoint, label: str, out: Path) -> None:
    from dragoman.model_store.transformers.importing import import_model

    import_model(checkpoint, label, out)


def _locate_folder(path: Path) -> ModelFolder:
    if not path.is_dir():
        raise DragomanError(f"{path} is a file. Give the model's folder.")
    if (path / CONFIG).exists():
        if is_import(path.absolute()):
            check_import(path.absolute())
        settings = read_json(path / CONFIG)
        if "format_version" in settings or "model_type" not in settings:
            return _open_own(path)
        return _import_folder(
            path, lambda label, out: _import_checkpoint(Checkpoint.in_folder(path), label, out)
        )
    from dragoman.model_store.marian.importing import import_marian, is_marian_folder

    if is_marian_folder(path):
        return _import_folder(path, lambda label, out: import_marian(path, label, out))
    raise DragomanError(
        f"{path} is not a model: it has no {CONFIG}, and no weights of Marian's. Give a Transformers, "
        "Bergamot or Marian folder, or the --out of a training run that has saved a model."
    )


def _import_folder(path: Path, write: Callable[[str, Path], None]) -> ModelFolder:
    """It is imported again whenever one of its files has changed."""
    real = path.resolve()
    files = sorted(file for file in real.iterdir() if file.name.endswith(_MODEL_FILES) and file.is_file())
    stamps = [(file.name, *file_version(file.stat(), strict=True)) for file in files]
    place = _imports_folder() / "+folders" / _digest(real) / _digest((_IMPORTER, stamps))
    return _cached_import(place, real.name, lambda out: write(real.name, out), supersedes_siblings=True)


def _open_own(path: Path) -> ModelFolder:
    folder = ModelFolder.open(path)
    vocabulary, size = folder.vocabulary, folder.config.architecture.vocab_size
    if isinstance(vocabulary, SentencePieceVocabulary) and vocabulary.size > size:
        raise DragomanError(
            f"The vocabulary in {path} has more pieces ({vocabulary.size}) than the model has embeddings "
            f"({size}). Use the vocabulary that came with these weights."
        )
    return folder


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _imports_folder() -> Path:
    return cache_folder() / "models-1"


def place_of(name: str) -> Path:
    """The folder for a hub name or one of Firefox's, which the caller has checked."""
    return _imports_folder() / name.replace(FIREFOX, _FIREFOX_PLACE).replace("/", "--")


def is_import(path: Path) -> bool:
    return path.is_relative_to(_imports_folder())


def packed_place(place: Path) -> Path:
    """An import's packed files lie beside it, out of the way of anything that is copied into it."""
    return place.with_name(f".{place.name}.{PACKED}")


def cached_names() -> list[str]:
    """The models that were fetched by name, in alphabetical order."""
    places = (config.parent.name for config in _imports_folder().glob(f"[!.]*/{CONFIG}"))
    return sorted(place.replace(_FIREFOX_PLACE, FIREFOX).replace("--", "/") for place in places)


def open_import(place: Path) -> ModelFolder:
    """Without reading its weights."""
    folder = ModelFolder.open(place)
    if folder.config.vocabulary == "marian" and not (place / _IMPORTER).exists():
        raise DragomanError(f"{place} was converted by an importer that could take the wrong output layer.")
    return folder


def check_import(place: Path, *, thorough: bool = False) -> dict[str, str]:
    """Raises if its files are not those that were imported. Gives their checksums, where it has any."""
    if (place / CHECKSUMS).exists():
        return verified_checksums(place, thorough=thorough)
    if os.access(place, os.W_OK):  # An earlier release made it, so it is taken as it is from now on.
        with suppress(OSError):
            if any(map(has_hole, ModelFolder.open(place).files())):
                raise DragomanError(
                    f"The model in {place} is damaged (a part is all zeros). "
                    "Load it again by its name, which repairs it."
                )
        with suppress(OSError, DragomanError):  # A full disk must not keep the model from opening.
            _record(place, place)
            shutil.rmtree(place / PACKED, ignore_errors=True)
    return {}


def _record(path: Path, place: Path) -> None:
    record_checksums([path / CONFIG, *ModelFolder.open(path).files()], place)


def model_digest(folder: ModelFolder) -> str:
    """The SHA-256 of the model's settings and of every byte of its files. The same on any machine."""
    known = check_import(folder.path) if is_import(folder.path) else {}
    digest = hashlib.sha256(folder.config.canonical())
    try:
        for file in folder.files():
            digest.update((known.get(file.name) or file_digest(file)).encode())
    except OSError as error:
        raise _unreadable(error) from error
    return digest.hexdigest()


def model_version(folder: ModelFolder) -> object:
    """A quick value that changes when the folder gets other weights. Raises if they cannot be used."""
    try:
        files = tuple(file_version(file.stat(), strict=True) for file in folder.files() if file.exists())
        return _sampled_version(folder.path, folder.config, files)
    except OSError as error:
        raise _unreadable(error) from error


@functools.lru_cache(64)
def _sampled_version(path: Path, config: ModelConfig, _file_versions: object) -> object:
    """The files are read again only once one of them has been touched."""
    fingerprint = ModelFolder(path, config).fingerprint
    if is_import(path):  # Its checksums say more than its time.
        check_import(path)
        return fingerprint
    return fingerprint, file_version((path / WEIGHTS).stat())


def _unreadable(error: OSError) -> DragomanError:
    return DragomanError(f"Cannot read {error.filename}: {error.strerror}. Copy or download it again.")


def _open_whole(place: Path) -> ModelFolder | None:
    """None if the import is absent or damaged."""
    try:
        folder = open_import(place)
        _ = folder.weights(), folder.vocabulary
        check_import(place)
    except DragomanError:
        return None
    return folder


def _cached_import(
    place: Path, label: str, write: Callable[[Path], object], supersedes_siblings: bool = False
) -> ModelFolder:
    """The import at `place`. If it is absent or damaged, `write` makes it at a given path."""
    if folder := _open_whole(place):
        return folder
    try:
        with _workspace(place) as workspace:
            if folder := _open_whole(place):
                return folder  # Another process held the lock, and did the work.
            write(workspace / "model")
            (workspace / "model" / _IMPORTER).touch()
            _record(workspace / "model", place)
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
