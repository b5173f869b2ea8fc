"""Reads and writes model folders: `config.json`, `model.safetensors` and the vocabulary."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from dragoman.architecture import Shape
from dragoman.errors import DragomanError
from dragoman.files import atomic
from dragoman.model_store.checksums import checksum
from dragoman.model_store.config import ModelConfig, read_config
from dragoman.model_store.tensors import Tensor, TensorFile, as_float32, write_tensors
from dragoman.model_store.vocabulary import KINDS, Vocabulary, load_vocabulary

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
SHORTLIST = "shortlist.safetensors"
_SCALE = ".scale"  # After the name of a tensor of whole numbers: the one number that they are multiplied by.


class Weights(Mapping[str, np.ndarray]):
    """A model's float32 tensors, checked against its architecture and read only when asked for."""

    def __init__(self, path: Path, shapes: Mapping[str, Shape] | None) -> None:
        """With no `shapes`, any tensors are taken, and they may hold −∞, as a mask does."""
        self._path = path
        self._file = TensorFile(path)
        stored = self._file.shapes
        self._scales = {
            name: self._file.read(name + _SCALE) for name in shapes or () if stored.get(name + _SCALE) == (1,)
        }
        scale_names = {name + _SCALE for name in self._scales}
        self.shapes = {name: shape for name, shape in stored.items() if name not in scale_names}
        self._may_hold_masks = shapes is None
        if shapes is not None:
            _compare_shapes(self.shapes, shapes, path)

    def __getitem__(self, name: str) -> np.ndarray:
        tensor = self._file.read(name).astype(np.float32, copy=False)
        if name in self._scales:
            tensor *= self._scales[name]
        if not np.isfinite(np.maximum(tensor, 0) if self._may_hold_masks else tensor).all():
            raise DragomanError(f"{self._path}: '{name}' holds NaN or infinity. Copy or train it again.")
        return tensor

    def __contains__(self, name: object) -> bool:
        return name in self.shapes

    def __iter__(self) -> Iterator[str]:
        return iter(self.shapes)

    def __len__(self) -> int:
        return len(self.shapes)


def check_shapes(tensors: Mapping[str, Tensor], shapes: Mapping[str, Shape], place: object) -> None:
    _compare_shapes({name: tensor.shape for name, tensor in tensors.items()}, shapes, place)


def _compare_shapes(stored: Mapping[str, Shape], shapes: Mapping[str, Shape], place: object) -> None:
    for name in sorted(shapes.keys() | stored.keys()):
        found = stored.get(name)
        if found != shapes.get(name):
            raise DragomanError(
                f"{place}: the tensor '{name}' is {found or 'absent'}, but {CONFIG} calls for "
                f"{shapes.get(name, 'none')}. Use the configuration that came with these weights."
            )


@dataclass(frozen=True)
class ModelFolder:
    path: Path
    config: ModelConfig
    pins: tuple[str, ...] = field(default=(), kw_only=True)
    """If there are any, the model's digest must begin with one of them."""

    @classmethod
    def open(cls, path: Path) -> "ModelFolder":
        return cls(path.absolute(), read_config(path / CONFIG))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return load_vocabulary(self.config.vocabulary, self.path)

    def digest(self) -> str:
        """The SHA-256 of the model's settings and of its files as they are now. Users pin it, for good."""
        return self.digest_of(self.files())

    def digest_of(self, files: Iterable[Path], salt: object = "") -> str:
        """Of the settings and these files. What a model is called, and where it came from, do not count."""
        settings = replace(self.config, imported_from=None, tuned_from=None, licence=None)
        try:
            checksums = "".join(map(checksum, files))
        except OSError as error:
            raise DragomanError(
                f"Cannot read {error.filename}: {error.strerror}. Copy or download it again."
            ) from error
        return hashlib.sha256(settings.canonical() + f"{checksums}{salt}".encode()).hexdigest()

    def pinned(self, pins: tuple[str, ...]) -> "ModelFolder":
        """The same model, which is refused unless its digest begins with one of `pins`."""
        if not pins:
            return self
        folder = replace(self, pins=pins)
        vars(folder).update(vars(self), pins=pins)  # With its vocabulary, if that has been read.
        folder.check_pins(self.digest())
        return folder

    def check_pins(self, digest: str) -> None:
        if self.pins and not digest.startswith(self.pins):
            origin = f" ({self.config.imported_from})" if self.config.imported_from else ""
            raise DragomanError(
                f"The model in {self.path}{origin} has the digest {digest}, but {' or '.join(self.pins)} "
                "was asked for. Put the pinned model there, or accept this one by writing its digest "
                "after the @."
            )

    def files(self) -> list[Path]:
        """What the model consists of, beside its configuration. The rest of the folder follows from these."""
        shortlist = [SHORTLIST] if (self.path / SHORTLIST).exists() else []
        return [self.path / name for name in (WEIGHTS, *KINDS[self.config.vocabulary].FILES, *shortlist)]

    def weights(self) -> Weights:
        return Weights(self.path / WEIGHTS, self.config.tensor_shapes())


def write_folder(
    path: Path,
    config: ModelConfig,
    weights: Mapping[str, Tensor],
    vocabulary: Mapping[str, bytes],
    scales: Mapping[str, float] | None = None,
) -> ModelFolder:
    """Write a model. `vocabulary` maps file names to their content.

    Weights that have one of the `scales` are whole numbers, and are stored so.
    The configuration goes last, so a new folder that has one is complete.
    """
    if shapes := config.tensor_shapes():
        check_shapes(weights, shapes, config.imported_from or path)
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DragomanError(f"Cannot create {path}: {error.strerror}. Choose another folder.") from error
    for name, content in vocabulary.items():
        atomic.write_bytes(path / name, content)
    scales = scales or {}
    stored = {name: value if name in scales else as_float32(value) for name, value in weights.items()}
    stored |= {name + _SCALE: np.array([scale], np.float32) for name, scale in scales.items()}
    write_tensors(path / WEIGHTS, stored)
    atomic.write_bytes(path / CONFIG, config.to_json())
    return ModelFolder(path.absolute(), config)
