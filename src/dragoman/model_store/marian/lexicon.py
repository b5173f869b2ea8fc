"""Reads Bergamot's lexical shortlist: for each source piece, the target pieces that may translate it."""

import itertools
import struct
from pathlib import Path

import numpy as np

from dragoman.model_store.marian.items import read_gunzipped
from dragoman.model_store.tensors import damaged
from dragoman.model_store.vocabulary import BYTE_PIECE, Vocabulary

_MAGIC = 0xF11A48D5013417F5
_HEADER = struct.Struct("<6Q")


def really_frequent(frequent: np.ndarray, vocabulary: Vocabulary, size: int) -> np.ndarray:
    """Marian takes the lowest ids for the commonest, but special tokens and any bytes come before those."""

    def is_byte(token: int) -> bool:
        return bool(BYTE_PIECE.fullmatch(vocabulary.target_piece(token)))

    first_byte = next(filter(is_byte, frequent.tolist()), None)
    if first_byte is None:
        return frequent
    pieces = itertools.filterfalse(is_byte, range(first_byte, size))
    return np.fromiter(itertools.islice(pieces, len(frequent)), np.int32)


def read_shortlist(path: Path, source_size: int, target_size: int) -> dict[str, np.ndarray]:
    """Source id s allows `targets[offsets[s]:offsets[s + 1]]`, and any source allows the `frequent` ids."""
    data = read_gunzipped(path)
    if len(data) < _HEADER.size:
        raise damaged(path, "it is shorter than its header")
    magic, _checksum, frequent, _per_piece, offset_count, target_count = _HEADER.unpack_from(data)
    if magic != _MAGIC or len(data) != _HEADER.size + 8 * offset_count + 4 * target_count:
        raise damaged(path, "its header does not describe a shortlist of this size")
    offsets = np.frombuffer(data, "<u8", offset_count, _HEADER.size)
    targets = np.frombuffer(data, "<u4", target_count, _HEADER.size + offsets.nbytes)
    if not offset_count or (offsets[1:] < offsets[:-1]).any() or offsets[-1] != target_count:
        raise damaged(path, "its offsets are out of order")
    if offset_count > source_size + 1 or targets.max(initial=0) >= target_size:
        raise damaged(path, "it names pieces that this model lacks")
    return {
        "offsets": np.pad(offsets, (0, source_size + 1 - offset_count), "edge").astype(np.int32),
        "targets": targets.astype(np.int32),
        "frequent": np.arange(min(frequent, target_size), dtype=np.int32),
    }
