"""The progress of training, on standard error."""

import math
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from dragoman.errors import is_quiet, notify

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BETWEEN_LINES = 30


class Display:
    """A live bar on a terminal, and a line now and then anywhere else."""

    def __init__(self, shown: bool) -> None:
        self._shown = shown and not is_quiet()
        self._bar: Progress | None = None
        self._last_line = -math.inf

    def say(self, text: str) -> None:
        # Sample translations are users' text, and must not steer the terminal.
        text = "".join(each if each.isprintable() or each == "\n" else " " for each in text)
        if self._bar:
            self._bar.console.out(text, highlight=False)
        elif self._shown:
            with suppress(OSError):  # Days of training must outlive a closed pipe or terminal.
                print(text, file=sys.stderr, flush=True)

    def notify(self, text: str) -> None:
        """For what a caller who wants no progress may still want in a log."""
        if self._shown:
            self.say(text)
        else:
            notify(text)

    def show(self, progress: float, status: str) -> None:
        if not self._shown:
            return
        text = f"{min(progress, 1):4.0%}  {status}"
        if not sys.stderr.isatty():
            if time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
                self._last_line = time.monotonic()
                self.say(text)
            return
        if self._bar is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TextColumn

            columns = BarColumn(bar_width=12), TextColumn("{task.description}", markup=False)
            self._bar = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2)
            self._bar.add_task(text, total=1)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=progress, description=text)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
