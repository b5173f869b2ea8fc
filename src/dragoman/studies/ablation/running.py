"""Trains and scores a grid's runs, one after another."""

import dataclasses
import json
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from dragoman.corpus.tokenised import MANIFEST
from dragoman.errors import DragomanError
from dragoman.files import atomic
from dragoman.schema import from_mapping, suggest
from dragoman.studies.ablation.grid import Run, read_grid
from dragoman.studies.ablation.report import Ablation, SentenceResult, summarise
from dragoman.studies.figures import make_folder, require_training_extra
from dragoman.studies.trial import Trial, file_pair
from dragoman.training import run as training
from dragoman.training.checkpoints import RunFolder

PathLike = str | os.PathLike[str]
FORMAT_VERSION = 1
_SCORES = "ablation.json"


def ablate(
    grid: PathLike,
    *,
    out: PathLike,
    train: Sequence[PathLike] | None = None,
    valid: Sequence[PathLike] | None = None,
    settings: Mapping[str, object] | None = None,
    only: Sequence[str] | None = None,
    device: str | None = None,
    threads: int | None = None,
    progress: bool = True,
) -> Ablation:
    """Train what is left of the grid in `out`, and keep `table.md` and `plot.png` there up to date.

    `train` and `valid` are a source and a target file each. `settings` change the baseline, and so every
    run. `only` names the rows or groups to train now; an empty list trains none.
    """
    plan = read_grid(Path(grid), settings or {})
    chosen = _choose(plan.runs, only)
    texts = (
        [file_pair(train or plan.train, "train"), file_pair(valid or plan.valid, "valid")] if chosen else []
    )
    require_training_extra("An ablation")
    folder = make_folder(Path(out))
    outcomes = {run.name: _saved_outcome(folder / run.name) for run in plan.runs}
    for number, run in enumerate(chosen, 1):
        if progress:
            print(f"Run {number} of {len(chosen)}: {run.name}", file=sys.stderr)
        place = folder / run.name
        _share_corpus(folder / plan.runs[0].name, place)
        # For a finished run, this only checks that its settings and text are still the same.
        result = training.train(
            *texts[0], valid=texts[1], out=place, settings=run.settings, device=device, threads=threads,
            progress=progress and not outcomes[run.name],
        )  # fmt: skip
        if not outcomes[run.name]:
            outcomes[run.name] = _score(result, texts[1], device, threads)
            summarise(plan.runs, outcomes).save(folder)
    summary = summarise(plan.runs, outcomes)
    summary.save(folder)
    return summary


def _choose(runs: Sequence[Run], only: Sequence[str] | None) -> list[Run]:
    if only is None:
        return list(runs)
    only = [only] if isinstance(only, str) else only
    known = {name for run in runs for name in (run.name, run.row, run.group) if name}
    for name in only:
        if name not in known:
            raise DragomanError(f"The grid has no row or group '{name}'. {suggest(name, known)}")
    return list(
        {run.name: run for name in only for run in runs if name in (run.name, run.row, run.group)}.values()
    )


def _share_corpus(first: Path, place: Path) -> None:
    """Offer a new run the first one's prepared corpus. It takes it only if it would have made the same."""
    if (first / "corpus" / MANIFEST).exists() and not place.exists():
        with suppress(OSError):  # Without hard links, the run prepares its own.
            ignore = shutil.ignore_patterns(".*")
            shutil.copytree(first / "corpus", place / "corpus", ignore=ignore, copy_function=os.link)


def _score(
    result: training.TrainingResult, valid: tuple[Path, Path], device: str | None, threads: int | None
) -> SentenceResult:
    """As in Table 3: the validation set, with the paper's beam search."""
    trial = Trial(result.path, valid, device, threads)
    state = RunFolder(result.path).load()
    outcome = SentenceResult(
        result.perplexity,
        trial.bleu(trial.pairs),
        trial.architecture.parameters,
        state.state.cpu_seconds if state else 0.0,
    )
    saved = {"format_version": FORMAT_VERSION, **dataclasses.asdict(outcome)}
    atomic.write_bytes(result.path / _SCORES, json.dumps(saved, indent=1).encode())
    return outcome


def _saved_outcome(place: Path) -> SentenceResult | None:
    """Scores that are absent, damaged or of another version are simply computed again."""
    with suppress(OSError, ValueError, DragomanError):
        values = json.loads((place / _SCORES).read_bytes())
        if isinstance(values, dict) and values.pop("format_version", None) == FORMAT_VERSION:
            return from_mapping(SentenceResult, values)
    return None
