"""`dragoman score`."""

import argparse
from pathlib import Path

from dragoman.cli import options
from dragoman.cli.actions import add_encoding_option
from dragoman.corpus.readers import read_aligned
from dragoman.errors import DragomanError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="SOURCE", help="sentences, one a line")
    parser.add_argument("target", type=Path, metavar="TARGET", help="their translations, line for line")
    add_encoding_option(parser)
    options.add_model_options(parser)


def run(arguments: argparse.Namespace) -> None:
    files = (arguments.source, arguments.target)
    if not any(path.is_fifo() for path in files):  # A pipe can be read only once.
        for _ in read_aligned(*files, arguments.encoding):
            pass  # A fault in the files is reported before any work is done.
    translator = options.open_translator(arguments)
    for line, pair in enumerate(read_aligned(*files, arguments.encoding), 1):
        try:
            (log_prob,) = translator.score([pair.source], [pair.target])
        except DragomanError as error:
            raise DragomanError(f"{arguments.source} and {arguments.target}, line {line}: {error}") from error
        print(f"{log_prob:.4f}")
