"""How Dragoman reports what a user can fix."""

import warnings
from collections.abc import Sequence


class DragomanError(Exception):
    """A mistake in the input or the set-up. The message names the file, the place and the remedy."""


class ColumnsError(DragomanError):
    """A table's columns to translate were not named, or not found. `columns` are those that it has."""

    def __init__(self, message: str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.columns = tuple(columns)


class DragomanWarning(UserWarning):
    """The work went on, but its result deserves a look."""


def warn(message: str) -> None:
    # `warnings.warn` would remember each message, and so grow with a stream.
    warnings.warn_explicit(message, DragomanWarning, "dragoman", 0, module="dragoman")


def missing_extra(purpose: str, extra: str) -> DragomanError:
    """The error for a feature whose optional dependencies are absent."""
    return DragomanError(
        f"{purpose} needs the '{extra}' extra. In Dragoman's source folder, run: pip install \".[{extra}]\""
    )
