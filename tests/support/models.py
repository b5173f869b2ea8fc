"""Small untrained models."""

import dataclasses
import functools
import io
import random

import numpy as np
import sentencepiece

from dragoman.architecture import Architecture
from dragoman.model_store.config import Direction, ModelConfig, Tokens
from dragoman.model_store.folder import write_folder

PIECES = 320
SMALL = Architecture(vocab_size=PIECES + 1, encoder_layers=2, decoder_layers=2, d_model=32, d_ff=48, heads=4)

# Between them, these use every field of Architecture but those for speech.
VARIANTS = {
    "paper": {},
    "odd-sizes": {"d_model": 35, "d_ff": 67, "decoder_d_ff": 21, "heads": 3, "d_k": 7, "d_v": 40},
    "t5": {
        "norm": "rms", "norm_place": "pre", "positions": "relative", "relative_buckets": 8,
        "relative_max_distance": 12, "feed_forward_bias": False, "scale_embeddings": False,
        "scale_attention": False, "scale_output": True, "norm_epsilon": 1e-6,
    },
    "gated": {"norm_place": "pre", "gated": True, "activation": "gelu_tanh", "tied_output": False},
    "marian": {
        "positions": "sinusoidal_halves", "activation": "swish", "attention_bias": True, "output_bias": True,
        "source_vocab_size": PIECES + 9, "decoder_layers": 1,
    },
    "bart": {"positions": "learned", "max_positions": 96, "embedding_norm": True, "activation": "gelu"},
    "rotary": {"positions": "rotary", "norm": "rms", "gated": True, "activation": "swish"},
    "ssru": {"ssru": True, "positions": "sinusoidal_marian", "first_position": 2, "attention_bias": True},
    "pre-norm-ssru": {"ssru": True, "norm_place": "pre", "attention_bias": True, "output_bias": True},
    "no-positions": {"positions": "none"},
    "window": {"window": 3},
    "relative-window": {"window": 2, "positions": "relative"},
}  # fmt: skip


def variant(name, **changes):
    return dataclasses.replace(SMALL, **{**VARIANTS[name], **changes})


def random_weights(architecture, seed=0):
    generator = np.random.default_rng(seed)
    weights = {}
    for name, shape in architecture.tensor_shapes().items():
        values = generator.standard_normal(shape, np.float32)
        if len(shape) == 1:
            weights[name] = 0.1 * values + name.endswith("norm.weight")
        else:
            weights[name] = values * shape[1] ** -0.5
    return weights


@functools.cache
def small_vocabulary():
    generator = random.Random(0)
    words = ["".join(generator.choices("etaoinshrdlu", k=generator.randint(1, 6))) for _ in range(3000)]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(words), model_writer=model, vocab_size=PIECES, model_type="bpe",
        byte_fallback=True, eos_id=0, unk_id=1, bos_id=-1, minloglevel=2,
    )  # fmt: skip
    return model.getvalue()


def random_model(path, architecture=SMALL, seed=0, weights=None):
    """A model folder that loads like a trained one and translates English into nonsense."""
    pad = architecture.vocab_size - 1
    tokens = Tokens(pad=pad, end=0, start=pad, unknown=1, banned=(pad,))
    config = ModelConfig(architecture, tokens, directions=(Direction("en", "de"),))
    weights = weights or random_weights(architecture, seed)
    return write_folder(path, config, weights, {"vocabulary.spm": small_vocabulary()})
