"""`dragoman sync`."""

import argparse
import dataclasses
import sys
from typing import get_args

from dragoman.cli import options
from dragoman.cli.actions import Once, add_source_option, add_target_option
from dragoman.cli.messages import summarise
from dragoman.errors import LOGGER, DragomanError
from dragoman.progress import counted, progress_bar
from dragoman.workflows.sync.merging.merge import Redo
from dragoman.workflows.sync.result import SyncResult
from dragoman.workflows.sync.run import SyncJob


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", nargs="?", metavar="SOURCE", help="a file or a folder (default: what dragoman.toml lists)")
    add("target", nargs="?", metavar="TARGET", help="the path of its translation, with {lang} in it")
    add_target_option(parser, "a target language; may be repeated", dest="to", action="append", default=[])
    add_source_option(parser, "the source language, such as en; auto detects it")
    add("--model", action=Once, metavar="M", help="a model (default: chosen by the languages)")
    add("--check", action="store_true", help="change nothing, and fail if a target is out of date or broken")
    add("--dry-run", action="store_true", help="change nothing, and show what would be done")
    add(
        "--redo",
        choices=get_args(Redo),
        help="translate again what the machine wrote, or what is marked fuzzy",
    )
    add("--accept", action="append", default=[], metavar="FILE", help="take this target as up to date")
    options.add_document_options(parser)
    options.add_engine_options(parser)
    options.add_search_options(parser)


def run(arguments: argparse.Namespace) -> None:
    job = SyncJob(**{field.name: getattr(arguments, field.name) for field in dataclasses.fields(SyncJob)})
    with progress_bar("Files") as progress:
        result = job.run(options.settings(arguments), progress)
    for name in () if job.dry_run else result.stale:
        print(f"stale: {name}", flush=True)
    for change in result.changes:  # To a check they are the reasons for its error.
        print(change, file=sys.stdout if job.dry_run else sys.stderr)
    for reason in dict.fromkeys(line for reasons in result.failed.values() for line in reasons.split("\n")):
        LOGGER.error(reason)
    summarise(_summary(result))
    if result.failed:
        raise DragomanError(f"{counted(len(result.failed), 'target')} could not be brought up to date.")
    if result.stale and job.check:
        raise DragomanError("Not all targets are up to date. Run the same command without --check.")


def _summary(result: SyncResult) -> str:
    names = "written", "copied", "removed", "unchanged", "stale", "failed"
    counts = ", ".join(f"{len(files):,} {name}" for name in names if (files := getattr(result, name)))
    summary = f"Files: {counts}. {counted(result.translated, 'passage')} translated."
    return summary + (f" {counted(result.displaced, 'correction')} set aside." if result.displaced else "")
