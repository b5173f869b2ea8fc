"""Where a run stands, and what its validations found."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Validation:
    """A model's scores on the validation pairs."""

    step: int
    perplexity: float
    """For each target piece, without label smoothing."""
    bleu: float | None
    """sacreBLEU of a greedy search. None if `training.bleu_sentences` is 0."""

    @property
    def merit(self) -> tuple[float, float]:
        """Higher is better. Perplexity decides where BLEU cannot, as at 0 or 100."""
        return self.bleu or 0.0, -self.perplexity

    def __str__(self) -> str:
        bleu = "" if self.bleu is None else f"BLEU {self.bleu:.2f}, "
        return f"{bleu}perplexity {self.perplexity:,.2f}"


@dataclass
class Position:
    """With the weights and the optimiser's state, all that a run needs to go on."""

    step: int = 0
    epoch: int = 0
    batch: int = 0
    """How many of this epoch's batches are done."""
    progress: float = 0.0
    """The share of the run that is done."""
    validated_progress: float = 0.0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    tokens: int = 0
    flops: int = 0
    log_bytes: int = 0
    validations: tuple[Validation, ...] = field(default_factory=tuple)
    final: Validation | None = None
    """Of the model that the run ended with, once it has."""

    @property
    def best(self) -> Validation:
        return max(self.validations, key=lambda validation: validation.merit)

    @property
    def validations_since_best(self) -> int:
        return sum(validation.step > self.best.step for validation in self.validations)
