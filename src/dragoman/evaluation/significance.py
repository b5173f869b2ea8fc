"""Whether two systems differ by more than the choice of test sentences explains (Koehn 2004)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sacrebleu.metrics import CHRF
from sacrebleu.significance import PairedTest

from dragoman.evaluation.metrics import bleu_metric, require_parallel

RESAMPLES = 1000


@dataclass(frozen=True)
class Difference:
    baseline: float
    gain: float
    """The system's score minus the baseline's."""
    p_value: float
    """How often resampling gives a difference this large between systems that are equally good."""


@dataclass(frozen=True)
class Comparison:
    bleu: Difference
    chrf: Difference


def compare(
    hypotheses: Sequence[str], baseline: Sequence[str], references: Sequence[str], language: str | None = None
) -> Comparison:
    """sacreBLEU's paired bootstrap, with its fixed seed."""
    for system in (hypotheses, baseline):
        require_parallel(system, references)
    systems = [("baseline", baseline), ("system", hypotheses)]
    metrics = {"bleu": bleu_metric(language), "chrf": CHRF()}
    test = PairedTest(systems, metrics, [references], test_type="bs", n_samples=RESAMPLES)
    table: dict[str, Any] = test()[1]
    del table["System"]
    differences = []
    for before, after in table.values():
        gain = float(after.score - before.score)
        # sacreBLEU counts only strictly larger differences, and so would find equal systems unequal.
        differences.append(Difference(float(before.score), gain, float(after.p_value) if gain else 1.0))
    return Comparison(*differences)
