"""Writes a model as a folder that Transformers, and so CTranslate2's converter, can load."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dragoman.architecture import STACKS, Architecture
from dragoman.errors import DragomanError, warn
from dragoman.files import atomic
from dragoman.model_store.config import Direction, ModelConfig, read_json
from dragoman.model_store.folder import CONFIG, WEIGHTS, ModelFolder
from dragoman.model_store.locate import locate
from dragoman.model_store.tensors import write_tensors
from dragoman.model_store.transformers.families import ACTIVATIONS, BART_POSITION_OFFSET, their_name
from dragoman.model_store.transformers.reshaping import Tensors, choose_family, reshape
from dragoman.model_store.vocabulary import WORD_START, SentencePieceVocabulary, read_vocabulary_files
from dragoman.paths import PathLike

_CLASSES = {
    "t5": "T5ForConditionalGeneration",
    "marian": "MarianMTModel",
    "bart": "BartForConditionalGeneration",
    "pegasus": "PegasusForConditionalGeneration",
}
_TOKENISER_FILES = (
    "spiece.model",
    "tokenizer.json",
    "source.spm",
    "target.spm",
    "vocab.json",
    "target_vocab.json",
)
_SINUSOID_ROWS = 1024
_LONGEST_OUTPUT = 512
_TAG = re.compile(r">>[^<>\s]+<<")
_NEVER = -1e4  # A logit bias that bans a token in any runtime, and still fits float16.


def export(model: PathLike, out: PathLike) -> Path:
    """Write `model` to `out`, which must be new, empty or an earlier export, and return that path."""
    folder, path = locate(model), Path(out)
    config = folder.config
    if config.torch_only:
        raise DragomanError(
            f"Only PyTorch can run {folder.path}, with its own code, so it cannot be exported."
        )
    family = choose_family(config.architecture, os.fspath(model))
    tensors = reshape(config.architecture, folder.weights(), family)
    if family == "marian":
        _warn_of_start(config, tensors)
    files = {**_tokeniser(folder), "generation_config.json": _json(_generation(config))}
    prefixes = {each: _prefix(each, files.get("vocab.json")) for each in config.directions}
    _claim(path)
    # The configuration goes first here: it marks the folder as ours, should the export have to be run again.
    atomic.write_bytes(path / CONFIG, _json(_settings(config, family, prefixes)))
    for name in _TOKENISER_FILES:
        (path / name).unlink(missing_ok=True)
    for name, content in files.items():
        atomic.write_bytes(path / name, content)
    write_tensors(path / WEIGHTS, _their_tensors(tensors, config, family), {"format": "pt"})
    return path


def _claim(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
        ours = (path / CONFIG).is_file() and read_json(path / CONFIG).get("exported_by") == "dragoman"
        if not ours and any(not file.name.startswith(".") for file in path.iterdir()):
            raise DragomanError(f"{path} already holds other files. Export to a new or empty folder.")
        (path / WEIGHTS).unlink(missing_ok=True)  # Old weights must never load under new settings.
    except OSError as error:
        raise DragomanError(f"Cannot export to {path}: {error.strerror}. Choose another folder.") from error


def _json(values: dict) -> bytes:
    return (json.dumps(values, indent=1) + "\n").encode()


def _warn_of_start(config: ModelConfig, tensors: Tensors) -> None:
    start = config.tokens.start
    if start != config.architecture.vocab_size - 1 or tensors["embedding.weight"][start].any():
        warn(
            "This model does not start decoding from a zero embedding in the last row, as CTranslate2 "
            "assumes of every Marian model. Use the export with Transformers only.",
            "model",
        )


def _their_tensors(tensors: Tensors, config: ModelConfig, family: str) -> Tensors:
    architecture, prefix = config.architecture, "" if family == "t5" else "model."
    theirs = {}
    for name, tensor in tensors.items():
        if name.startswith(STACKS):
            padding = [(BART_POSITION_OFFSET, 0), (0, 0)]
            padded = np.pad(tensor, padding) if name.endswith("positions.weight") else tensor
            theirs[their_name(name, family, architecture.gated)] = padded
    target = tensors["embedding.weight"]
    if not architecture.source_vocab_size:
        theirs[f"{prefix}shared.weight"] = target
    if architecture.source_vocab_size or not architecture.tied_output:
        theirs[f"{prefix}encoder.embed_tokens.weight"] = tensors.get("source_embedding.weight", target)
        theirs[f"{prefix}decoder.embed_tokens.weight"] = target
    if not architecture.tied_output:
        theirs["lm_head.weight"] = tensors["output.weight"]
    if family != "t5":
        bias = tensors["output_bias"].copy()
        bias[list(config.tokens.banned)] = _NEVER
        theirs["final_logits_bias"] = bias[None]
    if family == "pegasus":  # Transformers would compute these, but warn that the model needs training.
        table = _sinusoid_table(architecture.d_model)
        theirs |= {their_name(f"{stack}.positions.weight", family, False): table for stack in STACKS}
    return theirs


def _sinusoid_table(d_model: int) -> np.ndarray:
    angles = np.arange(_SINUSOID_ROWS)[:, None] / 10000 ** (np.arange(d_model) // 2 * 2 / d_model)
    return np.hstack([np.sin(angles[:, 0::2]), np.cos(angles[:, 1::2])]).astype(np.float32)


def _special_ids(config: ModelConfig) -> dict[str, Any]:
    tokens = config.tokens
    return {"pad_token_id": tokens.pad, "eos_token_id": tokens.end, "decoder_start_token_id": tokens.start}


def _prefix(direction: Direction, marian_ids: bytes | None) -> str:
    """What to put before a text, so that the exported tokeniser gives the ids of the direction's prompt."""
    prompt = direction.prompt
    if not _TAG.fullmatch(prompt):
        return prompt
    if marian_ids is None or json.dumps(prompt).encode() in marian_ids:
        return f"{prompt} "
    warn(
        f"This model spells {prompt} in several pieces, and Transformers takes it for one unknown token "
        f"if it begins a text. Put a space before it: ' {prompt} Hello'.",
        "model",
    )
    return f" {prompt} "


def _settings(config: ModelConfig, family: str, prefixes: Mapping[Direction, str]) -> dict[str, Any]:
    architecture = config.architecture
    tasks = {
        f"translation_{each.source}_to_{each.target}": {"prefix": prefix}
        for each, prefix in prefixes.items()
        if prefix and each.source and each.target
    }
    activation = next(theirs for theirs, ours in ACTIVATIONS.items() if ours == architecture.activation)
    return {
        "exported_by": "dragoman",
        "model_type": family,
        "architectures": [_CLASSES[family]],
        "is_encoder_decoder": True,
        "d_model": architecture.d_model,
        "vocab_size": architecture.source_vocab_size or architecture.vocab_size,
        "tie_word_embeddings": architecture.tied_output,
        **_special_ids(config),
        **(
            _t5_settings(architecture, activation)
            if family == "t5"
            else _bart_settings(architecture, activation)
        ),
        **(_marian_settings(architecture) if family == "marian" else {}),
        **({"task_specific_params": tasks} if tasks else {}),
    }


def _t5_settings(a: Architecture, activation: str) -> dict[str, Any]:
    # For T5, "gated-gelu" means the tanh form. Naming the activation besides settles it for both forms.
    feed_forward = f"gated-{activation.removesuffix('_new')}" if a.gated else activation
    return {
        "num_layers": a.encoder_layers,
        "num_decoder_layers": a.decoder_layers,
        "num_heads": a.heads,
        "d_kv": a.key_size,
        "d_ff": a.d_ff,
        "feed_forward_proj": feed_forward,
        "dense_act_fn": activation,
        "layer_norm_epsilon": a.norm_epsilon,
        "relative_attention_num_buckets": a.relative_buckets,
        "relative_attention_max_distance": a.relative_max_distance,
    }


def _bart_settings(a: Architecture, activation: str) -> dict[str, Any]:
    return {
        **{f"{stack}_layers": a.layers(stack) for stack in STACKS},
        **{f"{stack}_attention_heads": a.heads for stack in STACKS},
        **{f"{stack}_ffn_dim": a.inner_size(stack) for stack in STACKS},
        "activation_function": activation,
        "scale_embedding": a.scale_embeddings,
        "max_position_embeddings": a.longest or _SINUSOID_ROWS,
        "forced_eos_token_id": None,
        # Transformers no longer writes these two, and CTranslate2's converter still reads them.
        "normalize_before": a.norm_place == "pre",
        "normalize_embedding": a.embedding_norm,
    }


def _marian_settings(a: Architecture) -> dict[str, Any]:
    return {"decoder_vocab_size": a.vocab_size, "share_encoder_decoder_embeddings": not a.source_vocab_size}


def _generation(config: ModelConfig) -> dict[str, Any]:
    tokens, search = config.tokens, config.search
    return {
        **_special_ids(config),
        "num_beams": search.beam,
        **({"length_penalty": search.length_penalty} if search.beam > 1 else {}),
        "max_length": min(config.architecture.longest or _LONGEST_OUTPUT, _LONGEST_OUTPUT),
        "suppress_tokens": list(tokens.banned),
        "renormalize_logits": True,
        **({"forced_bos_token_id": tokens.target_prefix[0]} if tokens.target_prefix else {}),
    }


def _tokeniser(folder: ModelFolder) -> dict[str, bytes]:
    config, vocabulary, piece = folder.config, folder.vocabulary, folder.vocabulary.target_piece
    own = read_vocabulary_files(config.vocabulary, folder.path)
    settings: dict[str, Any] = {
        "eos_token": piece(config.tokens.end),
        "unk_token": piece(config.tokens.unknown),
        "pad_token": piece(config.tokens.pad),
        "model_input_names": ["input_ids", "attention_mask"],
        "clean_up_tokenization_spaces": False,
    }
    if config.architecture.positions == "learned":  # CTranslate2 wants this of every BART, used or not.
        settings["bos_token"] = piece((*config.tokens.source_prefix, config.tokens.end)[0])
    if config.vocabulary == "tokenizers":
        files = own
        settings["tokenizer_class"] = "PreTrainedTokenizerFast"
    elif isinstance(vocabulary, SentencePieceVocabulary) and config.tokens.pad < vocabulary.size:
        files = {"spiece.model": own["vocabulary.spm"]}
        spare = config.architecture.vocab_size - vocabulary.size
        settings |= {"tokenizer_class": "T5Tokenizer", "extra_ids": min(spare, 100)}
    else:
        files = _marian_files(folder, own)
        settings |= {"tokenizer_class": "MarianTokenizer", "separate_vocabs": "target_vocab.json" in files}
        settings |= {"source_lang": config.directions[0].source, "target_lang": config.directions[0].target}
    return {**files, "tokenizer_config.json": _json(settings)}


def _marian_files(folder: ModelFolder, own: dict[str, bytes]) -> dict[str, bytes]:
    """Marian's tokeniser calls SentencePiece itself, so byte fallback and all else carry over."""
    vocabulary = folder.vocabulary
    if not isinstance(vocabulary, SentencePieceVocabulary):
        separate = (
            {"target_vocab.json": own["target.json"]} if own["target.json"] != own["source.json"] else {}
        )
        return (
            {name: own[name] for name in ("source.spm", "target.spm")}
            | {"vocab.json": own["source.json"]}
            | separate
        )
    model = own["vocabulary.spm"]
    ids = {_marian_piece(vocabulary.target_piece(token)): token for token in range(vocabulary.size)}
    ids["<pad>"] = folder.config.tokens.pad
    return {"source.spm": model, "target.spm": model, "vocab.json": json.dumps(ids).encode()}


def _marian_piece(piece: str) -> str:
    """Marian's tokeniser takes a leading tag off the text, and looks it up as it is written."""
    bare = piece.removeprefix(WORD_START)
    return bare if _TAG.fullmatch(bare) else piece
