"""How Dragoman speaks to its user: errors stop the work, warnings doubt its result, and notices inform."""

import logging
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

LOGGER = logging.getLogger("dragoman")

NoticeKind = Literal[
    "cut_off",
    "failed",
    "looping",
    "numbers_differ",
    "reworded",
    "span_placed",
    "speech_missed",
    "speech_unsure",
    "text_added",
    "text_dropped",
    "units_differ",
    "untranslated",
]
"""What can be doubtful in the translation or the transcript of one sentence."""
WarningKind = NoticeKind | Literal["input", "language", "glossary", "memory", "model", "corpus", "training"]
_COUNTS = ContextVar[Counter[WarningKind] | None]("counts", default=None)


class DragomanError(Exception):
    """A mistake in the input or the set-up. The message names the file, the place and the remedy."""

    index: int | None = None
    """The position, from 0, of the text that is at fault among those that were given."""
    label: object = None
    """That text's label, in a pandas column."""


class ColumnsError(DragomanError):
    """A table's columns to translate were not named, or not found. `columns` are those that it has."""

    def __init__(self, message: str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.columns = tuple(columns)


class DragomanWarning(UserWarning):
    """The work went on, but its result deserves a look.

    `kind` says what is in doubt. `index` is the position, from 0, of the text that it concerns among those
    that were given, or None if it concerns no single one.
    """

    def __init__(self, message: str, kind: WarningKind = "input", index: int | None = None) -> None:
        super().__init__(message)
        self.kind, self.index = kind, index


def warn(message: str, kind: WarningKind = "input", index: int | None = None) -> None:
    if (counts := _COUNTS.get()) is not None:
        counts[kind] += 1
    # `warnings.warn` would remember each message, and so grow with a stream.
    warnings.warn_explicit(DragomanWarning(message, kind, index), DragomanWarning, "dragoman", 0, "dragoman")


@contextmanager
def counting_warnings() -> Iterator[Counter[WarningKind]]:
    """Those that this thread gives within the block. They are given all the same."""
    counts = Counter[WarningKind]()
    token = _COUNTS.set(counts)
    try:
        yield counts
    finally:
        _COUNTS.reset(token)


def notify(message: str) -> None:
    """Say what is going on, where nothing is in doubt."""
    LOGGER.info(message)


def is_quiet() -> bool:
    """Whether the user wants to hear only of errors, and so to see no progress either."""
    return LOGGER.level >= logging.ERROR


def missing_extra(purpose: str, extra: str) -> DragomanError:
    """The error for a feature whose optional dependencies are absent."""
    return DragomanError(
        f"{purpose} needs the '{extra}' extra. In Dragoman's source folder, run: pip install \".[{extra}]\""
    )
