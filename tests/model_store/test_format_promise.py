"""A folder in format 1 must open, and mean the same, in every later release. Never edit these values.

The folder is spelt out here, without Dragoman's writer, so that a change to the writer cannot hide a break.
"""

import struct

import numpy as np
import pytest
import safetensors.numpy
from support.checkpoints import BACKENDS

from dragoman.model_store.locate import locate

CONFIG = """{
 "format_version": 1,
 "architecture": {
  "vocab_size": 8, "source_vocab_size": null, "encoder_layers": 1, "decoder_layers": 1, "d_model": 6,
  "d_ff": 10, "decoder_d_ff": null, "heads": 2, "d_k": null, "d_v": null, "norm": "layer",
  "norm_place": "post", "norm_epsilon": 1e-05, "embedding_norm": false, "positions": "sinusoidal",
  "max_positions": 512, "relative_buckets": 32, "relative_max_distance": 128, "window": null,
  "activation": "relu", "gated": false, "attention_bias": false, "feed_forward_bias": true,
  "output_bias": false, "tied_output": true, "scale_embeddings": true, "scale_attention": true,
  "scale_output": false
 },
 "tokens": {
  "pad": 7, "end": 0, "start": 7, "unknown": 1, "source_prefix": [], "target_prefix": [], "banned": [7]
 },
 "vocabulary": "sentencepiece",
 "directions": [{"source": "en", "target": "de", "prompt": ""}],
 "search": {"beam": 4, "length_penalty": 0.6, "extra_length": 50},
 "imported_from": null
}"""
PIECES = [("</s>", 3), ("<unk>", 2), ("▁one", 1), ("▁two", 1), ("▁eins", 1), ("▁zwei", 1), (".", 1)]
ATTENTIONS = [
    "encoder.layers.0.self_attention",
    "decoder.layers.0.self_attention",
    "decoder.layers.0.cross_attention",
]
FEED_FORWARDS = ["encoder.layers.0.feed_forward", "decoder.layers.0.feed_forward"]
SHAPES = {
    "embedding.weight": (8, 6),
    **{
        f"{name}.{part}.weight": (6, 6) for name in ATTENTIONS for part in ("query", "key", "value", "output")
    },
    **{f"{name}_norm.{part}": (6,) for name in ATTENTIONS + FEED_FORWARDS for part in ("weight", "bias")},
    **{f"{name}.inner.weight": (10, 6) for name in FEED_FORWARDS},
    **{f"{name}.inner.bias": (10,) for name in FEED_FORWARDS},
    **{f"{name}.outer.weight": (6, 10) for name in FEED_FORWARDS},
    **{f"{name}.outer.bias": (6,) for name in FEED_FORWARDS},
}
LOG_PROBS = [-1.697282, -1.277573, -1.968664, -3.239003]


def protobuf_field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


def tensor(place, name, shape):
    values = (np.arange(np.prod(shape)) ** 2 * 7 + place * 13) % 31 / 31 - 0.5
    return (values + name.endswith("norm.weight")).astype(np.float32).reshape(shape)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "config.json").write_text(CONFIG)
    tensors = {name: tensor(place, name, shape) for place, (name, shape) in enumerate(SHAPES.items())}
    safetensors.numpy.save_file(tensors, tmp_path / "model.safetensors")
    # SentencePiece's format: for each piece its text, its score and its type.
    entries = [
        protobuf_field(1, text.encode()) + b"\x15" + struct.pack("<f", -1) + bytes([0x18, kind])
        for text, kind in PIECES
    ]
    (tmp_path / "vocabulary.spm").write_bytes(b"".join(protobuf_field(1, entry) for entry in entries))
    return locate(tmp_path)


@pytest.mark.parametrize("backend", BACKENDS)
def test_format_1_gives_the_pinned_log_probabilities(folder, backend):
    source, target = folder.vocabulary.encode("one two."), folder.vocabulary.encode_target("eins zwei.")
    assert (source, target) == ([2, 3, 6], [4, 5, 6])
    assert BACKENDS[backend](folder).force([*source, 0], [*target, 0]).log_probs == pytest.approx(
        LOG_PROBS, abs=1e-4
    )
