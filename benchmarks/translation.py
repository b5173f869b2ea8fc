"""Dragoman at its defaults against a peer at its best setting for each row: CTranslate2 int8, or Bergamot.

    python benchmarks/translation.py newstest2014.en newstest2014.de
    python benchmarks/translation.py newstest2014.en --model firefox:en-pt --to pt \\
        --bergamot PYTHON SCRIPT FILES

Every run has a process of its own, and the two systems take turns, so that a noisy machine weighs on both.

Bergamot's bindings need a Python of their own. SCRIPT is run by it as `SCRIPT FILES SOURCE OUTPUT WORKERS
BATCH_WORDS`, where FILES is the folder of the model as its makers publish it. It translates SOURCE into
OUTPUT, then its first 100 lines one at a time, and prints a JSON object with `file_seconds`,
`first_100_one_at_a_time_seconds` and `peak_mb`.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import sacrebleu

import dragoman
from dragoman.files.lines import read_lines
from dragoman.model_store.directions import choose_direction
from dragoman.model_store.folder import ModelFolder
from dragoman.model_store.locate import locate

ROWS = ("file-4", "file-1", "single-4", "single-1", "memory", "start", "float32", "gil")
BERGAMOT_ROWS = ("file-1", "single-1", "memory", "gil")
TRIAL_LINES = 256
SINGLE_LINES = 100


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: list[str]
    start_seconds: float = 0
    python_seconds: float = 0


def run_worker(request: dict) -> Run:
    began = time.time()
    command = [sys.executable, Path(__file__).with_name("translation_worker.py")]
    answer = json.loads(subprocess.check_output(command, input=json.dumps(request).encode()))
    return Run(start_seconds=answer.pop("ready") - began, **answer)


def spread(lines: list[str], count: int | None) -> list[str]:
    """So many of the lines, evenly spaced."""
    return lines[:: max(1, len(lines) // count)][:count] if count else lines


class CTranslate2:
    name = "CTranslate2"
    memory_beam = 4

    def __init__(self, arguments: argparse.Namespace, folder: ModelFolder) -> None:
        self.threads, self.batches = arguments.threads, arguments.peer_batches or [16, 32, 64, 128]
        if not (arguments.peer_folder / "model.bin").exists():
            from ctranslate2.converters import TransformersConverter

            with tempfile.TemporaryDirectory() as scratch:
                original = arguments.model
                if not folder.config.imported_from:
                    original = f"{scratch}/exported"
                    dragoman.export(arguments.model, original)
                TransformersConverter(original).convert(
                    str(arguments.peer_folder), quantization="int8", force=True
                )
        self.request = {
            "system": "ctranslate2",
            "threads": arguments.threads,
            "prompt": choose_direction(folder, None, arguments.to).prompt.strip() + " ",
            "pieces": str(next(folder.path.glob("[sv]*.spm"))),
            "converted": str(arguments.peer_folder),
            "length_limit": arguments.peer_length_limit,
        }

    def run(self, setting: dict, beam: int, lines: list[str], single: bool = False) -> Run:
        return run_worker(self.request | {"setting": setting, "beam": beam, "lines": lines, "single": single})

    def trials(self, lines: list[str], single: bool) -> tuple[list[str], list[dict]]:
        """The settings worth trying, and the lines to try them on."""
        if single:
            settings = [{"streams": 1, "threads": count, "batch": 1} for count in sorted({1, self.threads})]
            return spread(lines, 10), settings
        settings = [{"streams": self.threads, "batch": batch} for batch in self.batches]
        settings += [{"streams": 1, "batch": self.batches[len(self.batches) // 2]}] * (len(self.batches) > 1)
        # It sorts a file by length, so lines of like length pad its batches as a whole file would.
        return sorted(lines, key=len)[max(0, len(lines) - TRIAL_LINES) // 2 :][:TRIAL_LINES], settings

    def memory_settings(self) -> list[dict]:
        return [{"streams": streams, "batch": 16} for streams in sorted({1, self.threads})]


class Bergamot:
    """It searches greedily, whatever the beam."""

    name = "Bergamot"
    memory_beam = 1

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.command = arguments.bergamot
        self.threads, self.batches = arguments.threads, arguments.peer_batches or [256, 512, 1024, 2048]

    def run(self, setting: dict, beam: int, lines: list[str], single: bool = False) -> Run:
        with tempfile.TemporaryDirectory() as scratch:
            source, output = Path(scratch, "source"), Path(scratch, "output")
            source.write_text("\n".join(lines), "utf-8")
            command = [*self.command, source, output, str(setting["workers"]), str(setting["words"])]
            answer = json.loads(subprocess.check_output(command))
            seconds = answer["first_100_one_at_a_time_seconds" if single else "file_seconds"]
            return Run(seconds, answer["peak_mb"], list(read_lines(output)))

    def trials(self, lines: list[str], single: bool) -> tuple[list[str], list[dict]]:
        if single:
            return lines, [{"workers": workers, "words": 1024} for workers in sorted({1, self.threads})]
        return spread(lines, 1000), [{"workers": self.threads, "words": words} for words in self.batches]

    def memory_settings(self) -> list[dict]:
        return [{"workers": self.threads, "words": 1024}]


class Bench:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.rounds = arguments.rounds
        self.lines = spread(list(read_lines(arguments.source)), arguments.lines)
        self.references = arguments.reference and spread(
            list(read_lines(arguments.reference)), arguments.lines
        )
        self.folder = locate(arguments.model)
        self.peer = Bergamot(arguments) if arguments.bergamot else CTranslate2(arguments, self.folder)
        self.request = {
            "system": "dragoman",
            "model": arguments.model,
            "target": arguments.to,
            "threads": arguments.threads,
        }
        self.ours(1, [])  # Packs and calibrates, which happens once in a model's life.

    def ours(self, beam: int, lines: list[str], single: bool = False, **setting: str) -> Run:
        return run_worker(self.request | {"setting": setting, "beam": beam, "lines": lines, "single": single})

    def speed_of(self, run: Run) -> float:
        """Target tokens a second, so that a system gains nothing by writing less."""
        return sum(len(self.folder.vocabulary.encode_target(line)) + 1 for line in run.output) / run.seconds

    def bleu(self, run: Run) -> str:
        return f"{sacrebleu.corpus_bleu(run.output, [self.references]).score:.2f}"

    def best_peer_setting(self, beam: int, lines: list[str], single: bool) -> dict:
        trial, settings = self.peer.trials(lines, single)
        if len(settings) == 1:
            return settings[0]
        speeds = [self.speed_of(self.peer.run(setting, beam, trial, single)) for setting in settings]
        print(f"peer trials: {list(zip(settings, map(round, speeds), strict=True))}", file=sys.stderr)
        return settings[speeds.index(max(speeds))]

    def speed(self, beam: int, single: bool) -> None:
        lines = spread(self.lines, SINGLE_LINES) if single else self.lines
        setting = self.best_peer_setting(beam, lines, single)
        rounds = [
            (self.ours(beam, lines, single), self.peer.run(setting, beam, lines, single))
            for _ in range(self.rounds)
        ]
        ratios = [self.speed_of(ours) / self.speed_of(theirs) for ours, theirs in rounds]
        median = statistics.median_low(ratios)
        runs = rounds[ratios.index(median)]
        work = f"{'one at a time' if single else 'a file'}, beam {beam}"
        note = f"{median:.2f}× ({min(ratios):.2f} to {max(ratios):.2f}); {setting}"
        show(f"{work}: tokens/s", *(f"{self.speed_of(run):.0f}" for run in runs), note)
        if single:
            show(f"{work}: ms a line", *(f"{1000 * run.seconds / len(lines):.2f}" for run in runs))
        elif self.references:
            show(f"{work}: BLEU", *map(self.bleu, runs))

    def memory(self) -> None:
        beam = self.peer.memory_beam
        for setting in self.peer.memory_settings():
            ours, theirs = self.medians(
                "megabytes",
                self.rounds,
                partial(self.ours, beam, self.lines),
                partial(self.peer.run, setting, beam, self.lines),
            )
            show(f"peak MB, beam {beam}", f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}×; {setting}")

    def start(self) -> None:
        peer = partial(self.peer.run, {"streams": 1, "batch": 1}, 4, [])
        ours, theirs = self.medians("start_seconds", 9, partial(self.ours, 4, []), peer)
        show("start to first translation: seconds", f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}×")

    def gil(self) -> None:
        (seconds,) = self.medians("python_seconds", self.rounds, partial(self.ours, 1, self.lines))
        show("a file, beam 1: µs that a line holds the GIL", f"{1e6 * seconds / len(self.lines):.0f}")

    def float32(self) -> None:
        if self.references:
            show("float32, beam 4: BLEU", self.bleu(self.ours(4, self.lines, precision="float32")))

    def medians(self, figure: str, rounds: int, *systems: Callable[[], Run]) -> list[float]:
        figures = [[getattr(run(), figure) for run in systems] for _ in range(rounds)]
        return [statistics.median(column) for column in zip(*figures, strict=True)]


def show(work: str, ours: str, theirs: str = "", note: str = "") -> None:
    print(f"| {work} | {ours} | {theirs} | {note} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path, nargs="?", help="for BLEU")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--to", default="de")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--lines", type=int, help="use this many, evenly spaced")
    parser.add_argument("--rounds", type=int, default=3, help="report the median of this many")
    parser.add_argument("--rows", nargs="+", choices=ROWS)
    parser.add_argument("--bergamot", nargs=3, metavar=("PYTHON", "SCRIPT", "FILES"), help="make it the peer")
    parser.add_argument("--peer-batches", type=int, nargs="+", help="sentences; for Bergamot, words")
    parser.add_argument("--peer-length-limit", type=int, default=256)
    parser.add_argument("--peer-folder", type=Path, help="keep CTranslate2's conversion here between runs")
    arguments = parser.parse_args()
    possible = BERGAMOT_ROWS if arguments.bergamot else ROWS
    if not set(arguments.rows or ()) <= set(possible):
        parser.error(f"against Bergamot the rows are {', '.join(possible)}")
    with tempfile.TemporaryDirectory() as scratch:
        arguments.peer_folder = arguments.peer_folder or Path(scratch) / "peer"
        bench = Bench(arguments)
        print(f"| work | Dragoman | {bench.peer.name} | ratio |\n|---|---|---|---|")
        for row in arguments.rows or possible:
            kind, _, beam = row.partition("-")
            bench.speed(int(beam), kind == "single") if beam else getattr(bench, kind)()


if __name__ == "__main__":
    main()
