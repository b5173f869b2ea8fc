"""§4: is a dependency easier to learn where the path between its two ends is shorter?"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dragoman.errors import DragomanError
from dragoman.paths import PathLike
from dragoman.studies.experiment import (
    SEEDS,
    announced,
    checked_seeds,
    require_positive,
    require_training_extra,
)
from dragoman.studies.reports import (
    markdown_table,
    new_figure,
    plot_seeds,
    results_folder,
    save_report,
)

LAYERS = ("self-attention", "restricted self-attention", "LSTM", "convolution")
DISTANCES = (8, 16, 32, 64)
_FURTHEST = 512


@dataclass(frozen=True)
class DistanceRun:
    layer: str
    distance: int
    path: int
    """Table 1's path length: how many layers or recurrent steps lie between the two ends."""
    seed: int
    steps: int | None
    """Until 95% of fresh examples were right. None if they never were."""
    accuracy: float
    """At the end. Guessing gives 0.1."""


@dataclass(frozen=True)
class DistanceRuns:
    """`str` gives the table in Markdown."""

    most_steps: int
    runs: tuple[DistanceRun, ...]

    @property
    def _distances(self) -> list[int]:
        return sorted({run.distance for run in self.runs})

    def _of(self, layer: str) -> list[list[DistanceRun]]:
        """For each distance, each seed's run."""
        own = [run for run in self.runs if run.layer == layer]
        return [[run for run in own if run.distance == distance] for distance in self._distances]

    def __str__(self) -> str:
        def cell(runs: Sequence[DistanceRun]) -> str:
            return f"{', '.join(str(run.steps or '–') for run in runs)} (path {runs[0].path})"

        headings = ["steps to learn, by seed", *(f"distance {distance}" for distance in self._distances)]
        table = markdown_table(headings, ([layer, *map(cell, self._of(layer))] for layer in LAYERS))
        return f"{table}\n\nA dash is a run that was not 95% right within {self.most_steps:,} steps."

    def save(self, folder: Path) -> None:
        """Write `distance.md`, `distance.json` and `distance.png`."""
        figure = new_figure(7, 3.6)
        axes = figure.subplots()
        for layer in LAYERS:
            steps = [[run.steps or self.most_steps for run in runs] for runs in self._of(layer)]
            plot_seeds(axes, self._distances, steps, layer)
        axes.axhline(self.most_steps, color="0.6", linestyle=":", label="stopped unlearnt")
        axes.set(xscale="log", yscale="log", xlabel="distance in tokens", ylabel="steps to learn")
        axes.set_xticks(self._distances, list(map(str, self._distances)))
        axes.set_xticks([], minor=True)
        figure.legend(loc="outside right center", frameon=False)
        save_report(self, figure, folder, "distance")


def study_distance(
    *,
    distances: Sequence[int] = DISTANCES,
    steps: int = 2000,
    seeds: Sequence[int] = SEEDS,
    out: PathLike | None = None,
    progress: bool = True,
) -> DistanceRuns:
    """Count the steps in which each kind of layer learns to recall a symbol from each distance."""
    require_positive("The number of steps", steps)
    if not distances or not all(1 <= distance <= _FURTHEST for distance in distances):
        raise DragomanError(f"Each distance must be from 1 to {_FURTHEST}.")
    planned = list(itertools.product(LAYERS, sorted(set(distances)), checked_seeds(seeds)))
    require_training_extra("This study")
    folder = results_folder(out)
    from dragoman.studies.toy_models import depth, learn_to_recall

    runs = []
    for layer, distance, seed in announced(planned, "{}, distance {}, seed {}", progress):
        path = distance if layer == "LSTM" else depth(layer, distance)
        runs.append(DistanceRun(layer, distance, path, seed, *learn_to_recall(layer, distance, seed, steps)))
    report = DistanceRuns(steps, tuple(runs))
    if folder:
        report.save(folder)
    return report
