"""The settings that a run has unless it is told otherwise: presets, and those for going on from a model."""

import numpy as np

from dragoman.corpus.survey import SmallCorpus
from dragoman.model_store.config import ModelConfig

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
_TINY: Sections = {
    "model": {"encoder_layers": 4, "decoder_layers": 4, "d_model": 128, "d_ff": 256, **_SHAPE},
    "corpus": {"vocab_size": 6000},
    "training": {**_FEW_STEPS, "batch_tokens": 2048, "learning_rate": 8e-3},
}
# A tree is far longer than its sentence, and one piece should hold several brackets.
_TREES: dict[str, object] = {"max_ratio": 0, "mixed_pieces": True}

# Whatever a preset leaves out has the value of the paper's base model.
PRESETS: dict[str, Sections] = {
    "tiny": _TINY,
    # On little text, `tiny` learns the targets by heart, hardly reads its source, and stops too early.
    "low-resource": {
        **_TINY,
        "training": {**_TINY["training"], "weight_decay": 0.4, "copying": 0.08},
        "search": {"length_penalty": 1.5},
    },
    "small": {
        "model": {"encoder_layers": 4, "decoder_layers": 3, "d_model": 256, "d_ff": 768, **_SHAPE},
        "corpus": {"vocab_size": 8000},
        "training": {**_FEW_STEPS, "batch_tokens": 2048, "learning_rate": 6e-3, "copying": 0.05},
    },
    # The shape of Firefox's tiny models, whose recurrent decoder of two layers is cheap to search with.
    # Theirs are post-norm, which costs the same and learns far more slowly.
    "student": {
        "model": {
            "decoder_layers": 2,
            "d_model": 256,
            "d_ff": 1536,
            "ssru": True,
            "norm_place": "pre",
            "positions": "sinusoidal_marian",
            "attention_bias": True,
            "output_bias": True,
        },
        "corpus": {"vocab_size": 32_000},
        "training": {**_FEW_STEPS, "batch_tokens": 2048, "learning_rate": 4e-3},
        "search": {"beam": 1},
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

# Firefox's models learnt from a teacher's output, so they are too sure of themselves, and a person's free
# wording pulls them far. Dropout ruins their predictions. The blend keeps what they knew of other text.
STUDENT_TUNING: Sections = {
    "training": {
        **FINE_TUNING["training"],
        "epochs": 3,
        "batch_tokens": 2048,
        "learning_rate": 1.5e-4,
        "dropout": 0.0,
        "label_smoothing": 0.0,
        "blend": 0.7,
        "output_temperature": 2.2,
        "tailr": 0.3,
    }
}

# Nothing of the old language is worth guarding, and there is far more to learn.
NEW_DIRECTION: Sections = {"training": {**FINE_TUNING["training"], "epochs": 8}}
STUDENTS_NEW_DIRECTION: Sections = {"training": {**NEW_DIRECTION["training"], "learning_rate": 1.5e-3}}

FEW_PAIRS = 20_000
_BYTES = 256


def choose_preset(megabytes: float, device: str, small: SmallCorpus | None = None) -> str:
    """The largest model that this much text can fill and this device can train in reasonable time."""
    if small:
        return "low-resource"
    if megabytes < 20:
        return "tiny"
    return "base" if device == "cuda" and megabytes >= 300 else "small"


def vocabulary_for(small: SmallCorpus) -> int:
    """Room for any script, and longer pieces by the number of pairs. Fewer make a short run worse."""
    return _BYTES + small.characters + min(max(small.pairs * 55 // 100, 400), 5500)


def dropouts_for(small: SmallCorpus) -> dict[str, object]:
    """The less text there is, the more often a run repeats it, and the sooner it is learnt by heart."""
    megabytes = 0.4, 1.0, 2.4
    rates = {"dropout": (0.3, 0.2, 0.1), "subword_dropout": (0.1, 0.1, 0.0)}
    return {name: round(float(np.interp(small.megabytes, megabytes, rates[name])), 2) for name in rates}


def tuning_for(init: ModelConfig | None, is_new_direction: bool) -> Sections:
    """Every import with an SSRU is a distilled student of Marian's. One that was trained here is not."""
    if not (init and init.architecture.ssru and (init.imported_from or init.tuned_from)):
        return NEW_DIRECTION if is_new_direction else FINE_TUNING
    if is_new_direction:
        return STUDENTS_NEW_DIRECTION
    if init.imported_from:
        return STUDENT_TUNING
    return {"training": {**STUDENT_TUNING["training"], "output_temperature": 1.0}}  # That was done once.
