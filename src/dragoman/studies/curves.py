"""A run's learning curve, read from its log."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean


@dataclass(frozen=True)
class CurvePoint:
    """One validation, in the precision of training."""

    step: int
    flops: int
    training_perplexity: float
    """On the batches since the last point, with dropout and without label smoothing."""
    perplexity: float
    bleu: float | None
    """Of a greedy search, unless `bleu_sentences` was 0."""


def learning_curve(run: Path) -> tuple[CurvePoint, ...]:
    from dragoman.training.reporting import LOG  # It imports PyTorch.

    records = []
    with suppress(FileNotFoundError):
        for line in (run / LOG).read_bytes().splitlines():
            with suppress(ValueError):  # A power cut can leave a line of zeros.
                records.append(json.loads(line))
    points, batches = [], []
    for record in records:
        if record["event"] == "train":
            batches.append(record)
        elif record["event"] == "validation" and batches:
            flops = batches[-1]["flops"] * record["step"] // batches[-1]["step"]
            training = math.exp(fmean(each["loss"] for each in batches))
            points.append(CurvePoint(record["step"], flops, training, record["perplexity"], record["bleu"]))
            batches = []
    return tuple(points)
