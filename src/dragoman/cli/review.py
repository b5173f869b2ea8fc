"""`dragoman review`."""

import argparse
from pathlib import Path

from dragoman.cli.actions import add_target_option
from dragoman.cli.messages import summarise
from dragoman.errors import LOGGER, DragomanError
from dragoman.progress import counted
from dragoman.workflows.review.run import export_review, import_review


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=["export", "import"], help="write what needs a look, or take the answers back")
    add("file", type=Path, metavar="FILE", help="an .xlf file for translators' tools, or an .xlsx workbook")
    add_target_option(parser, "a language to export (default: all)", dest="to", action="append", default=[])


def run(arguments: argparse.Namespace) -> None:
    if arguments.action == "export":
        count = export_review(arguments.file, to=arguments.to)
        summarise(f"{counted(count, 'row')} to review in {arguments.file}.")
        return
    if arguments.to:
        raise DragomanError("An import takes all the languages of its file. Leave out --to.")
    result = import_review(arguments.file)
    for reason in result.rejected:
        LOGGER.error(f"{arguments.file}, {reason}.")
    summarise(f"{counted(result.corrected, 'passage')} corrected, {result.approved:,} approved.")
    if result.rejected:
        raise DragomanError(f"{counted(len(result.rejected), 'row')} could not be applied. The rest went in.")
