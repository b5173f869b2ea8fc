"""What the server says of its own faults, which must never quote a client's text."""

import sys
import traceback

FAULT = "Dragoman failed on this request. The server's log says where."


def log_fault(error: Exception) -> None:
    """Where it happened, but not the exception's message."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    print(f"error: a request failed with {type(error).__name__}, at:\n{frames}", end="", file=sys.stderr)
