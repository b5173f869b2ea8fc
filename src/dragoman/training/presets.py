"""Named bundles of settings. Whatever one leaves out has the value of the paper's base model."""

from collections.abc import Sequence
from contextlib import suppress

from dragoman.corpus.settings import CorpusSpec
from dragoman.files.compressed import plain_name

Sections = dict[str, dict[str, object]]

# Muon and a rate that falls to zero reach a given BLEU in far fewer steps than the paper's recipe.
_FEW_STEPS: dict[str, object] = {
    "optimiser": "muon",
    "schedule": "linear",
    "weight_decay": 0.1,
    "clip_norm": 1.0,
    "average": 2,
    "final": "best",
}
_SHAPE: dict[str, object] = {"heads": 4, "norm_place": "pre"}  # Pre-norm bears a high rate from the start.
# A tree is far longer than its sentence, and one piece should hold several brackets.
_TREES: dict[str, object] = {"max_ratio": 0, "mixed_pieces": True}

PRESETS: dict[str, Sections] = {
    "tiny": {
        "model": {"encoder_layers": 4, "decoder_layers": 4, "d_model": 128, "d_ff": 256, **_SHAPE},
        "corpus": {"vocab_size": 6000},
        "training": {**_FEW_STEPS, "batch_tokens": 2048, "learning_rate": 8e-3},
    },
    "small": {
        "model": {"encoder_layers": 4, "decoder_layers": 3, "d_model": 256, "d_ff": 768, **_SHAPE},
        "corpus": {"vocab_size": 8000},
        "training": {**_FEW_STEPS, "batch_tokens": 4096, "learning_rate": 4e-3},
    },
    # The paper wrote a checkpoint every ten minutes: 1,500 steps of base, and 600 of big.
    "base": {
        "corpus": {"vocab_size": 37_000},
        "training": {"steps": 100_000, "validate_every": 1500},
    },
    "big": {
        "model": {"d_model": 1024, "d_ff": 4096, "heads": 16},
        "corpus": {"vocab_size": 37_000},
        "training": {"steps": 300_000, "validate_every": 600, "average": 20, "dropout": 0.3},
    },
    # §6.3. The paper tuned dropout and the rate without giving them, so those are base's.
    "parser": {
        "model": {"encoder_layers": 4, "decoder_layers": 4, "d_model": 1024},
        "corpus": {**_TREES, "vocab_size": 16_000, "max_length": 600},
        "training": {"steps": 100_000, "validate_every": 1500, "bleu_sentences": 0},
        "search": {"beam": 21, "length_penalty": 0.3, "extra_length": 300},
    },
    "parser-tiny": {
        "model": {
            "encoder_layers": 4,
            "decoder_layers": 3,
            "d_model": 128,
            "d_ff": 256,
            "positions": "rotary",
            **_SHAPE,
        },
        "corpus": {**_TREES, "vocab_size": 3000, "held_out": 300},
        "training": {
            **_FEW_STEPS,
            "epochs": 6,
            "batch_tokens": 2048,
            "learning_rate": 7e-3,
            "warmup_share": 0.03,
            "dropout": 0.05,
            "label_smoothing": 0.0,
            "bleu_sentences": 0,
        },
        "search": {"beam": 8, "length_penalty": 0.3, "extra_length": 300},
    },
}

FINE_TUNING: Sections = {
    "training": {
        "epochs": 2,
        "batch_tokens": 1024,
        "schedule": "linear",
        "learning_rate": 5e-4,
        "clip_norm": 1.0,
        "bleu_sentences": 300,
        "average": 2,
        "final": "best",
    }
}

_USUAL_COMPRESSION = 3


def text_megabytes(corpora: Sequence[CorpusSpec]) -> float:
    size = 0
    for path in (path for corpus in corpora for path in corpus.paths):
        with suppress(OSError):  # Reading the corpus reports it.
            size += path.stat().st_size * (1 if plain_name(path).name == path.name else _USUAL_COMPRESSION)
    return size / 1e6


def choose_preset(megabytes: float, device: str) -> str:
    """The largest model that this much text can fill and this device can train in reasonable time."""
    if megabytes < 20:
        return "tiny"
    return "base" if device == "cuda" and megabytes >= 300 else "small"
