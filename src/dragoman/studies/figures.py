"""What the experiments' reports share: a plot in a PNG file, and a table in Markdown."""

import importlib.util
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from dragoman.errors import DragomanError, missing_extra
from dragoman.files import atomic

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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


def markdown_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Iterable[object]) -> str:
        texts = (re.sub(r"([\\|<\[*`])", r"\\\1", " ".join(str(cell).split())) for cell in cells)
        return f"| {' | '.join(texts)} |"

    return "\n".join([line(headings), "|" + "---|" * len(headings), *map(line, rows)])
