"""Where the pairs are, and how they are cleaned and cut into pieces."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dragoman.errors import DragomanError

MOST_PIECES = 1_000_000


@dataclass(frozen=True)
class CorpusSpec:
    """Two files aligned by line, or one table, JSON Lines file or translation memory."""

    source: str
    """The path of the source side, or of the one file that holds both sides."""
    target: str | None = None
    weight: float = 1.0
    """How many times an epoch shows each pair, on average."""
    encoding: str | None = None
    columns: tuple[str, ...] = ()
    """The source and target column of a table (headings, or numbers from 1), or the two keys in JSON."""

    def __post_init__(self) -> None:
        if not 0 < self.weight <= 1000:
            raise DragomanError(
                f"The weight of {self.name} must be above 0 and at most 1000, not {self.weight}."
            )
        if self.columns and self.target is not None:
            raise DragomanError(f"{self.name}: 'columns' is for one file that holds both sides.")

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(Path(path) for path in (self.source, self.target) if path is not None)

    @property
    def name(self) -> str:
        return " + ".join(map(str, self.paths))


@dataclass(frozen=True)
class CorpusSettings:
    vocab_size: int = 8000
    """The most pieces to learn. A small text gives fewer. The model has one more id, for padding."""
    pieces: Literal["bpe", "unigram"] = "bpe"
    mixed_pieces: bool = False
    """Let one piece join letters, digits and signs, as a parser's `(NP` does."""
    character_coverage: float = 0.9999
    """The rarest characters, beyond this share of the text, are spelt in bytes."""
    vocabulary_sample: int = 0
    """Learn pieces from about this many characters. 0 means 60 million for bpe, 15 million for unigram."""

    max_length: int = 250
    """Drop a pair with more pieces than this on a side. 0 keeps all."""
    max_ratio: float = 3.0
    """Drop a pair whose longer side has over this many times the other's pieces, and 9 more. 0 keeps all."""
    drop_duplicates: bool = True
    drop_overlap: bool = True
    """Drop a training pair whose source is also a validation source."""
    held_out: int = 1000
    """With no validation corpus, hold out this many pairs, but at most one in twenty."""

    def __post_init__(self) -> None:
        self._require("vocab_size", 0 < self.vocab_size <= MOST_PIECES, f"from 1 to {MOST_PIECES}")
        self._require("character_coverage", 0.98 <= self.character_coverage <= 1, "from 0.98 to 1")
        self._require("vocabulary_sample", self.vocabulary_sample >= 0, "0 or more")
        self._require("max_length", self.max_length >= 0, "0 (no limit) or more")
        self._require("max_ratio", self.max_ratio == 0 or self.max_ratio >= 1, "0 (no limit), or 1 or more")
        self._require("held_out", self.held_out >= 1, "1 or more")

    def _require(self, name: str, holds: bool, rule: str) -> None:
        if not holds:
            raise DragomanError(f"The corpus setting '{name}' must be {rule}, not {getattr(self, name)}.")
