"""What can become of a target, as plain values.

`record` is what the lock file is to hold. `seen` is the digest of the target that the plan was made for, or
None if there was none. `backup` is where an edited file is saved first, since more than its text may have
been edited: a layout, a picture. `former` is the target under the name that it had before a renaming.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dragoman.errors import DragomanError
from dragoman.workflows.sync.merging.merge import Merged, PendingMerge, Step
from dragoman.workflows.sync.records import PassageRecord, TargetRecord
from dragoman.workflows.sync.targets import Target
from dragoman.workflows.translate_document import Results


class Former(NamedTuple):
    target: Target
    seen: str | None
    is_left: bool
    """Its file is to be removed, or is gone."""


@dataclass(frozen=True)
class Keep:
    record: TargetRecord | None
    """None for a link to its own source, which needs none."""
    merged: Merged | None = None
    warnings: Sequence[str] = ()
    former: Former | None = None
    settled: tuple[str | None, ...] = ()
    """The digests of the source and the target, if there is nothing more to say of the two."""


@dataclass(frozen=True)
class Copy:
    record: TargetRecord
    seen: str | None
    original: Path
    warnings: Sequence[str] = ()
    former: Former | None = None


@dataclass(frozen=True)
class Merge:
    """`pending.passages` need translating."""

    pending: PendingMerge
    seen: str | None
    given: "Callable[[Results], Keep | Write | Merge]"
    former: Former | None = None


@dataclass(frozen=True)
class Write:
    """A merge that lacks no translation."""

    record: TargetRecord
    seen: str | None
    backup: Path | None
    merged: Merged
    steps: Sequence[Step]
    warnings: Sequence[str]
    former: Former | None = None
    settled: tuple[str | None, ...] = ()


@dataclass(frozen=True)
class Remove:
    """Its source is gone. If `seen` is None, so is the target."""

    record: TargetRecord | None
    """It holds only people's texts."""
    seen: str | None
    backup: Path | None = None
    displaced: Sequence[PassageRecord] = ()


class NeverMatched(DragomanError):
    """A person's page has no records yet. `record` ties it to its source, should that be renamed."""

    def __init__(self, message: str, record: TargetRecord) -> None:
        super().__init__(message)
        self.record = record


@dataclass(frozen=True)
class Refuse:
    reason: str
    record: TargetRecord | None = None

    @classmethod
    def because(cls, error: DragomanError | OSError, target: Target) -> "Refuse":
        if isinstance(error, OSError):
            other = f": {error.filename}" if error.filename else ""  # A failed write names no file.
            return cls(f"Cannot make {target.name}: {error.strerror or error}{other}.")
        return cls(str(error), error.record if isinstance(error, NeverMatched) else None)


Plan = Keep | Copy | Merge | Write | Remove | Refuse


def backup_of(target: Target, seen: str | None) -> Path:
    return target.path.with_name(f".edited-{seen}-{target.path.name}")
