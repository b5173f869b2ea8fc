"""Writes a model with the shape of OPUS-MT and random weights, for timing where the real ones cannot be had.

    python benchmarks/marian_shaped.py TEXT… --out DIR

It is the engine's worst case: no beam falls behind, no screen passes its check, and no sentence ends early.
"""

import argparse
import io
from pathlib import Path

import numpy as np
import sentencepiece

from dragoman.architecture import Architecture
from dragoman.model_store.config import Direction, ModelConfig, SearchDefaults, Tokens
from dragoman.model_store.folder import write_folder

PIECES = 58_100
ARCHITECTURE = Architecture(
    PIECES + 1, positions="sinusoidal_halves", activation="swish", attention_bias=True, output_bias=True
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", nargs="+", metavar="TEXT", help="enough text for 58,100 pieces")
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    pieces = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        input=arguments.texts, model_writer=pieces, vocab_size=PIECES, model_type="bpe", byte_fallback=True,
        eos_id=0, unk_id=1, bos_id=-1, minloglevel=2,
    )  # fmt: skip
    generator = np.random.default_rng(0)
    weights = {
        name: 0.02 * generator.standard_normal(shape, np.float32) + name.endswith("norm.weight")
        for name, shape in ARCHITECTURE.tensor_shapes().items()
    }
    weights["embedding.weight"][PIECES] = 0
    # Only whole words can win, so that the output's text has as many tokens as the search made.
    vocabulary = sentencepiece.SentencePieceProcessor(model_proto=pieces.getvalue())
    weights["output_bias"][:PIECES] -= [
        20 * (vocabulary.encode(vocabulary.decode([token])) != [token]) for token in range(PIECES)
    ]
    tokens = Tokens(pad=PIECES, end=0, start=PIECES, unknown=1, banned=(PIECES,))
    config = ModelConfig(
        ARCHITECTURE, tokens, directions=(Direction("en", "de"),), search=SearchDefaults(extra_length=1)
    )
    write_folder(arguments.out, config, weights, {"vocabulary.spm": pieces.getvalue()})


if __name__ == "__main__":
    main()
