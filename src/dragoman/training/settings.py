"""The `[training]` settings, and their limits."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from dragoman.errors import DragomanError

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
