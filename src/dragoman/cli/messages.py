"""What a command says beside its results: notices, warnings and errors, on standard error."""

import functools
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from dragoman.errors import LOGGER, DragomanWarning, is_quiet

_WARNINGS_REMEMBERED = 1024  # A stream's warnings have no end.


class Messages(logging.Handler):
    """Takes Dragoman's log and Python's warnings. A warning that comes again is shown and counted once."""

    def __init__(self) -> None:
        super().__init__()
        self.warnings = 0
        """How many Dragoman has given, whether or not they were shown."""
        self._warn_once = functools.lru_cache(_WARNINGS_REMEMBERED)(self._warn)

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.ERROR:
            _say(f"error: {record.getMessage()}")
        elif record.levelno >= logging.WARNING:
            _say(f"warning: {record.getMessage()}")
        else:
            _say(record.getMessage())

    def show_warning(self, message: Warning | str, *_: object, **__: object) -> None:
        self._warn_once(str(message), isinstance(message, DragomanWarning))

    def _warn(self, message: str, is_ours: bool) -> None:
        self.warnings += is_ours
        LOGGER.warning(message)


def _say(line: str) -> None:
    # In one write, so that no other thread's text gets inside. A progress bar replaces `sys.stderr`.
    sys.stderr.write(f"{line}\n")


@contextmanager
def showing_messages() -> Iterator[Messages]:
    messages, level, propagates = Messages(), LOGGER.level, LOGGER.propagate
    LOGGER.addHandler(messages)
    LOGGER.setLevel(logging.INFO)
    LOGGER.propagate = False  # A library may have given the root logger a handler.
    try:
        with warnings.catch_warnings(action="always", category=DragomanWarning):
            warnings.showwarning = messages.show_warning
            yield messages
    finally:
        LOGGER.removeHandler(messages)
        LOGGER.setLevel(level)
        LOGGER.propagate = propagates


def be_quiet() -> None:
    LOGGER.setLevel(logging.ERROR)


def summarise(line: str) -> None:
    """Tell on standard output what a command has done to files."""
    if not is_quiet():
        print(line, flush=True)
