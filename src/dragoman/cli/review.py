"""`dragoman review`."""

import argparse
import sys
from pathlib import Path

from dragoman.errors import DragomanError
from dragoman.progress import counted
from dragoman.workflows.review.run import export_review, import_review


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=["export", "import"], help="write what needs a look, or take the answers back")
    add("file", type=Path, metavar="FILE", help="an .xlf file for translators' tools, or an .xlsx workbook")
    add("--to", action="append", default=[], metavar="L", help="a language to export (default: all)")


def run(arguments: argparse.Namespace) -> None:
    if arguments.action == "export":
        count = export_review(arguments.file, to=arguments.to)
        print(f"{counted(count, 'row')} to review in {arguments.file}.")
        return
    if arguments.to:
        raise DragomanError("An import takes all the languages of its file. Leave out --to.")
    result = import_review(arguments.file)
    for reason in result.rejected:
        print(f"error: {arguments.file}, {reason}.", file=sys.stderr)
    print(f"{counted(result.corrected, 'passage')} corrected, {result.approved:,} approved.", flush=True)
    if result.rejected:
        raise DragomanError(f"{counted(len(result.rejected), 'row')} could not be applied. The rest went in.")
