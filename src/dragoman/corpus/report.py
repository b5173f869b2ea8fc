"""What cleaning found."""

import enum
from dataclasses import dataclass


class Fate(enum.IntEnum):
    """What becomes of a pair. One with several faults counts once."""

    KEPT = 0
    HELD_OUT = enum.auto()
    EMPTY = enum.auto()
    MALFORMED = enum.auto()
    DUPLICATE = enum.auto()
    TOO_LONG = enum.auto()
    BAD_RATIO = enum.auto()
    OVERLAP = enum.auto()


REASONS = {
    Fate.EMPTY: "empty",
    Fate.MALFORMED: "with a column too many",
    Fate.DUPLICATE: "duplicate",
    Fate.TOO_LONG: "over-long",
    Fate.BAD_RATIO: "badly proportioned",
    Fate.OVERLAP: "overlapping validation",
}


@dataclass(frozen=True)
class CorpusCounts:
    """The pairs of one corpus, by their fate."""

    name: str
    kept: int
    held_out: int
    empty: int
    malformed: int
    duplicate: int
    too_long: int
    bad_ratio: int
    overlap: int

    @property
    def dropped(self) -> int:
        return sum(getattr(self, fate.name.lower()) for fate in REASONS)

    @property
    def read(self) -> int:
        return self.kept + self.held_out + self.dropped

    def __str__(self) -> str:
        counts = {reason: getattr(self, fate.name.lower()) for fate, reason in REASONS.items()}
        faults = ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)
        text = f"{self.name}: kept {self.kept:,} of {self.read:,} pairs"
        text += f"; held out {self.held_out:,} for validation" if self.held_out else ""
        return f"{text}; dropped {faults}" if faults else text


@dataclass(frozen=True)
class Report:
    corpora: tuple[CorpusCounts, ...]
    valid: CorpusCounts | None
    """None when validation pairs were held out of the corpora."""
    dropped_file: str
    """A table of the dropped pairs, with reason, file and line."""

    def __str__(self) -> str:
        lines = [*map(str, self.corpora), *([f"Validation, {self.valid}"] if self.valid else [])]
        if any(counts and counts.dropped for counts in (*self.corpora, self.valid)):
            lines.append(f"The dropped pairs are listed in {self.dropped_file}")
        return "\n".join(lines)
