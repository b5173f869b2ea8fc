"""Picks the language pair that a caller means, among those that a model offers."""

from dragoman.errors import DragomanError
from dragoman.folder.config import Direction
from dragoman.folder.store import ModelFolder


def choose_direction(folder: ModelFolder, source: str | None, target: str | None) -> Direction:
    offered = folder.config.directions
    for direction in offered:
        if source in (None, direction.source) or direction.source is None:
            if target in (None, direction.target) or direction.target is None:
                return direction
    pairs = ", ".join(f"{each.source or 'any'} to {each.target or 'any'}" for each in offered[:20])
    raise DragomanError(
        f"{folder.config.imported_from or folder.path} does not translate {source or 'its source'} to "
        f"{target or 'its target'}. It offers: {pairs}."
    )
