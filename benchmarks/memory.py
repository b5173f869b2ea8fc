"""What a translation memory costs: its first start, a later one, and each look-up.

    python benchmarks/memory.py

A start is a whole command that translates one sentence that the memory holds. A look-up's cost is the
difference between the two columns: a hit saves the search, and a miss adds to it.
"""

import dataclasses
import itertools
import os
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import harness
from chosen_model import ChosenModel

from dragoman import Translator

UNIT = '<tu><tuv xml:lang="en"><seg>{0}</seg></tuv><tuv xml:lang="{1}"><seg>Ja {0}</seg></tuv></tu>\n'


def sentences(count: int, seed: int) -> list[str]:
    """Twelve made-up words each, with Zipf's frequencies. One in five has a number."""
    letters, chance = random.Random(0), random.Random(seed)
    words = ["".join(letters.choices("abcdefghilmnoprstu", k=letters.randint(2, 10))) for _ in range(30_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    texts = (" ".join(chance.choices(words, cum_weights=weights, k=12)) for _ in range(count))
    return [f"{text}." if number % 5 else f"{text} {number}." for number, text in enumerate(texts)]


def write_memory(path: Path, units: int, target: str, look_ups: int) -> list[str]:
    """Returns some of its sources."""
    sources = sentences(units, 1)
    path.write_text(f"<tmx><body>{''.join(UNIT.format(text, target) for text in sources)}</body></tmx>")
    return harness.spread(sources, look_ups)


def show_starts(model: ChosenModel, memory: Path, text: str) -> None:
    command = [*harness.DRAGOMAN, "translate", *model.flags, text]
    for name in ("the first start, which builds the index", "a later start"):
        print(f"{name}: {harness.run_command(*command, '--memory', memory)}")


def show_look_ups(translator: Translator, memory: Path, hits: list[str]) -> None:
    def milliseconds(method: Callable, texts: list[str], **options: Path) -> str:
        started = time.process_time()
        method(texts, **options)
        return f"{1000 * (time.process_time() - started) / len(texts):.2f}"

    cases = {
        "a hit": (translator.translate, hits),
        "a miss": (translator.translate, sentences(len(hits), 2)),
        "one word changed, with details": (
            translator.details,
            [f"other {t.partition(' ')[2]}" for t in hits],
        ),
    }
    translator.details(hits[0], memory=memory)
    harness.print_header("text", "processor ms with the memory", "without", "exact matches", "near matches")
    for name, (method, texts) in cases.items():
        found = [result.sentences[0] for result in translator.details(texts, memory=memory)]
        exact = sum(sentence.origin == "memory" for sentence in found)
        near = sum(bool(sentence.near_matches) for sentence in found)
        costs = milliseconds(method, texts, memory=memory), milliseconds(method, texts)
        harness.print_row(name, *costs, f"{exact} of {len(texts)}", f"{near} of {len(texts)}")


def main() -> None:
    parser = harness.make_parser(__doc__, harness.FIREFOX, threads=1)
    parser.add_argument("--units", type=int, default=500_000)
    parser.add_argument("--look-ups", type=int, default=200)
    arguments = parser.parse_args()
    model = ChosenModel.of(arguments)
    model = dataclasses.replace(model, name=str(model.folder))  # Its name is unknown in another cache.
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DRAGOMAN_CACHE"] = folder  # The index goes there.
        memory = Path(folder, "memory.tmx")
        # Elsewhere, since a command's peak memory is at least that of the process that starts it.
        hits = harness.in_own_process(write_memory, memory, arguments.units, model.target, arguments.look_ups)
        show_starts(model, memory, hits[0])
        index_size = sum(file.stat().st_size for file in Path(folder).glob("memories/*"))
        print(f"the index: {index_size / 1e6:.0f} MB\n")
        show_look_ups(model.translator(), memory, hits)


if __name__ == "__main__":
    main()
