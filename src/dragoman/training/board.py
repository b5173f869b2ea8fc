"""TensorBoard's event files.

PyTorch's SummaryWriter writes from a thread of its own, where a full disk would be a stray traceback.
"""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter


class Board:
    def __init__(self, folder: Path, first_step: int) -> None:
        """TensorBoard will forget what earlier sittings recorded from `first_step` on."""
        folder.mkdir(exist_ok=True)
        self._path = folder / f"events.out.tfevents.{time.time():.6f}"
        self._append(file_version="brain.Event:2")
        self._append(step=first_step, session_log=SessionLog(status=SessionLog.START))

    def write(self, step: int, scalars: Mapping[str, float], samples: Sequence[Mapping[str, str]]) -> None:
        values: list[dict] = [{"tag": tag, "simple_value": float(value)} for tag, value in scalars.items()]
        for index, sample in enumerate(samples):
            # Indented, the text is a code block and cannot be read as Markdown.
            text = "\n".join(f"    {name}: {' '.join(line.split())}" for name, line in sample.items())
            tensor = {"dtype": "DT_STRING", "string_val": [text.encode(errors="replace")]}
            metadata = {"plugin_data": {"plugin_name": "text"}}
            values.append({"tag": f"samples/{index}", "tensor": tensor, "metadata": metadata})
        self._append(step=step, summary=Summary(value=values))

    def _append(self, **fields: object) -> None:
        with self._path.open("ab") as file:
            RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())
