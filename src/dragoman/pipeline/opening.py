"""From a model's name or a pair of languages to a pipeline."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from dragoman.decoding.engine import Engine, EngineOptions
from dragoman.errors import DragomanError
from dragoman.model_store.directions import choose_direction
from dragoman.model_store.locate import default_model, locate
from dragoman.pipeline.pipeline import Pipeline

if TYPE_CHECKING:
    from dragoman.pipeline.memory import TranslationMemory

MemoryFiles = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def open_pipeline(
    model: str | os.PathLike[str] | None, source: str | None, target: str | None, options: EngineOptions
) -> Pipeline:
    """With no model, the languages choose one, or two through English."""
    folder = locate(default_model(source, target) if model is None else model)
    return Pipeline(Engine(folder, options), choose_direction(folder, source, target))


def open_memory(files: MemoryFiles | None, pipeline: Pipeline) -> "TranslationMemory | None":
    """The units of the pipeline's direction."""
    if not files:
        return None
    listed = files if isinstance(files, list | tuple) else [files]
    if not all(isinstance(each, str | os.PathLike) for each in listed):
        raise DragomanError("A translation memory is given as a path, or as a list of paths.")
    from dragoman.pipeline.memory import TranslationMemory

    return TranslationMemory.open(files, pipeline.source, pipeline.target)
