"""What the server says of its own bugs, which must never quote a client's text."""

import traceback

from dragoman.errors import LOGGER

FAILURE = "Dragoman failed on this request. The server's log says where."


class WorkerError(Exception):
    """Its message is `whereabouts` of an exception in a worker."""


def whereabouts(error: Exception) -> str:
    """Its type and where it happened, but not its message."""
    if isinstance(error, WorkerError):
        return str(error)
    return f"{type(error).__name__}, at:\n{''.join(traceback.format_tb(error.__traceback__)).rstrip()}"


def log_failure(error: Exception) -> None:
    LOGGER.error("A request failed with %s", whereabouts(error))
