"""What a bulk job costs, in source words for each second of one core.

    python benchmarks/bulk.py newstest2014.en --model firefox:en-pt

A worker's speed is that of a whole job on one thread. The command's own speed is that of a job whose workers
take no time: it checks, reads, sends, receives and writes. Ray's transport is left out.
"""

import argparse
import json
import pickle
import tempfile
import time
import warnings
from pathlib import Path
from unittest import mock

import pyarrow.parquet

from dragoman import DragomanWarning, Translator, bulk
from dragoman.files.lines import read_lines
from dragoman.workflows.bulk.workers import Row, _batches

REPEATS = 50


def echo(_, texts):
    for batch in _batches(texts):
        pickle.dumps(batch)
        yield from pickle.loads(pickle.dumps([Row(text, 0, ()) for text in batch]))


def measure(name: str, translator: Translator, shard: Path, words: int) -> None:
    with tempfile.TemporaryDirectory() as out:
        started = time.process_time()
        bulk(translator, shard, out)
        print(f"{name:<28}{words / (time.process_time() - started):>12,.0f} words a core-second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("--model", default="firefox:en-pt")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", DragomanWarning)
    lines = list(read_lines(arguments.source))
    words = sum(len(line.split()) for line in lines)
    translator = Translator(arguments.model, threads=1)
    translator.translate("Good morning.")
    measure("a worker", translator, arguments.source, words)

    rows = [{"id": number, "text": line} for number, line in enumerate(lines * REPEATS)]
    with (
        tempfile.TemporaryDirectory() as name,
        mock.patch("dragoman.workflows.bulk.job.translate_here", echo),
    ):
        folder = Path(name)
        (folder / "a.txt").write_text("".join(row["text"] + "\n" for row in rows), "utf-8")
        (folder / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), folder / "a.parquet")
        for shard in sorted(folder.iterdir()):
            measure(f"the command, {shard.suffix}", translator, shard, words * REPEATS)


if __name__ == "__main__":
    main()
