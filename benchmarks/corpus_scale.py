"""Time and peak memory of preparing a generated corpus the size of WMT14 English-German.

    python benchmarks/corpus_scale.py

It needs about 3.5 GB of temporary disk space. It calls the package's own function, since the public `train`
would add PyTorch's memory to the figure.
"""

import tempfile
import time
from pathlib import Path

import harness
import numpy as np

from dragoman.corpus.cleaning import CorpusSettings
from dragoman.corpus.prepare import prepare
from dragoman.corpus.readers import CorpusSpec

WORD_TYPES = 500_000
BLOCK = 20_000
SYLLABLES = [
    start + end for start in ["", *"bdfghklmnprstvwz", "sch", "th"] for end in [*"aeiouü", "en", "er"]
]


def invent_words(generator: np.random.Generator, count: int) -> np.ndarray:
    """As in real text, the frequent words are the short ones."""
    sizes = 1 + np.log10(np.arange(1, count + 1)) * 0.5 + generator.random(count)
    syllables = generator.choice(SYLLABLES, (count, 5)).tolist()
    return np.array(["".join(row[: int(size)]) for row, size in zip(syllables, sizes, strict=True)], object)


def generate(paths: list[Path], pairs: int) -> None:
    """Sentences of 5 to 45 words, drawn by Zipf's law."""
    types = min(pairs, WORD_TYPES)
    for side, path in enumerate(paths):
        words, generator = invent_words(np.random.default_rng(side + 1), types), np.random.default_rng(0)
        with path.open("w", encoding="utf-8") as file:
            for first in range(0, pairs, BLOCK):
                ends = np.cumsum(generator.integers(5, 46, min(BLOCK, pairs - first))).tolist()
                drawn = words[(types ** generator.random(ends[-1])).astype(int) - 1].tolist()
                file.writelines(" ".join(drawn[a:b]) + ".\n" for a, b in zip([0, *ends], ends, strict=False))


def main() -> None:
    parser = harness.make_parser(__doc__)
    parser.add_argument("--pairs", type=int, default=4_500_000)
    parser.add_argument("--vocab-size", type=int, default=37_000)
    parser.add_argument("--pieces", choices=["bpe", "unigram"], default="bpe")
    parser.add_argument("--text", type=Path, help="keep the generated text here, and use it again")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = [(arguments.text or folder) / file for file in ("train.en", "train.de")]
        if not all(path.exists() for path in paths):
            paths[0].parent.mkdir(parents=True, exist_ok=True)
            # A process of its own keeps the generator's memory out of the figure.
            harness.in_own_process(generate, paths, arguments.pairs)
        print(f"{sum(path.stat().st_size for path in paths) / 1e6:.0f} MB of text")
        spec, settings = CorpusSpec(*map(str, paths)), CorpusSettings(arguments.vocab_size, arguments.pieces)
        began, began_cpu = time.perf_counter(), time.process_time()

        def note(stage: str) -> None:
            peak = harness.peak_megabytes()
            wall, cpu = time.perf_counter() - began, time.process_time() - began_cpu
            print(f"{wall:6.0f} s  {cpu:6.0f} s CPU  peak {peak:4.0f} MB  {stage}", flush=True)

        corpus = prepare([spec], None, settings, folder / "corpus", announce=note)
        note(f"Done: {len(corpus.train):,} pairs, {len(corpus.train.ids):,} tokens")
        prepare([spec], None, settings, folder / "corpus", announce=note)
        note("Found again")


if __name__ == "__main__":
    main()
