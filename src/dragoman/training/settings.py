"""What defines a run, from its layers: a preset, a TOML file, then single settings."""

import dataclasses
import math
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from dragoman.architecture import Architecture
from dragoman.corpus.cleaning import CorpusSettings
from dragoman.corpus.readers import CorpusSpec
from dragoman.corpus.survey import SmallCorpus
from dragoman.errors import DragomanError
from dragoman.files.encodings import read_text
from dragoman.model_store.config import ModelConfig, SearchDefaults
from dragoman.model_store.names import named_in
from dragoman.schema import from_mapping, suggest

LENGTHS = ("steps", "epochs", "minutes")
CHANGEABLE = (*LENGTHS, "validate_every", "average", "final", "patience", "pass_tokens", "deterministic")
"""What a run may resume with other values of. None of them changes what its steps so far have meant."""
FOR_ADAPTING = {"blend": 1.0, "output_temperature": 1.0, "tailr": 0.0}
"""The settings that hold a model to what it knew, at the values that do nothing."""
_EMBEDDINGS = ("embedding", "source_embedding", "output", "output_bias")
_DROPOUTS = ("dropout", "attention_dropout", "word_dropout", "subword_dropout")
_SHARES = (*_DROPOUTS, "copying", "label_smoothing", "tailr", "beta1", "beta2", "warmup_share")
_MAY_BE_ZERO = (
    *_DROPOUTS,
    "seed",
    "copying",
    "label_smoothing",
    "beta1",
    "consistency",
    "tailr",
    "weight_decay",
    "bleu_sentences",
)


@dataclass(frozen=True)
class TrainingSettings:
    """The `[training]` section. The defaults are those of the paper's base model (§5)."""

    steps: int | None = None
    """The run's length: one of `steps`, `epochs` and `minutes`. With none, the corpus's size decides."""
    epochs: int | None = None
    minutes: float | None = None
    seed: int = 1

    batch_tokens: int = 25_000
    """The most source tokens, and the most target tokens, in one optimiser step."""
    pass_tokens: int = 4096
    """About how many of them go through the model at once. This sets the memory needed."""
    temperature: float = 1.0
    """A direction's share of an epoch goes with its size to the power of 1 / this."""

    dropout: float = 0.1
    attention_dropout: float = 0.0
    word_dropout: float = 0.0
    """The chance that the model reads the unknown token in place of a source piece."""
    subword_dropout: float = 0.0
    """The chance that a piece is cut into two smaller ones, and so on for each of those."""
    copying: float = 0.0
    """The chance that a pair gives way to an exercise in copying. Above 0, a run also begins with those."""
    label_smoothing: float = 0.1
    consistency: float = 0.0
    """R-Drop's weight. Above 0, each pair goes through twice, and the two predictions are drawn together."""

    freeze: str | None = None
    """Parts that keep their weights, with commas between: `embeddings`, or the start of tensors' names."""

    # These three apply only where a given model already has the run's directions.
    blend: float = 1.0
    """How far the result lies from the given model towards the trained weights (Wortsman et al. 2022)."""
    output_temperature: float = 1.0
    """The given model's logits are divided by this before the first step, which keeps its best guesses."""
    tailr: float = 0.0
    """TaiLr's gamma (Ji et al. 2023). A target piece less likely than about this is learnt from less."""

    optimiser: Literal["adam", "muon"] = "adam"
    beta1: float = 0.9
    beta2: float = 0.98
    epsilon: float = 1e-9
    weight_decay: float = 0.0
    clip_norm: float | None = None

    schedule: Literal["inverse_sqrt", "linear"] = "inverse_sqrt"
    """`inverse_sqrt` rises for `warmup_steps`. `linear` rises for `warmup_share`, then falls to 0."""
    learning_rate: float | None = None
    """The peak. None is the paper's, (d_model · warmup_steps)^-0.5."""
    warmup_steps: int = 4000
    warmup_share: float = 0.1

    validate_every: int | None = None
    """Steps between validations, each of which leaves a checkpoint. None makes ten in the run."""
    bleu_sentences: int = 1000
    """How many validation sentences are translated. With 0, perplexity alone judges."""
    best_by: Literal["auto", "bleu", "chrf"] = "auto"
    """What ranks the checkpoints. `auto` is chrF until BLEU is high enough to tell them apart."""
    patience: int | None = None
    """Stop after this many validations in a row that do not beat the best."""
    average: int = 5
    """How many of the last checkpoints are averaged."""
    final: Literal["average", "average_or_last", "best"] = "average_or_last"
    """The last checkpoint, or the `best` of all, takes the average's place if it validates better."""

    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """Of matrix products. `auto` is the fastest that the device has in hardware."""
    deterministic: bool = True
    """On CUDA, use only kernels that add in a fixed order. They are slower, and let a run be repeated."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if type(value) not in (int, float):
                continue
            limit = 1 if name in _SHARES else 2**31
            if not (math.isfinite(value) and (0 < value < limit or (value == 0 and name in _MAY_BE_ZERO))):
                least = "at least" if name in _MAY_BE_ZERO else "above"
                raise DragomanError(f"'training.{name}' must be {least} 0 and below {limit}, not {value}.")
        if sum(getattr(self, name) is not None for name in LENGTHS) > 1:
            raise DragomanError("Give the run's length as only one of steps, epochs and minutes.")
        if self.blend > 1:
            raise DragomanError(f"'training.blend' must be above 0 and at most 1, not {self.blend}.")
        if self.consistency and not self.dropout:
            raise DragomanError("'training.consistency' compares two draws of dropout. Set dropout above 0.")


def frozen_tensors(freeze: str | None, names: Collection[str], added: Collection[str] = ()) -> set[str]:
    """Tensors that a class has `added` to a trained model are frozen only by a part that has no others."""
    frozen = set()
    for part in (freeze or "").replace(",", " ").split():
        if part == "embeddings":  # With the output layer, which is usually the same matrix.
            found = {name for name in names if name.split(".")[0] in _EMBEDDINGS}
        else:
            found = {name for name in names if f"{name}.".startswith(f"{part}.")}
        if not found:
            raise DragomanError(
                f"'training.freeze': the model has no part '{part}'. Name embeddings, encoder, decoder, "
                "or a layer such as encoder.layers.0."
            )
        frozen |= found.difference(added) or found
    if len(frozen) == len(names):
        raise DragomanError("'training.freeze' leaves nothing to train. Name fewer parts.")
    return frozen


Sections = dict[str, dict[str, object]]

# Muon and a rate that falls to zero reach a given BLEU in far fewer steps than the paper's recipe.
_FEW_STEPS: dict[str, object] = {
    "optimiser": "muon",
    "schedule": "linear",
    "weight_decay": 0.1,
    "clip_norm": 1.0,
    "average": 2,
    "final": "best",
}
_SHAPE: dict[str, object] = {"heads": 4, "norm_place": "pre"}  # Pre-norm bears a high rate from the start.
_TINY: Sections = {
    "model": {"encoder_layers": 4, "decoder_layers": 4, "d_model": 128, "d_ff": 256, **_SHAPE},
    "corpus": {"vocab_size": 6000},
    "training": {**_FEW_STEPS, "batch_tokens": 2048, "learning_rate": 8e-3},
}
# A tree is far longer than its sentence, and one piece should hold several brackets.
_TREES: dict[str, object] = {"max_ratio": 0, "mixed_pieces": True}

# Whatever a preset leaves out has the value of the paper's base model.
PRESETS: dict[str, Sections] = {
    "tiny": _TINY,
    # On little text, `tiny` learns the targets by heart, hardly reads its source, and stops too early.
    "low-resource": {
        **_TINY,
        "training": {**_TINY["training"], "weight_decay": 0.4, "copying": 0.08},
        "search": {"length_penalty": 1.5},
    },
    "small": {
        "model": {"encoder_layers": 4, "decoder_layers": 3, "d_model": 256, "d_ff": 768, **_SHAPE},
        "corpus": {"vocab_size": 8000},
        "training": {**_FEW_STEPS, "batch_tokens": 2048, "learning_rate": 6e-3, "copying": 0.05},
    },
    # The shape of Firefox's tiny models, whose recurrent decoder of two layers is cheap to search with.
    # Theirs are post-norm, which costs the same and learns far more slowly.
    "student": {
        "model": {
            "decoder_layers": 2,
            "d_model": 256,
            "d_ff": 1536,
            "ssru": True,
            "norm_place": "pre",
            "positions": "sinusoidal_marian",
            "attention_bias": True,
            "output_bias": True,
        },
        "corpus": {"vocab_size": 32_000},
        "training": {**_FEW_STEPS, "batch_tokens": 2048, "learning_rate": 4e-3},
        "search": {"beam": 1},
    },
    # The paper wrote a checkpoint every ten minutes: 1,500 steps of base, and 600 of big.
    "base": {
        "corpus": {"vocab_size": 37_000},
        "training": {"steps": 100_000, "validate_every": 1500},
    },
    "big": {
        "model": {"d_model": 1024, "d_ff": 4096, "heads": 16},
        "corpus": {"vocab_size": 37_000},
        "training": {"steps": 300_000, "validate_every": 600, "average": 20, "dropout": 0.3},
    },
    # §6.3. The paper tuned dropout and the rate without giving them, so those are base's.
    "parser": {
        "model": {"encoder_layers": 4, "decoder_layers": 4, "d_model": 1024},
        "corpus": {**_TREES, "vocab_size": 16_000, "max_length": 600},
        "training": {"steps": 100_000, "validate_every": 1500, "bleu_sentences": 0},
        "search": {"beam": 21, "length_penalty": 0.3, "extra_length": 300},
    },
    "parser-tiny": {
        "model": {
            "encoder_layers": 4,
            "decoder_layers": 3,
            "d_model": 128,
            "d_ff": 256,
            "positions": "rotary",
            **_SHAPE,
        },
        "corpus": {**_TREES, "vocab_size": 3000, "held_out": 300},
        "training": {
            **_FEW_STEPS,
            "epochs": 6,
            "batch_tokens": 2048,
            "learning_rate": 7e-3,
            "warmup_share": 0.03,
            "dropout": 0.05,
            "label_smoothing": 0.0,
            "bleu_sentences": 0,
        },
        "search": {"beam": 8, "length_penalty": 0.3, "extra_length": 300},
    },
}

FINE_TUNING: Sections = {
    "training": {
        "epochs": 2,
        "batch_tokens": 1024,
        "schedule": "linear",
        "learning_rate": 5e-4,
        "clip_norm": 1.0,
        "bleu_sentences": 300,
        "average": 2,
        "final": "best",
    }
}

# Firefox's models learnt from a teacher's output, so they are too sure of themselves, and a person's free
# wording pulls them far. Dropout ruins their predictions. The blend keeps what they knew of other text.
STUDENT_TUNING: Sections = {
    "training": {
        **FINE_TUNING["training"],
        "epochs": 3,
        "batch_tokens": 2048,
        "learning_rate": 1.5e-4,
        "dropout": 0.0,
        "label_smoothing": 0.0,
        "blend": 0.7,
        "output_temperature": 2.2,
        "tailr": 0.3,
    }
}

# Nothing of the old language is worth guarding, and there is far more to learn.
NEW_DIRECTION: Sections = {"training": {**FINE_TUNING["training"], "epochs": 8}}
STUDENTS_NEW_DIRECTION: Sections = {"training": {**NEW_DIRECTION["training"], "learning_rate": 1.5e-3}}

FEW_PAIRS = 20_000
_BYTES = 256


def choose_preset(megabytes: float, device: str, small: SmallCorpus | None = None) -> str:
    """The largest model that this much text can fill and this device can train in reasonable time."""
    if small:
        return "low-resource"
    if megabytes < 20:
        return "tiny"
    return "base" if device == "cuda" and megabytes >= 300 else "small"


def vocabulary_for(small: SmallCorpus) -> int:
    """Room for any script, and longer pieces by the number of pairs. Fewer make a short run worse."""
    return _BYTES + small.characters + min(max(small.pairs * 55 // 100, 400), 5500)


def dropouts_for(small: SmallCorpus) -> dict[str, object]:
    """The less text there is, the more often a run repeats it, and the sooner it is learnt by heart."""
    megabytes = 0.4, 1.0, 2.4
    rates = {"dropout": (0.3, 0.2, 0.1), "subword_dropout": (0.1, 0.1, 0.0)}
    return {name: round(float(np.interp(small.megabytes, megabytes, rates[name])), 2) for name in rates}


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
        defaults = dict(PRESETS[preset] if preset else _tuning(init, is_new_direction))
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


def _tuning(init: ModelConfig | None, is_new_direction: bool) -> Sections:
    """Every import with an SSRU is a distilled student of Marian's. One that was trained here is not."""
    if not (init and init.architecture.ssru and (init.imported_from or init.tuned_from)):
        return NEW_DIRECTION if is_new_direction else FINE_TUNING
    if is_new_direction:
        return STUDENTS_NEW_DIRECTION
    if init.imported_from:
        return STUDENT_TUNING
    return {"training": {**STUDENT_TUNING["training"], "output_temperature": 1.0}}  # That was done once.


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
