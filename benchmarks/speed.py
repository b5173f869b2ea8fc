"""The whole table of speeds, on a small input and a large one. Every figure is a ratio within one round.

    python benchmarks/speed.py data/wmt14/newstest2014.en-de.en --parts interfaces commands calls threads
    python benchmarks/speed.py data/wmt14/newstest2014.en-de.en --bergamot .venv-bergamot/bin/python \\
        data/bergamot/models/en-pt/exported

`interfaces` runs each feature through the command, `sync`, `bulk`, Python and the server on one thread, and
compares its processor time with plain text's. `commands` does the same for the other ways to run the command,
and `calls` for Python's. `speech` gives the processor seconds of each of --recordings through each interface.
`threads` translates single lines, alone and beside a process that spins. `peers` compares target tokens a
second with Bergamot's and CTranslate2's, as translation.py does.
"""

import argparse
import asyncio
import dataclasses
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

import harness
import interfaces
import pandas
import translation
from chosen_model import ChosenModel
from translation_systems import Bergamot, CTranslate2, Dragoman, System

PARTS = ("interfaces", "commands", "calls", "threads", "peers", "speech")
SMALL_LOOK_UP, CONCURRENT_CALLS = 50, 32
MOST_SINGLE_LINES, MOST_T5_LINES = 200, 300

Figures = dict[str, float]
"""One round's, by row."""


def commands(model: ChosenModel, lines: list[str]) -> Figures:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def seconds(*words: str) -> float:
            return harness.run_command(
                *harness.DRAGOMAN, *words, *model.flags, folder=folder
            ).processor_seconds

        harness.write_lines(folder / "a.txt", lines)
        translate = "translate", "-i", "a.txt"
        plain = seconds(*translate, "-o", "b.txt")
        found = {
            "`--beam 4`": seconds(*translate, "--beam", "4"),
            "`--json --n-best 3`": seconds(*translate, "--json", "--n-best", "3"),
            "`--sample`": seconds(*translate, "--sample"),
            "`--report`": seconds(*translate, "-o", "c.txt", "--report", "report.html"),
            "`evaluate`": seconds("evaluate", "a.txt", "b.txt"),
            "`score`": seconds("score", "a.txt", "b.txt"),
        }
    return {f"{work}: processor time, to plain text's": cost / plain for work, cost in found.items()}


def calls(model: ChosenModel, lines: list[str]) -> Figures:
    def seconds(call: Callable[..., object], *, looped: bool = True, **keywords: object) -> float:
        call(lines[0] if looped else lines[:1], **keywords)
        started = time.process_time()
        for given in harness.spread(lines, MOST_SINGLE_LINES) if looped else [lines]:
            call(given, **keywords)
        return time.process_time() - started

    async def concurrently(texts: list[str]) -> None:
        async def client(waiting: Iterator[str]) -> None:
            for text in waiting:
                await translator.atranslate(text)

        await asyncio.gather(*map(client, [iter(texts)] * CONCURRENT_CALLS))

    translator = model.translator()
    whole = partial(seconds, looped=False)
    plain = whole(translator.translate)
    found = {
        "a pandas column with gaps": whole(lambda texts: translator.translate(pandas.Series([None, *texts]))),
        "`stream`": whole(lambda texts: list(translator.stream(texts))),
        f"`atranslate`, {CONCURRENT_CALLS} single lines at once": whole(
            lambda texts: asyncio.run(concurrently(texts))
        ),
    }
    lists = {f"{work}: processor time, to a list's": cost / plain for work, cost in found.items()}

    few = {f"word{number}q": "term" for number in range(SMALL_LOOK_UP)}  # None is ever found.
    pickled, plain = pickle.dumps(translator), seconds(translator.translate)
    with tempfile.TemporaryDirectory() as folder:
        file = interfaces.write_pairs(Path(folder, "few.tsv"), model.target, few)
        found = {
            "passes a glossary's path": seconds(translator.translate, glossary=file),
            "passes a dict": seconds(translator.translate, glossary=few),
            "passes a memory's path": seconds(translator.translate, memory=file),
            "unpickles a `Translator`": seconds(lambda line: pickle.loads(pickled).translate(line)),
        }
    plain = (plain + seconds(translator.translate)) / 2
    return lists | {f"a loop that {work}: to a plain loop's": cost / plain for work, cost in found.items()}


@contextmanager
def spinning() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def threads(models: list[ChosenModel], lines: list[str]) -> Figures:
    found = {}
    for model in models:
        one, several = Dragoman(dataclasses.replace(model, threads=1)), Dragoman(model)
        beam = one.beams[0]
        single = harness.spread(lines, MOST_SINGLE_LINES // beam**2 + 1)
        for machine, load in (("idle cores", nullcontext), ("one core busy", spinning)):
            with load():
                alone, together = (each.run({}, beam, single, single=True).seconds for each in (one, several))
            work = f"{Path(model.name).name}, single lines on {model.threads} threads, {machine}"
            found[f"{work}: time, to one thread's"] = together / alone
    held = Dragoman(models[0]).run({}, 1, lines).python_seconds
    return found | {"µs that a line of a file holds the GIL, at most": 1e6 * held / len(lines)}


class Race:
    """One row against a peer, whose best setting is found in the first round."""

    def __init__(self, title: str, model: ChosenModel, peer: System, beam: int, most: int | None = None):
        self.title, self._beam, self._most = f"{title}: speed, to {peer.name}'s", beam, most
        self._single = "single lines" in title
        self._rivals = translation.Rivals(model, peer)
        self._settings: dict[int, dict] = {}

    def ratio(self, lines: list[str]) -> float:
        rivals, beam, lines = self._rivals, self._beam, harness.spread(lines, self._most)
        if len(lines) not in self._settings:
            self._settings[len(lines)] = rivals.best_peer_setting(beam, lines, self._single)
        return rivals.ratio(rivals.race(self._settings[len(lines)], beam, lines, self._single))


def races(arguments: argparse.Namespace, models: list[ChosenModel], folder: Path) -> Iterator[Race]:
    def bergamot(model: ChosenModel, files: Path) -> Bergamot:
        unpacked = Path(tempfile.mkdtemp(dir=folder))
        return Bergamot(arguments.bergamot[0], files, model.threads, unpacked, arguments.bergamot_words)

    firefox, *others = models
    if arguments.bergamot:
        published, stretched = Path(arguments.bergamot[1]), folder / "base-memory"
        peer = bergamot(firefox, published)
        yield Race(f"{firefox.name}, a file", firefox, peer, 1)
        yield Race(f"{firefox.name}, single lines", firefox, peer, 1, MOST_SINGLE_LINES)
        script = Path(__file__).with_name("base_memory_shaped.py")
        harness.run_command(sys.executable, script, published, "--out", stretched)
        larger = chosen(arguments, str(stretched))
        yield Race("the `base-memory` shape, a file", larger, bergamot(larger, stretched), 1)
    for model in others:
        peer = CTranslate2(model, Path(tempfile.mkdtemp(dir=folder)), arguments.peer_batches, 256)
        for beam in (4, 1):
            yield Race(f"{Path(model.name).name}, a file, beam {beam}", model, peer, beam, MOST_T5_LINES)


def chosen(arguments: argparse.Namespace, name: str) -> ChosenModel:
    return ChosenModel.of(argparse.Namespace(model=name, to=None, threads=arguments.threads))


def show(measure: Callable[[list[str]], Figures], inputs: list[list[str]], rounds: int) -> None:
    columns = [[measure(lines) for _ in range(rounds)] for lines in inputs]
    for work in columns[0][0]:
        figures = ([each[work] for each in column] for column in columns)
        cells = (f"{statistics.median(each):.3g} ({min(each):.3g} to {max(each):.3g})" for each in figures)
        harness.print_row(work, *cells)


def show_interfaces(model: ChosenModel, inputs: list[list[str]], arguments: argparse.Namespace) -> None:
    """Each cell has a median for each input."""
    columns = []
    for lines in inputs:
        with tempfile.TemporaryDirectory() as folder:
            plain, *others = interfaces.features(model, lines, Path(folder))
            features = [
                plain,
                *(each for each in others if each.title in (arguments.features or [each.title])),
            ]
            columns.append([interfaces.measure(model, lines, features) for _ in range(arguments.rounds)])

    def cell(place: tuple[str, str]) -> str:
        measured = [column for column in columns if place in column[0]]
        return ", ".join(f"{statistics.median(each[place] for each in column):.1f}" for column in measured)

    harness.print_header("feature", *interfaces.INTERFACES)
    for feature in features:
        harness.print_row(feature.title, *(cell((feature.title, name)) for name in interfaces.INTERFACES))


def show_speech(model: ChosenModel, arguments: argparse.Namespace) -> None:
    harness.print_header("processor seconds", "command", "Python", "server")
    for recording in arguments.recordings:
        rounds = [
            interfaces.transcribing(model, arguments.speech_model, recording) for _ in range(arguments.rounds)
        ]
        medians = (statistics.median(each[name] for each in rounds) for name in rounds[0])
        harness.print_row(recording.name, *(f"{seconds:.2f}" for seconds in medians))


def main() -> None:
    parser = harness.make_parser(__doc__, harness.FIREFOX)
    parser.add_argument("source", type=Path, help="English sentences, one a line")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 3000], help="in sentences")
    parser.add_argument("--rounds", type=int, default=3, help="report the median of this many")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--others", nargs="*", default=[harness.T5], help="models to race with CTranslate2")
    parser.add_argument("--bergamot", nargs=2, metavar=("PYTHON", "FILES"), help="and its copy of --model")
    parser.add_argument("--bergamot-words", type=int, nargs="+", help="its batch sizes to try")
    parser.add_argument("--peer-batches", type=int, nargs="+", help="CTranslate2's, in sentences")
    parser.add_argument("--features", nargs="+", help="only these rows of interfaces")
    parser.add_argument("--recordings", type=Path, nargs="+", default=[], help="in English, for speech")
    parser.add_argument("--speech-model", default="openai/whisper-base", help="default: %(default)s")
    arguments = parser.parse_args()
    model = ChosenModel.of(arguments)
    models = [model, *(chosen(arguments, name) for name in arguments.others)]
    inputs = [harness.read_lines(arguments.source, size) for size in arguments.sizes]
    rows = partial(show, inputs=inputs, rounds=arguments.rounds)
    alone = dataclasses.replace(model, threads=1)
    if "interfaces" in arguments.parts:
        show_interfaces(alone, inputs, arguments)
    if "speech" in arguments.parts and arguments.recordings:
        show_speech(alone, arguments)
    if {"interfaces", "speech"}.issuperset(arguments.parts):
        return
    harness.print_header("work", *(f"{len(lines):,} sentences" for lines in inputs))
    if "commands" in arguments.parts:
        rows(partial(commands, alone))
    if "calls" in arguments.parts:
        rows(partial(harness.in_own_process, calls, alone))
    if "threads" in arguments.parts:
        rows(partial(threads, models))
    if "peers" in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            for race in races(arguments, models, Path(folder)):
                rows(lambda lines, race=race: {race.title: race.ratio(lines)})


if __name__ == "__main__":
    main()
