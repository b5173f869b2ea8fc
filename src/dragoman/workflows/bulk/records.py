"""What a finished shard was made from, which tells a later run whether to keep it."""

import dataclasses
import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dragoman.decoding.in_memory import InMemory
from dragoman.errors import DragomanError
from dragoman.files.atomic import write_bytes
from dragoman.model_store.folder import WEIGHTS, ModelFolder
from dragoman.pipeline.session import Session

FORMAT_VERSION = 2
FORMAT_1_MODEL = "model, languages or precision"
"""The one setting that format 1 has in place of three."""


@dataclass(frozen=True)
class Record:
    """`input` and `output` are digests."""

    input: str
    output: str
    settings: dict[str, Any]
    rows: int
    words: int
    warnings: int
    replaces: str | None = None
    """The digest of the output that is about to give way. Only a job killed at that moment leaves it."""

    @classmethod
    def read(cls, path: Path) -> "Record | None":
        try:
            values = json.loads(path.read_bytes())
            if values.pop("version", 1) > FORMAT_VERSION:
                raise DragomanError(f"{path} was written by a later release. Upgrade Dragoman to resume.")
            return cls(**values)
        except (OSError, ValueError, TypeError, AttributeError):
            return None

    def write(self, path: Path, input: Path) -> None:
        values = {name: value for name, value in dataclasses.asdict(self).items() if value is not None}
        write_bytes(path, json.dumps({"version": FORMAT_VERSION, **values}, indent=2).encode(), [input])

    def changed(self, settings: Mapping[str, Any]) -> list[str]:
        """The names of those that differ. One that the record lacks is newer, and so had its default."""
        if settings["encoding"] == "utf-8" and self.settings.get("encoding") is None:
            settings = {**settings, "encoding": None}  # It was named to let another shard's garbled text in.
        return [name for name, value in self.settings.items() if settings.get(name, value) != value]


def format_1_model(session: Session) -> str:
    """Format 1 hashed Python's spelling of two classes as they were then, so that is spelt out here."""
    hops = []
    for hop in session.route.hops:
        direction, engine = hop.framing.direction, hop.engine.options
        hops.append(
            f"({_sampled_digest(hop.engine.folder)!a}, "
            f"Direction(source={direction.source!a}, target={direction.target!a}, "
            f"prompt={direction.prompt!a}), "
            f"EngineOptions(backend={engine.backend!a}, device={engine.device!a}, threads=None, "
            f"precision={engine.precision!a}, exact={engine.exact!a}))"
        )
    return hashlib.sha256(f"[{', '.join(hops)}]".encode()).hexdigest()[:32]


def _sampled_digest(folder: ModelFolder) -> str:
    if isinstance(folder, InMemory):
        return folder.digest()
    digest = hashlib.sha256(folder.config.canonical())
    with (folder.path / WEIGHTS).open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        for place in range(0, size, size // 256 + 1):
            file.seek(place)
            digest.update(file.read(256))
    return digest.hexdigest()
