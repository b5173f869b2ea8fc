"""Finds the model folder that a name or path stands for, importing it into the cache if need be."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from dragoman.errors import DragomanError
from dragoman.languages import language_name, normalise_language
from dragoman.model_store.config import read_json
from dragoman.model_store.folder import CONFIG, ModelFolder
from dragoman.model_store.transformers.checkpoint import Checkpoint
from dragoman.model_store.vocabulary import SentencePieceVocabulary

DEFAULT_MODEL = "google-t5/t5-small"
_DEFAULT_TARGETS = ("de", "fr", "ro")
_IMPORTS = "models-1"  # Raised whenever an importer would write something else for the same input.
_HUB_NAME = re.compile(r"(?!.*(?:--|\.\.))(?:\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)
_MODEL_FILES = (".json", ".safetensors", ".bin", ".spm", ".model", "merges.txt")


def cache_folder() -> Path:
    """Where converted models and packed weights are kept. It need not exist yet."""
    if chosen := os.environ.get("DRAGOMAN_CACHE"):
        return Path(chosen).expanduser().absolute()
    if (base := Path(os.environ.get("XDG_CACHE_HOME", ""))).is_absolute():
        return base / "dragoman"
    from platformdirs import user_cache_path

    return user_cache_path("dragoman")


def default_model(source: str | None, target: str | None) -> str:
    """The hub name for a pair. A side that is not given is English; with neither, English to German."""
    source = normalise_language(source) if source is not None else "en"
    target = normalise_language(target) if target is not None else "de" if source == "en" else "en"
    if source == target:
        raise DragomanError(f"Source and target are both {language_name(source)}. Give both --from and --to.")
    for code in (source, target):
        if not re.fullmatch("[a-z]{2,3}", code):
            raise DragomanError(f"Unknown language '{code}'. Give a code such as 'de', or a --model.")
    if source == "en" and target in _DEFAULT_TARGETS:
        return DEFAULT_MODEL
    return f"Helsinki-NLP/opus-mt-{source}-{target}"


def locate(name_or_path: str | os.PathLike[str]) -> ModelFolder:
    """A Dragoman folder as it is; a Transformers folder or a hub name by way of the cache."""
    name = os.fspath(name_or_path)
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path's own raises on an unknown user.
    hub_name = isinstance(name_or_path, str) and _HUB_NAME.fullmatch(name)
    if name and os.path.exists(path):  # noqa: PTH110 - Path's own raises on a name that is too long.
        return _locate_folder(path)
    if not hub_name:
        raise DragomanError(
            f"Unknown model '{name}': there is no such folder. Give a model's folder, "
            f"or a hub name such as {DEFAULT_MODEL}."
        )
    return _cached(cache_folder() / _IMPORTS / name.replace("/", "--"), name, lambda: _from_hub(name))


def _from_hub(name: str) -> Checkpoint:
    from dragoman.model_store.transformers.hub import (
        hub_checkpoint,  # Importing huggingface_hub would double the start-up.
    )

    return hub_checkpoint(name)


def _locate_folder(path: Path) -> ModelFolder:
    if not path.is_dir():
        raise DragomanError(f"{path} is a file. Give the model's folder.")
    if not (path / CONFIG).exists():
        raise DragomanError(
            f"{path} is not a model: it has no {CONFIG}. Give a Transformers folder, "
            "or the --out of a training run that has saved a model."
        )
    settings = read_json(path / CONFIG)
    if "format_version" in settings or "model_type" not in settings:
        return _open_own(path)
    real = path.resolve()
    files = sorted(file for file in real.iterdir() if file.name.endswith(_MODEL_FILES) and file.is_file())
    stamps = [(file.name, (it := file.stat()).st_size, it.st_mtime_ns, it.st_ctime_ns) for file in files]
    place = cache_folder() / _IMPORTS / "+folders" / _digest(real) / _digest(stamps)
    return _cached(place, real.name, lambda: Checkpoint.in_folder(path), supersedes_siblings=True)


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


def _open_whole(place: Path) -> ModelFolder | None:
    try:
        folder = ModelFolder.open(place)
        _ = folder.weights(), folder.vocabulary
    except DragomanError:
        return None
    return folder


def _cached(
    place: Path, label: str, source: Callable[[], Checkpoint], supersedes_siblings: bool = False
) -> ModelFolder:
    """The import at `place`, made now if it is absent or damaged. It appears whole or not at all."""
    if folder := _open_whole(place):
        return folder
    from filelock import FileLock

    from dragoman.model_store.transformers.importing import import_model

    checkpoint = source()
    scratch = place.with_name(f".{place.name}.partial")
    try:
        place.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(place.with_name(f".{place.name}.lock")):
            if folder := _open_whole(place):  # Another process held the lock, and did the work.
                return folder
            try:
                shutil.rmtree(scratch, ignore_errors=True)
                import_model(checkpoint, label, scratch)
                for old in place.parent.glob("[!.]*") if supersedes_siblings else [place]:
                    shutil.rmtree(old, ignore_errors=True)
                scratch.rename(place)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise DragomanError(
            f"Cannot import {label} into the cache: {error.filename or place}: {error.strerror}. "
            "Set DRAGOMAN_CACHE to a writable folder with free space."
        ) from error
    return ModelFolder.open(place)
