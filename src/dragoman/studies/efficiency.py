"""Table 2: BLEU against the cost of training, for the Transformer and for an LSTM with attention."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from dragoman.errors import DragomanError
from dragoman.paths import PathLike
from dragoman.studies.curves import CurvePoint, learning_curve
from dragoman.studies.evaluator import RawEvaluator
from dragoman.studies.experiment import (
    SEEDS,
    SMALL_BASE,
    announced,
    checked_seeds,
    file_pair,
    require_training_extra,
    run_name,
)
from dragoman.studies.reports import markdown_table, new_figure, save_report
from dragoman.studies.uncertainty import margin, spread
from dragoman.training import run as training

LSTM = "lstm"
MODELS = ("transformer", LSTM)
_COSTS = {"flops": "training FLOPs", "cpu_seconds": "training CPU seconds"}


@dataclass(frozen=True)
class EfficiencyRun:
    model: str
    seed: int
    parameters: int
    perplexity: float
    bleu: float
    """Of the final model, with its beam search."""
    curve: tuple[CurvePoint, ...]

    def first_at(self, bleu: float) -> CurvePoint:
        return next(point for point in self.curve if (point.bleu or 0) >= bleu)


@dataclass(frozen=True)
class Efficiency:
    """`str` gives the table in Markdown."""

    runs: tuple[EfficiencyRun, ...]

    @property
    def common_bleu(self) -> float:
        """The highest greedy BLEU that every run reached."""
        return min(max(point.bleu or 0 for point in run.curve) for run in self.runs)

    def _of(self, model: str) -> list[EfficiencyRun]:
        return [run for run in self.runs if run.model == model]

    def _cells(self, model: str) -> list[str]:
        runs = self._of(model)
        cells = [model, f"{runs[0].parameters / 1e6:.2f}M"]
        cells += [spread([run.perplexity for run in runs], 2), spread([run.bleu for run in runs], 1)]
        for points in ([run.curve[-1] for run in runs], [run.first_at(self.common_bleu) for run in runs]):
            cells += [spread([x.flops / 1e12 for x in points], 1), spread([x.cpu_seconds for x in points], 0)]
        return cells

    def __str__(self) -> str:
        level = f"to greedy BLEU {self.common_bleu:.1f}"
        headings = ["model", "parameters", "perplexity", "BLEU", "TFLOPs", "CPU s"]
        table = markdown_table([*headings, f"TFLOPs {level}", f"CPU s {level}"], map(self._cells, MODELS))
        ours, theirs = ([run.bleu for run in self._of(model)] for model in MODELS)
        reach = margin(ours, theirs)
        noise = ", with one seed" if reach is None else f" ± {reach:.1f} (a 95% confidence interval)"
        return (
            f"{table}\n\nA score is the mean over the seeds ± their standard deviation, in float32. "
            f"The Transformer's BLEU less the LSTM's is {fmean(ours) - fmean(theirs):+.1f}{noise}."
        )

    def save(self, folder: Path) -> None:
        """Write `efficiency.md`, `efficiency.json` and `efficiency.png`."""
        figure = new_figure(9, 3.5)
        panels = figure.subplots(1, len(_COSTS), sharey=True)
        for axes, (cost, title) in zip(panels, _COSTS.items(), strict=True):
            for model, colour in zip(MODELS, ("tab:blue", "tab:orange"), strict=True):
                for index, run in enumerate(self._of(model)):
                    costs, scores = ([getattr(point, name) for point in run.curve] for name in (cost, "bleu"))
                    axes.plot(costs, scores, color=colour, lw=1, label=None if index else model)
            axes.set(xlabel=title)
        panels[0].set(ylabel="greedy BLEU of each seed")
        panels[0].legend(frameon=False)
        save_report(self, figure, folder, "efficiency")


def study_efficiency(
    train: Sequence[PathLike],
    valid: Sequence[PathLike],
    *,
    out: PathLike,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    seeds: Sequence[int] = SEEDS,
    device: str | None = None,
    threads: int | None = None,
    progress: bool = True,
) -> Efficiency:
    """Train a Transformer and an LSTM of the same width and depth, on the same batches by the same recipe.

    `train` and `valid` are a source and a target file each. With no `preset`, a run takes minutes on a CPU.
    The results in `out` are brought up to date after each seed.
    """
    train, valid = file_pair(train, "train"), file_pair(valid, "valid")
    shared = {"preset": preset} if preset else SMALL_BASE | {"bleu_sentences": 500}
    if any(key.endswith("bleu_sentences") and not value for key, value in (settings or {}).items()):
        raise DragomanError("This study follows BLEU through training, so bleu_sentences cannot be 0.")
    seeds, runs = checked_seeds(seeds, settings), []
    require_training_extra("This study")
    from dragoman.studies.lstm import AttentionLSTM

    for seed, name in announced(list(itertools.product(seeds, MODELS)), "{1}, seed {0}", progress):
        model = AttentionLSTM if name == LSTM else None
        result = training.train(
            train[0], train[1], valid=valid, out=Path(out) / run_name(name, seed, seeds), seed=seed,
            settings={**shared, **(settings or {})}, model=model, device=device, threads=threads,
            progress=progress,
        )  # fmt: skip
        evaluator = RawEvaluator(result.path, valid, device, threads, model)
        scores = evaluator.perplexity(evaluator.pairs), evaluator.bleu(evaluator.pairs)
        runs.append(EfficiencyRun(name, seed, evaluator.parameters, *scores, learning_curve(result.path)))
        if name == MODELS[-1]:
            Efficiency(tuple(runs)).save(Path(out))
    return Efficiency(tuple(runs))
