"""How much each text of a corpus looks like a sample, by its runs of four bytes, at NumPy's speed."""

from collections.abc import Iterable, Sequence

import numpy as np

from dragoman.corpus.cleaning import PairIndex

_RUN = 4
_HASH_BITS = 20
_PAIRS_AT_ONCE = 2000


def known_runs(texts: Iterable[str]) -> np.ndarray:
    """For each hash, whether one of these texts has such a run."""
    known = np.zeros(1 << _HASH_BITS, bool)
    known[_hashes("\n".join(texts).encode())] = True
    return known


def familiar_shares(index: PairIndex, pairs: range, known: Sequence[np.ndarray]) -> np.ndarray:
    """`[pairs, 2]`: the share of each text's runs that are among the `known` ones of its side."""
    shares = np.empty((len(pairs), 2), np.float32)
    with index.text.open("rb") as file:
        file.seek(index.offsets[pairs.start])
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            batch = slice(start, start + _PAIRS_AT_ONCE)
            sizes = index.sizes[pairs.start : pairs.stop][batch].astype(np.int64) + 1  # With its separator.
            hashes = _hashes(file.read(sizes.sum()))
            starts = sizes.cumsum() - sizes.ravel()
            for side in (0, 1):
                counts = np.add.reduceat(known[side].take(hashes), starts, dtype=np.int32)
                shares[batch, side] = counts[side::2] / sizes[:, side]
    return shares


def _hashes(data: bytes) -> np.ndarray:
    """Of the run that begins at each byte."""
    runs = np.ndarray(len(data), "<u4", data.lower() + bytes(_RUN), strides=1)
    return runs * np.uint32(0x9E3779B1) >> np.uint32(32 - _HASH_BITS)
