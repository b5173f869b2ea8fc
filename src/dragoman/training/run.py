"""`dragoman.train`."""

import importlib.util
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from dragoman.errors import DragomanError, missing_extra
from dragoman.paths import PathLike
from dragoman.training.checkpoints import RunFolder, Validation
from dragoman.training.recipe import Overrides, read_recipe_file

if TYPE_CHECKING:
    from dragoman.model.transformer import Transformer
    from dragoman.training.loss import LossFunction

_SPINNING = {"GOMP_SPINCOUNT": "500", "KMP_BLOCKTIME": "0"}  # For GNU's OpenMP, and for LLVM's and Intel's.


@dataclass(frozen=True)
class TrainingResult:
    path: Path
    """The model folder."""
    steps: int
    bleu: float | None
    """The final model's, on the validation pairs; likewise `perplexity`."""
    perplexity: float
    tokens: int
    """Target tokens trained on."""
    flops: int
    seconds: float
    validations: tuple[Validation, ...]


def train(
    source: PathLike | None = None,
    target: PathLike | None = None,
    *,
    out: PathLike,
    valid: PathLike | Sequence[PathLike] | None = None,
    source_language: str | None = None,
    target_language: str | None = None,
    encoding: str | None = None,
    columns: Sequence[str] = (),
    preset: str | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, object] | None = None,
    steps: int | None = None,
    epochs: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    init: PathLike | None = None,
    save_every: int | None = None,
    device: str | None = None,
    threads: int | None = None,
    progress: bool = True,
    model: "type[Transformer] | None" = None,
    loss: "LossFunction | None" = None,
) -> TrainingResult:
    """Train a model into the folder `out`, or resume the run that is there.

    The pairs are in two files aligned by line, or in `source` alone; `valid` takes one file or two likewise.
    The arguments override `settings`, which override the TOML file `config`, which overrides the preset.

    `model` is a subclass of `Transformer`, and is called as that is. `loss` takes logits and targets, as
    `label_smoothed_cross_entropy` does. A run resumes only with the same class and loss.
    """
    files = [each for each in (source, target) if each is not None]
    valid_files = [valid] if isinstance(valid, str | os.PathLike) else valid
    valid_columns = columns if len(valid_files or ()) == 1 else ()
    given = {
        "train": None if not files else [_corpus(files, encoding, columns)],
        "valid": None if valid_files is None else _corpus(valid_files, encoding, valid_columns),
        "init": None if init is None else os.fspath(init),
        "source_language": source_language, "target_language": target_language, "preset": preset,
        "steps": steps, "epochs": epochs, "minutes": minutes, "seed": seed,
    }  # fmt: skip
    overrides = Overrides(
        {} if config is None else read_recipe_file(Path(config)),
        settings or {},
        {name: value for name, value in given.items() if value is not None},
    )
    if not overrides.inputs.train:
        raise DragomanError("Name the text to train on: SOURCE TARGET, one FILE, or [[train]] in --config.")
    if save_every is not None and save_every < 1:
        raise DragomanError(f"--save-every must be 1 or more, not {save_every}.")
    if not importlib.util.find_spec("torch"):
        raise missing_extra("Training", "train")
    with _brief_spinning():
        from dragoman.training.code import Code  # Mistakes are found before PyTorch's slow import.
        from dragoman.training.loop import start_or_resume

    folder = RunFolder(Path(out))
    end = start_or_resume(overrides, Code.of(model, loss), folder, save_every, device, threads, progress)
    final = end.final or end.best
    return TrainingResult(
        folder.path.absolute(), end.step, final.bleu, final.perplexity, end.tokens, end.flops, end.seconds,
        end.validations,
    )  # fmt: skip


@contextmanager
def _brief_spinning() -> Iterator[None]:
    """OpenMP reads this as PyTorch loads. Its idle threads would else spin for milliseconds after each
    operation, and on a busy machine keep the thread that they wait for off its core.
    """
    chosen = {"OMP_WAIT_POLICY", *_SPINNING} & os.environ.keys()
    ours = {} if chosen else _SPINNING
    os.environ.update(ours)
    try:
        yield
    finally:
        for name in ours:
            del os.environ[name]


def _corpus(files: Sequence[PathLike], encoding: str | None, columns: Sequence[str]) -> dict[str, object]:
    if len(files) not in (1, 2):
        raise DragomanError(
            f"A corpus is two files aligned by line, or one that holds both sides, not {len(files)} files. "
            "For several corpora, list them as [[train]] in a --config file."
        )
    paths = dict(zip(("source", "target"), [os.fspath(file) for file in files], strict=False))
    return {**paths, "encoding": encoding, "columns": [str(column) for column in columns]}
