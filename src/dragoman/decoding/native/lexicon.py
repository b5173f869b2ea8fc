"""The lexical shortlist that comes with Firefox's models: for each source token, its likely translations."""

import numpy as np

from dragoman.decoding.native.packing import Tensors, output_layer, pack_table
from dragoman.errors import DragomanError
from dragoman.model_store.folder import SHORTLIST, ModelFolder
from dragoman.model_store.tensors import read_tensors


def pack_lexicon(folder: ModelFolder) -> Tensors:
    """As native/model.h describes it."""
    path, config = folder.path / SHORTLIST, folder.config
    tensors, _ = read_tensors(path)
    if not _is_sound(tensors, folder):
        raise DragomanError(f"{path} is damaged. Delete it, or copy the model again.")
    targets = np.concatenate([tensors["targets"], tensors["frequent"], [config.tokens.end]])
    matrix, _ = output_layer(config, folder.weights())
    packed = {
        "offsets": np.append(tensors["offsets"], len(targets)),
        "targets": targets,
        "sums": pack_table("output", matrix, quantised=True)["output.rows"].sum(axis=1),
    }
    return {f"lexicon.{name}": array.astype(np.int32) for name, array in packed.items()}


def _is_sound(tensors: Tensors, folder: ModelFolder) -> bool:
    kinds = {name: (tensor.dtype, tensor.ndim) for name, tensor in tensors.items()}
    if kinds != dict.fromkeys(("offsets", "targets", "frequent"), (np.int32, 1)):
        return False
    architecture, offsets = folder.config.architecture, tensors["offsets"]
    ids = np.concatenate([tensors["targets"], tensors["frequent"]])
    return bool(
        len(offsets) == (architecture.source_vocab_size or architecture.vocab_size) + 1
        and (offsets[0], offsets[-1]) == (0, len(tensors["targets"]))
        and (np.diff(offsets) >= 0).all()
        and ((ids >= 0) & (ids < architecture.vocab_size)).all()
    )
