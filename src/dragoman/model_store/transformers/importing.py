"""Converts a Transformers model into a model folder, with neither transformers nor torch."""

import dataclasses
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dragoman.architecture import STACKS, Architecture
from dragoman.errors import DragomanError, warn
from dragoman.model_store.config import (
    Direction,
    LanguageToken,
    ModelConfig,
    SearchDefaults,
    Tokens,
    read_config,
    read_json,
)
from dragoman.model_store.directions import madlad_directions, marian_directions, prompted_directions
from dragoman.model_store.folder import CONFIG, SHORTLIST, WEIGHTS, ModelFolder, write_folder
from dragoman.model_store.tensors import Tensor
from dragoman.model_store.transformers.checkpoint import Checkpoint
from dragoman.model_store.transformers.families import BART_POSITION_OFFSET, read_architecture, their_name
from dragoman.model_store.transformers.multilingual import tag_of
from dragoman.model_store.transformers.tokenisers import import_vocabulary, whisper_tokeniser
from dragoman.model_store.transformers.whisper import read_tokens
from dragoman.model_store.vocabulary import KINDS, ImportedVocabulary

Tensors = Mapping[str, Tensor]

_DEFAULT_TOKENS = {"t5": (0, 1), "bart": (1, 2), "pegasus": (0, 1), "marian": (58100, 0), "m2m_100": (1, 2)}
"""Each family's pad and end."""


def import_model(checkpoint: Checkpoint, label: str, out: Path) -> None:
    """Write `checkpoint` to the folder `out`. `label` is its hub name or folder name."""
    settings = read_json(checkpoint.require(CONFIG))
    if "format_version" in settings:
        _copy_own(checkpoint, out)
    else:
        try:
            _convert(checkpoint, settings, label, out)
        except (KeyError, TypeError, AttributeError, ValueError, IndexError) as error:
            raise DragomanError(
                f"Cannot import {checkpoint.name}: a setting in its JSON files is missing or malformed "
                f"({type(error).__name__}: {error}). Copy or download it again."
            ) from error
    try:
        _ = ModelFolder.open(out).vocabulary
    except DragomanError as error:
        raise DragomanError(f"The tokeniser of {checkpoint.name} is damaged. Copy it again.") from error


def _copy_own(checkpoint: Checkpoint, out: Path) -> None:
    """A model folder that someone put on the hub."""
    config = read_config(checkpoint.require(CONFIG))
    out.mkdir()
    for name in (*KINDS[config.vocabulary].FILES, WEIGHTS, CONFIG):
        shutil.copyfile(checkpoint.require(name), out / name)
    if shortlist := checkpoint.find(SHORTLIST):
        shutil.copyfile(shortlist, out / SHORTLIST)


def _convert(checkpoint: Checkpoint, settings: dict, label: str, out: Path) -> None:
    try:
        architecture = read_architecture(settings)  # Before the weights, which may be a long download.
    except DragomanError as error:
        raise DragomanError(f"Cannot import {checkpoint.name}: {error}") from error
    family = settings["model_type"]
    generation = checkpoint.json("generation_config.json")
    stated = {
        name: value for part in (settings, generation) for name, value in part.items() if value is not None
    }
    if family == "whisper":
        return _convert_whisper(checkpoint, stated, architecture, label, out)
    vocabulary = import_vocabulary(checkpoint, family)
    directions = _directions(checkpoint, stated, label, vocabulary)
    architecture, weights = _weights(checkpoint, architecture, settings)
    if vocabulary.source_size > (architecture.source_vocab_size or architecture.vocab_size):
        raise DragomanError(
            f"The tokeniser of {checkpoint.name} has more pieces than the model has embeddings. "
            "Use the tokeniser that came with these weights."
        )
    tokens = _tokens(stated, vocabulary, architecture.vocab_size)
    languages = tuple(LanguageToken(*each) for each in vocabulary.language_ids.items())
    config = ModelConfig(
        architecture, tokens, vocabulary.kind, directions,
        imported_from=label, licence=vocabulary.licence, language_tokens=languages,
    )  # fmt: skip
    if vocabulary.licence and "-NC-" in vocabulary.licence:
        warn(f"{label} is for non-commercial use only: NLLB's licence is {vocabulary.licence}.", "model")
    write_folder(out, config, weights, vocabulary.files)


def _convert_whisper(
    checkpoint: Checkpoint, settings: dict, architecture: Architecture, label: str, out: Path
) -> None:
    tokeniser = whisper_tokeniser(checkpoint)
    tokens, speech = read_tokens(tokeniser, settings, architecture)
    architecture, weights = _weights(checkpoint, architecture, settings)
    search = SearchDefaults(beam=5, length_penalty=1.0)  # Whisper ranks by the mean log-probability.
    config = ModelConfig(
        architecture, tokens, "tokenizers", search=search, imported_from=label, speech=speech
    )
    write_folder(out, config, weights, {"tokenizer.json": tokeniser})


def _directions(
    checkpoint: Checkpoint, settings: dict, label: str, vocabulary: ImportedVocabulary
) -> tuple[Direction, ...]:
    if languages := vocabulary.language_ids:
        return (_own_pair(checkpoint.json("tokenizer_config.json"), settings, languages),)
    if prompted := prompted_directions(settings.get("task_specific_params", {})):
        return prompted
    if vocabulary.kind != "marian" and (tagged := madlad_directions(vocabulary.language_tags)):
        return tagged
    if vocabulary.kind != "marian":
        prefix = settings.get("prefix", "")
        return (Direction(prompt=prefix if prefix.strip() else ""),)
    tokeniser = checkpoint.json("tokenizer_config.json")
    named = re.search(r"opus-(?:mt|tatoeba)-(?:tc-(?:bible-)?(?:big|base)-)?(\w+)-(\w+)(?:@.*)?$", label)
    source, target = named.groups() if named else (tokeniser.get("source_lang"), tokeniser.get("target_lang"))
    return marian_directions(source, target, vocabulary.language_tags)


def _own_pair(
    tokeniser: Mapping[str, Any], settings: Mapping[str, Any], languages: Mapping[str, int]
) -> Direction:
    """The pair that the model was tuned for, if it states a target, or else English to German."""
    by_token = {token: language for language, token in languages.items()}
    source, target = (
        code and tag_of(code) for code in (tokeniser.get("src_lang"), tokeniser.get("tgt_lang"))
    )
    target = by_token.get(settings.get("forced_bos_token_id", -1), target)
    usual = [each for each in ("en", "de", *languages) if each in languages]
    if target not in languages:
        return Direction(*usual[:2])
    return Direction(next(each for each in (source, *usual) if each in languages and each != target), target)


def _tokens(settings: Mapping[str, Any], vocabulary: ImportedVocabulary, size: int) -> Tokens:
    family = settings["model_type"]
    pad = settings.get("pad_token_id", _DEFAULT_TOKENS[family][0])
    end = settings.get("eos_token_id", _DEFAULT_TOKENS[family][1])
    end = end[0] if isinstance(end, list) else end
    first = settings.get("forced_bos_token_id")
    if first is None and settings.get("force_bos_token_to_be_generated"):
        first = settings["bos_token_id"]
    # A model that was tuned for one pair may force its target's token, which here is the direction's to add.
    target_prefix = () if first is None or vocabulary.language_ids else (first,)
    # BART learns to begin its output with the token that begins its input, even where nothing forces it.
    needed = {
        end,
        vocabulary.unknown,
        *target_prefix,
        *vocabulary.source_prefix,
        *vocabulary.language_ids.values(),
    }
    bad = {words[0] for words in settings.get("bad_words_ids", ()) if len(words) == 1}
    unwanted = {pad, *bad, *settings.get("suppress_tokens", ())}
    return Tokens(
        pad=pad,
        end=end,
        start=settings.get("decoder_start_token_id", end if family in ("bart", "m2m_100") else pad),
        unknown=vocabulary.unknown,
        source_prefix=vocabulary.source_prefix,
        target_prefix=target_prefix,
        banned=tuple(sorted(set(range(size)) - (vocabulary.text_ids - unwanted) - needed)),
    )


def _weights(
    checkpoint: Checkpoint, architecture: Architecture, settings: Mapping[str, Any]
) -> tuple[Architecture, Tensors]:
    family = settings["model_type"]
    # A model saved without its output layer has no "model." before its names.
    theirs = {name.removeprefix("model."): tensor for name, tensor in checkpoint.tensors().items()}

    def take(*names: str) -> Tensor:
        for name in names:
            if name.removeprefix("model.") in theirs:
                return theirs[name.removeprefix("model.")]
        raise DragomanError(
            f"{checkpoint.name} lacks the tensor '{names[0]}'. Use a whole encoder-decoder model, "
            f"with the {CONFIG} that came with its weights."
        )

    target = take(
        "decoder.embed_tokens.weight", "shared.weight", "lm_head.weight", "encoder.embed_tokens.weight"
    )
    weights = {"embedding.weight": target}
    if family == "marian" and settings.get("tie_word_embeddings", True):
        theirs.pop("lm_head.weight", None)  # Transformers' old converter saved one that was never trained.
    source = theirs.get("encoder.embed_tokens.weight", theirs.get("shared.weight", target))
    for name, tensor in (
        ("source_embedding.weight", source),
        ("output.weight", theirs.get("lm_head.weight", theirs.get("proj_out.weight"))),
    ):
        if tensor is not None and tensor is not target and not np.array_equal(tensor, target):
            weights[name] = tensor
    bias = np.asarray(theirs.get("final_logits_bias", 0))
    if bias.any():
        weights["output_bias"] = bias.reshape(-1)
    architecture = dataclasses.replace(
        architecture,
        source_vocab_size=source.shape[0] if "source_embedding.weight" in weights else None,
        tied_output="output.weight" not in weights,
        output_bias="output_bias" in weights,
    )
    for name in architecture.tensor_shapes():
        if family == "whisper" and name.endswith(".key.bias"):  # It would change no softmax.
            weights[name] = np.zeros(architecture.d_model, np.float32)
        elif name.startswith((*STACKS, "front")):
            tensor = take(their_name(name, family, architecture.gated))
            is_table = family == "bart" and name.endswith("positions.weight")
            weights[name] = np.asarray(tensor)[BART_POSITION_OFFSET:] if is_table else tensor
    _require_floats(weights, checkpoint.name)
    _require_all_layers(theirs, architecture, checkpoint.name)
    return architecture, weights


def _require_floats(weights: Tensors, place: str) -> None:
    for name, tensor in weights.items():
        if tensor.dtype.kind != "f":
            raise DragomanError(f"{place} is quantised ('{name}' is {tensor.dtype}). Use the original model.")


def _require_all_layers(theirs: Tensors, architecture: Architecture, place: str) -> None:
    for stack in STACKS:
        count = architecture.layers(stack)
        if any(name.startswith((f"{stack}.layers.{count}.", f"{stack}.block.{count}.")) for name in theirs):
            raise DragomanError(
                f"{place} has more {stack} layers than the {count} that its {CONFIG} states. "
                "Use the configuration that came with these weights."
            )
