"""Where the engine's time goes, its share of this CPU's int8 peak, and how it scales with the input.

    python benchmarks/engine_profile.py data/wmt14/newstest2013.en-de.en --model firefox:en-pt

It reads the engine's own counters, so it runs only with this checkout's Dragoman.
"""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
import numpy as np
from chosen_model import ChosenModel

from dragoman import Translator, _native
from dragoman.decoding.native.packing import pack_matrix
from dragoman.model_store.tensors import map_tensors, write_tensors
from dragoman.translator import session_of


def measure_peak(kernels: str, threads: int, repeats: int) -> float:
    """Multiply-adds a second of all threads at once, on a product that fits in the CPU's cache."""
    rows, outputs, inputs = 30, 256, 1024
    generator = np.random.default_rng(0)
    x = generator.standard_normal((rows, inputs), np.float32)
    # By way of a file, to be aligned as a model's weights are.
    with tempfile.TemporaryDirectory() as scratch:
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
    harness.print_header("lines", "seconds", "peak MB")
    for part in (lines[::10], lines):
        start = time.perf_counter()
        count = sum(1 for _ in translator.stream(part))
        harness.print_row(count, f"{time.perf_counter() - start:.1f}", f"{harness.peak_megabytes():.0f}")


def show_stages(translator: Translator, lines: list[str], threads: int, products: int) -> None:
    engine = session_of(translator).route.engine.scheduler.backend.engine
    peak = measure_peak(engine.kernels, threads, products)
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
    harness.print_header("stage", *works)
    for name in columns[0]:
        harness.print_row(name, *(f"{column[name]:.0%}" for column in columns))


def main() -> None:
    parser = harness.make_parser(__doc__, harness.T5)
    harness.add_source(parser)
    parser.add_argument("--products", type=int, default=3000, help="in each trial of the peak")
    arguments = parser.parse_args()
    translator = ChosenModel.of(arguments).translator()
    lines = harness.read_lines(arguments.source, arguments.lines)
    show_scaling(translator, lines)
    show_stages(translator, lines, arguments.threads, arguments.products)


if __name__ == "__main__":
    main()
