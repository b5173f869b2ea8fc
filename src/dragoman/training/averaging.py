"""Checkpoint averaging (§6.1). It needs no PyTorch."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dragoman.architecture import Architecture
from dragoman.errors import DragomanError
from dragoman.model_store.folder import CONFIG, WEIGHTS, ModelFolder, Weights, write_folder
from dragoman.model_store.locate import locate
from dragoman.model_store.vocabulary import read_vocabulary_files
from dragoman.training.run_folder import RunFolder

PathLike = str | os.PathLike[str]


def mean_weights(files: Sequence[Path], architecture: Architecture) -> dict[str, np.ndarray]:
    shapes = architecture.tensor_shapes()
    models = [Weights(file, shapes) for file in files]
    means = {}
    for name, shape in shapes.items():
        total = np.zeros(shape, np.float64)
        for model in models:
            total += model[name]
        means[name] = (total / len(models)).astype(np.float32)
    return means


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
    for name, folder in zip(names, folders, strict=True):
        same_shape = folder.config.architecture == config.architecture
        if not same_shape or read_vocabulary_files(folder.config.vocabulary, folder.path) != vocabulary:
            raise DragomanError(
                f"{name} differs from {names[0]} in its {'vocabulary' if same_shape else 'architecture'}. "
                "Average checkpoints of one run, or models that were fine-tuned from the same one."
            )
    return write_folder(Path(out), config, mean_weights(files, config.architecture), vocabulary).path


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
