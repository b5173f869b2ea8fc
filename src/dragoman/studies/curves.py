"""A run's learning curve, read from its log."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

from dragoman.training.checkpoints import RunFolder


@dataclass(frozen=True)
class CurvePoint:
    """One validation, in the precision of training."""

    step: int
    flops: int
    cpu_seconds: float
    """Of training alone: the tokens so far, at the run's median cost for one."""
    training_perplexity: float
    """On the batches since the last point, with dropout and without label smoothing."""
    perplexity: float
    bleu: float | None
    """Of a greedy search, unless `bleu_sentences` was 0."""


def learning_curve(run: Path) -> tuple[CurvePoint, ...]:
    records = RunFolder(run).log_records()
    spent = [(0, 0.0), *((x["tokens"], x["cpu_seconds"]) for x in records if x["event"] == "train")]
    costs = [(after[1] - before[1]) / (after[0] - before[0]) for before, after in itertools.pairwise(spent)]
    points, batches = [], []
    for record in records:
        if record["event"] == "train":
            batches.append(record)
        elif record["event"] == "validation" and batches:
            step, last = record["step"], batches[-1]  # Not every step is in the log.
            flops, tokens = (last[name] * step // last["step"] for name in ("flops", "tokens"))
            training = math.exp(fmean(each["loss"] for each in batches))
            points.append(
                CurvePoint(
                    step, flops, tokens * median(costs), training, record["perplexity"], record["bleu"]
                )
            )
            batches = []
    return tuple(points)
