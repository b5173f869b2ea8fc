"""What a repeated flag does, and how a file is named. It imports nothing that would slow a start."""

import argparse
from pathlib import Path

from dragoman.errors import DragomanError, warn


class LastWins(argparse.Action):
    """As argparse's own way with a repeated flag, but not in silence."""

    def __call__(self, parser: object, namespace: object, value: object, flag: str | None = None) -> None:
        if getattr(namespace, self.dest) not in (None, value):
            warn(f"{flag} is given more than once, so only '{value}' counts.")
        setattr(namespace, self.dest, value)


class Once(argparse.Action):
    """For a flag whose user would expect a second value to count beside the first. `const` is the advice."""

    def __call__(self, parser: object, namespace: object, value: object, flag: str | None = None) -> None:
        earlier = getattr(namespace, self.dest)
        if earlier not in (self.default, value):
            advice = self.const or "Give it once."
            raise DragomanError(f"{flag} takes one value, but is given both {earlier} and {value}. {advice}")
        setattr(namespace, self.dest, value)


def path_or_stream(text: str) -> Path | None:
    """None for `-`."""
    if not text:  # Such as an unset shell variable.
        raise argparse.ArgumentTypeError("the name is empty")
    return None if text == "-" else Path(text)
