"""A run's records: a JSON Lines log, TensorBoard's events and a picture of the learning curve."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from dragoman.errors import DragomanError
from dragoman.files import atomic
from dragoman.training.board import Board
from dragoman.training.history import Position

LOG = "log.jsonl"
CURVE = "curve.png"
FORMAT_VERSION = 1


class Logs:
    def __init__(self, folder: Path, position: Position) -> None:
        """Whatever was recorded after `position` was saved is about to happen again, and is dropped."""
        self._folder, self._file = folder, folder / LOG
        with self._writing():
            with self._file.open("ab") as file:
                file.truncate(min(position.log_bytes, file.tell()))
            self._board = Board(folder / "tensorboard", position.step + 1)

    @property
    def size(self) -> int:
        return self._file.stat().st_size

    def write(self, event: str, step: int, values: Mapping[str, Any]) -> None:
        with self._writing():
            with self._file.open("a", encoding="utf-8") as file:
                file.write(json.dumps({"event": event, "step": step, **values}) + "\n")
            if event in ("train", "validation"):
                scalars = {
                    f"{event}/{name}": each for name, each in values.items() if isinstance(each, int | float)
                }
                self._board.write(step, scalars, values.get("samples", ()))

    def draw(self) -> None:
        records = []
        for line in self._file.read_bytes().splitlines():
            with suppress(ValueError):  # A power cut can leave a line of zeros.
                records.append(json.loads(line))
        figure = Figure(figsize=(11, 3.4), layout="constrained")
        panels = (
            ("train", "loss", "Training loss, nats a piece"),
            ("validation", "perplexity", "Validation perplexity"),
            ("validation", "bleu", "Validation BLEU, greedy"),
        )
        for index, (event, name, title) in enumerate(panels, 1):
            found = [each for each in records if each["event"] == event and each[name] is not None]
            axes = figure.add_subplot(1, len(panels), index, title=title, xlabel="step")
            axes.plot([each["step"] for each in found], [each[name] for each in found], marker=".")
            axes.set_yscale("log" if name == "perplexity" else "linear")
            axes.grid(alpha=0.3)
        with atomic.replacing(self._folder / CURVE) as scratch:
            figure.savefig(scratch, format="png", dpi=100)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise DragomanError(
                f"Cannot write the logs in {self._folder}: {error.strerror or error}. "
                "Free some space, and run the same command to resume."
            ) from error
