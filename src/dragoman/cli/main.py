"""The `dragoman` command: picks a subcommand, and turns every expected failure into a line or two."""

import argparse
import gc
import importlib
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from dragoman.errors import LOGGER, DragomanError, DragomanWarning

# Each command is the module of its name, with `add_arguments(parser)` and `run(arguments)`.
# Only the chosen one is imported, which keeps the start quick and torch out of translation.
COMMANDS = {
    "translate": "Translate text, standard input or a file.",
    "transcribe": "Turn a recording into text or subtitles, in its own language or another.",
    "bulk": "Translate a corpus in shards, here or on a Ray cluster.",
    "sync": "Keep the translations of a file, a folder or a project up to date.",
    "review": "Send a project's doubtful translations out for review, and take them back.",
    "train": "Train a model on parallel text.",
    "evaluate": "Translate a file and score it against a reference.",
    "score": "Give the log-probability of given translations.",
    "models": "List, fetch and remove models.",
    "info": "Describe a model, fetching and converting it if need be.",
    "average": "Average the weights of checkpoints.",
    "serve": "Answer LibreTranslate and DeepL clients, and serve a page.",
    "attention": "Write a page that shows the attention behind a translation.",
    "paper": "Write a page that follows a sentence through the paper's model.",
    "export": "Write a model as a Transformers folder.",
    "treebank": "Turn Penn-style trees into training pairs for a parser.",
    "parse": "Print or draw a sentence's tree, or score a parser.",
    "ablate": "Train a grid of variations, and compare them.",
    "study": "Test one of the paper's claims, or edit a model's heads.",
}
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    from dragoman import __version__

    parser = argparse.ArgumentParser(prog="dragoman", description="Translate, and train translators.")
    parser.add_argument("--version", action="version", version=f"dragoman {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        # Without abbreviations, a new flag can never change what an old command line means.
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if argv and argv[0] == name:
            module = importlib.import_module(f"dragoman.cli.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
            if getattr(module, "HAS_SUBCOMMANDS", False):  # argparse cannot intermix their arguments.
                return command.parse_args(argv[1:])
            return command.parse_intermixed_args(argv[1:])
    return parser.parse_args(argv or ["--help"])


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    sys.stderr.write(f"warning: {message}\n")  # In one write, so that no other thread's text gets inside.


@contextmanager
def _showing_notices() -> Iterator[None]:
    handler, level = logging.StreamHandler(sys.stderr), LOGGER.level
    LOGGER.addHandler(handler)
    LOGGER.setLevel(logging.INFO)
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(level)


@contextmanager
def _collecting_seldom(argv: Sequence[str]) -> Iterator[None]:
    """Modules and documents are many small objects that stay, and each collection visits them in vain.

    Other commands are left alone, since their garbage may hold tensors or a client's text.
    """
    usual = gc.get_threshold()
    if argv and argv[0] in ("translate", "transcribe", "sync"):
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def main(argv: Sequence[str] | None = None) -> int:
    if sys.stderr is None:  # It is closed, and `print` would send the messages among the translations.
        sys.stderr = open(os.devnull, "w")  # noqa: PTH123, SIM115
    if sys.stdout is None:
        print("error: Standard output is closed. Redirect it, to /dev/null if need be.", file=sys.stderr)
        return 1
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8")
    argv = sys.argv[1:] if argv is None else argv
    try:
        with warnings.catch_warnings(), _showing_notices(), _collecting_seldom(argv):
            warnings.showwarning = _show_warning
            warnings.simplefilter("always", DragomanWarning)
            arguments = _parse(argv)
            arguments.run(arguments)
            sys.stdout.flush()
    except DragomanError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print("error: Out of memory. Divide the input, or lower --batch-size or --beam.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader has gone. Python flushes once more at exit, and must find somewhere to write.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        print(f"error: {error.filename or 'input or output'}: {error.strerror or error}.", file=sys.stderr)
        return 1
    return 0
