"""Telling how far the work has got. Unasked, a bar appears only on a terminal, and for long work."""

import functools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import TYPE_CHECKING

from dragoman.errors import is_quiet

if TYPE_CHECKING:
    import rich.console
    import rich.progress

Progress = Callable[[int, int | None], object]
"""It is called with how much is done, and the total if that is known."""

_SECONDS_BEFORE_BAR = 1.0


@contextmanager
def progress_bar(label: str, *, in_bytes: bool = False) -> Iterator[Progress | None]:
    """None where nobody would see it. Short work never pays for importing rich."""
    if is_quiet() or not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    with ExitStack() as stack:
        started, bar = time.monotonic(), None

        def show(done: int, total: int | None) -> None:
            nonlocal bar
            if bar is None and time.monotonic() - started >= _SECONDS_BEFORE_BAR:
                bar = stack.enter_context(_bar(in_bytes))
                bar.add_task(label, total=total, completed=done)
            if bar:
                bar.update(bar.task_ids[0], completed=done)

        yield show


def progress_as_asked(
    progress: Progress | bool | None, unit: str, total: int | None = None
) -> AbstractContextManager[Progress | None]:
    """A Python caller's `progress`. True asks for a bar, which shows in a notebook or a log too."""
    if not progress or callable(progress):
        return nullcontext(progress or None)
    return _bar_anywhere(unit, total)


@contextmanager
def _bar_anywhere(unit: str, total: int | None) -> Iterator[Progress]:
    from tqdm import tqdm  # rich animates no bar but on a terminal.

    class Bar(tqdm):
        monitor_interval = 0  # Or a thread would stay behind.

    with Bar(desc="Translating", total=total, unit=unit, miniters=1) as bar:

        def show(done: int, total: int | None) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show


def _bar(in_bytes: bool) -> "rich.progress.Progress":
    from rich import progress

    amount = progress.DownloadColumn() if in_bytes else progress.MofNCompleteColumn()
    columns = *progress.Progress.get_default_columns(), amount
    return progress.Progress(
        *columns, console=_console(), transient=True, redirect_stdout=False, refresh_per_second=4
    )


@functools.cache
def _console() -> "rich.console.Console":
    """Bars that share it stand one under the other, as when a model is fetched in the middle of a sync."""
    from rich.console import Console

    return Console(stderr=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def clock(seconds: float) -> str:
    """A time as a player shows it."""
    minutes, whole = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{whole:02}" if minutes >= 60 else f"{minutes}:{whole:02}"
