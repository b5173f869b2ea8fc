"""What a bulk job costs, in source words for each second of one core.

    python benchmarks/bulk.py data/wmt14/newstest2013.en-de.en

The first row is a whole job. In the others a few lines are repeated, and a job translates a line only once.
So they show all but the model: checking, reading, looking up and writing. A command that feeds a Ray
cluster does no more than that, apart from Ray's own transport.
"""

import json
import tempfile
import time
from pathlib import Path

import harness
import pyarrow.parquet
from chosen_model import ChosenModel

from dragoman import Translator, bulk

REPEATED_LINES = 10
ROWS_PER_LINE = 50


def write_shards(folder: Path, lines: list[str]) -> list[Path]:
    folder.mkdir()
    rows = [{"id": number, "text": line} for number, line in enumerate(lines)]
    harness.write_lines(folder / "a.txt", lines)
    harness.write_lines(folder / "a.jsonl", map(json.dumps, rows))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), folder / "a.parquet")
    return sorted(folder.iterdir())


def processor_seconds(translator: Translator, shard: Path) -> float:
    with tempfile.TemporaryDirectory() as out:
        started = time.process_time()
        bulk(translator, shard, out)
        return time.process_time() - started


def main() -> None:
    parser = harness.make_parser(__doc__, harness.FIREFOX, threads=1)
    harness.add_source(parser)
    arguments = parser.parse_args()
    translator = ChosenModel.of(arguments).translator()
    lines = harness.read_lines(arguments.source, arguments.lines)
    few = harness.spread(lines, REPEATED_LINES)
    repeated = few * (len(lines) * ROWS_PER_LINE // len(few))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        processor_seconds(
            translator, harness.write_lines(folder / "first.txt", few)
        )  # Imports what it needs.
        harness.print_header("work", "words a core-second")
        seconds = processor_seconds(translator, harness.write_lines(folder / "whole.txt", lines))
        harness.print_row("a whole job", f"{harness.count_words(lines) / seconds:,.0f}")
        for shard in write_shards(folder / "repeated", repeated):
            speed = harness.count_words(repeated) / processor_seconds(translator, shard)
            harness.print_row(f"all but the model, {shard.suffix}", f"{speed:,.0f}")


if __name__ == "__main__":
    main()
