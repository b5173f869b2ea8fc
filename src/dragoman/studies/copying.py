"""§3.5: does a model that copied or reversed only short sequences manage longer ones?"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dragoman.paths import PathLike
from dragoman.studies.experiment import (
    SEEDS,
    announced,
    checked_seeds,
    require_positive,
    require_training_extra,
)
from dragoman.studies.positions import KINDS
from dragoman.studies.reports import (
    markdown_table,
    new_figure,
    plot_seeds,
    results_folder,
    save_report,
)
from dragoman.studies.uncertainty import spread

TASKS = ("copy", "reverse")
TRAINED = range(3, 11)
TESTED = (10, 11, 12, 15, 20)
_MEASURES = {"tokens": "symbols right, %", "whole": "whole outputs right, %"}


@dataclass(frozen=True)
class CopyScore:
    task: str
    positions: str
    seed: int
    length: int
    tokens: float
    """The share of the symbols that are right, each in its place. Guessing gives 0.1."""
    whole: float
    """The share of the outputs that are right to the end token."""


@dataclass(frozen=True)
class CopyScores:
    """`str` gives the tables in Markdown."""

    scores: tuple[CopyScore, ...]

    def _percentages(self, task: str, kind: str, measure: str) -> list[list[float]]:
        """For each length, each seed's."""
        own = [each for each in self.scores if (each.task, each.positions) == (task, kind)]
        return [[100 * getattr(each, measure) for each in own if each.length == length] for length in TESTED]

    def __str__(self) -> str:
        tables = [
            markdown_table(
                [title, *(f"length {length}" for length in TESTED)],
                (
                    [f"{task}: {kind}", *(spread(each, 0) for each in self._percentages(task, kind, measure))]
                    for task, kind in itertools.product(TASKS, KINDS)
                ),
            )
            for measure, title in _MEASURES.items()
        ]
        note = (
            f"The models trained on lengths {TRAINED[0]} to {TRAINED[-1]}. "
            "A score is the mean over the seeds ± their standard deviation."
        )
        return "\n\n".join([*tables, note])

    def save(self, folder: Path) -> None:
        """Write `copying.md`, `copying.json` and `copying.png`."""
        figure = new_figure(11, 3.2)
        panels = figure.subplots(1, 4, sharey=True)
        for axes, (task, measure) in zip(panels, itertools.product(TASKS, _MEASURES), strict=True):
            for kind in KINDS:
                plot_seeds(axes, TESTED, self._percentages(task, kind, measure), kind)
            axes.set(title=f"{task}: {_MEASURES[measure]}", xlabel="length", xticks=TESTED)
        panels[-1].legend(frameon=False)
        save_report(self, figure, folder, "copying")


def study_copying(
    *, steps: int = 1500, seeds: Sequence[int] = SEEDS, out: PathLike | None = None, progress: bool = True
) -> CopyScores:
    """Train a tiny model with each kind of position, and with none, to copy and to reverse random symbols."""
    require_positive("The number of steps", steps)
    runs = list(itertools.product(TASKS, KINDS, checked_seeds(seeds)))
    require_training_extra("This study")
    folder = results_folder(out)
    from dragoman.studies.toy_models import learn_to_copy

    scores = []
    for task, kind, seed in announced(runs, "{}, positions {}, seed {}", progress):
        shares = learn_to_copy(kind, task == "reverse", seed, steps, TRAINED, TESTED)
        scores += [CopyScore(task, kind, seed, n, *each) for n, each in zip(TESTED, shares, strict=True)]
    report = CopyScores(tuple(scores))
    if folder:
        report.save(folder)
    return report
