"""How Marian names what Dragoman calls an Architecture and its tensors."""

import dataclasses
import re
import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import yaml

from dragoman.architecture import Architecture, Shape
from dragoman.errors import DragomanError
from dragoman.model_store.marian.items import Item

_SETTINGS = "special:model.yml"
_LONGEST_SETTINGS = 2**16
_UNUSED = re.compile(r"special:.*|.*QuantMultA|decoder_c_tt|Wpos", re.DOTALL)

_SUPPORTED: dict[str, tuple[Any, ...]] = {
    "type": ("transformer",),
    "transformer-decoder-autoreg": ("self-attention", "rnn"),
    # Marian's gelu is another approximation than ours, and its pre-norm leaves keys and values unnormalised.
    "transformer-ffn-activation": ("swish", "relu"),
    "transformer-preprocess": ("", "d"),
    "transformer-postprocess": ("dan", "an"),
    "transformer-postprocess-emb": ("d", ""),
    "transformer-postprocess-top": ("", "d"),
    "transformer-ffn-depth": ("2",),
    "transformer-decoder-ffn-depth": ("0", "2"),
    "transformer-tied-layers": ([],),
    "transformer-no-affine": ("false",),
    "transformer-no-bias": ("false",),
    "transformer-no-projection": ("false",),
    "transformer-rnn-projection": ("false",),
    "transformer-pool": ("false",),
    "transformer-train-positions": ("false",),
    "transformer-train-position-embeddings": ("false",),
    "transformer-disable-position-embeddings": ("false",),
    "layer-normalization": ("false",),
    "right-left": ("false",),
    "ulr": ("false",),
    "lemma-dim-emb": ("0",),
    "factors-dim-emb": ("0",),
}
"""Settings that change the computation, and the values that Dragoman follows. Marian's default is first."""

_SUBLAYERS = {"self_attention": "self", "cross_attention": "context", "ssru": "rnn", "feed_forward": "ffn"}
_NORMS = {"self": "Wo", "context": "Wo", "rnn": "ffn", "ffn": "ffn"}
_MATRICES = {
    "query": "q", "key": "k", "value": "v", "output": "o",
    "input": "", "forget": "f", "inner": "1", "outer": "2",
}  # fmt: skip


def convert(items: Mapping[str, Item]) -> tuple[Architecture, dict[str, Item]]:
    """The model in Dragoman's names and shapes. Its target vocabulary ends with one more id, the start token.

    Marian starts decoding from a vector of zeros, which here is that token's embedding.
    """
    settings = _read_settings(items)
    architecture = _read_architecture(settings)
    shapes = architecture.tensor_shapes()
    names = {name: _their_name(name, architecture) for name in shapes}
    if "output.weight" in names and names["output.weight"] not in items:
        names["output.weight"] = "decoder_ff_logit_out_W"  # Early models hold it as any other matrix.
    tensors = {name: _take(items, theirs, shapes[name]) for name, theirs in names.items()}
    for name in sorted(items.keys() - names.values()):
        if not _UNUSED.fullmatch(name):
            raise DragomanError(f"its settings have no place for the tensor {reprlib.repr(name)}.")
    for name in tensors.keys() & {"embedding.weight", "output.weight", "output_bias"}:
        values, scale = tensors[name]
        tensors[name] = Item(np.concatenate([values, np.zeros_like(values[:1])]), scale)
    return dataclasses.replace(architecture, vocab_size=architecture.vocab_size + 1), tensors


def _read_settings(items: Mapping[str, Item]) -> dict[str, Any]:
    if _SETTINGS not in items or items[_SETTINGS].values.nbytes > _LONGEST_SETTINGS:
        raise DragomanError(f"it has no usable settings ({_SETTINGS}).")
    settings = {name: values[0] for name, values in _SUPPORTED.items()}
    try:  # This loader acts on no tag or merge, and leaves every value as text.
        settings |= yaml.load(items[_SETTINGS].values.tobytes().rstrip(b"\0"), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError, TypeError, OverflowError) as error:
        raise DragomanError(f"its settings ({_SETTINGS}) are damaged.") from error
    recurrent = settings["transformer-decoder-autoreg"] == "rnn"
    for name, values in (_SUPPORTED | ({"dec-cell": ("ssru",)} if recurrent else {})).items():
        if settings.get(name) not in values:
            raise DragomanError(
                f"its setting {name} is {reprlib.repr(settings.get(name))}, and Dragoman computes only "
                f"{' or '.join(map(repr, values))}."
            )
    return settings


def _read_architecture(settings: Mapping[str, Any]) -> Architecture:
    def number(name: str, value: object = None) -> int:
        value = settings.get(name, value)
        if not (isinstance(value, str) and re.fullmatch("[0-9]{1,9}", value)):
            raise DragomanError(f"its setting {name} is {reprlib.repr(value)}, not a whole number.")
        return int(value)

    def is_set(*names: str) -> bool:
        return any(settings.get(name) == "true" for name in names)

    sizes = settings.get("dim-vocabs")
    if not (isinstance(sizes, list) and len(sizes) == 2):
        raise DragomanError("its setting dim-vocabs does not list one source and one target.")
    source_size, target_size = (number("dim-vocabs[]", size) for size in sizes)
    return Architecture(
        vocab_size=target_size,
        source_vocab_size=None if is_set("tied-embeddings-all", "tied-embeddings-src") else source_size,
        encoder_layers=number("enc-depth"),
        decoder_layers=number("dec-depth"),
        d_model=number("dim-emb"),
        d_ff=number("transformer-dim-ffn"),
        decoder_d_ff=number("transformer-decoder-dim-ffn", "0") or None,
        heads=number("transformer-heads"),
        norm_epsilon=1e-6,
        positions="sinusoidal_marian",
        ssru=settings["transformer-decoder-autoreg"] == "rnn",
        activation=settings["transformer-ffn-activation"],
        attention_bias=True,
        output_bias=not is_set("output-omit-bias"),
        tied_output=is_set("tied-embeddings-all", "tied-embeddings"),
    )


def _their_name(name: str, architecture: Architecture) -> str:
    outside_layers = {
        "embedding.weight": "decoder_Wemb" if architecture.source_vocab_size else "Wemb",
        "source_embedding.weight": "encoder_Wemb",
        "output.weight": "decoder_ff_logit_out_Wt",
        "output_bias": "decoder_ff_logit_out_b",
    }
    if name in outside_layers:
        return outside_layers[name]
    stack, _, index, part, *matrix, kind = name.split(".")
    sublayer = _SUBLAYERS[part.removesuffix("_norm")]
    prefix = f"{stack}_l{int(index) + 1}_{sublayer}"
    if not matrix:
        return f"{prefix}_{_NORMS[sublayer]}_ln_{'scale' if kind == 'weight' else 'bias'}"
    return f"{prefix}_{'W' if kind == 'weight' else 'b'}{_MATRICES[matrix[0]]}"


def _take(items: Mapping[str, Item], name: str, shape: Shape) -> Item:
    """The item in Dragoman's `shape`, where a matrix is `[outputs, inputs]`."""
    if name not in items:
        raise DragomanError(f"it lacks the tensor '{name}'.")
    values, scale = items[name]
    as_ours = name.endswith(("Wemb", "_Wt"))
    expected = (1, *shape) if len(shape) == 1 else shape if as_ours else shape[::-1]
    if values.shape != expected:
        raise DragomanError(f"the tensor '{name}' is {values.shape}, but its settings call for {expected}.")
    if scale is None and not (values.dtype.kind == "f" and np.isfinite(values).all()):
        raise DragomanError(f"the tensor '{name}' does not hold finite floats.")
    return Item((values if as_ours else values.T).reshape(shape), scale)
