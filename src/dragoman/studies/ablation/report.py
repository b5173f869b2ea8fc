"""An ablation's table and plot, with each difference set against the noise between seeds."""

import dataclasses
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from dragoman.files import atomic
from dragoman.studies.ablation.grid import BASE, Published, Run
from dragoman.studies.figures import markdown_table, new_figure, save_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The 97.5th percentile of Student's t, by degrees of freedom from 1. The last serves for any more.
_STUDENT = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)
_SCORES = {"perplexity": "Perplexity", "bleu": "BLEU"}
_COLOURS = {"better": "tab:blue", "worse": "tab:red"}


@dataclass(frozen=True)
class SentenceResult:
    perplexity: float
    bleu: float
    parameters: int
    cpu_seconds: float


@dataclass(frozen=True)
class AblationRun:
    name: str
    group: str
    is_baseline: bool
    parameters: int
    """Before the run, the count for a vocabulary of the full size asked for."""
    perplexity: float | None
    """None if the run has not finished; likewise `bleu` and `cpu_seconds`."""
    bleu: float | None
    cpu_seconds: float | None
    paper: Published | None


@dataclass(frozen=True)
class Ablation:
    """`str` gives the table in Markdown."""

    runs: tuple[AblationRun, ...]

    def noise(self, score: str) -> tuple[float, float] | None:
        """Where 19 in 20 more seeds of the baseline would score, in "perplexity" or "bleu".

        None until two seeds have run.
        """
        values = [getattr(run, score) for run in self.runs if run.is_baseline and run.bleu is not None]
        if len(values) < 2:
            return None
        t = _STUDENT[min(len(values) - 1, len(_STUDENT)) - 1]
        mean, reach = statistics.mean(values), t * statistics.stdev(values) * (1 + 1 / len(values)) ** 0.5
        return mean - reach, mean + reach

    def _verdict(self, run: AblationRun, score: str) -> str:
        value, noise = getattr(run, score), self.noise(score)
        if value is None or noise is None or run.is_baseline:
            return ""
        if noise[0] <= value <= noise[1]:
            return "noise"
        return "better" if (value > noise[1]) == (score == "bleu") else "worse"

    def __str__(self) -> str:
        headings = ["row", "run", "parameters", "CPU s", "perplexity", "BLEU", "paper's perplexity / BLEU"]
        table = markdown_table(headings, map(self._cells, self.runs))
        perplexity, bleu = map(self.noise, _SCORES)
        if perplexity is None or bleu is None:
            return f"{table}\n\nThe noise is unknown until two seeds of the baseline have run."
        return (
            f"{table}\n\nNoise is the 95% prediction interval for one more seed of the baseline: "
            f"perplexity {perplexity[0]:.2f} to {perplexity[1]:.2f}, BLEU {bleu[0]:.1f} to {bleu[1]:.1f}."
        )

    def _cells(self, run: AblationRun) -> list[str]:
        ours = ["", "not run", "not run"]
        if run.bleu is not None:
            ours = [
                f"{run.cpu_seconds:,.0f}",
                f"{run.perplexity:.2f} {self._verdict(run, 'perplexity')}",
                f"{run.bleu:.1f} {self._verdict(run, 'bleu')}",
            ]
        paper = f"{run.paper.perplexity:.2f} / {run.paper.bleu:.1f}" if run.paper else ""
        return [run.group, run.name, f"{run.parameters / 1e6:.2f}M", *ours, paper]

    def save(self, folder: Path) -> None:
        """Write `table.md` and `plot.png`."""
        atomic.write_bytes(folder / "table.md", f"{self}\n".encode())
        figure = new_figure(10, 1.2 + 0.23 * len(self.runs))
        *panels, sizes = figure.subplots(1, 3, sharey=True)
        for axes, score in zip(panels, _SCORES, strict=True):
            self._draw(axes, score)
        places = range(len(self.runs))
        sizes.barh(places, [run.parameters / 1e6 for run in self.runs], color="darkgrey")
        sizes.set(title="Parameters, millions", ylim=(len(places) - 0.4, -0.6))
        panels[0].set_yticks(places, [f"{run.name}  {run.group}" for run in self.runs], parse_math=False)
        save_figure(figure, folder / "plot.png")

    def _draw(self, axes: "Axes", score: str) -> None:
        if noise := self.noise(score):
            axes.axvspan(*noise, color="0.88")
        for place, run in enumerate(self.runs):
            if (value := getattr(run, score)) is not None:
                axes.plot(value, place, "o", color=_COLOURS.get(self._verdict(run, score), "0.25"))
        axes.set_title(_SCORES[score] + (" (grey: seed noise)" if noise else ""))
        axes.grid(axis="y", alpha=0.3)


def summarise(runs: Sequence[Run], outcomes: Mapping[str, SentenceResult | None]) -> Ablation:
    def entry(run: Run) -> AblationRun:
        planned = dataclasses.replace(run.recipe.model, vocab_size=run.recipe.corpus.vocab_size + 1)
        waiting = AblationRun(
            run.name, run.group, run.row == BASE, planned.parameters, None, None, None, run.paper
        )
        outcome = outcomes[run.name]
        return dataclasses.replace(waiting, **dataclasses.asdict(outcome)) if outcome else waiting

    return Ablation(tuple(map(entry, runs)))
