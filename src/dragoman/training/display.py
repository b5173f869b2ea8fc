"""What a run tells the person who started it, on standard error."""

import math
import sys
import time
from contextlib import suppress

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

_SECONDS_BETWEEN_LINES = 30


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return (
        f"{hours} h {minutes:02} min"
        if hours
        else f"{minutes} min {seconds:02} s"
        if minutes
        else f"{seconds} s"
    )


class Display:
    """A live bar on a terminal, and a line now and then anywhere else."""

    def __init__(self, shown: bool) -> None:
        self._shown = shown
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
            columns = BarColumn(bar_width=12), TextColumn("{task.description}", markup=False)
            self._bar = Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=2)
            self._bar.add_task(text, total=1)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=progress, description=text)

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
            self._bar = None
