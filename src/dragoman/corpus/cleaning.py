"""Decides which pairs are dropped, and counts them. Text stays on disk; memory holds a few numbers a pair."""

import enum
import functools
import hashlib
import itertools
import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from dragoman.corpus.directions import read_corpora, settle_directions
from dragoman.corpus.readers import CorpusSpec
from dragoman.errors import DragomanError, warn
from dragoman.files.tables import Languages
from dragoman.model_store.vocabulary import tidy
from dragoman.text.garbled import find_garbled

_INVISIBLE = " \u200b\u2060\ufeff\x1a"
_JOINERS = "\u200c\u200d"  # They choose a letter's form, even at the end of a word.
_MOST_PIECES = 1_000_000
_RATIO_SLACK = 8
_UNEVEN = 1.5, 6  # Between these, a corpus's median ratio comes from its vocabulary. Above, from its text.
_BYTES_IN_PIECE = 100
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class CorpusSettings:
    """The `[corpus]` section: how pairs are cut into pieces, and which are dropped."""

    vocab_size: int = 8000
    """The most pieces to learn. A small text gives fewer, and one with thousands of characters more."""
    pieces: Literal["bpe", "unigram"] = "bpe"
    mixed_pieces: bool = False
    """Let one piece join letters, digits and punctuation, as a parser's `(NP` does."""
    character_coverage: float = 0.9999
    """The rarest characters, beyond this share of the text, are spelt in bytes."""
    vocabulary_sample: int = 0
    """Learn pieces from about this many characters. 0 means 60 million for bpe, 15 million for unigram."""
    new_pieces: int | None = None
    """Add up to this many pieces to a given model's vocabulary. 0 accepts whatever it cannot write."""

    max_length: int = 250
    """Drop a pair with more pieces than this on a side. 0 keeps all."""
    max_ratio: float = 3.0
    """Drop a pair whose longer side has over this many times the other's pieces, and 9 more. 0 keeps all."""
    drop_duplicates: bool = True
    drop_overlap: bool = True
    """Drop a training pair whose source is also a validation source."""
    drop_untranslated: bool = True
    """Drop a pair whose target is a copy of its source, unless it is as short as a name."""
    drop_wrong_language: bool = True
    """Drop a pair with a side that is surely in another language than the rest of that side."""
    held_out: int = 1000
    """With no validation corpus, hold out this many pairs, but at most one in twenty."""

    def __post_init__(self) -> None:
        self._require("vocab_size", 0 < self.vocab_size <= _MOST_PIECES, f"from 1 to {_MOST_PIECES}")
        self._require("character_coverage", 0.98 <= self.character_coverage <= 1, "from 0.98 to 1")
        self._require("vocabulary_sample", self.vocabulary_sample >= 0, "0 or more")
        self._require("new_pieces", 0 <= (self.new_pieces or 0) <= _MOST_PIECES, f"from 0 to {_MOST_PIECES}")
        self._require("max_length", self.max_length >= 0, "0 (no limit) or more")
        self._require("max_ratio", self.max_ratio == 0 or self.max_ratio >= 1, "0 (no limit), or 1 or more")
        self._require("held_out", self.held_out >= 1, "1 or more")

    def _require(self, name: str, holds: bool, rule: str) -> None:
        if not holds:
            raise DragomanError(f"The corpus setting '{name}' must be {rule}, not {getattr(self, name)}.")


class DropReason(enum.IntEnum):
    """Why a pair is left out. One with several faults counts once."""

    NONE = 0
    HELD_OUT = enum.auto()
    EMPTY = enum.auto()
    MALFORMED = enum.auto()
    DUPLICATE = enum.auto()
    TOO_LONG = enum.auto()
    BAD_RATIO = enum.auto()
    OVERLAP = enum.auto()
    GARBLED = enum.auto()
    UNTRANSLATED = enum.auto()
    WRONG_LANGUAGE = enum.auto()


REASON_LABELS = {
    DropReason.EMPTY: "empty",
    DropReason.MALFORMED: "with a column too many",
    DropReason.DUPLICATE: "duplicate",
    DropReason.TOO_LONG: "over-long",
    DropReason.BAD_RATIO: "badly proportioned",
    DropReason.OVERLAP: "overlapping validation",
    DropReason.GARBLED: "garbled",
    DropReason.UNTRANSLATED: "untranslated",
    DropReason.WRONG_LANGUAGE: "in the wrong language",
}


@dataclass(frozen=True)
class CorpusCounts:
    """The pairs of one corpus, by what became of them."""

    name: str
    kept: int
    held_out: int
    empty: int
    malformed: int
    duplicate: int
    too_long: int
    bad_ratio: int
    overlap: int
    garbled: int = 0
    untranslated: int = 0
    wrong_language: int = 0

    @property
    def dropped(self) -> int:
        return sum(getattr(self, reason.name.lower()) for reason in REASON_LABELS)

    @property
    def read(self) -> int:
        return self.kept + self.held_out + self.dropped

    def __str__(self) -> str:
        counts = {label: getattr(self, reason.name.lower()) for reason, label in REASON_LABELS.items()}
        faults = ", ".join(f"{count:,} {label}" for label, count in counts.items() if count)
        text = f"{self.name}: kept {self.kept:,} of {self.read:,} pairs"
        text += f"; held out {self.held_out:,} for validation" if self.held_out else ""
        return f"{text}; dropped {faults}" if faults else text


@dataclass(frozen=True)
class PairIndex:
    """Every pair that was read, in order. The validation corpora, if there are any, come last."""

    text: Path
    """One tidy pair a line, with a tab between the sides."""
    directions: tuple[Languages, ...]
    """One for each corpus."""
    corpus: np.ndarray
    line: np.ndarray
    sizes: np.ndarray
    """`[pairs, 2]`, in bytes."""
    hashes: np.ndarray
    """`[pairs, 2]`: 64 bits for each side."""
    reason: np.ndarray
    validating: np.ndarray

    @property
    def training(self) -> np.ndarray:
        return (self.reason == DropReason.NONE) & ~self.validating

    @property
    def validation(self) -> np.ndarray:
        return (self.reason == DropReason.HELD_OUT) | ((self.reason == DropReason.NONE) & self.validating)

    def texts(self, wanted: np.ndarray) -> Iterator[list[str]]:
        """Source and target of the pairs where `wanted` is true."""
        with self.text.open("rb") as file:
            for line in itertools.compress(file, wanted.tobytes()):
                yield line[:-1].decode().split("\t")

    @functools.cached_property
    def offsets(self) -> np.ndarray:
        """Where each pair begins in `text`."""
        sizes = self.sizes.sum(axis=1, dtype=np.int64) + 2
        return sizes.cumsum() - sizes

    def texts_at(self, places: Iterable[int]) -> Iterator[list[str]]:
        """For a few pairs, in any order."""
        with self.text.open("rb") as file:
            for place in places:
                file.seek(self.offsets[place])
                yield file.readline()[:-1].decode().split("\t")

    def drop(self, faulty: np.ndarray, reason: DropReason) -> None:
        self.reason[faulty & (self.reason == DropReason.NONE)] = reason


def index_pairs(
    corpora: Sequence[CorpusSpec], valid: Sequence[CorpusSpec], asked: Languages, text: Path, max_length: int
) -> PairIndex:
    most_bytes = max_length * _BYTES_IN_PIECE or math.inf  # Longer text is not worth tokenising to be sure.
    lines, sizes, reasons, hashes, counts = array("I"), array("I"), bytearray(), bytearray(), []
    specs, named = [*corpora, *valid], []
    with text.open("wb") as file:
        for spec, found in zip(specs, read_corpora(specs, asked), strict=True):
            before = len(lines)
            for line, source, target, ragged in found.pairs:
                is_garbled = _is_garbled(source) or _is_garbled(target)  # Tidying would hide some.
                source, target = _trimmed(source), _trimmed(target)
                left, right = source.encode(), target.encode()
                file.write(b"%b\t%b\n" % (left, right))
                hashes += hashlib.blake2b(left, digest_size=8).digest()
                hashes += hashlib.blake2b(right, digest_size=8).digest()
                lines.append(line)
                sizes.extend((len(left), len(right)))
                reasons.append(
                    DropReason.GARBLED if is_garbled else _fault_as_read(left, right, ragged, most_bytes)
                )
            if len(lines) == before:
                raise DragomanError(
                    f"{spec.name} holds no pairs: it is empty. Check the name and the export."
                )
            counts.append(len(lines) - before)
            named.append(found.languages)
    corpus = np.repeat(np.arange(len(counts), dtype=np.uint16), counts)
    return PairIndex(
        text,
        tuple(settle_directions(named, asked, valid)),
        corpus,
        np.frombuffer(lines, np.uint32),
        np.frombuffer(sizes, np.uint32).reshape(-1, 2),
        np.frombuffer(hashes, "<u8").reshape(-1, 2),
        np.frombuffer(reasons, np.uint8),
        corpus >= len(corpora),
    )


def _is_garbled(text: str) -> bool:
    """The replacement character stands for an invalid byte, whether we met it or an earlier program did."""
    return "\ufffd" in text or find_garbled(text) is not None


def _trimmed(text: str) -> str:
    text = tidy(text).strip(_INVISIBLE)
    return text if text.strip(_INVISIBLE + _JOINERS) else ""


def _fault_as_read(source: bytes, target: bytes, ragged: bool, most_bytes: float) -> DropReason:
    if not (source and target):
        return DropReason.EMPTY
    if ragged:
        return DropReason.MALFORMED
    return DropReason.TOO_LONG if len(source) > most_bytes or len(target) > most_bytes else DropReason.NONE


def drop_duplicates(index: PairIndex) -> None:
    """Keep the first of each training pair in each direction."""
    candidates = np.flatnonzero(index.training)
    numbers = np.array([index.directions.index(each) for each in index.directions], np.uint64)
    keys = (
        index.hashes[candidates, 0] * _ODD + index.hashes[candidates, 1] + numbers[index.corpus[candidates]]
    )
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    index.reason[candidates[order[1:][keys[1:] == keys[:-1]]]] = DropReason.DUPLICATE


def drop_by_length(index: PairIndex, lengths: np.ndarray, settings: CorpusSettings) -> None:
    """`lengths` is `[pairs, 2]`, in pieces, which unlike characters are comparable between scripts."""
    shorter, longer = lengths.min(axis=1), lengths.max(axis=1)
    index.drop(shorter == 0, DropReason.EMPTY)
    if settings.max_length:
        index.drop(longer > settings.max_length, DropReason.TOO_LONG)
    if settings.max_ratio:
        lopsided = (
            (longer > settings.max_ratio * shorter) & (longer - shorter > _RATIO_SLACK) & index.training
        )
        for number in np.unique(index.corpus[lopsided]):
            own = index.training & (index.corpus == number)
            lopsided[own] &= ~_has_usual_ratio(lengths[own], settings.max_ratio)
        index.drop(lopsided, DropReason.BAD_RATIO)


def _has_usual_ratio(lengths: np.ndarray, max_ratio: float) -> np.ndarray:
    """A vocabulary may cut one language far finer than the other, as when it spells it in bytes."""
    ratios = np.log(lengths[:, 0] / lengths[:, 1], dtype=np.float32)
    usual = np.median(ratios)
    if not math.log(_UNEVEN[0]) < abs(usual) < math.log(_UNEVEN[1]):
        return np.zeros(len(ratios), bool)
    return abs(ratios - usual) <= math.log(max_ratio)


def hold_out(index: PairIndex, corpora: Sequence[int], most: int, seed: int) -> None:
    """Draw validation pairs from the corpora of these numbers."""
    candidates = np.flatnonzero(index.training & np.isin(index.corpus, corpora))
    if len(candidates) < 2:
        raise DragomanError(
            "One pair is too few both to train and to validate on, and synthetic pairs are never held out. "
            "Give more pairs in each direction, or a validation corpus."
        )
    count = max(1, min(most, len(candidates) // 20))
    index.reason[candidates[shuffled_keys(len(candidates), seed).argsort()[:count]]] = DropReason.HELD_OUT


def drop_overlap(index: PairIndex) -> None:
    known = np.unique(index.hashes[index.validation, 0])
    # With several directions, a validation pair may be a training pair the other way round.
    sides = index.hashes[:, : 1 if len(set(index.directions)) == 1 else 2]
    overlapping = index.training & (known[np.searchsorted(known, sides) % len(known)] == sides).any(axis=1)
    if np.array_equal(overlapping, index.training):
        warn(
            "Every training source is also a validation source. The pairs are kept, "
            "so validation shows what the model memorises, not how it translates.",
            "corpus",
        )
    else:
        index.drop(overlapping, DropReason.OVERLAP)


def shuffled_keys(count: int, seed: int) -> np.ndarray:
    """Random 64-bit numbers. NumPy promises that a bit generator's raw stream never changes."""
    return np.random.PCG64(seed % 2**64).random_raw(count)
