"""Dragoman at its defaults against a peer at its best setting for each row.

    python benchmarks/translation.py data/wmt14/newstest2014.en-de.{en,de} --lines 300
    python benchmarks/translation.py data/wmt14/newstest2014.en-de.en --model firefox:en-pt \\
        --bergamot .venv-bergamot/bin/python data/bergamot/models/en-pt/exported
    python benchmarks/translation.py data/wmt14/newstest2014.en-de.en --dragoman ../before/.venv/bin/python

The peer is CTranslate2 in int8, Bergamot, or another installation of Dragoman. Every run has a process of its
own, and the two systems take turns, so that a noisy machine weighs on both.
"""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import harness
import sacrebleu
import sentencepiece
from chosen_model import ChosenModel
from translation_systems import Bergamot, CTranslate2, Dragoman, Run, System

ROWS = ("file-4", "file-1", "single-4", "single-1", "memory", "start", "command", "float32", "gil")
SINGLE_LINES = 100


class Rivals:
    def __init__(self, model: ChosenModel, peer: System) -> None:
        self.pieces = sentencepiece.SentencePieceProcessor(str(model.vocabulary("target")))
        self.ours, self.peer = Dragoman(model), peer

    def speed_of(self, run: Run) -> float:
        """Target tokens a second, so that a system gains nothing by writing less."""
        return sum(len(ids) + 1 for ids in self.pieces.encode(run.output)) / run.seconds

    def best_peer_setting(self, beam: int, lines: list[str], single: bool) -> dict:
        trial, settings = self.peer.trials(lines, single)
        if len(settings) == 1:
            return settings[0]
        speeds = [self.speed_of(self.peer.run(setting, beam, trial, single)) for setting in settings]
        print(f"peer trials: {list(zip(settings, map(round, speeds), strict=True))}", file=sys.stderr)
        return settings[speeds.index(max(speeds))]

    def race(self, setting: dict, beam: int, lines: list[str], single: bool) -> tuple[Run, Run]:
        return self.ours.run({}, beam, lines, single), self.peer.run(setting, beam, lines, single)

    def ratio(self, runs: tuple[Run, Run]) -> float:
        return self.speed_of(runs[0]) / self.speed_of(runs[1])


class Bench(Rivals):
    def __init__(self, arguments: argparse.Namespace, model: ChosenModel, peer: System) -> None:
        super().__init__(model, peer)
        self.rounds, self.starts, self.model = arguments.rounds, arguments.starts, model
        self.lines = harness.read_lines(arguments.source, arguments.lines)
        self.references = arguments.reference and harness.read_lines(arguments.reference, arguments.lines)

    def rows(self) -> dict[str, Callable[[], None]]:
        """Those that this peer allows."""
        rows = {"memory": self.memory, "start": self.start, "gil": self.gil}
        for beam in self.peer.beams:
            rows[f"file-{beam}"] = partial(self.speed, beam, single=False)
            rows[f"single-{beam}"] = partial(self.speed, beam, single=True)
        if isinstance(self.peer, Dragoman):
            rows["command"] = self.command
        if self.references:
            rows["float32"] = self.float32
        return {name: rows[name] for name in ROWS if name in rows}

    def bleu(self, run: Run) -> str:
        return f"{sacrebleu.corpus_bleu(run.output, [self.references]).score:.2f}"

    def speed(self, beam: int, single: bool) -> None:
        lines = harness.spread(self.lines, SINGLE_LINES) if single else self.lines
        setting = self.best_peer_setting(beam, lines, single)
        rounds = [self.race(setting, beam, lines, single) for _ in range(self.rounds)]
        ratios = list(map(self.ratio, rounds))
        median = statistics.median_low(ratios)
        runs = rounds[ratios.index(median)]
        work = f"{'one at a time' if single else 'a file'}, beam {beam}"
        ratio = f"{median:.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"
        show(f"{work}: tokens/s", *(f"{self.speed_of(run):.0f}" for run in runs), ratio, setting)
        if single:
            show(f"{work}: ms a line", *(f"{1000 * run.seconds / len(lines):.2f}" for run in runs))
        elif self.references:
            show(f"{work}: BLEU", *map(self.bleu, runs))

    def memory(self) -> None:
        beam = self.peer.beams[0]
        for setting in self.peer.memory_settings():
            ours, theirs = self.medians("megabytes", self.rounds, setting, self.lines)
            show(f"peak MB, beam {beam}", f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}×", setting)

    def start(self) -> None:
        setting = self.peer.memory_settings()[0]
        ours, theirs = self.medians("start_seconds", self.starts, setting, [])
        ratio = f"{ours / theirs:.2f}×"
        show("start to first translation: seconds", f"{ours:.2f}", f"{theirs:.2f}", ratio, setting)

    def medians(self, figure: str, rounds: int, setting: dict, lines: list[str]) -> list[float]:
        beam = self.peer.beams[0]
        runs = [(self.ours.run({}, beam, lines), self.peer.run(setting, beam, lines)) for _ in range(rounds)]
        return [statistics.median(getattr(run, figure) for run in side) for side in zip(*runs, strict=True)]

    def command(self) -> None:
        words = ["-m", "dragoman", "translate", *self.model.flags, "Good morning."]
        rounds = [
            [harness.run_command(system.python, *words).seconds for system in (self.ours, self.peer)]
            for _ in range(self.starts)
        ]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        show("the command, one sentence: seconds", f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}×")

    def gil(self) -> None:
        """An upper bound: a constrained search computes on one of Python's threads, without the GIL."""
        systems = [system for system in (self.ours, self.peer) if isinstance(system, Dragoman)]
        rounds = [
            [system.run({}, 1, self.lines).python_seconds for system in systems] for _ in range(self.rounds)
        ]
        medians = map(statistics.median, zip(*rounds, strict=True))
        cells = (f"{1e6 * seconds / len(self.lines):.0f}" for seconds in medians)
        show("a file, beam 1: most µs that a line holds the GIL", *cells)

    def float32(self) -> None:
        beam = self.peer.beams[0]
        show(
            f"float32, beam {beam}: BLEU",
            self.bleu(self.ours.run({"precision": "float32"}, beam, self.lines)),
        )


def show(work: str, ours: str, theirs: str = "", ratio: str = "", setting: dict | None = None) -> None:
    harness.print_row(work, ours, theirs, ratio, ", ".join(f"{k} {v}" for k, v in (setting or {}).items()))


def open_peer(arguments: argparse.Namespace, model: ChosenModel, folder: Path) -> System:
    folder.mkdir(parents=True, exist_ok=True)
    if arguments.dragoman:
        return Dragoman(model, arguments.dragoman, "the other Dragoman")
    if arguments.bergamot:
        python, published = arguments.bergamot
        return Bergamot(python, Path(published), model.threads, folder, arguments.peer_batches)
    return CTranslate2(model, folder, arguments.peer_batches, arguments.peer_length_limit)


def main() -> None:
    parser = harness.make_parser(__doc__, harness.T5)
    harness.add_source(parser)
    parser.add_argument("reference", type=Path, nargs="?", help="for BLEU")
    parser.add_argument("--rounds", type=int, default=3, help="report the median of this many")
    parser.add_argument("--starts", type=int, default=9, help="the same, for start-up")
    parser.add_argument("--rows", nargs="+", choices=ROWS)
    peers = parser.add_mutually_exclusive_group()
    peers.add_argument("--bergamot", nargs=2, metavar=("PYTHON", "FILES"), help="and its copy of the model")
    peers.add_argument("--dragoman", metavar="PYTHON", help="of the other installation")
    parser.add_argument("--peer-batches", type=int, nargs="+", help="sentences; for Bergamot, words")
    parser.add_argument("--peer-length-limit", type=int, default=256)
    parser.add_argument("--peer-folder", type=Path, help="keep CTranslate2's conversion here between runs")
    arguments = parser.parse_args()
    model = ChosenModel.of(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        peer = open_peer(arguments, model, arguments.peer_folder or Path(scratch))
        rows = Bench(arguments, model, peer).rows()
        if not set(arguments.rows or ()) <= set(rows):
            parser.error(f"with {peer.name} and these files, the rows are {', '.join(rows)}")
        harness.print_header("work", "Dragoman", peer.name, "ratio", "the peer's setting")
        for name in arguments.rows or rows:
            rows[name]()


if __name__ == "__main__":
    main()
