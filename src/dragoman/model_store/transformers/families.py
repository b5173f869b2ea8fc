"""How Transformers' model families name what Dragoman calls an Architecture and its tensors."""

import re
from collections.abc import Mapping
from typing import Any

from dragoman.architecture import Architecture
from dragoman.errors import DragomanError
from dragoman.schema import from_mapping

FAMILIES = ("t5", "marian", "bart", "pegasus", "m2m_100", "whisper")
ACTIVATIONS = {
    "relu": "relu", "gelu": "gelu", "gelu_new": "gelu_tanh", "gelu_pytorch_tanh": "gelu_tanh",
    "gelu_fast": "gelu_tanh", "swish": "swish", "silu": "swish",
}  # fmt: skip
BART_POSITION_OFFSET = 2
"""The first rows of BART's position table are never used."""

_LAYER = re.compile(r"(encoder|decoder)\.layers\.(\d+)\.(.+)\.(weight|bias)")
_PROJECTIONS = {"query": "q", "key": "k", "value": "v", "output": "o"}
_BART_PARTS = {
    "self_attention": "self_attn",
    "cross_attention": "encoder_attn",
    "self_attention_norm": "self_attn_layer_norm",
    "cross_attention_norm": "encoder_attn_layer_norm",
    "feed_forward.inner": "fc1",
    "feed_forward.outer": "fc2",
    "feed_forward_norm": "final_layer_norm",
    "positions": "embed_positions",
    "embedding_norm": "layernorm_embedding",
    "final_norm": "layer_norm",
}


def read_architecture(config: Mapping[str, Any]) -> Architecture:
    """All that a `config.json` tells. Which embeddings are shared, only the weights tell for sure."""
    family = config.get("model_type")
    if family not in FAMILIES:
        raise DragomanError(
            f"its model_type is {family!r}. "
            "Dragoman imports T5, Marian (OPUS-MT), BART, Pegasus, NLLB, M2M-100 and Whisper models."
        )
    read = {"t5": _read_t5, "m2m_100": _read_m2m, "whisper": _read_whisper}.get(family, _read_bart_like)
    return from_mapping(Architecture, read(config))


def _activation(name: str) -> str:
    if name not in ACTIVATIONS:
        raise DragomanError(f"its activation {name!r} is none of {', '.join(ACTIVATIONS)}.")
    return ACTIVATIONS[name]


def _read_t5(config: Mapping[str, Any]) -> dict[str, Any]:
    feed_forward = config.get("feed_forward_proj", "relu")
    implied = "gelu_new" if feed_forward == "gated-gelu" else feed_forward.removeprefix("gated-")
    return {
        "vocab_size": config.get("vocab_size", 32128),
        "encoder_layers": config.get("num_layers", 6),
        "decoder_layers": config.get("num_decoder_layers") or config.get("num_layers", 6),
        "d_model": config.get("d_model", 512),
        "d_ff": config.get("d_ff", 2048),
        "heads": config.get("num_heads", 8),
        "d_k": config.get("d_kv", 64),
        "d_v": config.get("d_kv", 64),
        "norm": "rms",
        "norm_place": "pre",
        "norm_epsilon": config.get("layer_norm_epsilon", 1e-6),
        "positions": "relative",
        "relative_buckets": config.get("relative_attention_num_buckets", 32),
        "relative_max_distance": config.get("relative_attention_max_distance", 128),
        "activation": _activation(config.get("dense_act_fn", implied)),
        "gated": feed_forward.startswith("gated-"),
        "feed_forward_bias": False,
        "scale_embeddings": False,
        "scale_attention": False,
        # Old configurations say this by whether the embeddings are tied.
        "scale_output": config.get("scale_decoder_outputs", config.get("tie_word_embeddings") is not False),
    }


def _read_bart_like(config: Mapping[str, Any]) -> dict[str, Any]:
    family, heads = config["model_type"], config.get("encoder_attention_heads", 16)
    if heads != config.get("decoder_attention_heads", 16):
        raise DragomanError("its encoder and decoder have different numbers of heads, which Dragoman lacks.")
    separate = family == "marian" and not config.get("share_encoder_decoder_embeddings", True)
    return {
        "vocab_size": (separate and config.get("decoder_vocab_size")) or config["vocab_size"],
        "encoder_layers": config.get("encoder_layers", 12),
        "decoder_layers": config.get("decoder_layers", 12),
        "d_model": config.get("d_model", 1024),
        "d_ff": config.get("encoder_ffn_dim", 4096),
        "decoder_d_ff": config.get("decoder_ffn_dim", 4096),
        "heads": heads,
        "norm_place": "pre" if family == "pegasus" else "post",
        "embedding_norm": family == "bart",
        "positions": "learned" if family == "bart" else "sinusoidal_halves",
        "max_positions": config.get("max_position_embeddings", 1024),
        "activation": _activation(config.get("activation_function", "gelu")),
        "attention_bias": True,
        "output_bias": True,
        "scale_embeddings": bool(config.get("scale_embedding")),
    }


def _read_m2m(config: Mapping[str, Any]) -> dict[str, Any]:
    return _read_bart_like({"activation_function": "relu", "scale_embedding": True, **config}) | {
        "norm_place": "pre",
        "positions": "sinusoidal_marian",
        "first_position": config.get("pad_token_id", 1) + 1,
    }


def _read_whisper(config: Mapping[str, Any]) -> dict[str, Any]:
    return _read_bart_like(config) | {
        "norm_place": "pre",
        "positions": "learned",  # The encoder's are sinusoids, but are stored as a table too.
        "max_positions": config["max_target_positions"],
        "max_source_positions": config["max_source_positions"],
        "mel_bins": config["num_mel_bins"],
        "scale_embeddings": False,  # Transformers ignores `scale_embedding` here.
    }


def their_name(name: str, family: str, gated: bool) -> str:
    """Transformers' name for a tensor inside the encoder or decoder."""
    if family == "t5":
        return _t5_name(name, gated)
    layer = _LAYER.fullmatch(name)
    if not layer:
        stack, part, kind = name.split(".")
        if stack == "front":
            return f"model.encoder.conv{1 if part == 'first' else 2}.{kind}"
        return f"model.{stack}.{_BART_PARTS[part]}.{kind}"
    stack, index, part, kind = layer.groups()
    if part in _BART_PARTS:
        return f"model.{stack}.layers.{index}.{_BART_PARTS[part]}.{kind}"
    attention, projection = part.split(".")
    short = "out" if projection == "output" else _PROJECTIONS[projection]
    return f"model.{stack}.layers.{index}.{_BART_PARTS[attention]}.{short}_proj.{kind}"


def _t5_name(name: str, gated: bool) -> str:
    layer = _LAYER.fullmatch(name)
    if not layer:
        stack, part, _ = name.split(".")
        if part == "final_norm":
            return f"{stack}.final_layer_norm.weight"
        return f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
    stack, index, part, _ = layer.groups()
    sublayer, _, matrix = part.partition(".")
    place, module = {
        "self_attention": (0, "SelfAttention"),
        "cross_attention": (1, "EncDecAttention"),
        "feed_forward": (1 if stack == "encoder" else 2, "DenseReluDense"),
    }[sublayer.removesuffix("_norm")]
    matrices = {**_PROJECTIONS, "gate": "wi_0", "inner": "wi_1" if gated else "wi", "outer": "wo"}
    inner = f"{module}.{matrices[matrix]}" if matrix else "layer_norm"
    return f"{stack}.block.{index}.layer.{place}.{inner}.weight"
