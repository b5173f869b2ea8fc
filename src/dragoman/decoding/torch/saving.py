"""Writes a module as a model folder, which says so if the native engine would compute something else."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch

from dragoman.decoding.native.backend import native_log_probs, unknown_settings
from dragoman.errors import DragomanError
from dragoman.model.transformer import Transformer
from dragoman.model_store.config import ModelConfig, Tokens, TorchOnly, read_config
from dragoman.model_store.folder import CONFIG, ModelFolder, write_folder
from dragoman.model_store.tokenizer import Tokenizer
from dragoman.torch_runtime import probe
from dragoman.torch_runtime.storage import is_own_folder, shapes_of

_NO_TOKENS = Tokens(pad=0, end=0, start=0, unknown=0)  # For a model with no tokenizer.


def save(model: Transformer, folder: str | os.PathLike[str]) -> None:
    if model.architecture.mel_bins:
        raise DragomanError("A model of speech cannot be saved. Tune it with Transformers, and import that.")
    path, tokenizer = Path(folder).expanduser(), model.tokenizer
    config = config_of(model, tokenizer) if tokenizer else ModelConfig(model.architecture, _NO_TOKENS)
    there = read_config(path / CONFIG) if is_own_folder(path) else None
    if (path / CONFIG).exists() and not (there and dataclasses.replace(there, torch_only=None) == config):
        raise DragomanError(f"{path} holds a different model. Remove it, or choose another folder.")
    weights = {name: tensor.float().cpu().numpy() for name, tensor in model.state_dict().items()}
    write_model(path, model, config, weights, tokenizer.files if tokenizer else {})


def config_of(model: torch.nn.Module, tokenizer: Tokenizer) -> ModelConfig:
    """The tokenizer's, for this module. It may have come from a model of another shape."""
    config = dataclasses.replace(tokenizer.config, torch_only=None)
    architecture = getattr(model, "architecture", config.architecture)
    if architecture == config.architecture:
        return config
    if architecture.vocab_size != tokenizer.vocab_size:
        raise DragomanError(
            f"The model has {architecture.vocab_size} tokens, and its tokenizer {tokenizer.vocab_size}. "
            "Build it with vocab_size=tokenizer.vocab_size."
        )
    return dataclasses.replace(config, architecture=architecture, imported_from=None)


def write_model(
    path: Path,
    model: Transformer,
    config: ModelConfig,
    weights: Mapping[str, np.ndarray],
    vocabulary: Mapping[str, bytes],
) -> ModelFolder:
    """`model` gives the code that goes with these weights."""
    config = dataclasses.replace(config, torch_only=torch_only(model, config, weights))
    return write_folder(path, config, weights, vocabulary)


def torch_only(
    model: Transformer, config: ModelConfig, weights: Mapping[str, np.ndarray]
) -> TorchOnly | None:
    """None if the native engine computes what the model does."""
    architecture = config.architecture
    if unknown := unknown_settings(architecture):
        reason = f"the native engine does not know the setting '{unknown[0]}'"
    elif shapes_of(model) != architecture.tensor_shapes():
        reason = "its tensors are not those that the native engine knows"
    elif not _equals_native(model, config, weights):
        reason = "its logits differ from the native engine's"
    else:
        return None
    return TorchOnly(reason, probe.signature(model, architecture), type(model) is not Transformer)


def _equals_native(model: Transformer, config: ModelConfig, weights: Mapping[str, np.ndarray]) -> bool:
    tokens = config.tokens
    [pair, _] = probe.fitting_pairs(model, config.architecture, tokens.banned)
    expected = probe.log_probs_with(model, weights, pair, tokens.start, tokens.banned)
    found = torch.tensor(native_log_probs(config, weights, *pair))
    return probe.agree(found, expected) and probe.attention_is_equation_1()
