"""§3.5: does a model that saw only short sentences cope with longer ones?"""

import itertools
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from dragoman.errors import DragomanWarning
from dragoman.paths import PathLike
from dragoman.studies.evaluator import RawEvaluator
from dragoman.studies.experiment import (
    SEEDS,
    SMALL_BASE,
    announced,
    checked_seeds,
    file_pair,
    require_positive,
    run_name,
)
from dragoman.studies.reports import markdown_table, new_figure, plot_seeds, save_report
from dragoman.studies.uncertainty import spread
from dragoman.training import run as training

KINDS = ("sinusoidal", "learned", "rotary", "none")
ALL_LENGTHS = "sinusoidal-all-lengths"
"""Longer sentences are harder for any model. This one, which trains on them too, shows by how much."""
_BOUNDS = (1.0, 1.25, 1.5, 2.0)
_ON_A_CPU = SMALL_BASE | {"corpus.vocab_size": 3000, "steps": 1600}
_TITLES = {"perplexity": "Perplexity", "bleu": "BLEU"}


@dataclass(frozen=True)
class LengthScore:
    model: str
    seed: int
    lengths: str
    """In pieces, of each pair's longer side."""
    sentences: int
    perplexity: float
    bleu: float


@dataclass(frozen=True)
class PositionScores:
    """`str` gives the tables in Markdown."""

    scores: tuple[LengthScore, ...]

    @property
    def _sentences(self) -> dict[str, int]:
        return {each.lengths: each.sentences for each in self.scores}

    def _values(self, score: str) -> dict[str, list[list[float]]]:
        """For each model and each range of lengths, each seed's."""
        return {
            model: [
                [
                    getattr(each, score)
                    for each in self.scores
                    if (each.model, each.lengths) == (model, lengths)
                ]
                for lengths in self._sentences
            ]
            for model in dict.fromkeys(each.model for each in self.scores)
        }

    def __str__(self) -> str:
        headings = [f"{lengths} pieces ({count} pairs)" for lengths, count in self._sentences.items()]
        tables = [
            markdown_table(
                [title, *headings],
                ([model, *(spread(each, 1) for each in own)] for model, own in self._values(score).items()),
            )
            for score, title in _TITLES.items()
        ]
        note = "A score is the mean over the seeds ± their standard deviation, in float32."
        return "\n\n".join([*tables, note])

    def save(self, folder: Path) -> None:
        """Write `positions.md`, `positions.json` and `positions.png`."""
        figure = new_figure(9, 3.5)
        panels = figure.subplots(1, 2)
        for axes, (score, title) in zip(panels, _TITLES.items(), strict=True):
            for model, values in self._values(score).items():
                plot_seeds(axes, range(len(values)), values, model)
            axes.axvspan(-0.3, 0.5, color="0.92", zorder=0)
            axes.set_xticks(range(len(self._sentences)), list(self._sentences))
            axes.set(title=title, xlabel="pieces (grey: the lengths trained on)")
            axes.margins(x=0.02)
        panels[0].set_yscale("log")
        panels[0].legend(frameon=False)
        save_report(self, figure, folder, "positions")


def study_positions(
    train: Sequence[PathLike],
    valid: Sequence[PathLike],
    *,
    out: PathLike,
    longest: int = 16,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    seeds: Sequence[int] = SEEDS,
    device: str | None = None,
    threads: int | None = None,
    progress: bool = True,
) -> PositionScores:
    """Train each kind of position on pairs of up to `longest` pieces, and score all of `valid` by length.

    `train` and `valid` are a source and a target file each. With no `preset`, a run takes minutes on a CPU.
    The results in `out` are brought up to date after each seed.
    """
    require_positive("The longest training pair's number of pieces", longest)
    train, valid = file_pair(train, "train"), file_pair(valid, "valid")
    shared = {"preset": preset} if preset else _ON_A_CPU
    models = {kind: {"model.positions": kind, "corpus.max_length": longest} for kind in KINDS}
    models[ALL_LENGTHS] = {"model.positions": KINDS[0]}
    seeds = checked_seeds(seeds, settings)
    scores: list[LengthScore] = []
    for seed, name in announced(list(itertools.product(seeds, models)), "{1}, seed {0}", progress):
        with warnings.catch_warnings():
            if name != ALL_LENGTHS:  # Here, dropping many pairs for their length is the point.
                warnings.filterwarnings("ignore", ".* over-long", DragomanWarning)
            result = training.train(
                train[0], train[1], valid=valid, out=Path(out) / run_name(name, seed, seeds), seed=seed,
                settings={**shared, **(settings or {}), **models[name]}, device=device, threads=threads,
                progress=progress,
            )  # fmt: skip
        scores += _by_length(name, seed, RawEvaluator(result.path, valid, device, threads), longest)
        if name == ALL_LENGTHS:
            PositionScores(tuple(scores)).save(Path(out))
    return PositionScores(tuple(scores))


def _by_length(name: str, seed: int, evaluator: RawEvaluator, longest: int) -> Iterator[LengthScore]:
    bounds = [0, *(int(longest * factor) for factor in _BOUNDS), math.inf]
    for low, high in itertools.pairwise(bounds):
        if pairs := [pair for pair in evaluator.pairs if low < evaluator.length(pair) <= high]:
            lengths = f"{low + 1}+" if high == math.inf else f"{low + 1}–{high}"
            scores = evaluator.perplexity(pairs), evaluator.bleu(pairs)
            yield LengthScore(name, seed, lengths, len(pairs), *scores)
