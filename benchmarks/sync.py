"""Time and peak memory of `dragoman sync` on a site of a usual size, and on one ten times as large.

    python benchmarks/sync.py

A translation memory holds every sentence, so the model is loaded but never searched. What is left is sync's
own work, start-up included.
"""

import random
import tempfile
from pathlib import Path

import harness
from chosen_model import ChosenModel

PARAGRAPHS, SENTENCES_PER_PARAGRAPH, DIFFERENT_SENTENCES = 20, 3, 200
WORDS = ["the", "house", "file", "opens", "every", "morning", "with", "your", "account", "and", "settings"]
ADDED = "A new paragraph."


def write_site(folder: Path, pages: int, target: str) -> None:
    generator = random.Random(0)
    sentences = [
        " ".join(generator.choices(WORDS, k=10)).capitalize() + "." for _ in range(DIFFERENT_SENTENCES)
    ]
    pairs = (f"{sentence}\t{sentence.upper()}" for sentence in [*sentences, ADDED])
    harness.write_lines(folder / "memory.tsv", [f"en\t{target}", *pairs])
    for page in range(pages):
        texts = (" ".join(generator.sample(sentences, SENTENCES_PER_PARAGRAPH)) for _ in range(PARAGRAPHS))
        path = folder / "en" / str(page // 50) / f"{page}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"# {generator.choice(sentences)}\n\n" + "".join(f"{text}\n\n" for text in texts))


def sync(folder: Path, model: ChosenModel) -> harness.Cost:
    command = [*harness.DRAGOMAN, "sync", "en", "{lang}", "--memory", "memory.tsv", *model.flags]
    cost = harness.run_command(*command, folder=folder)
    for source in folder.glob("en/*/*.md"):
        target = (folder / model.target / source.relative_to(folder / "en")).read_text()
        assert all(line in target for line in source.read_text().upper().splitlines()), (
            "the memory was not used"
        )
    return cost


def main() -> None:
    parser = harness.make_parser(__doc__, harness.FIREFOX)
    parser.add_argument("--pages", type=int, nargs="+", default=[200, 2000], help="the size of each site")
    arguments = parser.parse_args()
    model = ChosenModel.of(arguments)
    harness.print_header("pages", "first run", "nothing changed", "1 page in 20 changed", "lock file")
    for pages in arguments.pages:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_site(folder, pages, model.target)
            first, unchanged = sync(folder, model), sync(folder, model)
            for path in sorted(folder.glob("en/*/*.md"))[::20]:
                path.write_text(f"{path.read_text()}{ADDED}\n")
            changed = sync(folder, model)
            lock_size = (folder / "dragoman.lock").stat().st_size
            harness.print_row(f"{pages:,}", first, unchanged, changed, f"{lock_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
