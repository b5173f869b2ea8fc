"""Finds the model folder that a name or path stands for, importing it into the cache if need be."""

import hashlib
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from dragoman.cache_folder import cache_folder
from dragoman.errors import DragomanError
from dragoman.files.atomic import Snapshot
from dragoman.languages.codes import known_language, language_name, split_pair
from dragoman.model_store.config import ModelConfig, read_json
from dragoman.model_store.folder import CONFIG, ModelFolder
from dragoman.model_store.imports import (
    IMPORTER,
    cached_import,
    check_import,
    imports_folder,
    is_import,
    open_import,
    open_whole,
    place_of,
)
from dragoman.model_store.names import is_on_disk, is_plain, refuse_malformed_pin, route_names, split_pins
from dragoman.model_store.sources import FIREFOX, T5_SMALL, FetchError, firefox_offer
from dragoman.model_store.transformers.checkpoint import Checkpoint
from dragoman.model_store.vocabulary import SentencePieceVocabulary
from dragoman.paths import PathLike, file_version

if TYPE_CHECKING:
    from dragoman.model_store.registry import RegistryEntry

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
_COMMIT_DIGITS = 40
_CONFIGS: dict[object, tuple[ModelConfig, Snapshot]] = {}
_MOST_CONFIGS = 64

_WHISPER_SIZE = r"(?:whisper-)?((?:tiny|base|small|medium)(?:\.en)?|large(?:-v[23])?|(?:large-v3-)?turbo)"
"""What other programs call OpenAI's models."""


def locate(
    name_or_path: PathLike | ModelFolder, *, kind: Literal["text", "speech", "any"] = "text"
) -> ModelFolder:
    """A Dragoman folder as it is. Any other folder, a hub name or `firefox:en-pt` by way of the cache.

    Any of them may end in `@DIGEST`. `kind` is what the caller needs the model to read.
    """
    if kind != "text" and isinstance(name_or_path, str):
        _refuse_whisper_size(name_or_path)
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
    name, pins = split_pins(os.fspath(name_or_path))
    may_be_name = isinstance(name_or_path, str)
    if may_be_name and pins and _is_revision(name, pins[0]):
        name, pins = f"{name}@{pins[0]}", pins[1:]
    return _find(name, may_be_name).pinned(pins)


def _is_revision(name: str, digits: str) -> bool:
    """After a hub name, a commit looks like the beginning of a digest."""
    if name.startswith(FIREFOX) or "@" in name or not is_plain(name) or is_on_disk(name):
        return False
    if place_of(f"{name}@{digits}").exists():
        return True
    if len(digits) > _COMMIT_DIGITS:
        return False
    with suppress(DragomanError):
        if open_import(place_of(name)).digest().startswith(digits):
            return False
    from dragoman.model_store.transformers.hub import is_commit

    return len(digits) == _COMMIT_DIGITS or is_commit(name, digits)


def _refuse_whisper_size(name: str) -> None:
    if (short := re.fullmatch(_WHISPER_SIZE, name)) and not Path(name).exists():
        size = "large-v3-turbo" if short[1] == "turbo" else short[1]
        raise DragomanError(f"Unknown model '{name}'. Give its whole name, openai/whisper-{size}.")


def _find(name: str, may_be_name: bool) -> ModelFolder:
    if is_on_disk(name):
        return _locate_folder(Path(os.path.expanduser(name)))  # noqa: PTH111 - Path's own may raise.
    if len(route_names(name)) > 1:
        raise DragomanError(f"'{name}' names two models, and this takes one. Name each by itself.")
    refuse_malformed_pin(name)
    if may_be_name:
        if is_plain(name) and (folder := open_whole(place_of(name))):
            return folder
        if name.startswith(FIREFOX):
            return locate_firefox(name)
        if is_plain(name):
            _refuse_languages(name)
            return _import_from_hub(name)
    raise DragomanError(
        f"Unknown model '{name}': there is no such folder. Give a model's folder, "
        f"a hub name such as {T5_SMALL}, or a name such as {FIREFOX}en-pt."
    )


def _refuse_languages(name: str) -> None:
    """The hub has no model of such a name."""
    if "en" in (split_pair(name) or ()):
        raise DragomanError(f"'{name}' is a pair of languages, not a model. Firefox's is {FIREFOX}{name}.")
    if known_language(name):
        raise DragomanError(f"'{name}' is a language, not a model. Name one such as {FIREFOX}en-pt.")


def config_of(name_or_path: PathLike | ModelFolder) -> ModelConfig:
    """For a caller that asks for each text. `locate` would load and check the model's files each time."""
    if isinstance(name_or_path, ModelFolder):
        return name_or_path.config
    name = os.fspath(name_or_path)
    key = name, Snapshot.of(Path(name, CONFIG), strict=True), cache_folder()
    config, snapshot = _CONFIGS.get(key, (None, None))
    if not (config and snapshot and snapshot.is_current):
        folder = locate(name_or_path)
        if len(_CONFIGS) >= _MOST_CONFIGS:
            _CONFIGS.clear()
        config, _ = _CONFIGS[key] = folder.config, Snapshot.of(folder.path / CONFIG, strict=True)
    return config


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
    if folder := open_whole(place_of(offer.name)):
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
    return cached_import(place_of(offer.name), offer.name, lambda out: registry.fetch_entry(entry, out))


def _import_from_hub(name: str) -> ModelFolder:
    from dragoman.model_store.transformers.hub import hub_checkpoint  # It would double the start-up.

    checkpoint = hub_checkpoint(*name.split("@"))
    return cached_import(place_of(name), name, lambda out: _import_checkpoint(checkpoint, name, out))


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
    versions = [(file.name, *file_version(file.stat(), strict=True)) for file in files]
    place = imports_folder() / "+folders" / _short_hash(real) / _short_hash((IMPORTER, versions))
    return cached_import(place, real.name, lambda out: write(real.name, out), supersedes_siblings=True)


def _open_own(path: Path) -> ModelFolder:
    folder = ModelFolder.open(path)
    vocabulary, size = folder.vocabulary, folder.config.architecture.vocab_size
    if isinstance(vocabulary, SentencePieceVocabulary) and vocabulary.size > size:
        raise DragomanError(
            f"The vocabulary in {path} has more pieces ({vocabulary.size}) than the model has embeddings "
            f"({size}). Use the vocabulary that came with these weights."
        )
    return folder


def _short_hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
