"""§6.2 and Table 3: train a baseline and its variations, and compare them with the noise between seeds."""

import dataclasses
import json
import os
import shutil
import statistics
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from dragoman.corpus.tokenised import MANIFEST
from dragoman.errors import DragomanError
from dragoman.files import atomic
from dragoman.paths import PathLike, one_or_many
from dragoman.schema import from_mapping, suggest
from dragoman.studies.experiment import (
    RawEvaluator,
    file_pair,
    make_folder,
    markdown_table,
    new_figure,
    require_training_extra,
    save_figure,
)
from dragoman.studies.grid import BASE, GridRun, Published, read_grid
from dragoman.training import run as training
from dragoman.training.checkpoints import RunFolder
from dragoman.training.settings import LENGTHS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT_VERSION = 1
_SCORES_FILE = "ablation.json"
# The 97.5th percentile of Student's t, by degrees of freedom from 1. The last serves for any more.
_STUDENT = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)
_SCORES = {"perplexity": "Perplexity", "bleu": "BLEU"}
_COLOURS = {"better": "tab:blue", "worse": "tab:red"}


@dataclass(frozen=True)
class _RunScores:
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


def _summarise(runs: Sequence[GridRun], scored: Mapping[str, _RunScores | None]) -> Ablation:
    def entry(run: GridRun) -> AblationRun:
        planned = dataclasses.replace(run.recipe.model, vocab_size=run.recipe.corpus.vocab_size + 1)
        waiting = AblationRun(
            run.name, run.group, run.row == BASE, planned.parameters, None, None, None, run.paper
        )
        scores = scored[run.name]
        return dataclasses.replace(waiting, **dataclasses.asdict(scores)) if scores else waiting

    return Ablation(tuple(map(entry, runs)))


def ablate(
    grid: PathLike,
    *,
    out: PathLike,
    train: Sequence[PathLike] | None = None,
    valid: Sequence[PathLike] | None = None,
    settings: Mapping[str, object] | None = None,
    only: Sequence[str] | None = None,
    device: str | None = None,
    threads: int | None = None,
    progress: bool = True,
) -> Ablation:
    """Train what is left of the grid in `out`, and keep `table.md` and `plot.png` there up to date.

    `train` and `valid` are a source and a target file each. `settings` change the baseline, and so every
    run. `only` names the rows or groups to train now; an empty list trains none.
    """
    grid_file = read_grid(Path(grid), settings or {})
    runs, chosen = grid_file.runs, _choose(grid_file.runs, only)
    if chosen:
        train_files = file_pair(train or grid_file.train, "train")
        valid_files = file_pair(valid or grid_file.valid, "valid")
    require_training_extra("An ablation")
    folder = make_folder(Path(out))
    scored = {run.name: _saved_scores(folder / run.name) for run in runs}
    for number, run in enumerate(chosen, 1):
        if progress:
            print(f"Run {number} of {len(chosen)}: {run.name}", file=sys.stderr)
        place = folder / run.name
        _share_corpus(folder / runs[0].name, place)
        _check_length(run, place)
        # For a finished run, this only checks that its settings and text are still the same.
        result = training.train(
            *train_files, valid=valid_files, out=place, settings=run.settings, device=device, threads=threads,
            progress=progress and not scored[run.name],
        )  # fmt: skip
        if not scored[run.name]:
            scored[run.name] = _score(result, valid_files, device, threads)
            _summarise(runs, scored).save(folder)
    summary = _summarise(runs, scored)
    summary.save(folder)
    return summary


def _check_length(run: GridRun, place: Path) -> None:
    """`train` would lengthen a finished run, whose schedule would then differ from the other rows'."""
    saved = RunFolder(place).load()
    if saved is None:
        return
    for name in LENGTHS:
        before, now = saved.fingerprint.settings[f"training.{name}"], getattr(run.recipe.training, name)
        if before != now:
            raise DragomanError(f"In {place}, {name} was {before} and is {now}. Choose another --out.")


def _choose(runs: Sequence[GridRun], only: Sequence[str] | None) -> list[GridRun]:
    if only is None:
        return list(runs)
    only = one_or_many(only)
    known = {name for run in runs for name in (run.name, run.row, run.group) if name}
    for name in only:
        if name not in known:
            raise DragomanError(f"The grid has no row or group '{name}'. {suggest(name, known)}")
    named = {run.name: run for name in only for run in runs if name in (run.name, run.row, run.group)}
    return list(named.values())


def _share_corpus(first: Path, place: Path) -> None:
    """Offer a new run the first one's prepared corpus. It takes it only if it would have made the same."""
    if (first / "corpus" / MANIFEST).exists() and not place.exists():
        with suppress(OSError):  # Without hard links, the run prepares its own.
            ignore = shutil.ignore_patterns(".*")
            shutil.copytree(first / "corpus", place / "corpus", ignore=ignore, copy_function=os.link)


def _score(
    result: training.TrainingResult, valid: tuple[Path, Path], device: str | None, threads: int | None
) -> _RunScores:
    """As in Table 3: the validation set, with the paper's beam search."""
    evaluator = RawEvaluator(result.path, valid, device, threads)
    saved_run = RunFolder(result.path).load()
    scores = _RunScores(
        result.perplexity,
        evaluator.bleu(evaluator.pairs),
        evaluator.architecture.parameters,
        saved_run.state.cpu_seconds if saved_run else 0.0,
    )
    saved = {"format_version": FORMAT_VERSION, **dataclasses.asdict(scores)}
    atomic.write_bytes(result.path / _SCORES_FILE, json.dumps(saved, indent=1).encode())
    return scores


def _saved_scores(place: Path) -> _RunScores | None:
    """Scores that are absent, damaged or of another version are simply computed again."""
    with suppress(OSError, ValueError, DragomanError):
        values = json.loads((place / _SCORES_FILE).read_bytes())
        if isinstance(values, dict) and values.pop("format_version", None) == FORMAT_VERSION:
            return from_mapping(_RunScores, values)
    return None
