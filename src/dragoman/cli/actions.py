"""The parts of options that need no translator, so that importing them does not slow a start."""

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


def add_lookup_options(group: argparse._ActionsContainer, glossary_help: str) -> None:
    group.add_argument(
        "--memory",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="approved translations, as TMX, CSV or TSV; may be repeated",
    )
    group.add_argument(
        "--no-steer",
        dest="steer",
        action="store_false",
        help="use approved translations only where they match exactly",
    )
    group.add_argument(
        "--glossary",
        action=Once,
        const="Join the glossaries into one file.",
        type=Path,
        metavar="FILE",
        help=glossary_help,
    )
    group.add_argument(
        "--glossary-encoding", metavar="NAME", help="the glossary's encoding (default: detected)"
    )
    group.add_argument(
        "--glossary-columns",
        action=Once,
        nargs=2,
        metavar=("SOURCE", "TARGET"),
        help="the glossary's two columns, by header or by number from 1",
    )
