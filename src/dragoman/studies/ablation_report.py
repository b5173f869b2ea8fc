"""An ablation's results: each row against the baseline and the noise between seeds, as a table and plots."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from dragoman.files import atomic
from dragoman.studies.curves import CurvePoint
from dragoman.studies.grid import BASE, Published
from dragoman.studies.reports import markdown_table, new_figure, save_figure, save_results
from dragoman.studies.uncertainty import margin, spread

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLES = {"perplexity": "Perplexity", "bleu": "BLEU"}
_DIGITS = {"perplexity": 2, "bleu": 1}
_COLOURS = {"better": "tab:blue", "worse": "tab:red"}
_PANELS_ACROSS = 4


@dataclass(frozen=True)
class AblationRun:
    name: str
    """Also the name of its folder."""
    row: str
    seed: int
    group: str
    paper: Published | None
    parameters: int
    """Before the run, the count for a vocabulary of the full size asked for."""
    perplexity: float | None = None
    """None if the run has not finished; likewise the next three."""
    bleu: float | None = None
    cpu_seconds: float | None = None
    precision: str | None = None
    """Of the scoring: "float32", or "int8" in results of format 1 that have not been scored again."""
    curve: tuple[CurvePoint, ...] = ()


@dataclass(frozen=True)
class Difference:
    """A row's mean score less the baseline's."""

    value: float
    margin: float | None
    """Half its 95% confidence interval. None until the row or the baseline has two seeds."""
    verdict: str
    """"better", "worse", "noise" if the interval holds 0, or "" if there is none."""


@dataclass(frozen=True)
class Ablation:
    """`str` gives the table in Markdown."""

    runs: tuple[AblationRun, ...]

    @property
    def rows(self) -> dict[str, list[AblationRun]]:
        return {each.row: [run for run in self.runs if run.row == each.row] for each in self.runs}

    def values(self, row: str, score: str) -> list[float]:
        """The "perplexity" or "bleu" of each of the row's finished runs."""
        return [getattr(run, score) for run in self.runs if run.row == row and run.bleu is not None]

    def noise(self, score: str) -> tuple[float, float] | None:
        """Where 19 in 20 more seeds of the baseline would score. None until two seeds have run."""
        values = self.values(BASE, score)
        reach = margin(values, values[:1])
        return None if reach is None else (fmean(values) - reach, fmean(values) + reach)

    def difference(self, row: str, score: str) -> Difference | None:
        """None for the baseline, and until both it and the row have a finished run."""
        own, base = self.values(row, score), self.values(BASE, score)
        if row == BASE or not own or not base:
            return None
        value, reach = fmean(own) - fmean(base), margin(own, base)
        if reach is None:
            return Difference(value, None, "")
        if abs(value) <= reach:
            return Difference(value, reach, "noise")
        return Difference(value, reach, "better" if (value > 0) == (score == "bleu") else "worse")

    def __str__(self) -> str:
        headings = ["", "row", "parameters", "seeds", "CPU s", "perplexity", "change", "BLEU", "change"]
        table = markdown_table([*headings, "paper's perplexity / BLEU"], map(self._cells, self.rows.values()))
        text = (
            f"{table}\n\nA score is the mean over the seeds ± their standard deviation. A change is from the "
            "baseline, ± its 95% confidence interval by Student's t, which needs a second seed."
        )
        if rounded := [run.name for run in self.runs if run.precision == "int8"]:
            return f"{text} Until the grid runs again, BLEU is the int8 model's for {', '.join(rounded)}."
        return f"{text} Models are scored in float32."

    def _cells(self, runs: Sequence[AblationRun]) -> list[str]:
        first, times = runs[0], self.values(runs[0].row, "cpu_seconds")
        cells = [first.group, first.row, f"{first.parameters / 1e6:.2f}M", f"{len(times)} of {len(runs)}"]
        cells.append(f"{fmean(times):,.0f}" if times else "")
        for score, digits in _DIGITS.items():
            cells.append(spread(self.values(first.row, score), digits) if times else "not run")
            cells.append(_change(self.difference(first.row, score), digits))
        return [*cells, f"{first.paper.perplexity:.2f} / {first.paper.bleu:.1f}" if first.paper else ""]

    def save(self, folder: Path) -> None:
        """Write `table.md`, `results.json`, `plot.png` and `curves.png`."""
        atomic.write_bytes(folder / "table.md", f"{self}\n".encode())
        changes = [
            {"row": row, "score": score, **dataclasses.asdict(change)}
            for row in self.rows
            for score in _TITLES
            if (change := self.difference(row, score))
        ]
        save_results(folder / "results.json", "ablation", dataclasses.asdict(self) | {"changes": changes})
        self._plot_scores(folder / "plot.png")
        self._plot_curves(folder / "curves.png")

    def _plot_scores(self, path: Path) -> None:
        firsts = [runs[0] for runs in self.rows.values()]
        figure = new_figure(10, 1.2 + 0.23 * len(firsts))
        *panels, sizes = figure.subplots(1, 3, sharey=True)
        for axes, score in zip(panels, _TITLES, strict=True):
            self._draw_scores(axes, score)
        places = range(len(firsts))
        sizes.barh(places, [run.parameters / 1e6 for run in firsts], color="darkgrey")
        sizes.set(title="Parameters, millions", ylim=(len(places) - 0.4, -0.6))
        panels[0].set_yticks(places, [f"{run.row}  {run.group}" for run in firsts], parse_math=False)
        save_figure(figure, path)

    def _draw_scores(self, axes: "Axes", score: str) -> None:
        if base := self.values(BASE, score):
            axes.axvline(fmean(base), color="0.75")
        for place, row in enumerate(self.rows):
            values, change = self.values(row, score), self.difference(row, score)
            colour = _COLOURS.get(change.verdict if change else "", "0.25")
            axes.plot(values, [place] * len(values), "o", color=colour, alpha=0.7)
        axes.set_title(f"{_TITLES[score]} of each seed")
        axes.grid(axis="y", alpha=0.3)

    def _plot_curves(self, path: Path) -> None:
        """A panel for each row, over the baseline in grey."""
        rows = self.rows
        shown = [row for row, runs in rows.items() if row != BASE and any(run.curve for run in runs)] or [
            BASE
        ]
        across, down = min(len(shown), _PANELS_ACROSS), -(-len(shown) // _PANELS_ACROSS)
        figure = new_figure(max(6, 2.6 * across), 0.7 + 2.1 * down)
        for index, row in enumerate(shown, 1):
            axes = figure.add_subplot(down, across, index, title=row, yscale="log")
            for name, colour in ((BASE, "0.6"), (row, "tab:blue")):
                for run in rows[name]:
                    steps = [point.step for point in run.curve]
                    axes.plot(steps, [point.perplexity for point in run.curve], color=colour, lw=1)
                    axes.plot(steps, [point.training_perplexity for point in run.curve], ":", color=colour)
        figure.suptitle("Perplexity by step: validation (solid), training (dotted), baseline (grey)", size=10)
        save_figure(figure, path)


def _change(change: Difference | None, digits: int) -> str:
    if change is None:
        return ""
    if change.margin is None:
        return f"{change.value:+.{digits}f}"
    return f"{change.value:+.{digits}f} ± {change.margin:.{digits}f} {change.verdict}"
