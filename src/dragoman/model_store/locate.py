"""Finds the model folder that a name or path stands for, importing it into the cache if need be."""

import hashlib
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from dragoman.errors import DragomanError
from dragoman.languages.codes import language_name
from dragoman.model_store.cache import (
    FIREFOX,
    IMPORTER,
    cached_import,
    imports_folder,
    open_whole,
    place_of,
)
from dragoman.model_store.config import read_json
from dragoman.model_store.folder import CONFIG, ModelFolder
from dragoman.model_store.sources import T5_SMALL, FetchError, firefox_offer
from dragoman.model_store.transformers.checkpoint import Checkpoint
from dragoman.model_store.vocabulary import SentencePieceVocabulary

if TYPE_CHECKING:
    from dragoman.model_store.registry import Entry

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


def locate(name_or_path: str | os.PathLike[str]) -> ModelFolder:
    """A Dragoman folder as it is. Any other folder, a hub name or `firefox:en-pt` by way of the cache."""
    name = os.fspath(name_or_path)
    path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path's own raises on an unknown user.
    if name and os.path.exists(path):  # noqa: PTH110 - Path's own raises on a name that is too long.
        return _locate_folder(path)
    if isinstance(name_or_path, str) and name.startswith(FIREFOX):
        return locate_firefox(name)
    if isinstance(name_or_path, str) and _HUB_NAME.fullmatch(name):
        return _locate_hub_model(name)
    raise DragomanError(
        f"Unknown model '{name}': there is no such folder. Give a model's folder, "
        f"a hub name such as {T5_SMALL}, or a name such as {FIREFOX}en-pt."
    )


def locate_firefox(name: str, index: Callable[[], Mapping[str, "Entry"]] | None = None) -> ModelFolder:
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
        raise FetchError(f"{name} is not on disk, and {reason}. Unset it to fetch the model.", reason)
    if entry is None:
        reason = (
            f"the registry has no model for {language_name(offer.source)} to {language_name(offer.target)}"
        )
        raise FetchError(f"Cannot fetch {name}: {reason}. See `dragoman models --available`.", reason)
    return cached_import(place_of(offer.name), offer.name, lambda out: registry.fetch_entry(entry, out))


def _locate_hub_model(name: str) -> ModelFolder:
    if folder := open_whole(place_of(name)):
        return folder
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
    stamps = [(file.name, (it := file.stat()).st_size, it.st_mtime_ns, it.st_ctime_ns) for file in files]
    place = imports_folder() / "+folders" / _digest(real) / _digest((IMPORTER, stamps))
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


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
