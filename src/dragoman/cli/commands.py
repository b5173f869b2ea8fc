"""Which commands there are, and the way from a command line to one's arguments.

Each command is the module of its name, with `add_arguments(parser)` and `run(arguments)`. `run` may return
the number of warnings that it has put elsewhere than on standard error. Only the chosen command is imported,
which keeps the start quick and torch out of translation.
"""

import argparse
import importlib
from collections.abc import Sequence

from dragoman import __version__
from dragoman.cli.parser import Parser, did_you_mean

_GROUPS = {
    "translate": {
        "translate": "Translate text, standard input or files.",
        "transcribe": "Turn a recording into text or subtitles, in any language.",
        "sync": "Keep the translations of a file, folder or project up to date.",
        "review": "Send doubtful translations out for review, and take them back.",
        "bulk": "Translate a corpus in shards, here or on a Ray cluster.",
        "serve": "Answer LibreTranslate and DeepL clients, and serve a page.",
    },
    "set up": {
        "models": "List, fetch and remove models.",
        "info": "Describe a model, fetching and converting it if need be.",
        "completion": "Print the script that completes these commands in a shell.",
    },
    "train and measure": {
        "train": "Train a model on parallel text.",
        "evaluate": "Translate a file and score it against a reference.",
        "score": "Give the log-probability of given translations.",
        "average": "Average the weights of checkpoints.",
        "export": "Write a model as a Transformers folder.",
    },
    "explore the paper": {
        "paper": "Write a page that follows a sentence through the paper's model.",
        "attention": "Write a page that shows the attention behind a translation.",
        "study": "Test one of the paper's claims, or edit a model's heads.",
        "ablate": "Train a grid of variations, and compare them.",
        "treebank": "Turn Penn-style trees into training pairs for a parser.",
        "parse": "Print or draw a sentence's tree, or score a parser.",
    },
}
COMMANDS = {name: summary for group in _GROUPS.values() for name, summary in group.items()}

_INTRODUCTION = """\
Translate text, documents and recordings on your own machine, and train models.

examples:
  dragoman translate --to pt "Where is the nearest station?"
  dragoman translate --to pt -i report.docx -o report.pt.docx
  dragoman transcribe talk.mp4 --to pt -o talk.srt"""
_TOP_OPTIONS = ("-h", "--help", "--version")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Its `run` is the command's."""
    if argv and argv[0] in COMMANDS:
        parser = command_parser(argv[0])
        # argparse cannot intermix the arguments of subcommands.
        return (parser.parse_args if parser.subcommands else parser.parse_intermixed_args)(argv[1:])
    parser, first = top_parser(), argv[0] if argv else "--help"
    if first in _TOP_OPTIONS:
        return parser.parse_args([first])  # It prints, and exits.
    if first.startswith("-"):
        advice = did_you_mean(first, _TOP_OPTIONS) or "The command comes first, as in `dragoman translate`."
        parser.error(f"Unknown option '{first}'. {advice}")
    advice = did_you_mean(first, [*COMMANDS, *_TOP_OPTIONS])
    advice = advice or "To translate text, use `dragoman translate`. `dragoman --help` lists the commands."
    parser.error(f"Unknown command '{first}'. {advice}")


def top_parser() -> Parser:
    """For a command line that names no command."""
    groups = (
        "\n".join([f"{title}:", *(f"  {name:<12}{summary}" for name, summary in group.items())])
        for title, group in _GROUPS.items()
    )
    parser = Parser(
        prog="dragoman",
        usage="dragoman COMMAND [options]",
        description="\n\n".join([_INTRODUCTION, *groups]),
        epilog="`dragoman COMMAND --help` lists a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"dragoman {__version__}")
    return parser


def command_parser(name: str) -> Parser:
    parser = Parser(prog=f"dragoman {name}", description=COMMANDS[name])
    module = importlib.import_module(f"dragoman.cli.{name}")
    module.add_arguments(parser)
    parser.set_defaults(run=module.run)
    for each in parser.subcommands.values() or [parser]:
        if name != "completion":
            _add_message_options(each, can_fail=name != "serve")
        each.shorten_usage()
    return parser


def _add_message_options(parser: Parser, can_fail: bool) -> None:
    """A server has no end at which its warnings could count."""
    group = parser.add_argument_group("warnings and progress") if can_fail else parser
    group.add_argument(
        "-q", "--quiet", action="store_true", help="show no progress, notices or warnings, but only errors"
    )
    if can_fail:
        group.add_argument(
            "--strict", action="store_true", help="finish the work, but end with status 1 after any warning"
        )
