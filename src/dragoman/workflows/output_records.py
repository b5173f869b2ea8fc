"""What each file in `--out` was made from, which tells a later run to keep it, make it again or refuse it.

The records lie elsewhere, so that the folder holds only what was asked for. They hold no text and no name.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from dragoman.cache_folder import records_folder
from dragoman.errors import DragomanError, warn
from dragoman.files.atomic import Output, regular_file, replacing
from dragoman.paths import file_digest
from dragoman.progress import counted

FORMAT_VERSION = 1


class OutputRecord:
    """Make it before the input is read. `settings` is all else that decides the output, as JSON values."""

    def __init__(self, input: Path, output: Path, *, merges: bool = False) -> None:
        """`merges` is for a format that takes over the translations of the file that it replaces."""
        self._input, self._output, self._input_digest = input, output, _digest_of(input)
        self._path = records_folder() / "outputs" / _digest(os.path.realpath(output))
        self._last, status = self._read(), regular_file(output)
        self._found = _digest_of(output)
        self._is_whole = bool(self._found) and self._found == self._last.get("output")
        was_not_replaced = bool(self._found) and self._found == self._last.get("replaces")
        # A power cut can leave an empty file, and an interruption the earlier one.
        self._is_missing = not (self._is_whole or (status and status.st_size and not was_not_replaced))
        self.may_be_edited = not (self._is_whole or self._is_missing)
        self._inherits_edits = merges and self.may_be_edited
        self._written: dict[str, object] = {}

    def is_due(self, settings: object, *, again: bool = False) -> bool:
        """It raises where the output would be wrong if kept, and may be a loss if replaced.

        With `again`, an output that is up to date is due too, unless it has been edited.
        """
        if self._is_missing:
            return True
        last = self._last
        if not last:
            objection = "exists, and may be a person's work"
        elif last.get("settings") != _digest(settings):
            objection = "was made with another language, model, glossary, memory or option"
        elif self._input_digest and last.get("input") == self._input_digest:
            if self.may_be_edited:
                remedy = "delete it" if self._inherits_edits else "add --overwrite"
                warn(f"{self._output} has been edited, so it is kept. To replace it, {remedy}.")
                return False
            if not again and isinstance(count := last.get("warnings"), int):
                warn(
                    f"{self._output} is kept, and was made with {counted(count, 'warning')}. "
                    "To see them again, delete it."
                )
            return again
        elif last.get("input_path") != _digest(os.path.realpath(self._input)):
            objection = f"was made from another file than {self._input}"
        elif self.may_be_edited:
            objection = f"has been edited, and {self._input} has changed too"
        else:
            return True
        raise DragomanError(
            f"{self._output} {objection}, so it is left as it is. "
            "Name another folder, or ask to replace it (--overwrite)."
        )

    def write(self, settings: object, content: Path) -> None:
        """`content` is the output, or is about to become it. A record that is lost only causes a refusal."""
        self._written = {
            "version": FORMAT_VERSION,
            "input_path": _digest(os.path.realpath(self._input)),
            "input": self._input_digest,
            "settings": _digest(settings),
            "output": None if self._inherits_edits else _digest_of(content),
            "replaces": None if self.may_be_edited else self._found,
        }
        self._save(self._written)

    def add_warnings(self, count: int) -> None:
        """After `write`. A run that keeps the output must not pass for a clean one."""
        if count and self._written:
            self._save(self._written | {"warnings": count})

    def _save(self, values: dict[str, object]) -> None:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.write_text(json.dumps(values))
        except OSError as error:
            warn(
                f"Cannot keep a record in {self._path.parent}: {error.strerror}. A later run into the same "
                "folder will need --overwrite, unless XDG_STATE_HOME names a writable folder."
            )

    def _read(self) -> dict[str, object]:
        with suppress(OSError, ValueError, TypeError, KeyError):
            values = json.loads(self._path.read_bytes())
            if values["version"] == FORMAT_VERSION:
                return values
        return {}


@dataclass(frozen=True)
class RecordedOutput(Output):
    """It is recorded before it appears, so that a run can be killed between any two files."""

    path: Path
    record: Callable[[Path], None]
    durable: bool

    @contextmanager
    def writing(self) -> Iterator[Callable[[bytes], object]]:
        with replacing(
            self.path, self.sources, self.snapshots, exclusive=True, durable=self.durable
        ) as scratch:
            with scratch.open("wb") as file:
                yield file.write
            if all(snapshot.is_current for snapshot in self.snapshots):
                self.record(scratch)


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _digest_of(path: Path) -> str | None:
    """None for what cannot be read, or only once."""
    with suppress(OSError):
        if regular_file(path):
            return file_digest(path)
    return None
