"""A `Transformer`, or a subclass, from a model folder."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import nn

from dragoman.architecture import Architecture
from dragoman.errors import DragomanError, warn
from dragoman.model.transformer import Transformer
from dragoman.model_store.config import read_json, same_signature
from dragoman.model_store.folder import CONFIG, ModelFolder
from dragoman.model_store.locate import locate
from dragoman.model_store.tokenizer import Tokenizer
from dragoman.model_store.vocabulary import KINDS
from dragoman.torch_runtime.probe import signature

Model = TypeVar("Model", bound=Transformer)

_BRING_THE_CLASS = (
    "In Python, load it with the class that it was made with, as in Translator(YourClass.load(folder)). "
    "If it was made with an edit or a patch, restore that."
)


def build(model_class: type[Model], architecture: Architecture, dropout: float) -> Model:
    model = model_class(architecture, dropout)
    if not hasattr(model, "architecture"):  # A subclass need not build the layers that it has no use for.
        model.architecture = architecture
    return model


def load(model_class: type[Model], name: str | os.PathLike[str], dropout: float) -> Model:
    path = Path(name).expanduser()
    folder = ModelFolder.open(path) if is_own_folder(path) else locate(name, kind="any")
    with torch.random.fork_rng(devices=[]):  # Loading must not disturb the caller's random numbers.
        model = build(model_class, folder.config.architecture, dropout)
    weights = folder.weights()
    if added := check_fit(model, folder):
        warn(
            f"{folder.path} lacks {len(added)} tensors, such as '{added[0]}'. They keep their first values.",
            "model",
        )
    load_weights(model, weights)
    if any((folder.path / file).exists() for file in KINDS[folder.config.vocabulary].FILES):
        model.tokenizer = Tokenizer.of(folder)
    return model.eval()


def check_fit(model: Transformer, folder: ModelFolder, may_have_new_rows: bool = False) -> list[str]:
    """Refuse a folder that was made with other code. Returns the tensors that a subclass adds to it."""
    stored, own = folder.weights().shapes, shapes_of(model)
    added, torch_only = [name for name in own if name not in stored], folder.config.torch_only
    for name, shape in stored.items():
        has_grown = name in own and own[name][1:] == shape[1:] and own[name] > shape
        if own.get(name) != shape and not (may_have_new_rows and has_grown):
            raise DragomanError(
                f"{folder.path} has the tensor '{name}' of {shape}, and {type(model).__name__} has "
                f"{own.get(name, 'none')}. {_BRING_THE_CLASS if name in own else _if_renamed(name, added)}"
            )
    _refuse_sharing(model, folder)
    if torch_only is None:
        return added
    is_stock = type(model) is Transformer
    differs = bool(added) or (is_stock and torch_only.has_own_class)
    if not differs and model.architecture == folder.config.architecture:  # New pieces change the signature.
        differs = not same_signature(signature(model, model.architecture), torch_only.signature)
    if differs:
        fault = f"{folder.path} was made with code that computes otherwise than {type(model).__name__}."
        if is_stock:
            raise DragomanError(f"{fault} {_BRING_THE_CLASS}")
        warn(fault, "model")  # A subclass may differ on purpose.
    return added


def _if_renamed(name: str, added: Sequence[str]) -> str:
    """The remedy for a stored tensor that the model lacks."""
    for other in added:
        if Counter(name.split(".")) < Counter(other.split(".")):
            return (
                f"It has '{other}' instead: wrapping a module renames its tensors. Subclass that module, or "
                "give yours the same parts under the same names."
            )
    return _BRING_THE_CLASS


def _refuse_sharing(model: Transformer, folder: ModelFolder) -> None:
    """Of two stored tensors that are one in the model, loading would keep only the last."""
    weights, first_names = folder.weights(), dict[int, str]()
    for name, tensor in model.state_dict(keep_vars=True).items():
        first = first_names.setdefault(id(tensor), name) if name in weights.shapes else name
        if first != name and not np.array_equal(weights[first], weights[name], equal_nan=True):
            raise DragomanError(
                f"{type(model).__name__} has one tensor for '{first}' and '{name}', which differ in "
                f"{folder.path}. Load it with the class that made it, make them equal, and save that."
            )


def shapes_of(model: nn.Module) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in model.state_dict().items()}


def load_weights(model: nn.Module, weights: Mapping[str, np.ndarray]) -> None:
    """A tensor that `weights` lacks stays as it is."""
    for name, tensor in model.state_dict().items():
        if name in weights:
            tensor.copy_(torch.tensor(weights[name]))


def is_own_folder(path: Path) -> bool:
    return (path / CONFIG).is_file() and "format_version" in read_json(path / CONFIG)
