"""Time and peak memory of `dragoman sync` on a site of a usual size, and on one ten times as large.

    python benchmarks/sync.py [PAGES…]

A stand-in writes capitals in place of a model, so only sync's own work is measured.
"""

import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

PARAGRAPHS = 20
WORDS = ["the", "house", "file", "opens", "every", "morning", "with", "your", "account", "and", "settings"]


def write_site(folder: Path, pages: int) -> None:
    generator = random.Random(0)
    for page in range(pages):
        texts = (" ".join(generator.choices(WORDS, k=30)).capitalize() for _ in range(PARAGRAPHS))
        path = folder / str(page // 50) / f"{page}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"# Page {page}\n\n" + "".join(f"{text}.\n\n" for text in texts))


def measure(folder: Path, label: str) -> None:
    """In a process of its own, start-up included."""
    started = time.perf_counter()
    command = [sys.executable, str(Path(__file__).resolve()), "--once"]
    said = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()
    print(f"  {label:<18}{time.perf_counter() - started:6.2f} s, {said}")


def sync_once() -> None:
    from support.syncing import run

    result = run("en", "{lang}", "de")
    assert result.ok
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{peak} MB, {result.translated:,} passages translated")


def main() -> None:
    for pages in map(int, sys.argv[1:] or [200, 2000]):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_site(folder / "en", pages)
            print(f"{pages:,} pages")
            measure(folder, "first run")
            measure(folder, "unchanged")
            for path in sorted(folder.glob("en/*/*.md"))[::20]:
                path.write_text(path.read_text() + "A new paragraph.\n")
            measure(folder, "1 in 20 changed")
            print(f"  the lock file has {(folder / 'dragoman.lock').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    sync_once() if sys.argv[1:] == ["--once"] else main()
