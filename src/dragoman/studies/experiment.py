"""What an experiment does around its runs: check its inputs, score a model, and write a table and a plot."""

import importlib.util
import json
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from dragoman.corpus.readers import read_aligned
from dragoman.decoding.backend import ScoreRequest
from dragoman.decoding.engine import Engine, EngineOptions
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.errors import DragomanError, missing_extra
from dragoman.evaluation.metrics import bleu
from dragoman.files import atomic
from dragoman.model_store.locate import locate
from dragoman.paths import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Pair = tuple[str, str]

PRECISION = "float32"
_RESULTS_VERSION = 1


def file_pair(files: Sequence[PathLike], name: str) -> tuple[Path, Path]:
    if isinstance(files, str | os.PathLike) or len(files) != 2:
        raise DragomanError(f"Name two files that are aligned by line: --{name} SOURCE TARGET.")
    return Path(files[0]), Path(files[1])


class RawEvaluator:
    """Scores a model in float32, with nothing between the text and the search."""

    def __init__(
        self, model: Path, valid: tuple[Path, Path], device: str | None, threads: int | None
    ) -> None:
        folder = locate(model)
        self.architecture = folder.config.architecture
        self._vocabulary = folder.vocabulary
        self._engine = Engine(folder, EngineOptions(device=device, threads=threads, precision=PRECISION))
        self._framing = self._engine.framing()
        pairs = read_aligned(*valid)
        self.pairs = [(source, target) for _, source, target, _ in pairs if source.strip() and target.strip()]

    def length(self, pair: Pair) -> int:
        return max(len(self._vocabulary.encode(pair[0])), len(self._vocabulary.encode_target(pair[1])))

    def bleu(self, pairs: Sequence[Pair]) -> float:
        """With the model's own beam and length penalty."""
        outputs = list(self._engine.run(self._translation(source) for source, _ in pairs))
        return bleu(outputs, [[target for _, target in pairs]], self._framing.direction.target).value

    def perplexity(self, pairs: Sequence[Pair]) -> float:
        log_probs = [each for found in self._engine.run(map(self._log_probs, pairs)) for each in found]
        return math.exp(-sum(log_probs) / len(log_probs))

    def _source(self, text: str) -> list[int]:
        return self._framing.source(self._vocabulary.encode(text))

    def _translation(self, text: str) -> Job[str]:
        source = self._source(text)
        found = yield from self._engine.search(source, self._framing)
        return self._vocabulary.decode(found[0].ids)

    def _log_probs(self, pair: Pair) -> Job[list[float]]:
        scores = yield ScoreRequest(
            self._source(pair[0]), self._framing.target(self._vocabulary.encode_target(pair[1]))
        )
        return scores.log_probs


def require_training_extra(purpose: str) -> None:
    if not all(map(importlib.util.find_spec, ("torch", "matplotlib"))):
        raise missing_extra(purpose, "train")


def make_folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DragomanError(
            f"Cannot make the folder {path}: {error.strerror}. Choose another --out."
        ) from error
    return path


def new_figure(width: float, height: float) -> "Figure":
    try:
        from matplotlib.figure import Figure
    except ModuleNotFoundError as error:
        raise missing_extra("Plotting", "train") from error
    return Figure(figsize=(width, height), layout="constrained")


def save_figure(figure: "Figure", path: Path) -> None:
    with atomic.replacing(path) as scratch:
        figure.savefig(scratch, format="png", dpi=80, pil_kwargs={"optimize": True})


def save_results(path: Path, study: str, values: Mapping[str, object]) -> None:
    """A study's figures, for programs."""
    results = {"format_version": _RESULTS_VERSION, "study": study, **values}
    atomic.write_bytes(path, f"{json.dumps(results, ensure_ascii=False)}\n".encode())


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Iterable[object]) -> str:
        texts = (re.sub(r"([\\|<\[*`])", r"\\\1", " ".join(str(cell).split())) for cell in cells)
        return f"| {' | '.join(texts)} |"

    return "\n".join([line(headings), "|" + "---|" * len(headings), *map(line, rows)])
