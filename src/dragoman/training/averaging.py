"""§6.1: the mean of several checkpoints, in a run and as `dragoman.average`. Needs no PyTorch."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from dragoman.architecture import Shape
from dragoman.errors import DragomanError, warn
from dragoman.files import atomic
from dragoman.model_store.config import ModelConfig, same_signature
from dragoman.model_store.folder import CONFIG, SHORTLIST, WEIGHTS, ModelFolder, Weights, write_folder
from dragoman.model_store.locate import locate
from dragoman.model_store.vocabulary import read_vocabulary_files
from dragoman.paths import PathLike
from dragoman.training.checkpoints import RunFolder

_LEAST_KINSHIP = 0.1  # The cosine between the weights of two seeds is about 0.


def mean_weights(files: Sequence[Path], shapes: Mapping[str, Shape] | None = None) -> dict[str, np.ndarray]:
    models = [Weights(file, shapes) for file in files]
    means = {}
    for name, shape in models[0].shapes.items():
        total = np.zeros(shape, np.float64)
        for model in models:
            total += model[name]
        means[name] = (total / len(models)).astype(np.float32)
    return means


def blend(
    start: ModelFolder | None, trained: Mapping[str, np.ndarray], share: float
) -> dict[str, np.ndarray]:
    """The weights this `share` of the way from `start` to `trained`. Rows that `start` lacks stay whole."""
    blended = dict(trained)
    if start is not None and share != 1:
        for name, before in start.weights().items():
            known = tuple(map(slice, before.shape))
            blended[name] = blended[name].copy()
            blended[name][known] = before + share * (trained[name][known] - before)
    return blended


def average(models: PathLike | Sequence[PathLike], *, out: PathLike, last: int | None = None) -> Path:
    """Write the mean of several sets of weights as a model folder, and return its path.

    `models` is one training run, whose `last` checkpoints (by default all that it kept) are averaged, or
    several checkpoint files and models that share an architecture and a vocabulary.
    """
    names = [models] if isinstance(models, str | os.PathLike) else list(models)
    if len(names) == 1 and not Path(names[0]).is_file():
        names = list(_last_checkpoints(RunFolder(Path(names[0])), last))
    elif last is not None or not names:
        raise DragomanError("Give one run's folder, or several checkpoints or models without --last.")
    if RunFolder(Path(out)).holds_model:
        raise DragomanError(f"{out} already holds a model. Choose another --out.")
    folders, files = zip(*map(_with_folder, names), strict=True)
    config = folders[0].config
    vocabulary = read_vocabulary_files(config.vocabulary, folders[0].path)
    shapes = config.tensor_shapes()
    for name, folder, file in zip(names, folders, files, strict=True):
        alike = {
            "architecture": folder.config.architecture == config.architecture,
            "vocabulary": read_vocabulary_files(folder.config.vocabulary, folder.path) == vocabulary,
            "code: they were made with different classes or edits": _same_code(folder.config, config),
        }
        if differing := [what for what, is_alike in alike.items() if not is_alike]:
            raise DragomanError(
                f"{name} differs from {names[0]} in its {differing[0]}. "
                "Average checkpoints of one run, or models that were fine-tuned from the same one."
            )
        if folder.path != folders[0].path and _kinship(files[0], file, shapes) < _LEAST_KINSHIP:
            warn(
                f"{name} and {names[0]} do not come from the same first weights, so their average will write "
                "nonsense. Average checkpoints of one run, or models that were fine-tuned from the same one.",
                "training",
            )
    model = write_folder(Path(out), config, mean_weights(files, shapes), vocabulary)
    if len({folder.path for folder in folders}) == 1 and (folders[0].path / SHORTLIST).exists():
        atomic.write_bytes(model.path / SHORTLIST, (folders[0].path / SHORTLIST).read_bytes())
    return model.path


def _same_code(*configs: ModelConfig) -> bool:
    return same_signature(*(each.torch_only.signature if each.torch_only else () for each in configs))


def _kinship(first: Path, second: Path, shapes: Mapping[str, Shape] | None) -> float:
    """The mean cosine between the layers' matrices in two files."""
    ours, theirs = Weights(first, shapes), Weights(second, shapes)
    tables = "embedding", "source_embedding", "output"
    names = [name for name, shape in ours.shapes.items() if len(shape) == 2 and not name.startswith(tables)]
    matrices = ((ours[name], theirs[name]) for name in names)
    return float(np.mean([np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) or 1) for a, b in matrices]))


def _last_checkpoints(run: RunFolder, last: int | None) -> list[Path]:
    found = run.checkpoints()
    if not found:
        raise DragomanError(f"{run.path} has no checkpoints. Name a training run's --out, or several models.")
    if last is not None and not 1 <= last <= len(found):
        raise DragomanError(
            f"--last must be from 1 to {len(found)}, the number of checkpoints that {run.path} has kept. "
            "A run keeps more with a higher training.average."
        )
    return found[-(last or len(found)) :]


def _with_folder(name: PathLike) -> tuple[ModelFolder, Path]:
    """The folder that describes a set of weights, and their file."""
    path = Path(name)
    if path.suffix != ".safetensors":
        folder = locate(name)
        return folder, folder.path / WEIGHTS
    for parent in path.absolute().parents[:2]:
        if (parent / CONFIG).exists():
            return ModelFolder.open(parent), path
    raise DragomanError(
        f"{path} has no {CONFIG} beside or above it. Name a checkpoint inside its run's folder."
    )
