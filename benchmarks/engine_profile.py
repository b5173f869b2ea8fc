"""Where the engine's time goes, its share of this CPU's int8 peak, and how it scales with the input.

python benchmarks/engine_profile.py newstest2013.en
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from translation_worker import peak_megabytes

from dragoman import Translator, _native
from dragoman.decoding.native.packing import pack_matrix
from dragoman.files.lines import read_lines
from dragoman.model_store.tensors import map_tensors, write_tensors
from dragoman.translator import session_of


def measure_peak(kernels: str, threads: int) -> float:
    """Multiply-adds a second of all threads at once, on a product that fits in the CPU's cache."""
    rows, outputs, inputs, repeats = 30, 256, 1024, 3000
    generator = np.random.default_rng(0)
    x = generator.standard_normal((rows, inputs), np.float32)
    with (
        tempfile.TemporaryDirectory() as scratch
    ):  # By way of a file, to be aligned as a model's weights are.
        packed = pack_matrix("matrix", generator.standard_normal((outputs, inputs)), np.zeros(outputs), True)
        write_tensors(Path(scratch) / "matrix", packed)
        matrix, _ = map_tensors(Path(scratch) / "matrix")

    def multiply(_: int) -> None:
        _native.multiply(kernels, matrix, x, np.empty((rows, outputs), np.float32), repeats)

    times = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(9):
            start = time.perf_counter()
            list(pool.map(multiply, range(threads)))
            times.append(time.perf_counter() - start)
    return threads * repeats * rows * outputs * inputs / min(times)


def show_scaling(translator: Translator, lines: list[str]) -> None:
    print("| lines | seconds | peak MB |\n|---|---|---|")
    for part in (lines[::10], lines):
        start = time.perf_counter()
        count = sum(1 for _ in translator.stream(part))
        print(f"| {count} | {time.perf_counter() - start:.1f} | {peak_megabytes():.0f} |")


def show_stages(translator: Translator, lines: list[str], threads: int) -> None:
    engine = session_of(translator).route.engine.scheduler.backend.engine
    peak = measure_peak(engine.kernels, threads)
    works = {
        "file, beam 4": lambda: translator.translate(lines[::5], beam=4),
        "file, greedy": lambda: translator.translate(lines[::5], beam=1),
        "one at a time, greedy": lambda: [translator.translate(line, beam=1) for line in lines[::50]],
    }
    columns = []
    for work in works.values():
        engine.take_profile()
        start = time.perf_counter()
        work()
        seconds = time.perf_counter() - start
        stages = engine.take_profile()
        shares = {name: spent / threads / seconds for name, (spent, _) in stages.items()}
        shares["Python, and threads with no rows"] = 1 - sum(shares.values())
        done = sum(count for _, count in stages.values())
        multiplying = sum(spent for spent, count in stages.values() if count) / threads
        shares["share of the int8 peak, within products"] = done / multiplying / peak
        shares["share of the int8 peak, end to end"] = done / seconds / peak
        columns.append(shares)
    print(f"\n{engine.kernels}: peak {peak / 1e9:.0f} G multiply-adds a second on {threads} threads\n")
    print(f"| stage | {' | '.join(works)} |\n{'|---' * (len(works) + 1)}|")
    for name in columns[0]:
        print(f"| {name} | {' | '.join(f'{column[name]:.0%}' for column in columns)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--lines", type=int, help="use the first so many")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    translator = Translator(arguments.model, threads=arguments.threads)
    translator.translate("Good morning.")
    lines = list(read_lines(arguments.source))[: arguments.lines]
    show_scaling(translator, lines)
    show_stages(translator, lines, arguments.threads)


if __name__ == "__main__":
    main()
