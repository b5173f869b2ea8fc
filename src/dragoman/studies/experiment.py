"""What the studies that train share: their small model and seeds, and the checks of their inputs."""

import importlib.util
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from dragoman.errors import DragomanError, missing_extra
from dragoman.paths import PathLike
from dragoman.training.display import Display

Run = TypeVar("Run", bound=tuple[object, ...])

SEEDS = (1, 2, 3)
SMALL_BASE: dict[str, object] = {
    "preset": "base", "encoder_layers": 2, "decoder_layers": 2, "d_model": 64, "d_ff": 256, "heads": 4,
    "corpus.vocab_size": 2000, "batch_tokens": 1024, "warmup_steps": 800, "steps": 2400, "final": "average",
    "validate_every": 100, "bleu_sentences": 0,
}  # fmt: skip
"""The paper's model and recipe at a CPU's size, as in the baseline of recipes/ablations/multi30k.toml."""


def file_pair(files: Sequence[PathLike], name: str) -> tuple[Path, Path]:
    if isinstance(files, str | os.PathLike) or len(files) != 2:
        raise DragomanError(f"Name two files that are aligned by line: --{name} SOURCE TARGET.")
    return Path(files[0]), Path(files[1])


def require_positive(name: str, value: int) -> None:
    if value < 1:
        raise DragomanError(f"{name} must be 1 or more, not {value}.")


def checked_seeds(seeds: Sequence[int], settings: Mapping[str, Any] | None = None) -> list[int]:
    """Each seed once. One among the training `settings` takes the place of them all."""
    if given := [value for key, value in (settings or {}).items() if key in ("seed", "training.seed")]:
        return given[-1:]
    if not seeds or not all(0 <= seed < 2**63 for seed in seeds):
        raise DragomanError("Give one or more seeds, each a whole number from 0 up to 2^63.")
    return list(dict.fromkeys(seeds))


def run_name(name: str, seed: int, seeds: Sequence[int]) -> str:
    return name if seed == seeds[0] else f"{name}-seed{seed}"


def announced(runs: Sequence[Run], description: str, progress: bool) -> Iterator[Run]:
    """Each run, once its values have been shown in the `description`."""
    for number, run in enumerate(runs, 1):
        Display(progress).say(f"Run {number} of {len(runs)}: {description.format(*run)}")
        yield run


def require_training_extra(purpose: str) -> None:
    if not all(map(importlib.util.find_spec, ("torch", "matplotlib"))):
        raise missing_extra(purpose, "train")
