"""A corpus as training reads it: memory-mapped ids, in batches of pairs of like length (§5.1)."""

import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dragoman.corpus.cleaning import CorpusCounts
from dragoman.corpus.pieces import special_tokens
from dragoman.files.tables import Languages
from dragoman.model_store.config import Tokens
from dragoman.model_store.vocabulary import Vocabulary, VocabularyKind, load_vocabulary, read_vocabulary_files

MANIFEST = "corpus.json"
IDS = "ids.bin"
DROPPED = "dropped.tsv"
VALID_TEXT = "valid.json"
INDEX_ARRAYS = ("starts", "source_lengths", "target_lengths", "corpus")
_MOST_PADDED = 2  # Times the token limit. Only attention meets padding, but it must fit in memory.


@dataclass(frozen=True)
class TokenisedPairs:
    """Pair i's source begins at `ids[starts[i]]`, and its target follows. Neither has special tokens."""

    ids: np.ndarray
    starts: np.ndarray
    source_lengths: np.ndarray
    target_lengths: np.ndarray
    corpus: np.ndarray
    """Which corpus each pair came from."""

    @classmethod
    def open(cls, folder: Path, part: str, ids: np.ndarray) -> "TokenisedPairs":
        arrays = (np.load(folder / f"{part}.{name}.npy", mmap_mode="r") for name in INDEX_ARRAYS)
        return cls(ids, *map(np.asarray, arrays))

    def __len__(self) -> int:
        return len(self.starts)

    def source(self, index: int) -> np.ndarray:
        start = self.starts[index]
        return self.ids[start : start + self.source_lengths[index]]

    def target(self, index: int) -> np.ndarray:
        start = self.starts[index] + self.source_lengths[index]
        return self.ids[start : start + self.target_lengths[index]]


class PreparedCorpus:
    """The files that `prepare` has left in a folder."""

    def __init__(self, folder: Path) -> None:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        ids = np.asarray(np.memmap(folder / IDS, manifest["id_type"], "r"))
        self.folder = folder
        self.train, self.valid = (TokenisedPairs.open(folder, part, ids) for part in ("train", "valid"))
        valid_text = json.loads((folder / VALID_TEXT).read_bytes())
        self.valid_sources, self.valid_targets = zip(*valid_text, strict=True)
        self.weights: tuple[float, ...] = tuple(manifest["weights"])
        """One for each corpus; pair i has `weights[train.corpus[i]]`."""
        self.languages: Languages = tuple(manifest["languages"])
        """Of the first corpus: as given, or else as the files name them."""
        named = manifest.get("directions", [self.languages] * len(manifest["counts"]))
        self.directions: list[Languages] = [(source, target) for source, target in named]
        """One for each corpus, and then for each validation corpus."""
        self.vocabulary_kind: VocabularyKind = manifest["vocabulary"]
        self.vocabulary_files = read_vocabulary_files(self.vocabulary_kind, folder)
        self.vocab_size: int = manifest["vocab_size"]
        """The model's: padding included."""
        self.fingerprint: str = manifest["fingerprint"]
        """Equal exactly when training would see the same ids, weights and validation text."""
        self.counts = [CorpusCounts(**values) for values in manifest["counts"]]
        """One for each corpus, and then for each validation corpus."""

    @property
    def vocabulary(self) -> Vocabulary:
        return load_vocabulary(self.vocabulary_kind, self.folder)

    @property
    def tokens(self) -> Tokens:
        """The special ids of a vocabulary that was learnt here. A given model keeps its own."""
        return special_tokens(self.vocab_size)

    @property
    def report(self) -> str:
        lines = [str(counts) for counts in self.counts]
        lines[len(self.weights) :] = [f"Validation, {line}" for line in lines[len(self.weights) :]]
        if any(counts.dropped for counts in self.counts):
            lines.append(f"The dropped pairs are listed in {self.folder / DROPPED}")
        return "\n".join(lines)


def epoch_batches(
    source_lengths: np.ndarray,
    target_lengths: np.ndarray,
    tokens: int,
    seed: Sequence[int],
    weights: np.ndarray | None = None,
) -> list[np.ndarray]:
    """The indices of each batch's pairs, with the batches in an order that only `seed` decides.

    A batch holds at most `tokens` on either side, unless it is a single pair. A pair of weight 2.5 appears
    twice, and with a chance of one half a third time.
    """
    generator = np.random.default_rng(seed)
    pairs = np.arange(len(source_lengths))
    if weights is not None:
        drawn = pairs.repeat((weights + generator.random(len(pairs))).astype(np.int64))
        pairs = drawn if len(drawn) else generator.choice(pairs, 1, p=weights / weights.sum(dtype=np.float64))
    generator.shuffle(pairs)
    longer = np.maximum(source_lengths, target_lengths)
    pairs = pairs[np.argsort(longer[pairs], kind="stable")]
    batches = cut(pairs, source_lengths, target_lengths, tokens)
    return [batches[index] for index in generator.permutation(len(batches))]


def cut(
    pairs: np.ndarray, source_lengths: np.ndarray, target_lengths: np.ndarray, tokens: int
) -> list[np.ndarray]:
    """`pairs`, which must run from short to long, in batches that are as full as `tokens` allows."""
    sources, targets = source_lengths[pairs], target_lengths[pairs]
    batches, start = [], 0
    while start < len(pairs):
        ahead = slice(start, start + tokens // int(max(sources[start], targets[start])) * 2 + 1)
        longest = np.maximum.accumulate(np.maximum(sources[ahead], targets[ahead]))
        fits = (
            (sources[ahead].cumsum() <= tokens)
            & (targets[ahead].cumsum() <= tokens)
            & (longest * np.arange(1, len(longest) + 1) <= _MOST_PADDED * tokens)
        )
        end = start + max(1, int(fits.sum()))
        batches.append(pairs[start:end])
        start = end
    return batches


def even_parts(count: int, parts: int) -> list[slice]:
    """Cuts `count` pairs of like length into `parts` runs. Some are empty if there are too few pairs."""
    bounds = [-(-count * part // parts) for part in range(parts + 1)]
    return [slice(*pair) for pair in itertools.pairwise(bounds)]
