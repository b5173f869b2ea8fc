"""What an experiment does around its runs: check its inputs, score a model, and write a table and a plot."""

import dataclasses
import importlib.util
import json
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, Final, TypeVar

from dragoman.corpus.readers import read_aligned
from dragoman.decoding.backend import ScoreRequest
from dragoman.decoding.engine import Engine, EngineOptions
from dragoman.decoding.in_memory import in_memory
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.errors import DragomanError, missing_extra, notify
from dragoman.evaluation.metrics import bleu
from dragoman.files import atomic
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.locate import locate
from dragoman.paths import PathLike
from dragoman.translator import Translator, settings_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from dragoman.model.transformer import Transformer

Run = TypeVar("Run", bound=tuple[object, ...])
Pair = tuple[str, str]

PRECISION: Final = "float32"
SEEDS = (1, 2, 3)
SMALL_BASE: dict[str, object] = {
    "preset": "base", "encoder_layers": 2, "decoder_layers": 2, "d_model": 64, "d_ff": 256, "heads": 4,
    "corpus.vocab_size": 2000, "batch_tokens": 1024, "warmup_steps": 800, "steps": 2400, "final": "average",
    "validate_every": 100, "bleu_sentences": 0,
}  # fmt: skip
"""The paper's model and recipe at a CPU's size, as in the baseline of recipes/ablations/multi30k.toml."""
_RESULTS_VERSION = 1


def file_pair(files: Sequence[PathLike], name: str) -> tuple[Path, Path]:
    if isinstance(files, str | os.PathLike) or len(files) != 2:
        raise DragomanError(f"Name two files that are aligned by line: --{name} SOURCE TARGET.")
    return Path(files[0]), Path(files[1])


def require_positive(name: str, value: int) -> None:
    if value < 1:
        raise DragomanError(f"{name} must be 1 or more, not {value}.")


def checked_seeds(seeds: Sequence[int], settings: Mapping[str, Any] | None = None) -> list[int]:
    """Each seed once. One among the training `settings` takes the place of them all."""
    if given := [value for key, value in (settings or {}).items() if key in ("seed", "training.seed")]:
        return given[-1:]
    if not seeds or not all(0 <= seed < 2**63 for seed in seeds):
        raise DragomanError("Give one or more seeds, each a whole number from 0 up to 2^63.")
    return list(dict.fromkeys(seeds))


def run_name(name: str, seed: int, seeds: Sequence[int]) -> str:
    return name if seed == seeds[0] else f"{name}-seed{seed}"


def announced(runs: Sequence[Run], description: str, progress: bool) -> Iterator[Run]:
    """Each run, once its values have been shown in the `description`."""
    for number, run in enumerate(runs, 1):
        if progress:
            notify(f"Run {number} of {len(runs)}: {description.format(*run)}")
        yield run


class RawEvaluator:
    """Scores a model in float32, with nothing between the text and the search."""

    def __init__(
        self,
        path: Path,
        valid: tuple[Path, Path],
        device: str | None,
        threads: int | None,
        model: "type[Transformer] | None" = None,
    ) -> None:
        """`model` is the class that it was trained as, if that was one of the user's own."""
        folder = locate(path)
        self.parameters = sum(map(math.prod, folder.weights().shapes.values()))
        if folder.config.torch_only:
            from dragoman.model.transformer import Transformer
            from dragoman.torch_runtime.devices import find_device

            folder = in_memory((model or Transformer).load(path).to(find_device(device)), device, PRECISION)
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


def unrounded(translator: Translator) -> Translator:
    """The same model in float32, unless its precision was chosen."""
    settings = settings_of(translator, {})
    if settings.engine.precision or not settings.engine.native or isinstance(settings.model, ModelFolder):
        return translator
    engine = dataclasses.replace(settings.engine, precision=PRECISION)
    return Translator(settings.model, source=settings.source, target=settings.target, **vars(engine))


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


def plot_seeds(axes: "Axes", places: Sequence[float], values: Sequence[Sequence[float]], label: str) -> None:
    """A line through the mean of each place's values, in a band from the lowest to the highest."""
    [line] = axes.plot(places, list(map(fmean, values)), ".-", label=label)
    lowest, highest = [min(each) for each in values], [max(each) for each in values]
    axes.fill_between(places, lowest, highest, color=line.get_color(), alpha=0.15, linewidth=0)


def save_figure(figure: "Figure", path: Path) -> None:
    with atomic.replacing(path) as scratch:
        figure.savefig(scratch, format="png", dpi=80, pil_kwargs={"optimize": True})


def save_results(path: Path, study: str, values: Mapping[str, object]) -> None:
    """A study's figures, for programs."""
    results = {"format_version": _RESULTS_VERSION, "study": study, **values}
    atomic.write_bytes(path, f"{json.dumps(results, ensure_ascii=False)}\n".encode())


def save_report(report: Any, figure: "Figure", folder: Path, name: str) -> None:
    """Write a dataclass's text, its fields and its plot as `name.md`, `name.json` and `name.png`."""
    atomic.write_bytes(folder / f"{name}.md", f"{report}\n".encode())
    save_results(folder / f"{name}.json", name, dataclasses.asdict(report))
    save_figure(figure, folder / f"{name}.png")


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Iterable[object]) -> str:
        texts = (re.sub(r"([\\|<\[*`])", r"\\\1", " ".join(str(cell).split())) for cell in cells)
        return f"| {' | '.join(texts)} |"

    return "\n".join([line(headings), "|" + "---|" * len(headings), *map(line, rows)])
