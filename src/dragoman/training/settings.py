"""The `[training]` settings. The defaults are those of the paper's base model (§5)."""

import math
from dataclasses import dataclass
from typing import Literal

from dragoman.errors import DragomanError

LENGTHS = ("steps", "epochs", "minutes")
_SHARES = ("dropout", "label_smoothing", "beta1", "beta2", "warmup_share")
_MAY_BE_ZERO = (
    "seed",
    "dropout",
    "label_smoothing",
    "beta1",
    "consistency",
    "weight_decay",
    "bleu_sentences",
)


@dataclass(frozen=True)
class TrainingSettings:
    steps: int | None = None
    """The run's length: one of `steps`, `epochs` and `minutes`. With none, the corpus's size decides."""
    epochs: int | None = None
    minutes: float | None = None
    seed: int = 1

    batch_tokens: int = 25_000
    """The most source tokens, and the most target tokens, in one optimiser step."""
    pass_tokens: int = 4096
    """About how many of them go through the model at once. This sets the memory needed."""

    dropout: float = 0.1
    label_smoothing: float = 0.1
    consistency: float = 0.0
    """Above 0, each pair goes through twice, and the two predictions are drawn together with this weight."""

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
    patience: int | None = None
    """Stop after this many validations in a row that do not beat the best."""
    average: int = 5
    """How many of the last checkpoints are averaged."""
    final: Literal["average", "best"] = "average"
    """`best` takes the best single checkpoint in the average's place, if it validates better."""

    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """Of matrix products. `auto` is the fastest that the device has in hardware."""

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
        if self.consistency and not self.dropout:
            raise DragomanError("'training.consistency' compares two draws of dropout. Set dropout above 0.")
