"""Finds the Transformers family that can hold a model, and rewrites its weights into that family's form.

No rewrite changes the model's outputs.
"""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np

from dragoman.architecture import Architecture
from dragoman.errors import DragomanError

Tensors = dict[str, np.ndarray]

_TITLES = {"t5": "T5", "marian": "Marian", "bart": "BART", "pegasus": "Pegasus"}
_WRITES_TO_STREAM = ("attention.output.weight", "attention.output.bias", "outer.weight", "outer.bias")


def choose_family(architecture: Architecture, name: str) -> str:
    if architecture.ssru:
        raise DragomanError(
            f"{name} cannot be exported: it has an SSRU decoder, with a recurrent unit in place of "
            "self-attention, and no architecture of Transformers has one. Use the model through Dragoman."
        )
    if architecture.positions == "relative":
        family = "t5"
    elif architecture.positions == "learned":
        family = "bart"
    else:
        family = "marian" if architecture.norm_place == "post" else "pegasus"
    rules = _t5_rules(architecture) if family == "t5" else _bart_like_rules(architecture, family)
    rules["an attention window"] = architecture.window is not None
    rules["a separate source vocabulary"] = bool(architecture.source_vocab_size) and family != "marian"
    if obstacles := [obstacle for obstacle, applies in rules.items() if applies]:
        raise DragomanError(
            f"{name} cannot be exported: the nearest Transformers architecture, {_TITLES[family]}, cannot "
            f"have {', or '.join(obstacles)}. Train without that, or use the model through Dragoman."
        )
    return family


def _t5_rules(a: Architecture) -> dict[str, bool]:
    return {
        "LayerNorm (norm)": a.norm != "rms",
        "post-norm (norm_place)": a.norm_place != "pre",
        "a norm on the embeddings": a.embedding_norm,
        "biases": a.attention_bias or a.feed_forward_bias or a.output_bias,
        "d_k different from d_v": a.key_size != a.value_size,
        "a decoder_d_ff of its own": a.inner_size("decoder") != a.d_ff,
    }


def _bart_like_rules(a: Architecture, family: str) -> dict[str, bool]:
    return {
        "no positions": a.positions == "none",
        "rotary positions": a.positions == "rotary",
        "sinusoids at the rates of sinusoidal_marian": a.positions == "sinusoidal_marian",
        "RMSNorm (norm)": a.norm != "layer",
        "a norm_epsilon other than 1e-5": a.norm_epsilon != 1e-5,
        "a gated feed-forward": a.gated,
        "d_k or d_v other than d_model / heads": {a.key_size * a.heads, a.value_size * a.heads}
        != {a.d_model},
        "a norm on the embeddings": a.embedding_norm and family != "bart",
        "learned positions without embedding_norm": not a.embedding_norm and family == "bart",
        "learned positions with pre-norm": a.norm_place == "pre" and family == "bart",
    }


def reshape(architecture: Architecture, weights: Mapping[str, np.ndarray], family: str) -> Tensors:
    """Tensors under Dragoman's names, for the family's fixed scaling, biases and layout of sinusoids."""
    tensors = dict(weights)
    root = math.sqrt(architecture.d_model)
    output_scale = 1 / root if architecture.scale_output else 1.0
    if architecture.scale_attention != (family != "t5"):
        power = -0.5 if architecture.scale_attention else 0.5
        _scale(tensors, [name for name in tensors if ".query." in name], architecture.key_size**power)
    if family == "t5":
        if architecture.scale_embeddings:
            _scale(tensors, ["embedding.weight"], root)
            output_scale /= root if architecture.tied_output else 1
        if architecture.tied_output:  # T5 divides its last state exactly when its output layer is tied.
            output_scale *= root
    else:
        biased = dataclasses.replace(
            architecture, attention_bias=True, feed_forward_bias=True, output_bias=True
        )
        tensors = {
            name: np.zeros(shape, np.float32) for name, shape in biased.tensor_shapes().items()
        } | tensors
    last = f"layers.{architecture.decoder_layers - 1}.feed_forward_norm"
    last_norm = f"decoder.{'final_norm' if architecture.norm_place == 'pre' else last}."
    _scale(tensors, [name for name in tensors if name.startswith(last_norm)], output_scale)
    return _sines_first(tensors, architecture.d_model) if architecture.positions == "sinusoidal" else tensors


def _scale(tensors: Tensors, names: list[str], factor: float) -> None:
    tensors.update({name: tensors[name] * np.float32(factor) for name in names})


def _sines_first(tensors: Tensors, d_model: int) -> Tensors:
    """Renumber the d_model features, even ones first. No layer cares about their order but the positions."""
    order = np.concatenate([np.arange(0, d_model, 2), np.arange(1, d_model, 2)])

    def renumber(name: str, tensor: np.ndarray) -> np.ndarray:
        if "_norm." in name or name.endswith(_WRITES_TO_STREAM):
            return tensor[order]
        return tensor[:, order] if tensor.ndim == 2 else tensor

    return {name: renumber(name, tensor) for name, tensor in tensors.items()}
