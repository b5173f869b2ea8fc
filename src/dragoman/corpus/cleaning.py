"""Decides the fate of every pair. Text stays on disk; memory holds a few numbers for each pair."""

import hashlib
import itertools
import math
import warnings
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dragoman.corpus.readers import read_pairs
from dragoman.corpus.report import Fate
from dragoman.corpus.settings import CorpusSettings, CorpusSpec
from dragoman.errors import DragomanError, DragomanWarning
from dragoman.files.tables import Languages
from dragoman.languages import normalise_language
from dragoman.model_store.vocabulary import tidy

_INVISIBLE = " \u200b\u200c\u200d\u2060\ufeff\x1a"
_RATIO_SLACK = 8
_BYTES_IN_PIECE = 100
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Ledger:
    """Every pair that was read, in order. The validation corpus, if there is one, comes last."""

    text: Path
    """One tidy pair a line, with a tab between the sides."""
    languages: Languages
    corpus: np.ndarray
    line: np.ndarray
    hashes: np.ndarray
    """`[pairs, 2]`: 64 bits for each side."""
    fate: np.ndarray
    validating: np.ndarray

    @property
    def training(self) -> np.ndarray:
        return (self.fate == Fate.KEPT) & ~self.validating

    @property
    def validation(self) -> np.ndarray:
        return (self.fate == Fate.HELD_OUT) | ((self.fate == Fate.KEPT) & self.validating)

    def texts(self, wanted: np.ndarray) -> Iterator[list[str]]:
        """Source and target of the pairs where `wanted` is true."""
        with self.text.open("rb") as file:
            for line in itertools.compress(file, wanted.tobytes()):
                yield line[:-1].decode().split("\t")

    def drop(self, faulty: np.ndarray, fate: Fate) -> None:
        self.fate[faulty & (self.fate == Fate.KEPT)] = fate


def read_ledger(
    corpora: Sequence[CorpusSpec], valid: CorpusSpec | None, languages: Languages, text: Path, max_length: int
) -> Ledger:
    most_bytes = max_length * _BYTES_IN_PIECE or math.inf  # Longer text is not worth tokenising to be sure.
    lines, fates, hashes, sizes = array("I"), bytearray(), bytearray(), []
    with text.open("wb") as file:
        for spec in [*corpora, *([valid] if valid else [])]:
            found, before = read_pairs(spec, languages), len(lines)
            for line, source, target, ragged in found.pairs:
                source, target = tidy(source).strip(_INVISIBLE), tidy(target).strip(_INVISIBLE)
                left, right = source.encode(), target.encode()
                file.write(b"%b\t%b\n" % (left, right))
                hashes += hashlib.blake2b(left, digest_size=8).digest()
                hashes += hashlib.blake2b(right, digest_size=8).digest()
                lines.append(line)
                fates.append(_first_look(left, right, ragged, most_bytes))
            if len(lines) == before:
                raise DragomanError(
                    f"{spec.name} holds no pairs: it is empty. Check the name and the export."
                )
            sizes.append(len(lines) - before)
            # The first corpus that names its languages settles them, so that later tables agree with it.
            languages = (languages[0] or found.languages[0], languages[1] or found.languages[1])
    corpus = np.repeat(np.arange(len(sizes), dtype=np.uint16), sizes)
    source_language, target_language = (normalise_language(code) if code else None for code in languages)
    return Ledger(
        text,
        (source_language, target_language),
        corpus,
        np.frombuffer(lines, np.uint32),
        np.frombuffer(hashes, "<u8").reshape(-1, 2),
        np.frombuffer(fates, np.uint8),
        corpus == len(corpora),
    )


def _first_look(source: bytes, target: bytes, ragged: bool, most_bytes: float) -> Fate:
    if not (source and target):
        return Fate.EMPTY
    if ragged:
        return Fate.MALFORMED
    return Fate.TOO_LONG if len(source) > most_bytes or len(target) > most_bytes else Fate.KEPT


def drop_duplicates(ledger: Ledger) -> None:
    """Keep the first of each training pair."""
    candidates = np.flatnonzero(ledger.training)
    keys = ledger.hashes[candidates, 0] * _ODD + ledger.hashes[candidates, 1]
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    ledger.fate[candidates[order[1:][keys[1:] == keys[:-1]]]] = Fate.DUPLICATE


def drop_by_length(ledger: Ledger, lengths: np.ndarray, settings: CorpusSettings) -> None:
    """`lengths` is `[pairs, 2]`, in pieces, which unlike characters are comparable between scripts."""
    shorter, longer = lengths.min(axis=1), lengths.max(axis=1)
    ledger.drop(shorter == 0, Fate.EMPTY)
    if settings.max_length:
        ledger.drop(longer > settings.max_length, Fate.TOO_LONG)
    if settings.max_ratio:
        lopsided = (longer > settings.max_ratio * shorter) & (longer - shorter > _RATIO_SLACK)
        ledger.drop(lopsided & ~ledger.validating, Fate.BAD_RATIO)


def hold_out(ledger: Ledger, most: int, seed: int) -> None:
    candidates = np.flatnonzero(ledger.training)
    if len(candidates) < 2:
        raise DragomanError("One pair is too few both to train and to validate on. Give more pairs.")
    count = max(1, min(most, len(candidates) // 20))
    ledger.fate[candidates[shuffled_keys(len(candidates), seed).argsort()[:count]]] = Fate.HELD_OUT


def drop_overlap(ledger: Ledger) -> None:
    sources = ledger.hashes[:, 0]
    known = np.unique(sources[ledger.validation])
    overlapping = ledger.training & (known[np.searchsorted(known, sources) % len(known)] == sources)
    if np.array_equal(overlapping, ledger.training):
        warnings.warn(
            "Every training source is also a validation source. The pairs are kept, "
            "so validation shows what the model memorises, not how it translates.",
            DragomanWarning,
            stacklevel=2,
        )
    else:
        ledger.drop(overlapping, Fate.OVERLAP)


def shuffled_keys(count: int, seed: int) -> np.ndarray:
    """Random 64-bit numbers. NumPy promises that a bit generator's raw stream never changes."""
    return np.random.PCG64(seed % 2**64).random_raw(count)
