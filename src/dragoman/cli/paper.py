"""`dragoman paper`."""

import argparse
from pathlib import Path

from dragoman.cli import options
from dragoman.cli.actions import add_threads_option
from dragoman.errors import notify
from dragoman.paper_page.page import draw_paper


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text", nargs="?", metavar="TEXT", help="the sentence to follow (default: one from the paper)"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for index.html")
    add_threads_option(parser)
    options.add_model_choice(parser)


def run(arguments: argparse.Namespace) -> None:
    page = draw_paper(
        arguments.text,
        model=arguments.model,
        source=arguments.source_language,
        target=arguments.target_language,
        threads=arguments.threads,
        out=arguments.out,
    )
    print(page.translation)
    notify(f"Open {arguments.out / 'index.html'} in a browser.")
