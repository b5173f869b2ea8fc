"""The shared options that need no translator, so that importing them does not slow a start."""

import argparse
from collections.abc import Collection
from pathlib import Path
from typing import Any

from dragoman.errors import DragomanError


class Once(argparse.Action):
    """For a flag whose user would expect a second value to count beside the first. `const` is the advice."""

    def __call__(self, parser: object, namespace: object, value: object, flag: str | None = None) -> None:
        earlier = getattr(namespace, self.dest)
        if earlier not in (self.default, value):
            advice = self.const or "Give it once."
            raise DragomanError(f"{flag} takes one value, but is given both {earlier} and {value}. {advice}")
        setattr(namespace, self.dest, value)


def named_path(text: str) -> Path:
    if not text:  # An unset shell variable would otherwise mean the current folder.
        raise argparse.ArgumentTypeError("the name is empty")
    return Path(text)


def path_or_stream(text: str) -> Path | None:
    """None for `-`."""
    return None if text == "-" else named_path(text)


def add_output_options(group: argparse._ActionsContainer, help: str) -> None:
    """`help` is that of `-o`. Check the result with `refuse_both_outputs`."""
    group.add_argument("-o", "--output", action=Once, type=path_or_stream, metavar="FILE", help=help)
    group.add_argument(
        "--out", action=Once, type=named_path, metavar="DIR", help="a folder for one file for each input"
    )


def refuse_both_outputs(arguments: argparse.Namespace) -> None:
    if arguments.output and arguments.out:
        raise DragomanError("Give either -o for one file or --out for a folder, not both.")


def add_source_option(group: argparse._ActionsContainer, help: str, **keywords: Any) -> None:
    """`keywords` are argparse's, in place of the usual ones."""
    usual: dict[str, Any] = {"action": Once, "dest": "source_language"}
    group.add_argument("-f", "--from", metavar="L", help=help, **usual | keywords)


def add_target_option(group: argparse._ActionsContainer, help: str, **keywords: Any) -> None:
    usual: dict[str, Any] = {"action": Once, "dest": "target_language"}
    group.add_argument("-t", "--to", metavar="L", help=help, **usual | keywords)


def add_threads_option(group: argparse._ActionsContainer) -> None:
    group.add_argument("--threads", type=int, metavar="N", help="CPU threads (default: the usable cores)")


def add_encoding_option(group: argparse._ActionsContainer) -> None:
    group.add_argument("--encoding", metavar="NAME", help="the encoding of the input (default: detected)")


def add_format_option(group: argparse._ActionsContainer, names: Collection[str], default: str) -> None:
    """They are no `choices`, since a suffix will do as well."""
    action = group.add_argument("--format", metavar="NAME", help=f"{', '.join(names)} (default: {default})")
    action.completer = lambda **_: names  # type: ignore[attr-defined]  # For argcomplete.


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
