"""§6.2 and Table 3: train a baseline and its variations, each with several seeds, and score them."""

import dataclasses
import itertools
import json
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from dragoman.corpus.readers import read_aligned
from dragoman.corpus.tokenised import MANIFEST
from dragoman.errors import DragomanError
from dragoman.files import atomic
from dragoman.files.lines import plain_name
from dragoman.files.locking import locked
from dragoman.paths import PathLike, one_or_many
from dragoman.schema import from_mapping, suggest
from dragoman.studies.ablation_report import Ablation, AblationRun
from dragoman.studies.curves import learning_curve
from dragoman.studies.evaluator import PRECISION, RawEvaluator
from dragoman.studies.experiment import announced, file_pair, require_training_extra
from dragoman.studies.grid import GridRun, read_grid
from dragoman.studies.reports import make_folder
from dragoman.training import run as training
from dragoman.training.checkpoints import RunFolder
from dragoman.training.settings import CHANGEABLE, TrainingSettings

if TYPE_CHECKING:
    from dragoman.model.transformer import Transformer
    from dragoman.training.loss import LossFunction

T = TypeVar("T")

FORMAT_VERSION = 2
_SCORES_FILE = "ablation.json"
_CHECKING = ".checking"
_SAMPLE = ".sample"  # No row can have this name.


@dataclass(frozen=True)
class _RunScores:
    perplexity: float
    bleu: float
    parameters: int
    cpu_seconds: float
    precision: str


def ablate(
    grid: PathLike,
    *,
    out: PathLike,
    train: Sequence[PathLike] | None = None,
    valid: Sequence[PathLike] | None = None,
    settings: Mapping[str, object] | None = None,
    only: Sequence[str] | None = None,
    seeds: Sequence[int] | None = None,
    model: "type[Transformer] | Mapping[str, type[Transformer]] | None" = None,
    loss: "LossFunction | Mapping[str, LossFunction] | None" = None,
    device: str | None = None,
    threads: int | None = None,
    progress: bool = True,
) -> Ablation:
    """Train what is left of the grid in `out`, and keep its table, plots and `results.json` up to date.

    `train` and `valid` are a source and a target file each. `settings` change the baseline, and so every
    run. `only` names the rows or groups to train now, and `seeds` those of the grid's seeds. An empty list
    trains none. Several processes may share `out` if they train different runs.

    `model` and `loss` are those of `train`: one for all rows, or a mapping from some rows' names to theirs.
    """
    grid_file = read_grid(Path(grid), settings or {})
    runs, chosen = grid_file.runs, _choose(grid_file.runs, only, seeds)
    models, losses = _by_row(model, runs), _by_row(loss, runs)
    if chosen:
        train_files = file_pair(train or grid_file.train, "train")
        valid_files = file_pair(valid or grid_file.valid, "valid")
    require_training_extra("An ablation")
    losses = _own_losses(losses, chosen, runs[0])
    folder = make_folder(Path(out))
    if chosen and grid_file.first_pairs:
        train_files = _first_pairs(train_files, grid_file.first_pairs, make_folder(folder / _SAMPLE))
    checked_rows: set[str] = set()

    def train_or_check(run: GridRun) -> None:
        """For a finished run, this only checks that its settings, text and code are still the same."""
        place = folder / run.name
        is_scored = _saved_scores(place) is not None
        fixed = _unchanged_settings(run, place, run.row in losses)
        with locked(place / _CHECKING) if is_scored else nullcontext():  # Another seed's process may too.
            training.train(
                *train_files, valid=valid_files, out=place, settings=fixed, device=device, threads=threads,
                model=models.get(run.row), loss=losses.get(run.row), progress=progress and not is_scored,
            )  # fmt: skip
        if is_scored:
            checked_rows.add(run.row)

    def check_row(row: str) -> None:
        """A row's seeds are averaged, so a new one must be made as the others were."""
        for other in runs:
            place = folder / other.name
            is_due = other.row == row and row not in checked_rows
            if is_due and _saved_scores(place) and RunFolder(place).state_file.exists():
                train_or_check(other)

    for name, run in announced([(run.name, run) for run in chosen], "{}", progress):
        place = folder / name
        scores = _saved_scores(place)
        if scores is None:
            check_row(run.row)
        _share_corpus(folder / next(each.name for each in runs if each.seed == run.seed), place)
        train_or_check(run)
        if scores is None or scores.precision != PRECISION:
            check_row(run.row)  # Another process may have finished a seed meanwhile.
            _score(place, RawEvaluator(place, valid_files, device, threads, models.get(run.row)))
            checked_rows.add(run.row)
            _report(runs, folder)
    return _report(runs, folder)


def _choose(
    runs: Sequence[GridRun], only: Sequence[str] | None, seeds: Sequence[int] | None
) -> list[GridRun]:
    """Every row's first seed comes before any second seed, so that a part of the grid is of use."""
    listed = list(dict.fromkeys(run.seed for run in runs))
    for seed in seeds or ():
        if seed not in listed:
            raise DragomanError(f"The grid has no seed {seed}. Its seeds are {', '.join(map(str, listed))}.")
    if only is not None:
        only = one_or_many(only)
        known = {name for run in runs for name in (run.name, run.row, run.group) if name}
        for name in only:
            if name not in known:
                raise DragomanError(f"The grid has no row or group '{name}'. {suggest(name, known)}")
        named = {run.name: run for name in only for run in runs if name in (run.name, run.row, run.group)}
        runs = list(named.values())
    return [run for seed in listed if seeds is None or seed in seeds for run in runs if run.seed == seed]


def _by_row(given: T | Mapping[str, T] | None, runs: Sequence[GridRun]) -> Mapping[str, T]:
    rows = {run.row for run in runs}
    if not isinstance(given, Mapping):
        return {} if given is None else dict.fromkeys(rows, given)
    for name in given:
        if name not in rows:
            raise DragomanError(f"The grid has no row '{name}'. {suggest(name, rows)}")
    return given


def _own_losses(
    losses: Mapping[str, "LossFunction"], chosen: Sequence[GridRun], base: GridRun
) -> Mapping[str, "LossFunction"]:
    """Those that are not the paper's. With one of them, a row that varies the smoothing varies nothing."""
    if not losses:
        return losses
    from dragoman.training.code import Code

    own = {row: loss for row, loss in losses.items() if Code.of(None, loss).loss is not None}
    for run in chosen:
        is_varied = run.recipe.training.label_smoothing != base.recipe.training.label_smoothing
        if is_varied and run.row in own and own[run.row] is own.get(base.row):
            raise DragomanError(
                f"The row '{run.row}' varies label_smoothing, which has no effect on a loss of your own. "
                "Leave the row out with only=, or give it another function in a mapping of rows to losses."
            )
    return own


def _first_pairs(files: tuple[Path, Path], count: int, folder: Path) -> tuple[Path, Path]:
    """The copies keep the files' suffixes, which name their languages."""
    pairs = list(itertools.islice(read_aligned(*files), count))
    source, target = (
        folder / f"source.{plain_name(files[0]).name}",
        folder / f"target.{plain_name(files[1]).name}",
    )
    for path, lines in ((source, [each.source for each in pairs]), (target, [each.target for each in pairs])):
        data = "".join(f"{line}\n" for line in lines).encode()
        if not path.exists() or path.read_bytes() != data:  # Another process may be reading it.
            atomic.write_bytes(path, data)
    return source, target


def _unchanged_settings(run: GridRun, place: Path, has_own_loss: bool) -> Mapping[str, object]:
    """`train` would take a new length or average, and the run would then differ from the other rows."""
    saved, settings = RunFolder(place).load(), dict(run.settings)
    if has_own_loss and settings["training.label_smoothing"] == TrainingSettings.label_smoothing:
        del settings["training.label_smoothing"]  # `train` would take it for a request, and refuse it.
    begun = saved.fingerprint.settings if saved else {}
    if (begun.get("training.final"), settings["training.final"]) == ("average", "average_or_last"):
        settings["training.final"] = "average"  # The default of the release that began it.
    for name in CHANGEABLE:
        now = settings[f"training.{name}"]
        before = begun.get(f"training.{name}", now)
        if before != now and name not in ("pass_tokens", "deterministic"):
            raise DragomanError(f"In {place}, {name} was {before} and is {now}. Choose another --out.")
    return settings


def _share_corpus(first: Path, place: Path) -> None:
    """Offer a new run the baseline's prepared corpus. It takes it only if it would have made the same."""
    if (first / "corpus" / MANIFEST).exists() and not place.exists():
        with suppress(OSError):  # Without hard links, the run prepares its own.
            ignore = shutil.ignore_patterns(".*")
            shutil.copytree(first / "corpus", place / "corpus", ignore=ignore, copy_function=os.link)


def _score(place: Path, evaluator: RawEvaluator) -> None:
    """As in Table 3: the validation set, with the paper's beam search."""
    saved_run = RunFolder(place).load()
    scores = _RunScores(
        evaluator.perplexity(evaluator.pairs),
        evaluator.bleu(evaluator.pairs),
        evaluator.parameters,
        saved_run.state.cpu_seconds if saved_run else 0.0,
        PRECISION,
    )
    saved = {"format_version": FORMAT_VERSION, **dataclasses.asdict(scores)}
    atomic.write_bytes(place / _SCORES_FILE, json.dumps(saved, indent=1).encode())


def _saved_scores(place: Path) -> _RunScores | None:
    """Scores that are absent or damaged are simply computed again."""
    version = None
    with suppress(OSError, ValueError, DragomanError):
        values = json.loads((place / _SCORES_FILE).read_bytes())
        version = values.pop("format_version", None) if isinstance(values, dict) else None
        if version in (1, FORMAT_VERSION):
            return from_mapping(_RunScores, values | {"precision": "int8"} if version == 1 else values)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise DragomanError(
            f"{place / _SCORES_FILE} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade Dragoman, or choose another --out."
        )
    return None


def _report(runs: Sequence[GridRun], folder: Path) -> Ablation:
    def entry(run: GridRun) -> AblationRun:
        planned = dataclasses.replace(run.recipe.model, vocab_size=run.recipe.corpus.vocab_size + 1)
        waiting = AblationRun(run.name, run.row, run.seed, run.group, run.paper, planned.parameters)
        scores = _saved_scores(folder / run.name)
        if scores is None:
            return waiting
        return dataclasses.replace(waiting, **vars(scores), curve=learning_curve(folder / run.name))

    report = Ablation(tuple(map(entry, runs)))
    report.save(folder)
    return report
