"""How a study writes its results: as a table, a plot and JSON."""

import dataclasses
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from dragoman.errors import DragomanError, missing_extra
from dragoman.files import atomic
from dragoman.paths import PathLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


_RESULTS_VERSION = 1


def make_folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DragomanError(
            f"Cannot make the folder {path}: {error.strerror}. Choose another --out."
        ) from error
    return path


def results_folder(out: PathLike | None) -> Path | None:
    """It is made before the work, so that a mistake in its name costs no time."""
    return None if out is None else make_folder(Path(out))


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
