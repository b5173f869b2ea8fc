"""A model folder's vocabulary screen: a low-rank estimate of the output layer for one language."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dragoman.decoding.native.packing import BANNED, Tensors, cached, output_layer, pack_matrix
from dragoman.errors import DragomanError
from dragoman.model_store.config import Direction
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.tensors import map_tensors, write_tensors


@dataclass(frozen=True)
class Screen:
    """logits(state) ≈ logits(mean) + expand @ reduce @ (state - mean)"""

    mean: np.ndarray  # [d_model]
    reduce: np.ndarray  # [rank, d_model]
    expand: np.ndarray  # [vocab_size, rank]

    def pack(self, matrix: np.ndarray, bias: np.ndarray) -> Tensors:
        reduce = self.reduce.astype(np.float64)
        at_mean = bias + (matrix * self.mean).sum(axis=1, dtype=np.float64)
        return pack_matrix("screen.reduce", reduce, -(reduce * self.mean).sum(axis=1), False) | pack_matrix(
            "screen.expand", self.expand, at_mean, True, fill=float(BANNED)
        )


def screen_path(folder: ModelFolder, direction: Direction) -> Path:
    language = re.sub(r"\W", "_", direction.target or "any")
    return folder.path / f"screen-{language}.safetensors"


def _fingerprint(matrix: np.ndarray) -> str:
    return hashlib.sha256(matrix.tobytes()).hexdigest()


def write_screen(folder: ModelFolder, direction: Direction, screen: Screen | None, recall: float) -> None:
    """None records that calibration found no screen good enough, so that it is not tried again."""
    matrix, _ = output_layer(folder.config, folder.weights())
    metadata = {"recall": f"{recall:.4f}", "output_layer": _fingerprint(matrix)}
    write_tensors(screen_path(folder, direction), vars(screen) if screen else {}, metadata)


def describe_screen(folder: ModelFolder, direction: Direction) -> tuple[int, float] | None:
    """The rank of the screen in use, and how often it kept the best token in its check."""
    if not packed_screen(folder, direction):
        return None
    tensors, metadata = map_tensors(screen_path(folder, direction))
    return len(tensors["reduce"]), float(metadata["recall"])


def packed_screen(folder: ModelFolder, direction: Direction) -> Tensors:
    """Empty where the full output layer is to be used."""
    path = screen_path(folder, direction)

    def pack() -> Tensors:
        tensors, metadata = map_tensors(path)
        matrix, bias = output_layer(folder.config, folder.weights())
        if not tensors or metadata.get("output_layer") != _fingerprint(matrix):  # Fitted to earlier weights.
            return {}
        size, width = matrix.shape
        rank = len(tensors.get("reduce", ()))
        shapes = {name: tensor.shape for name, tensor in tensors.items() if np.isfinite(tensor).all()}
        if shapes != {"mean": (width,), "reduce": (rank, width), "expand": (size, rank)}:
            raise DragomanError(f"{path} is damaged. Delete it, or copy the model again.")
        return Screen(**tensors).pack(matrix, bias)

    return cached(folder, path, pack) if path.exists() else {}
