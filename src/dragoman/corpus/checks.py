"""Warns of faults of a whole corpus, which no single pair shows."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from dragoman.corpus.cleaning import DropReason, PairIndex
from dragoman.errors import warn

_WINDOW, _SMALLEST_WINDOW = 100, 30
_SHIFTS = (1, -1, 2, -2, 3, -3)
# The lengths of true pairs correlate at about 0.9, and those of unrelated sentences at about 0.
_LEAST_CORRELATION, _LEAST_LEAD = 0.7, 0.4
_SAMPLE_PAIRS = 200
_SWAPPED_LEAD = 1.3


def check_corpora(index: PairIndex, names: Sequence[str]) -> None:
    firsts: dict[object, tuple[str, list[Counter[str]]]] = {}
    bounds = np.searchsorted(index.corpus, np.arange(len(names) + 1))
    for name, (start, end) in zip(names, itertools.pairwise(bounds), strict=True):
        hashes = index.hashes[start:end]
        if (hashes[:, 0] == hashes[:, 1]).mean() > 0.9:
            warn(
                f"{name}: source and target are the same text, so the model will only learn to copy.",
                "corpus",
            )
        if start and (index.reason[start:end] == DropReason.DUPLICATE).all():
            warn(
                f"{name} only repeats an earlier corpus. To show pairs more often, give them a 'weight'.",
                "corpus",
            )
        if found := find_shift(index.sizes[start:end]):
            place, shift = found
            warn(
                f"{name} seems misaligned from about line {index.line[start + place]:,}: by their lengths, "
                f"each source's translation stands {abs(shift)} line{'s' * (abs(shift) > 1)} "
                f"{'later' if shift > 0 else 'earlier'}. "
                "Look there for a line that was added, lost or split.",
                "corpus",
            )
    for name, direction, profile in zip(names, index.directions, _profiles(index, bounds), strict=True):
        first_name, first = firsts.setdefault(direction, (name, profile))
        straight, crossed = (sum(map(_cosine, sides, first)) for sides in (profile, profile[::-1]))
        if crossed > _SWAPPED_LEAD * straight:
            warn(
                f"{name} seems swapped: its source reads like the target of {first_name}. Check the order.",
                "corpus",
            )


def find_shift(sizes: np.ndarray) -> tuple[int, int] | None:
    """Where the targets' lengths begin to follow those of other lines' sources, and how far off they are."""
    reach = max(_SHIFTS)
    window = min(_WINDOW, len(sizes) - 2 * reach)
    if window < _SMALLEST_WINDOW:
        return None
    count = (len(sizes) - 2 * reach) // window

    def windows(side: int, shift: int) -> np.ndarray:
        """Each row has a mean of 0 and a norm of 1, so that a dot product is a correlation."""
        rows = np.log1p(sizes[reach + shift :, side][: count * window], dtype=np.float32).reshape(count, -1)
        rows -= rows.mean(axis=1, keepdims=True)
        return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-3)

    sources = windows(0, 0)
    aligned, *others = ((sources * windows(1, shift)).sum(axis=1) for shift in (0, *_SHIFTS))
    shifted = np.array(others)
    (found,) = np.nonzero(shifted.max(axis=0) > np.maximum(aligned + _LEAST_LEAD, _LEAST_CORRELATION))
    return (int(found[0]) * window, _SHIFTS[shifted[:, found[0]].argmax()]) if len(found) else None


def _profiles(index: PairIndex, bounds: np.ndarray) -> list[list[Counter[str]]]:
    """For each corpus and side, how often each run of three characters occurs in its first pairs."""
    sample = np.zeros(len(index.corpus), bool)
    for start, end in itertools.pairwise(bounds):
        sample[start : min(start + _SAMPLE_PAIRS, end)] = True
    profiles: list[list[Counter[str]]] = [[Counter(), Counter()] for _ in bounds[1:]]
    for corpus, pair in zip(index.corpus[sample], index.texts(sample), strict=True):
        for counts, text in zip(profiles[corpus], pair, strict=True):
            counts.update(text[i : i + 3] for i in range(min(len(text), 200) - 2))
    return profiles


def _cosine(first: Counter[str], second: Counter[str]) -> float:
    norms = math.hypot(*first.values()) * math.hypot(*second.values())
    return sum(count * second[key] for key, count in first.items()) / (norms or 1)
