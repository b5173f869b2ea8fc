"""The whole table of speeds, on a small input and a large one. Every figure is a ratio within one round.

    python benchmarks/speed.py data/wmt14/newstest2014.en-de.en --parts paths calls threads
    python benchmarks/speed.py data/wmt14/newstest2014.en-de.en --bergamot .venv-bergamot/bin/python \\
        data/bergamot/models/en-pt/exported

`paths` runs the command on one thread, start-up included, and compares its processor time with plain text's.
`calls` does the same for Python's interfaces. `threads` translates single lines, alone and beside a process
that spins. `peers` compares target tokens a second with Bergamot's and CTranslate2's, as translation.py does.
"""

import argparse
import dataclasses
import pickle
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

import documents
import harness
import translation
from chosen_model import ChosenModel
from translation_systems import Bergamot, CTranslate2, Dragoman, System

import dragoman

PARTS = ("paths", "calls", "threads", "peers")
FORMATS = {"HTML": "html", "Markdown": "md", "Word": "docx", "SRT": "srt"}
HITS_PER_SENTENCE, SENTENCES_PER_PAGE, SMALL_LOOK_UP = 1.2, 2, 50
MOST_SINGLE_LINES, MOST_T5_LINES = 200, 300

Figures = dict[str, float]
"""One round's, by row."""


def glossary_for(model: ChosenModel, lines: list[str]) -> dict[str, str]:
    """Random long words, each with its translation out of context, which a sentence often does not want."""
    counts = Counter(re.findall(r"\b[a-z]{6,}\b", " ".join(lines)))
    words, hits = [], 0
    for word in random.Random(0).sample(sorted(counts), len(counts)):
        if hits < HITS_PER_SENTENCE * len(lines):
            words.append(word)
            hits += counts[word]
    return dict(zip(words, model.translator().translate(words), strict=True))


def write_pairs(path: Path, target: str, pairs: dict[str, str]) -> Path:
    return harness.write_lines(path, [f"en\t{target}", *map("\t".join, pairs.items())])


def paths(model: ChosenModel, lines: list[str], terms: dict[str, str], folder: Path) -> Figures:
    def seconds(*words: object) -> float:
        return harness.run_command(*harness.DRAGOMAN, *words, *model.flags, folder=folder).processor_seconds

    def translate(name: str, *flags: object) -> float:
        return seconds("translate", "-i", name, *flags)

    harness.write_lines(folder / "text.txt", lines)
    found, plain = {}, translate("text.txt")
    for title, suffix in FORMATS.items():
        documents.build(folder / f"text.{suffix}", "markdown" if suffix == "md" else suffix, lines)
        found[f"{title}, with a tag in each sentence"] = translate(f"text.{suffix}", "-o", f"out.{suffix}")
    found["`--json`"] = translate("text.txt", "--json")
    glossary = write_pairs(folder / "terms.tsv", model.target, terms)
    found[f"a glossary with {HITS_PER_SENTENCE} hits a sentence"] = translate(
        "text.txt", "--glossary", glossary
    )
    (folder / "en").mkdir()
    for start in range(0, len(lines), SENTENCES_PER_PAGE):
        (folder / f"en/{start}.md").write_text(
            "\n\n".join(lines[start : start + SENTENCES_PER_PAGE]), "utf-8"
        )
    found[f"`sync` of pages of {SENTENCES_PER_PAGE} sentences"] = seconds("sync", "en", "{lang}")
    plain = (plain + translate("text.txt")) / 2
    return {f"{work}: processor time, to plain text's": cost / plain for work, cost in found.items()}


def time_calls(model: ChosenModel, lines: list[str], terms: dict[str, str], folder: Path) -> Figures:
    def seconds(call: Callable[..., object], *, looped: bool = True, **keywords: object) -> float:
        call(lines[0], **keywords)
        started = time.process_time()
        for given in harness.spread(lines, MOST_SINGLE_LINES) if looped else [lines]:
            call(given, **keywords)
        return time.process_time() - started

    translator = model.translator()
    detecting = dragoman.Translator(model.name, source="auto", target=model.target, threads=1)
    whole = seconds(detecting.translate, looped=False) / seconds(translator.translate, looped=False)
    few = {f"{word}q": term for word, term in list(terms.items())[:SMALL_LOOK_UP]}  # None is ever found.
    file, pickled = write_pairs(folder / "few.tsv", model.target, few), pickle.dumps(translator)
    plain = seconds(translator.translate)
    found = {
        "passes a glossary's path": seconds(translator.translate, glossary=file),
        "passes a dict": seconds(translator.translate, glossary=few),
        "passes a memory's path": seconds(translator.translate, memory=file),
        "unpickles a `Translator`": seconds(lambda line: pickle.loads(pickled).translate(line)),
    }
    plain = (plain + seconds(translator.translate)) / 2
    loops = {f"a loop that {work}: to a plain loop's": cost / plain for work, cost in found.items()}
    return {'a list with `source="auto"`: processor time, to a plain list\'s': whole} | loops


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
    arguments = parser.parse_args()
    model = ChosenModel.of(arguments)
    models = [model, *(chosen(arguments, name) for name in arguments.others)]
    inputs = [harness.read_lines(arguments.source, size) for size in arguments.sizes]
    rows = partial(show, inputs=inputs, rounds=arguments.rounds)
    alone, glossaries = dataclasses.replace(model, threads=1), {}

    def in_new_folder(measure: Callable[..., Figures], lines: list[str]) -> Figures:
        if len(lines) not in glossaries:
            glossaries[len(lines)] = harness.in_own_process(glossary_for, model, lines)
        with tempfile.TemporaryDirectory() as folder:
            return measure(alone, lines, glossaries[len(lines)], Path(folder))

    harness.print_header("work", *(f"{len(lines):,} sentences" for lines in inputs))
    if "paths" in arguments.parts:
        rows(partial(in_new_folder, paths))
    if "calls" in arguments.parts:
        rows(partial(in_new_folder, partial(harness.in_own_process, time_calls)))
    if "threads" in arguments.parts:
        rows(partial(threads, models))
    if "peers" in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            for race in races(arguments, models, Path(folder)):
                rows(lambda lines, race=race: {race.title: race.ratio(lines)})


if __name__ == "__main__":
    main()
