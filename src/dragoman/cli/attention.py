"""`dragoman attention`."""

import argparse
from pathlib import Path

from dragoman.attention_view.view import attend
from dragoman.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("text", metavar="TEXT", help="the sentence to translate")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="PAGE.html", help="the page to write"
    )
    parser.add_argument(
        "--beam", type=int, metavar="N", help="beam width; 1 is greedy (default: the model's)"
    )
    options.add_model_options(parser)


def run(arguments: argparse.Namespace) -> None:
    view = attend(options.open_translator(arguments), arguments.text, beam=arguments.beam)
    view.save(arguments.output)
    print(view.translation)
