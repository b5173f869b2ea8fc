"""Fetches or describes a model, and on the way does all that its first use would have to wait for."""

import dataclasses
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dragoman.decoding.cores import thread_count
from dragoman.decoding.native.backend import NativeBackend
from dragoman.decoding.native.cache import packed_lexicon
from dragoman.decoding.native.screen import describe_screen, screen_for
from dragoman.model_store.choosing import choose_models
from dragoman.model_store.config import Direction, read_json
from dragoman.model_store.folder import CONFIG, ModelFolder
from dragoman.model_store.inventory import ListedModel, describe, fetch
from dragoman.model_store.locate import locate
from dragoman.model_store.sources import licence_of
from dragoman.paths import PathLike

_PAIRS_PREPARED = 4  # Some models offer hundreds; the others get their screens on first use.


@dataclass(frozen=True)
class LanguagePair:
    source: str | None
    target: str | None
    screen_rank: int | None
    """None where the full output layer is used."""
    screen_recall: float | None

    def __str__(self) -> str:
        pair = f"{self.source or 'unstated'} to {self.target or 'unstated'}"
        if self.screen_rank is None:
            return pair
        return f"{pair} (screen of rank {self.screen_rank}, recall {self.screen_recall:.1%})"


@dataclass(frozen=True)
class ModelInfo:
    path: Path
    format_version: int
    imported_from: str | None
    parameters: int
    architecture: dict[str, Any]
    search: dict[str, Any]
    languages: tuple[LanguagePair, ...]
    kernels: str
    """What the native engine uses on this CPU, with `threads` by default. "none" if only PyTorch runs it."""
    threads: int
    licence: str | None = None
    """That of an import, where its makers' terms are known."""
    any_pair_of: tuple[str, ...] = ()
    """A model such as NLLB translates between any two of these, and `languages` holds only its default."""
    hears: tuple[str, ...] = ()
    """The languages of a model of speech, whose `languages` is empty."""
    digest: str = ""
    """The SHA-256 of its settings and files. A name that ends in `@DIGEST` gives this model or an error."""


def info(model: PathLike | None = None) -> ModelInfo:
    """Fetch, convert, pack and calibrate `model` if need be, and describe it."""
    folder = choose_models(None, None)[0][0] if model is None else locate(model, kind="any")
    config = folder.config
    kernels = _prepare(folder)
    directions = () if config.speech else config.directions
    return ModelInfo(
        folder.path,
        read_json(folder.path / CONFIG)["format_version"],
        config.imported_from,
        sum(map(math.prod, folder.weights().shapes.values())),
        dataclasses.asdict(config.architecture),
        dataclasses.asdict(config.search),
        tuple(_pair(folder, direction) for direction in directions),
        kernels,
        thread_count(),
        config.licence or licence_of(config.imported_from or ""),
        tuple(each.language for each in config.language_tokens),
        config.speech.heard_languages if config.speech else (),
        folder.digest(),
    )


def get_models(pair_or_name: str) -> list[ListedModel]:
    """Fetch a model by its name, or the best for a pair such as `pt-de`: one, or two through English."""
    folders = fetch(pair_or_name)
    for folder in folders:
        _prepare(folder)
    return [describe(folder.config.imported_from or pair_or_name, folder) for folder in folders]


def _prepare(folder: ModelFolder) -> str:
    """Pack and calibrate it, so that a read-only copy has no need to. Gives the kernels that would run it."""
    _ = folder.vocabulary  # A damaged one is reported now.
    if folder.config.torch_only:
        return "none"
    kernels = NativeBackend(folder).engine.kernels
    if not (folder.config.speech or packed_lexicon(folder)):
        for direction in folder.config.directions[:_PAIRS_PREPARED]:
            screen_for(folder, direction)
    return kernels


def _pair(folder: ModelFolder, direction: Direction) -> LanguagePair:
    rank, recall = describe_screen(folder, direction) or (None, None)
    return LanguagePair(direction.source, direction.target, rank, recall)
