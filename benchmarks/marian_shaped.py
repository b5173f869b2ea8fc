"""Writes a model with the shape of OPUS-MT and random weights, for timing where the real ones cannot be had.

    python benchmarks/marian_shaped.py data/multi30k/train.?? data/wmt14/* --out marian-shaped

It is the engine's worst case: no beam falls behind, no screen passes its check, and no sentence ends early.
"""

import io
from pathlib import Path

import harness
import numpy as np
import sentencepiece

from dragoman.architecture import Architecture
from dragoman.model_store.config import Direction, ModelConfig, SearchDefaults, Tokens
from dragoman.model_store.folder import write_folder


def main() -> None:
    parser = harness.make_parser(__doc__)
    parser.add_argument("texts", nargs="+", metavar="TEXT", help="enough text for the pieces")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--pieces", type=int, default=58_100)
    parser.add_argument("--layers", type=int, default=6)
    arguments = parser.parse_args()
    size = arguments.pieces
    architecture = Architecture(
        size + 1, encoder_layers=arguments.layers, decoder_layers=arguments.layers,
        positions="sinusoidal_halves", activation="swish", attention_bias=True, output_bias=True,
    )  # fmt: skip
    pieces = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        input=arguments.texts, model_writer=pieces, vocab_size=size, model_type="bpe", byte_fallback=True,
        eos_id=0, unk_id=1, bos_id=-1, minloglevel=2,
    )  # fmt: skip
    generator = np.random.default_rng(0)
    weights = {
        name: 0.02 * generator.standard_normal(shape, np.float32) + name.endswith("norm.weight")
        for name, shape in architecture.tensor_shapes().items()
    }
    weights["embedding.weight"][size] = 0
    # Only whole words can win, so that the output's text has as many tokens as the search made.
    vocabulary = sentencepiece.SentencePieceProcessor(model_proto=pieces.getvalue())
    weights["output_bias"][:size] -= [
        20 * (vocabulary.encode(vocabulary.decode([token])) != [token]) for token in range(size)
    ]
    tokens = Tokens(pad=size, end=0, start=size, unknown=1, banned=(size,))
    config = ModelConfig(
        architecture, tokens, directions=(Direction("en", "de"),), search=SearchDefaults(extra_length=1)
    )
    write_folder(arguments.out, config, weights, {"vocabulary.spm": pieces.getvalue()})


if __name__ == "__main__":
    main()
