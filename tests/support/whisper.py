"""Small untrained Whispers, in the layout that Transformers saves, written with NumPy alone."""

import json

import numpy as np
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from dragoman.model_store.tensors import write_tensors

LANGUAGES = ("en", "de", "pt", "jw")
END = 256
SUPPRESSED = [1, 2, 7]
ALIGNMENT_HEADS = [[1, 1], [0, 0]]
SETTINGS = {
    "model_type": "whisper", "d_model": 48, "encoder_layers": 3, "decoder_layers": 2,
    "encoder_attention_heads": 2, "decoder_attention_heads": 2, "encoder_ffn_dim": 70, "decoder_ffn_dim": 40,
    "num_mel_bins": 80, "max_source_positions": 300, "max_target_positions": 64,
    "activation_function": "gelu", "pad_token_id": END, "bos_token_id": END, "eos_token_id": END,
    "decoder_start_token_id": END + 1,
}  # fmt: skip


def tokeniser(no_speech="nocaptions"):
    """Its text is single bytes."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({piece: token for token, piece in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    names = (
        "endoftext",
        "startoftranscript",
        *LANGUAGES,
        "translate",
        "transcribe",
        "startoflm",
        "startofprev",
    )
    tokenizer.add_special_tokens([f"<|{name}|>" for name in (*names, no_speech, "notimestamps")])
    return tokenizer


def _shapes(settings):
    d = settings["d_model"]
    weights = {
        "encoder.conv1": (d, settings["num_mel_bins"], 3),
        "encoder.conv2": (d, d, 3),
        "encoder.embed_positions": (settings["max_source_positions"], d),
        "decoder.embed_positions": (settings["max_target_positions"], d),
        "decoder.embed_tokens": (settings["vocab_size"], d),
    }
    for stack, attentions in (("encoder", ["self_attn"]), ("decoder", ["self_attn", "encoder_attn"])):
        weights[f"{stack}.layer_norm"], inner = (d,), settings[f"{stack}_ffn_dim"]
        for index in range(settings[f"{stack}_layers"]):
            parts = {"fc1": (inner, d), "fc2": (d, inner), "final_layer_norm": (d,)}
            parts |= {f"{name}_layer_norm": (d,) for name in attentions}
            parts |= {f"{name}.{part}_proj": (d, d) for name in attentions for part in ("q", "k", "v", "out")}
            weights |= {f"{stack}.layers.{index}.{name}": shape for name, shape in parts.items()}
    for name, shape in weights.items():
        yield f"model.{name}.weight", shape
        if "embed" not in name and "k_proj" not in name:
            yield f"model.{name}.bias", shape[:1]


def whisper_checkpoint(path, multilingual=True, no_speech="nocaptions", **changes):
    path.mkdir(exist_ok=True)
    tokenizer = tokeniser(no_speech)
    tokenizer.save(str(path / "tokenizer.json"))
    settings = SETTINGS | {"vocab_size": tokenizer.get_vocab_size() + 20} | changes  # The rest are times.
    generation = {
        "is_multilingual": multilingual,
        "alignment_heads": ALIGNMENT_HEADS,
        "suppress_tokens": [*SUPPRESSED, END + 1, tokenizer.token_to_id(f"<|{no_speech}|>")],
    }
    (path / "config.json").write_text(json.dumps(settings))
    (path / "generation_config.json").write_text(json.dumps(generation))
    generator, tensors = np.random.default_rng(0), {}
    for name, shape in _shapes(settings):
        values = generator.standard_normal(shape, np.float32)
        if len(shape) == 1:
            tensors[name] = 0.1 * values + name.endswith("norm.weight")
        else:  # Larger queries make attention sharp enough for its mistakes to show.
            tensors[name] = values * (1 + 2 * ("q_proj" in name)) * int(np.prod(shape[1:])) ** -0.5
    write_tensors(path / "model.safetensors", tensors, {"format": "pt"})
    return path


def noise(model, seed=0, positions=None):
    """Features for a `SpeechModel`."""
    shape = model.mel_bins, 2 * (positions or model.positions)
    return np.random.default_rng(seed).standard_normal(shape, np.float32)
