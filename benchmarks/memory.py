"""What a translation memory costs: its first start, a later one, and each look-up."""

import argparse
import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from dragoman.pipeline.lookup.memory import TranslationMemory

OPEN = (
    "from dragoman.pipeline.lookup.memory import TranslationMemory as M;M.open({!r}, 'en', 'de').recall('Hi')"
)


def sentences(count: int, seed: int) -> list[str]:
    """Twelve made-up words each, with Zipf's frequencies. One in five has a number."""
    letters, chance = random.Random(0), random.Random(seed)
    words = ["".join(letters.choices("abcdefghilmnoprstu", k=letters.randint(2, 10))) for _ in range(30_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    texts = (" ".join(chance.choices(words, cum_weights=weights, k=12)) for _ in range(count))
    return [f"{text}." if number % 5 else f"{text} {number}." for number, text in enumerate(texts)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=500_000)
    sources = sentences(parser.parse_args().units, 1)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DRAGOMAN_CACHE"] = folder
        path = Path(folder, "memory.tmx")
        unit = '<tu><tuv xml:lang="en"><seg>{0}</seg></tuv><tuv xml:lang="de"><seg>Ja {0}</seg></tuv></tu>\n'
        path.write_text(f"<tmx><body>{''.join(map(unit.format, sources))}</body></tmx>")
        for name in ("first start", "later start"):
            start = time.perf_counter()
            subprocess.run([sys.executable, "-c", OPEN.format(str(path))], check=True)
            print(f"{name}: {time.perf_counter() - start:.2f} s")
        print(f"index: {sum(file.stat().st_size for file in Path(folder).rglob('*.sqlite')) / 1e6:.0f} MB")
        memory, hits = TranslationMemory.open(path, "en", "de"), sources[:: max(len(sources) // 499, 1)]
        for name, look_up, texts in (
            ("hit", memory.recall, hits),
            ("miss", memory.recall, sentences(500, 2)),
            ("near", memory.near, ["other " + text.partition(" ")[2] for text in hits]),
        ):
            start = time.perf_counter()
            found = sum(look_up(text) is not None for text in texts)
            print(
                f"{name}: {(time.perf_counter() - start) / len(texts) * 1e3:.3f} ms, {found} of {len(texts)}"
            )


if __name__ == "__main__":
    main()
