"""Dragoman at its defaults against CTranslate2 int8 at its best setting for each row.

    python benchmarks/translation.py newstest2014.en newstest2014.de

Every run has a process of its own, and the two systems take turns, so that a noisy machine weighs on both.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import sacrebleu

from dragoman.files.lines import read_lines
from dragoman.model_store.directions import choose_direction
from dragoman.model_store.locate import locate

ROWS = ("file-4", "file-1", "single-4", "single-1", "memory", "start", "float32")
TRIAL_LINES = 256
SINGLE_LINES = 60


@dataclass(frozen=True)
class Run:
    seconds: float
    start_seconds: float
    megabytes: float
    output: list[str]
    tokens: int

    @property
    def speed(self) -> float:
        return self.tokens / self.seconds


class Bench:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.lines = list(read_lines(arguments.source))[:: arguments.every]
        self.references = list(read_lines(arguments.reference))[:: arguments.every]
        self.folder = locate(arguments.model)
        self.request = {
            "model": arguments.model,
            "target": arguments.to,
            "threads": arguments.threads,
            "prompt": choose_direction(self.folder, None, arguments.to).prompt.strip() + " ",
            "pieces": str(next(self.folder.path.glob("[sv]*.spm"))),
            "converted": str(self.convert(arguments.peer_folder)),
            "length_limit": arguments.peer_length_limit,
        }
        self.run("dragoman", {}, 1, [])  # Packs and calibrates, which happens once in a model's life.

    def convert(self, place: Path) -> Path:
        if not (place / "model.bin").exists():
            from ctranslate2.converters import TransformersConverter

            import dragoman

            with tempfile.TemporaryDirectory() as scratch:
                original = self.arguments.model
                if not self.folder.config.imported_from:
                    original = f"{scratch}/exported"
                    dragoman.export(self.arguments.model, original)
                TransformersConverter(original).convert(str(place), quantization="int8", force=True)
        return place

    def run(
        self, system: str, setting: dict, beam: int, lines: list[str], one_at_a_time: bool = False
    ) -> Run:
        request = {
            "system": system,
            "setting": setting,
            "beam": beam,
            "lines": lines,
            "one_at_a_time": one_at_a_time,
        }
        began = time.time()
        command = [sys.executable, Path(__file__).with_name("translation_worker.py")]
        answer = json.loads(
            subprocess.check_output(command, input=json.dumps(self.request | request).encode())
        )
        tokens = sum(len(self.folder.vocabulary.encode_target(line)) + 1 for line in answer["output"])
        return Run(answer["seconds"], answer["ready"] - began, answer["megabytes"], answer["output"], tokens)

    def sample(self, count: int) -> list[str]:
        return self.lines[:: max(1, len(self.lines) // count)][:count]

    def bleu(self, run: Run) -> str:
        return f"{sacrebleu.corpus_bleu(run.output, [self.references]).score:.2f}"

    def best_peer_setting(self, beam: int, single: bool) -> dict:
        threads = self.arguments.threads
        if single:
            trial = self.sample(SINGLE_LINES // 6)
            settings = [{"streams": 1, "threads": count, "batch": 1} for count in sorted({1, threads})]
        else:
            # The peer sorts a file by length, so lines of like length pad its batches as a whole file would.
            trial = sorted(self.lines, key=len)[max(0, len(self.lines) - TRIAL_LINES) // 2 :][:TRIAL_LINES]
            batches = self.arguments.peer_batches
            settings = [{"streams": threads, "batch": batch} for batch in batches]
            settings += [{"streams": 1, "batch": batches[len(batches) // 2]}] * (len(batches) > 1)
        if len(settings) == 1:
            return settings[0]
        speeds = [self.run("ctranslate2", setting, beam, trial, single).speed for setting in settings]
        print(f"peer trials: {list(zip(settings, map(round, speeds), strict=True))}", file=sys.stderr)
        return settings[speeds.index(max(speeds))]

    def speed(self, beam: int, single: bool) -> None:
        setting = self.best_peer_setting(beam, single)
        lines = self.sample(SINGLE_LINES) if single else self.lines
        rounds = [
            (
                self.run("dragoman", {}, beam, lines, single),
                self.run("ctranslate2", setting, beam, lines, single),
            )
            for _ in range(self.arguments.rounds)
        ]
        ratios = [ours.speed / theirs.speed for ours, theirs in rounds]
        ours, theirs = rounds[ratios.index(statistics.median_low(ratios))]
        work = f"{'one at a time' if single else 'a file'}, beam {beam}"
        note = f"{ours.speed / theirs.speed:.2f}× ({min(ratios):.2f} to {max(ratios):.2f}); {setting}"
        show(f"{work}: tokens/s", f"{ours.speed:.0f}", f"{theirs.speed:.0f}", note)
        if not single:
            show(f"{work}: BLEU", self.bleu(ours), self.bleu(theirs))

    def memory(self) -> None:
        ours = self.run("dragoman", {}, 4, self.lines).megabytes
        for streams in sorted({1, self.arguments.threads}):
            theirs = self.run("ctranslate2", {"streams": streams, "batch": 16}, 4, self.lines).megabytes
            show(
                f"peak MB, peer at batch 16 and {streams} streams",
                f"{ours:.0f}",
                f"{theirs:.0f}",
                f"{ours / theirs:.2f}×",
            )

    def start(self) -> None:
        peer = {"streams": 1, "batch": 1}
        rounds = [(self.run("dragoman", {}, 4, []), self.run("ctranslate2", peer, 4, [])) for _ in range(9)]
        ours, theirs = (
            statistics.median(run.start_seconds for run in runs) for runs in zip(*rounds, strict=True)
        )
        show("start to first translation: seconds", f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}×")

    def float32(self) -> None:
        show(
            "float32, beam 4: BLEU", self.bleu(self.run("dragoman", {"precision": "float32"}, 4, self.lines))
        )


def show(work: str, ours: str, theirs: str = "", note: str = "") -> None:
    print(f"| {work} | {ours} | {theirs} | {note} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path)
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--to", default="de")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--every", type=int, default=1, help="use every n-th line")
    parser.add_argument("--rounds", type=int, default=1, help="report the round with the median ratio")
    parser.add_argument("--rows", nargs="*", choices=ROWS, default=ROWS)
    parser.add_argument("--peer-batches", type=int, nargs="+", default=[16, 32, 64, 128])
    parser.add_argument("--peer-length-limit", type=int, default=256)
    parser.add_argument("--peer-folder", type=Path, help="keep CTranslate2's conversion here between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        arguments.peer_folder = arguments.peer_folder or Path(scratch) / "peer"
        bench = Bench(arguments)
        print("| work | Dragoman | CTranslate2 | ratio |\n|---|---|---|---|")
        for row in arguments.rows:
            kind, _, beam = row.partition("-")
            bench.speed(int(beam), kind == "single") if beam else getattr(bench, kind)()


if __name__ == "__main__":
    main()
