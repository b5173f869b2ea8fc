"""What defines a run, from its layers: a preset, a TOML file, then single settings."""

import dataclasses
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dragoman.architecture import Architecture
from dragoman.corpus.cleaning import CorpusSettings
from dragoman.corpus.readers import CorpusSpec
from dragoman.corpus.survey import SmallCorpus
from dragoman.errors import DragomanError
from dragoman.files.encodings import read_text
from dragoman.model_store.config import ModelConfig, SearchDefaults
from dragoman.model_store.names import named_in
from dragoman.schema import from_mapping, suggest
from dragoman.training.presets import PRESETS, dropouts_for, tuning_for, vocabulary_for
from dragoman.training.settings import LENGTHS, TrainingSettings

_SECTIONS: dict[str, Any] = {
    "model": Architecture,
    "corpus": CorpusSettings,
    "training": TrainingSettings,
    "search": SearchDefaults,
}
_FROM_THE_VOCABULARY = ("model.vocab_size", "model.source_vocab_size")
_FOR_SPEECH = ("model.mel_bins", "model.max_source_positions")
NAMES = [
    name
    for section, kind in _SECTIONS.items()
    for each in dataclasses.fields(kind)
    if (name := f"{section}.{each.name}") not in _FROM_THE_VOCABULARY + _FOR_SPEECH
]
_FIXED_BY_INIT = ("model.", "corpus.vocab", "corpus.pieces", "corpus.mixed_pieces", "corpus.character_")


@dataclass(frozen=True)
class Inputs:
    """What stands outside the four sections."""

    train: tuple[CorpusSpec, ...] = ()
    valid: tuple[CorpusSpec, ...] = ()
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

    def __post_init__(self) -> None:
        if self.training.copying and self.model.source_vocab_size:
            raise DragomanError("'training.copying' needs one vocabulary for both sides. Set it to 0.")


class Overrides:
    """What the user asked for, by full name. Each layer overrides those before it."""

    def __init__(self, *layers: Mapping[str, object]) -> None:
        self._values = _merge(*map(_flatten, layers))
        valid = self._values.get("valid", ())
        if valid is None or isinstance(valid, Mapping):
            self._values["valid"] = [valid] if valid else []
        self.inputs = from_mapping(
            Inputs, {key: self._values.pop(key) for key in _INPUTS if key in self._values}
        )

    def given(self, name: str) -> object:
        return self._values.get(name)

    def recipe(
        self,
        preset: str | None,
        init: ModelConfig | None,
        begun: Mapping[str, object] | None = None,
        small: SmallCorpus | None = None,
        is_new_direction: bool = False,
    ) -> Recipe:
        """These overrides on top of a preset. A model to start from brings its own shape and search.

        The settings that a run has `begun` with take the preset's place, which a later release may tune.
        """
        defaults = dict(PRESETS[preset] if preset else tuning_for(init, is_new_direction))
        if small:
            defaults["corpus"] = {"vocab_size": vocabulary_for(small)}
            defaults["training"] = defaults["training"] | dropouts_for(small)
        if init:
            for name in self._values:
                if name.startswith(_FIXED_BY_INIT):
                    raise DragomanError(f"'{name}' is fixed by the model that --init names. Leave it out.")
            defaults |= {"model": {}, "search": dataclasses.asdict(init.search)}
            defaults["training"] = {**defaults["training"], "copying": 0.0}  # It reads its source already.
            if self._values.get("corpus.new_pieces"):  # They begin unlikely, and must be learnt in full.
                defaults["training"]["tailr"] = 0.0
        elif self._values.get("corpus.new_pieces"):
            raise DragomanError(
                "'corpus.new_pieces' extends the vocabulary of a model. Name one with --init."
            )
        below = (
            _flatten(defaults) if begun is None else {name: begun[name] for name in NAMES if name in begun}
        )
        sections: dict[str, dict[str, object]] = {}
        for name, value in _merge(below, self._values).items():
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
            name = _full_name(key)
            if name == "model.positions":  # Here "none" is a kind.
                flat[name] = value or "none"
            else:
                flat[name] = None if value == "none" else value  # TOML has no null.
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
    corpora = []
    for name in ("train", "valid"):
        if isinstance(values.get(name), dict):
            values[name] = [values[name]]
        listed = values.get(name)
        corpora += listed if isinstance(listed, list) else []
    for corpus in corpora:
        for side in ("source", "target"):
            if isinstance(corpus, dict) and isinstance(corpus.get(side), str):
                corpus[side] = str(path.parent / Path(corpus[side]).expanduser())
    if isinstance(init := values.get("init"), str):
        values["init"] = named_in(path.parent, init)
    return values
