"""`dragoman bulk`."""

import argparse
import time

from dragoman.cli import options
from dragoman.cli.actions import add_encoding_option, named_path
from dragoman.cli.messages import summarise
from dragoman.errors import notify
from dragoman.pipeline.detection.detecting_session import session_for
from dragoman.pipeline.open_routes import OpenRoutes
from dragoman.progress import counted
from dragoman.workflows.bulk.job import DEFAULT_COLUMN, BulkJob, ShardResult, find_shards


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        nargs="+",
        type=named_path,
        metavar="INPUT",
        help="text, JSON Lines or Parquet files, or folders",
    )
    group = parser.add_argument_group("files")
    group.add_argument(
        "--out", type=named_path, required=True, metavar="DIR", help="the folder for the outputs"
    )
    group.add_argument(
        "--column",
        default=DEFAULT_COLUMN,
        metavar="NAME",
        help="the field to translate (default: %(default)s)",
    )
    group.add_argument(
        "--output-column", metavar="NAME", help="add the translation as this field, and keep the source"
    )
    add_encoding_option(group)
    group.add_argument(
        "--overwrite", action="store_true", help="replace outputs that were edited or have other settings"
    )
    parser.add_argument("--ray", metavar="ADDRESS", help="use a running Ray cluster: HOST:PORT, or auto")
    options.add_model_options(parser)
    options.add_search_options(parser)


def run(arguments: argparse.Namespace) -> int:
    shards = find_shards(arguments.inputs, arguments.out)
    job = BulkJob(shards, arguments.column, arguments.output_column, arguments.encoding, arguments.overwrite)
    routes = OpenRoutes(options.settings(arguments))
    session = session_for(routes, routes.settings, job.sample, has_rows=True)
    started, done = time.monotonic(), 0

    def show(shard: ShardResult) -> None:
        nonlocal done
        done += 1
        if not shard.skipped:
            notify(f"[{done}/{len(shards)}] {shard.output}: {counted(shard.rows, 'row')}")

    results = job.run(session, arguments.ray, show).shards
    new = [shard for shard in results if not shard.skipped]
    words, seconds = sum(shard.words for shard in new), time.monotonic() - started
    summarise(
        f"Shards: {len(new):,} translated, {len(results) - len(new):,} already done. "
        f"{words:,} words in {seconds:,.1f} s."
    )
    if warnings := sum(shard.warnings for shard in results):
        summarise(f"Warnings: {warnings:,}, listed in {shards[0].warnings_folder}.")
    return sum(shard.warnings for shard in results if shard.skipped)
