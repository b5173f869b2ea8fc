"""A run's folder: its checkpoints, its log, and the state that resumes it. Needs no PyTorch."""

import dataclasses
import json
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from dragoman.errors import DragomanError
from dragoman.files import atomic
from dragoman.files.locking import locked
from dragoman.model_store.folder import CONFIG, WEIGHTS
from dragoman.model_store.tensors import map_tensors, write_tensors
from dragoman.schema import from_mapping

FORMAT_VERSION = 1
CHECKPOINTS = "checkpoints"
_BLEU_THAT_RANKS = 10.0  # Below this, a few chance matches of four words decide BLEU.


@dataclass(frozen=True)
class DirectionScores:
    direction: str
    bleu: float
    chrf: float


@dataclass(frozen=True)
class Validation:
    """A model's scores on the validation pairs."""

    step: int
    perplexity: float
    """For each target piece, without label smoothing."""
    bleu: float | None
    """sacreBLEU of a greedy search. None if `training.bleu_sentences` is 0; likewise `chrf`."""
    chrf: float | None = None
    directions: tuple[DirectionScores, ...] = ()
    """Where there are several. `bleu` and `chrf` are then their means."""

    @property
    def merit(self) -> tuple[float, float]:
        """Higher is better. Perplexity decides where BLEU cannot, as at 0 or 100."""
        return self.bleu or 0.0, -self.perplexity

    def __str__(self) -> str:
        scores = {"BLEU": self.bleu, "chrF": self.chrf, "perplexity": self.perplexity}
        text = ", ".join(f"{name} {value:,.2f}" for name, value in scores.items() if value is not None)
        parts = [f"{each.direction}: BLEU {each.bleu:.2f}, chrF {each.chrf:.2f}" for each in self.directions]
        return f"{text} ({'; '.join(parts)})" if parts else text


@dataclass
class TrainingState:
    """With the weights and the optimiser's state, all that a run needs to go on."""

    step: int = 0
    epoch: int = 0
    batch: int = 0
    """How many of this epoch's batches are done."""
    progress: float = 0.0
    """The share of the run that is done."""
    validated_progress: float = 0.0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    tokens: int = 0
    flops: int = 0
    log_bytes: int = 0
    validations: tuple[Validation, ...] = ()
    final: Validation | None = None
    """Of the model that the run ended with, once it has."""
    best_by: Literal["auto", "bleu", "chrf"] = "bleu"
    schedule_start: float = 0.0
    """The share of the run at which the rate's linear schedule begins: above 0 after a new optimiser."""
    first_candidate: int = 0
    """The first step whose weights can become the model. Those of step 0 may be for other languages."""

    @property
    def has_telling_bleu(self) -> bool:
        return any((each.bleu or 0) >= _BLEU_THAT_RANKS for each in reversed(self.validations))

    def merit(self, validation: Validation) -> tuple[float, float]:
        """By the measure that ranks this run's checkpoints."""
        by_chrf = self.best_by == "chrf" or (self.best_by == "auto" and not self.has_telling_bleu)
        return (validation.chrf or 0.0, -validation.perplexity) if by_chrf else validation.merit

    @property
    def candidates(self) -> list[Validation]:
        return [each for each in self.validations if each.step >= self.first_candidate]

    @property
    def best(self) -> Validation:
        return max(self.candidates, key=self.merit)

    @property
    def before(self) -> Validation | None:
        """Of the model that was given to start from."""
        return next((each for each in self.validations[:1] if each.step == 0), None)

    @property
    def validations_since_best(self) -> int:
        return len(self.candidates) - 1 - self.candidates.index(self.best) if self.candidates else 0


@dataclass(frozen=True)
class RunFingerprint:
    """What must not change when a run resumes."""

    preset: str | None
    settings: dict[str, object]
    """With the name of a "class" of the user's own. That is only a label, and is never imported."""
    corpus: str
    """The prepared corpus's fingerprint."""
    signatures: dict[str, Sequence[float]] = dataclasses.field(default_factory=dict)
    """Under "model" and "loss", what each computes for fixed inputs, if it is not the paper's. Under
    "training", what a class of the user's own computes as its training begins."""


@dataclass(frozen=True)
class SavedRun:
    fingerprint: RunFingerprint
    state: TrainingState
    tensors: Mapping[str, np.ndarray]


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def state_file(self) -> Path:
        return self.path / "state.safetensors"

    @property
    def corpus(self) -> Path:
        return self.path / "corpus"

    @property
    def log_file(self) -> Path:
        return self.path / "log.jsonl"

    @property
    def holds_model(self) -> bool:
        return (self.path / CONFIG).exists() or (self.path / WEIGHTS).exists()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep every other process out."""
        refusal = (
            f"Another process is training in {self.path}. Wait for it, stop it, or choose another --out."
        )
        lock, is_new = ExitStack(), not self.path.exists()
        try:
            if self.holds_model and not self.state_file.exists():
                raise DragomanError(
                    f"{self.path} already holds a model, and no run to resume. Choose another --out; "
                    "to go on from that model, name it with --init."
                )
            (self.path / CHECKPOINTS).mkdir(parents=True, exist_ok=True)
            lock.enter_context(locked(self.path / ".lock", refusal))
        except OSError as error:
            raise DragomanError(
                f"Cannot write to {self.path}: {error.strerror}. Choose another --out."
            ) from error
        try:
            for folder in (self.path, self.path / CHECKPOINTS):
                atomic.remove_partials_in(folder)
            yield
        except DragomanError:
            if is_new and {each.name for each in self.path.rglob("*") if each.is_file()} <= {".lock"}:
                shutil.rmtree(self.path, ignore_errors=True)  # A mistyped command leaves nothing behind.
            raise
        finally:
            lock.close()

    def save(self, saved: SavedRun) -> None:
        """One file, replaced whole, so that no kill can leave parts of two different steps."""
        metadata = {
            "format_version": str(FORMAT_VERSION),
            "identity": json.dumps(dataclasses.asdict(saved.fingerprint)),
            "position": json.dumps(dataclasses.asdict(saved.state)),
        }
        write_tensors(self.state_file, saved.tensors, metadata)

    def load(self) -> SavedRun | None:
        if not self.state_file.exists():
            return None
        tensors, metadata = map_tensors(self.state_file)
        try:
            version = int(metadata["format_version"])
            if version > FORMAT_VERSION:
                raise DragomanError(
                    f"{self.state_file} has format version {version}, and this release reads up to "
                    f"{FORMAT_VERSION}. Upgrade Dragoman to resume this run."
                )
            fingerprint = RunFingerprint(**json.loads(metadata["identity"]))
            return SavedRun(
                fingerprint, from_mapping(TrainingState, json.loads(metadata["position"])), tensors
            )
        except (KeyError, ValueError, TypeError) as error:
            raise DragomanError(
                f"{self.state_file} is not a run's state. Copy it again, or choose another --out."
            ) from error

    def log_records(self) -> list[dict[str, Any]]:
        records = []
        for line in self.log_file.read_bytes().splitlines() if self.log_file.exists() else ():
            with suppress(ValueError):  # A power cut can leave a line of zeros.
                records.append(json.loads(line))
        return records

    def checkpoint(self, step: int) -> Path:
        return self.path / CHECKPOINTS / f"step-{step:07}.safetensors"

    def checkpoints(self) -> list[Path]:
        """Oldest first."""
        found = (self.path / CHECKPOINTS).glob("step-*.safetensors")
        return sorted(found, key=lambda path: (len(path.name), path.name))

    def keep_checkpoints(self, steps: Collection[int]) -> None:
        for path in set(self.checkpoints()) - set(map(self.checkpoint, steps)):
            path.unlink()
