"""A corpus as training reads it: a folder of memory-mapped arrays."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dragoman.corpus.pieces import END, UNKNOWN
from dragoman.corpus.report import CorpusCounts, Report
from dragoman.files.tables import Languages
from dragoman.model_store.config import Tokens
from dragoman.model_store.vocabulary import Vocabulary, VocabularyKind, load_vocabulary, read_vocabulary_files

MANIFEST = "corpus.json"
IDS = "ids.bin"
DROPPED = "dropped.tsv"
VALID_TEXT = "valid.json"
INDEX_ARRAYS = ("starts", "source_lengths", "target_lengths", "corpus")


@dataclass(frozen=True)
class TokenisedPairs:
    """Pair i's source begins at `ids[starts[i]]`, and its target follows. Neither has special tokens."""

    ids: np.ndarray
    starts: np.ndarray
    source_lengths: np.ndarray
    target_lengths: np.ndarray
    corpus: np.ndarray
    """Which corpus each pair came from."""

    def __len__(self) -> int:
        return len(self.starts)

    def source(self, index: int) -> np.ndarray:
        start = self.starts[index]
        return self.ids[start : start + self.source_lengths[index]]

    def target(self, index: int) -> np.ndarray:
        start = self.starts[index] + self.source_lengths[index]
        return self.ids[start : start + self.target_lengths[index]]


@dataclass(frozen=True)
class PreparedCorpus:
    folder: Path
    train: TokenisedPairs
    weights: tuple[float, ...]
    """One for each corpus; pair i has `weights[train.corpus[i]]`."""
    valid: TokenisedPairs
    valid_sources: tuple[str, ...]
    valid_targets: tuple[str, ...]
    languages: Languages
    """As given, or else as the files name them."""
    vocabulary_kind: VocabularyKind
    vocabulary_files: dict[str, bytes]
    vocab_size: int
    """The model's: padding included."""
    fingerprint: str
    """Equal exactly when training would see the same ids, weights and validation text."""
    report: Report

    @property
    def vocabulary(self) -> Vocabulary:
        return load_vocabulary(self.vocabulary_kind, self.folder)

    @property
    def tokens(self) -> Tokens:
        """The special ids of a vocabulary that was learnt here. A given model keeps its own."""
        pad = self.vocab_size - 1
        return Tokens(pad=pad, end=END, start=pad, unknown=UNKNOWN, banned=(pad,))


def open_prepared(folder: Path, manifest: dict) -> PreparedCorpus:
    ids = np.asarray(np.memmap(folder / IDS, manifest["id_type"], "r"))

    def pairs(part: str) -> TokenisedPairs:
        arrays = (np.load(folder / f"{part}.{name}.npy", mmap_mode="r") for name in INDEX_ARRAYS)
        return TokenisedPairs(ids, *map(np.asarray, arrays))

    sources, targets = zip(*json.loads((folder / VALID_TEXT).read_bytes()), strict=True)
    counts = [CorpusCounts(**values) for values in manifest["counts"]]
    corpora = len(manifest["weights"])
    return PreparedCorpus(
        folder=folder,
        train=pairs("train"),
        weights=tuple(manifest["weights"]),
        valid=pairs("valid"),
        valid_sources=sources,
        valid_targets=targets,
        languages=tuple(manifest["languages"]),
        vocabulary_kind=manifest["vocabulary"],
        vocabulary_files=read_vocabulary_files(manifest["vocabulary"], folder),
        vocab_size=manifest["vocab_size"],
        fingerprint=manifest["fingerprint"],
        report=Report(tuple(counts[:corpora]), next(iter(counts[corpora:]), None), str(folder / DROPPED)),
    )
