"""A run's folder: a model folder, with the checkpoints and the state that resuming needs beside it."""

import dataclasses
import json
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from dragoman.errors import DragomanError
from dragoman.files import atomic
from dragoman.model_store.folder import CONFIG, WEIGHTS
from dragoman.model_store.tensors import map_tensors, write_tensors
from dragoman.schema import from_mapping
from dragoman.training.history import Position

FORMAT_VERSION = 1
CHECKPOINTS = "checkpoints"


@dataclass(frozen=True)
class Identity:
    """What must not change between the sittings of one run."""

    preset: str | None
    settings: dict[str, object]
    corpus: str
    """The prepared corpus's fingerprint."""


@dataclass(frozen=True)
class SavedState:
    identity: Identity
    position: Position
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
    def holds_model(self) -> bool:
        return (self.path / CONFIG).exists() or (self.path / WEIGHTS).exists()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep every other process out. The system frees the lock however this one ends."""
        lock, is_new = FileLock(self.path / ".lock", timeout=0), not self.path.exists()
        try:
            if self.holds_model and not self.state_file.exists():
                raise DragomanError(
                    f"{self.path} already holds a model, and no run to resume. Choose another --out; "
                    "to go on from that model, name it with --init."
                )
            (self.path / CHECKPOINTS).mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout as error:
            raise DragomanError(
                f"Another process is training in {self.path}. Wait for it, stop it, or choose another --out."
            ) from error
        except OSError as error:
            raise DragomanError(
                f"Cannot write to {self.path}: {error.strerror}. Choose another --out."
            ) from error
        try:
            for folder in (self.path, self.path / CHECKPOINTS):  # What a killed process left half written.
                for scratch in folder.glob(f".*{atomic.PARTIAL_SUFFIX}"):
                    scratch.unlink()
            yield
        except DragomanError:
            if is_new and {each.name for each in self.path.rglob("*") if each.is_file()} <= {".lock"}:
                shutil.rmtree(self.path, ignore_errors=True)  # A mistyped command leaves nothing behind.
            raise
        finally:
            lock.release()

    def save(self, state: SavedState) -> None:
        """One file, replaced whole, so that no kill can leave parts of two different steps."""
        metadata = {
            "format_version": str(FORMAT_VERSION),
            "identity": json.dumps(dataclasses.asdict(state.identity)),
            "position": json.dumps(dataclasses.asdict(state.position)),
        }
        write_tensors(self.state_file, state.tensors, metadata)

    def load(self) -> SavedState | None:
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
            identity = Identity(**json.loads(metadata["identity"]))
            return SavedState(identity, from_mapping(Position, json.loads(metadata["position"])), tensors)
        except (KeyError, ValueError, TypeError) as error:
            raise DragomanError(
                f"{self.state_file} is not a run's state. Copy it again, or choose another --out."
            ) from error

    def checkpoint(self, step: int) -> Path:
        return self.path / CHECKPOINTS / f"step-{step:07}.safetensors"

    def checkpoints(self) -> list[Path]:
        """Oldest first."""
        found = (self.path / CHECKPOINTS).glob("step-*.safetensors")
        return sorted(found, key=lambda path: (len(path.name), path.name))

    def keep_checkpoints(self, steps: Collection[int]) -> None:
        for path in set(self.checkpoints()) - set(map(self.checkpoint, steps)):
            path.unlink()
