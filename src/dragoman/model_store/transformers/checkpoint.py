"""A model as Transformers saves it, on disk or on the hub."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from dragoman.errors import DragomanError
from dragoman.model_store.config import read_json
from dragoman.model_store.tensors import Tensor, TensorFile

_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


@dataclass(frozen=True)
class Checkpoint:
    name: str
    """For messages: the hub name, or the folder's path."""
    find: Callable[[str], Path | None]
    """The path of a file, if the model has it. On the hub, this is what downloads it."""
    explain_absence: Callable[[tuple[str, ...]], DragomanError | None] = lambda _: None
    """Why one of these files was not found, if the cause is not that the model lacks it."""

    @classmethod
    def in_folder(cls, folder: Path) -> "Checkpoint":
        return cls(str(folder), lambda name: folder / name if (folder / name).is_file() else None)

    def require(self, name: str) -> Path:
        if path := self.find(name):
            return path
        raise self._lacks(name)

    def _lacks(self, *names: str) -> DragomanError:
        return self.explain_absence(names) or DragomanError(
            f"{self.name} has no {' and no '.join(names)}. Copy or download the whole model."
        )

    def json(self, name: str) -> dict:
        """Empty if the file is absent."""
        path = self.find(name)
        return read_json(path) if path else {}

    def has_weights(self) -> bool:
        return any(self.find(name) or self.find(f"{name}.index.json") for name in _WEIGHT_FILES)

    def tensors(self) -> Mapping[str, Tensor]:
        for name in _WEIGHT_FILES:
            if self.find(name):
                return self._read(name)
            if index := self.json(f"{name}.index.json"):
                shards = sorted(set(index["weight_map"].values()))
                return {key: value for shard in shards for key, value in self._read(shard).items()}
        raise self._lacks(*_WEIGHT_FILES)

    def _read(self, name: str) -> Mapping[str, Tensor]:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise DragomanError(f"{self.name} lists the weights file {name!r}, which is outside its folder.")
        if name.endswith(".safetensors"):
            return TensorFile(self.require(name)).deferred()
        from dragoman.model_store.transformers.torch_pickle import read_pickled

        return read_pickled(self.require(name))
