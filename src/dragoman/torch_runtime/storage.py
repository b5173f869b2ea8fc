"""A `Transformer` from a model folder, and back."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import torch

from dragoman.errors import DragomanError
from dragoman.model.transformer import Transformer
from dragoman.model_store.config import ModelConfig, Tokens, read_config, read_json
from dragoman.model_store.folder import CONFIG, ModelFolder, write_folder
from dragoman.model_store.locate import locate
from dragoman.model_store.vocabulary import KINDS, read_vocabulary_files

Model = TypeVar("Model", bound=Transformer)

_NO_TOKENS = Tokens(pad=0, end=0, start=0, unknown=0)  # A model built by hand has no vocabulary.


class Origin(NamedTuple):
    """What a folder holds beside the weights."""

    config: ModelConfig
    vocabulary_files: dict[str, bytes]


def load(model_class: type[Model], name: str | os.PathLike[str], dropout: float) -> Model:
    path = Path(name).expanduser()
    folder = ModelFolder.open(path) if _is_own_folder(path) else locate(name)
    with torch.random.fork_rng(devices=[]):  # Loading must not disturb the caller's random numbers.
        model = model_class(folder.config.architecture, dropout)
    load_weights(model, folder.weights())
    kind = folder.config.vocabulary
    has_vocabulary = any((folder.path / file).exists() for file in KINDS[kind].FILES)
    model.origin = Origin(folder.config, read_vocabulary_files(kind, folder.path) if has_vocabulary else {})
    return model.eval()


def save(model: Transformer, folder: str | os.PathLike[str]) -> None:
    path = Path(folder).expanduser()
    config, vocabulary_files = model.origin or Origin(ModelConfig(model.architecture, _NO_TOKENS), {})
    same_model = _is_own_folder(path) and read_config(path / CONFIG) == config
    if (path / CONFIG).exists() and not same_model:
        raise DragomanError(f"{path} holds a different model. Remove it, or choose another folder.")
    weights = {name: tensor.float().cpu().numpy() for name, tensor in model.state_dict().items()}
    write_folder(path, config, weights, vocabulary_files)


def load_weights(model: Transformer, weights: Mapping[str, np.ndarray]) -> None:
    for name, tensor in model.state_dict().items():
        tensor.copy_(torch.tensor(weights[name]))


def _is_own_folder(path: Path) -> bool:
    return (path / CONFIG).is_file() and "format_version" in read_json(path / CONFIG)
