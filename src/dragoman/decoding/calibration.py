"""Fits the vocabulary screen."""

from collections.abc import Sequence

from dragoman.folder.config import Direction
from dragoman.folder.packing import Tensors
from dragoman.folder.store import ModelFolder


def screen_for(folder: ModelFolder, direction: Direction, threads: int) -> Tensors | None:
    return None
