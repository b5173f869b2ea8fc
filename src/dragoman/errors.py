"""How Dragoman reports what a user can fix."""

import warnings


class DragomanError(Exception):
    """A mistake in the input or the set-up. The message names the file, the place and the remedy."""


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
