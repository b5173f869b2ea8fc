"""Everything that defines a run, from its layers: a preset, a TOML file, then single settings."""

import dataclasses
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dragoman.architecture import Architecture
from dragoman.corpus.settings import CorpusSettings, CorpusSpec
from dragoman.errors import DragomanError
from dragoman.files.encodings import read_text
from dragoman.model_store.config import ModelConfig, SearchDefaults
from dragoman.schema import from_mapping, suggest
from dragoman.training.presets import FINE_TUNING, PRESETS
from dragoman.training.settings import LENGTHS, TrainingSettings

_SECTIONS: dict[str, Any] = {
    "model": Architecture,
    "corpus": CorpusSettings,
    "training": TrainingSettings,
    "search": SearchDefaults,
}
_FROM_THE_VOCABULARY = ("model.vocab_size", "model.source_vocab_size")
NAMES = [
    name
    for section, kind in _SECTIONS.items()
    for each in dataclasses.fields(kind)
    if (name := f"{section}.{each.name}") not in _FROM_THE_VOCABULARY
]
_FIXED_BY_INIT = ("model.", "corpus.vocab", "corpus.pieces", "corpus.mixed_pieces", "corpus.character_")


@dataclass(frozen=True)
class Inputs:
    """What stands outside the four sections."""

    train: tuple[CorpusSpec, ...] = ()
    valid: CorpusSpec | None = None
    source_language: str | None = None
    target_language: str | None = None
    preset: str | None = None
    init: str | None = None

    def __post_init__(self) -> None:
        if self.preset is not None and self.preset not in PRESETS:
            raise DragomanError(f"Unknown preset '{self.preset}'. {suggest(self.preset, PRESETS)}")


_INPUTS = [each.name for each in dataclasses.fields(Inputs)]


@dataclass(frozen=True)
class Recipe:
    model: Architecture = field(default_factory=Architecture)
    corpus: CorpusSettings = field(default_factory=CorpusSettings)
    training: TrainingSettings = field(default_factory=TrainingSettings)
    search: SearchDefaults = field(default_factory=SearchDefaults)


class Choices:
    """What the user asked for, by full name. Each layer overrides those before it."""

    def __init__(self, *layers: Mapping[str, object]) -> None:
        self._values = _merge(*map(_flatten, layers))
        self.inputs = from_mapping(
            Inputs, {key: self._values.pop(key) for key in _INPUTS if key in self._values}
        )

    def recipe(self, preset: str | None, init: ModelConfig | None) -> Recipe:
        """These choices on top of a preset. A model to start from brings its own shape and search."""
        defaults = dict(PRESETS[preset] if preset else FINE_TUNING)
        if init:
            for name in self._values:
                if name.startswith(_FIXED_BY_INIT):
                    raise DragomanError(f"'{name}' is fixed by the model that --init names. Leave it out.")
            defaults |= {"model": {}, "search": dataclasses.asdict(init.search)}
        sections: dict[str, dict[str, object]] = {}
        for name, value in _merge(_flatten(defaults), self._values).items():
            section, key = name.split(".")
            sections.setdefault(section, {})[key] = value
        recipe = from_mapping(Recipe, sections)
        return dataclasses.replace(recipe, model=init.architecture) if init else recipe


def _merge(*layers: dict[str, object]) -> dict[str, object]:
    merged: dict[str, object] = {}
    lengths = [f"training.{name}" for name in LENGTHS]
    for layer in layers:
        if any(layer.get(name) is not None for name in lengths):  # `--epochs` replaces a preset's steps.
            merged = {name: value for name, value in merged.items() if name not in lengths}
        merged |= layer
    return merged


def _flatten(values: Mapping[str, object]) -> dict[str, object]:
    flat: dict[str, object] = {}
    for key, value in values.items():
        if key in _INPUTS:
            flat[key] = value
        elif isinstance(value, Mapping):
            if key not in _SECTIONS:
                raise DragomanError(f"Unknown section '{key}'. {suggest(key, [*_SECTIONS, 'valid'])}")
            flat |= _flatten({f"{key}.{inner}": each for inner, each in value.items()})
        else:
            flat[_full_name(key)] = None if value == "none" else value  # TOML has no null.
    return flat


def _full_name(key: str) -> str:
    """A setting can go without its section, since no two share a name."""
    by_short_name = {name.partition(".")[2]: name for name in NAMES}
    if key in NAMES or key in by_short_name:
        return by_short_name.get(key, key)
    short = key.rpartition(".")[2]
    advice = f"Did you mean '{by_short_name[short]}'?" if short in by_short_name else None
    known = NAMES if "." in key else [*by_short_name, *_INPUTS]
    raise DragomanError(f"Unknown setting '{key}'. {advice or suggest(key, known)}")


def read_recipe_file(path: Path) -> dict[str, object]:
    """A TOML file's settings. The corpora's paths in it count from the file's own folder."""
    text = read_text(path).text
    try:
        values = _flatten(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, DragomanError) as error:
        raise DragomanError(f"{path}: {error}") from error
    if isinstance(values.get("train"), dict):
        values["train"] = [values["train"]]
    train = values.get("train")
    for corpus in [*(train if isinstance(train, list) else ()), values.get("valid")]:
        for side in ("source", "target"):
            if isinstance(corpus, dict) and isinstance(corpus.get(side), str):
                corpus[side] = str(path.parent / Path(corpus[side]).expanduser())
    if isinstance(init := values.get("init"), str) and (path.parent / init).is_dir():
        values["init"] = str(path.parent / init)
    return values
