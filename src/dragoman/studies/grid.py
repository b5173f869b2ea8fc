"""An ablation's grid file: a baseline and rows that change its settings, checked and expanded into runs."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from dragoman.errors import DragomanError
from dragoman.files.encodings import read_text
from dragoman.schema import from_mapping
from dragoman.studies.experiment import run_name
from dragoman.training.recipe import NAMES, Overrides, Recipe

Settings = Mapping[str, object]

BASE = "base"
_NAME = re.compile(r"\w[\w.=-]{0,59}", re.ASCII)
_USUAL_PRESET = "base"


@dataclass(frozen=True)
class Published:
    """The figures to set ours beside."""

    perplexity: float
    bleu: float


@dataclass(frozen=True)
class _GridRow:
    name: str
    group: str = ""
    paper: Published | None = None


@dataclass(frozen=True)
class _Header:
    seeds: tuple[int, ...] = (1,)
    """Every row is trained with each."""
    first_pairs: int | None = None
    """Train on only this many pairs, from the start of the text."""
    train: tuple[str, ...] = ()
    valid: tuple[str, ...] = ()
    paper: Published | None = None


@dataclass(frozen=True)
class GridRun:
    name: str
    """Also the name of its folder."""
    row: str
    group: str
    paper: Published | None
    settings: Settings
    """For `train`."""
    recipe: Recipe

    @property
    def seed(self) -> int:
        return self.recipe.training.seed


@dataclass(frozen=True)
class Grid:
    runs: tuple[GridRun, ...]
    train: tuple[Path, ...]
    valid: tuple[Path, ...]
    first_pairs: int | None


def read_grid(path: Path, overrides: Settings) -> Grid:
    """Checks every row, so that no mistake waits hours to be found. `overrides` change the baseline."""
    text = read_text(path).text
    try:
        values = tomllib.loads(text)
        base, rows = _table(values.pop(BASE, {}), f"[{BASE}]"), values.pop("row", [])
        if not isinstance(rows, list):
            raise DragomanError("Begin each variation with [[row]], in double brackets.")
        header = from_mapping(_Header, values)
        if not header.seeds:
            raise DragomanError("'seeds' must list at least one seed.")
        if header.first_pairs is not None and header.first_pairs < 1:
            raise DragomanError(f"'first_pairs' must be 1 or more, not {header.first_pairs}.")
        baseline = _GridRow(BASE, "", header.paper)
        runs = [
            _run(f"{BASE}-seed{seed}", baseline, base, overrides, {"seed": seed}) for seed in header.seeds
        ]
        for number, each in enumerate(rows, 1):
            row, changes = _read_row(_table(each, "[[row]]"), number)
            seeds = header.seeds[:1] if {"seed", "training.seed"} & changes.keys() else header.seeds
            for seed in seeds:
                runs.append(
                    _run(run_name(row.name, seed, seeds), row, base, overrides, {"seed": seed}, changes)
                )
        names = [run.name.lower() for run in runs]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise DragomanError(f"Two runs are named '{repeated}'. Give each row and seed once.")
    except (tomllib.TOMLDecodeError, DragomanError) as error:
        raise DragomanError(f"{path}: {error}") from error
    train, valid = (
        tuple(path.parent / Path(name).expanduser() for name in names)
        for names in (header.train, header.valid)
    )
    return Grid(tuple(runs), train, valid, header.first_pairs)


def _table(values: object, name: str) -> dict[str, object]:
    if not isinstance(values, dict):
        raise DragomanError(f"{name} must be a table of settings, not {values!r}.")
    return dict(values)


def _read_row(values: dict[str, object], number: int) -> tuple[_GridRow, Settings]:
    changes = _table(values.pop("set", None), f"'set' in row {number}")
    row = from_mapping(_GridRow, values, f"row {number}")
    if row.name == BASE or not _NAME.fullmatch(row.name):
        raise DragomanError(
            f"Row {number} cannot be named {row.name!r}. A name is also a folder's: use up to 60 letters, "
            f"digits and _ . = -, and keep '{BASE}' for the baseline."
        )
    return row, changes


def _run(name: str, row: _GridRow, *layers: Settings) -> GridRun:
    try:
        overrides = Overrides({"preset": _USUAL_PRESET}, *layers)
        if overrides.inputs.train or overrides.inputs.valid or overrides.inputs.init:
            raise DragomanError("Every run starts afresh on the same text. Leave out train, valid and init.")
        recipe = overrides.recipe(overrides.inputs.preset, None)
    except DragomanError as error:
        raise DragomanError(f"{row.name}: {error}") from error
    inputs = {key: value for key, value in vars(overrides.inputs).items() if value}
    settings = {key: attrgetter(key)(recipe) for key in NAMES}
    return GridRun(name, row.name, row.group, row.paper, inputs | settings, recipe)
