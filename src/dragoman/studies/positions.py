"""§3.5: does a model that saw only short sentences cope with longer ones?"""

import itertools
import math
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from dragoman.errors import DragomanError, DragomanWarning
from dragoman.files import atomic
from dragoman.paths import PathLike
from dragoman.studies.experiment import RawEvaluator, file_pair, markdown_table, new_figure, save_figure
from dragoman.training import run as training

KINDS = ("sinusoidal", "learned", "rotary")
CONTROL = "sinusoidal-all-lengths"
"""Longer sentences are harder for any model. This one, which trains on them too, shows by how much."""
_BOUNDS = (1.0, 1.25, 1.5, 2.0)
_ON_A_CPU: dict[str, object] = {
    "preset": "tiny", "encoder_layers": 3, "decoder_layers": 3, "corpus.vocab_size": 3000,
    "batch_tokens": 1536, "learning_rate": 7e-3, "steps": 600, "validate_every": 600, "bleu_sentences": 0,
}  # fmt: skip


@dataclass(frozen=True)
class LengthScore:
    model: str
    lengths: str
    """In pieces, of each pair's longer side."""
    sentences: int
    perplexity: float
    bleu: float


@dataclass(frozen=True)
class PositionScores:
    """`str` gives the table in Markdown."""

    scores: tuple[LengthScore, ...]

    def _by_model(self) -> dict[str, list[LengthScore]]:
        return {model: list(own) for model, own in itertools.groupby(self.scores, lambda each: each.model)}

    def __str__(self) -> str:
        models = self._by_model()
        headings = [f"{each.lengths} pieces ({each.sentences} pairs)" for each in models[CONTROL]]
        rows = ([name, *(f"{x.perplexity:.1f} / {x.bleu:.1f}" for x in own)] for name, own in models.items())
        return markdown_table(["perplexity / BLEU", *headings], rows)

    def save(self, folder: Path) -> None:
        """Write `positions.md` and `positions.png`."""
        atomic.write_bytes(folder / "positions.md", f"{self}\n".encode())
        figure = new_figure(9, 3.5)
        panels = figure.subplots(1, 2)
        for axes, title in zip(panels, ("Perplexity", "BLEU"), strict=True):
            for name, own in self._by_model().items():
                values = [getattr(each, title.lower()) for each in own]
                axes.plot(
                    [each.lengths for each in own], values, ".--" if name == CONTROL else ".-", label=name
                )
            axes.axvspan(-0.3, 0.5, color="0.92")
            axes.set(title=title, xlabel="pieces (grey: the lengths trained on)")
            axes.margins(x=0.02)
        panels[0].set_yscale("log")
        panels[0].legend(frameon=False)
        save_figure(figure, folder / "positions.png")


def study_positions(
    train: Sequence[PathLike],
    valid: Sequence[PathLike],
    *,
    out: PathLike,
    longest: int = 16,
    preset: str | None = None,
    settings: Mapping[str, object] | None = None,
    device: str | None = None,
    threads: int | None = None,
    progress: bool = True,
) -> PositionScores:
    """Train each kind of position on pairs of up to `longest` pieces, and score all of `valid` by length.

    `train` and `valid` are a source and a target file each. With no `preset`, a run takes minutes on a CPU.
    """
    if longest < 1:
        raise DragomanError(f"The longest training pair must have 1 piece or more, not {longest}.")
    train, valid = file_pair(train, "train"), file_pair(valid, "valid")
    shared = {**({"preset": preset} if preset else _ON_A_CPU), **(settings or {})}
    runs = {kind: {"model.positions": kind, "corpus.max_length": longest} for kind in KINDS}
    scores: list[LengthScore] = []
    for name, own in (runs | {CONTROL: {"model.positions": KINDS[0]}}).items():
        if progress:
            print(f"Positions: {name}", file=sys.stderr)
        with warnings.catch_warnings():
            if name != CONTROL:  # Here, dropping many pairs for their length is the point.
                warnings.filterwarnings("ignore", ".* over-long", DragomanWarning)
            result = training.train(
                train[0], train[1], valid=valid, out=Path(out) / name, settings=shared | own, device=device,
                threads=threads, progress=progress,
            )  # fmt: skip
        scores += _by_length(name, RawEvaluator(result.path, valid, device, threads), longest)
    report = PositionScores(tuple(scores))
    report.save(Path(out))
    return report


def _by_length(name: str, evaluator: RawEvaluator, longest: int) -> Iterator[LengthScore]:
    bounds = [0, *(int(longest * factor) for factor in _BOUNDS), math.inf]
    for low, high in itertools.pairwise(bounds):
        if pairs := [pair for pair in evaluator.pairs if low < evaluator.length(pair) <= high]:
            lengths = f"{low + 1}+" if high == math.inf else f"{low + 1}–{high}"
            yield LengthScore(name, lengths, len(pairs), evaluator.perplexity(pairs), evaluator.bleu(pairs))
