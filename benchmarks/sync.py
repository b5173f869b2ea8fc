"""Processor time and peak memory of `dragoman sync` on projects of a usual size, and ten times as large.

    python benchmarks/sync.py

A translation memory holds every sentence, so the model is loaded but never searched. What is left is sync's
own work, start-up included. The check has no cache, as in continuous integration.
"""

import json
import os
import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import harness
from chosen_model import ChosenModel

PARAGRAPHS, SENTENCES_PER_PARAGRAPH, DIFFERENT_SENTENCES, MESSAGES_PER_PAGE = 20, 3, 200, 7
WORDS = ["the", "house", "file", "opens", "every", "morning", "with", "your", "account", "and", "settings"]
ADDED = "A new paragraph."

_generator = random.Random(0)
SENTENCES = [" ".join(_generator.choices(WORDS, k=10)).capitalize() + "." for _ in range(DIFFERENT_SENTENCES)]

Files = dict[str, str]


def paragraph(generator: random.Random) -> str:
    return " ".join(generator.sample(SENTENCES, SENTENCES_PER_PARAGRAPH))


def site(pages: int, is_changed: bool) -> Files:
    """One page in 20 gains a paragraph."""
    generator, files = random.Random(0), {}
    for page in range(pages):
        texts = [f"# {generator.choice(SENTENCES)}", *(paragraph(generator) for _ in range(PARAGRAPHS))]
        texts += [ADDED] * (is_changed and page % 20 == 0)
        files[f"{page // 50}/{page}.md"] = "\n\n".join(texts) + "\n"
    return files


def repeats(pages: int, is_changed: bool) -> Files:
    """One long page of only five different paragraphs. One in 20 is replaced, and one in 50 removed."""
    texts = random.Random(0).choices(SENTENCES[:5], k=pages * MESSAGES_PER_PAGE)
    if is_changed:
        texts = [text if at % 20 else ADDED for at, text in enumerate(texts) if at % 50 != 7]
    return {"long.md": "\n\n".join(texts) + "\n"}


def catalogue(pages: int, is_changed: bool) -> Files:
    """One key in 20 is renamed, and one in 50 gets another text."""
    generator, messages = random.Random(0), {}
    for at in range(pages * MESSAGES_PER_PAGE):
        key, text = f"key{at}" + "_new" * (is_changed and at % 20 == 0), paragraph(generator)
        messages[key] = ADDED if is_changed and at % 50 == 7 else text
    return {"app.json": json.dumps(messages, indent=2)}


def write(folder: Path, files: Files) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def measure(folder: Path, project: Callable[[int, bool], Files], pages: int, model: ChosenModel) -> list[str]:
    def sync(*flags: str) -> str:
        command = [*harness.DRAGOMAN, "sync", "en", "{lang}", "--memory", "memory.tsv", *model.flags, *flags]
        cost = harness.run_command(*command, folder=folder)
        return f"{cost.processor_seconds:.1f} s, {cost.megabytes:.0f} MB"

    pairs = (f"{sentence}\t{sentence.upper()}" for sentence in [*SENTENCES, ADDED])
    harness.write_lines(folder / "memory.tsv", [f"en\t{model.target}", *pairs])
    write(folder / "en", project(pages, False))
    costs = [sync()]
    for target in (path for path in (folder / model.target).rglob("*") if path.is_file()):
        target.write_text(target.read_text().replace(SENTENCES[0].upper(), "A person wrote this."))
    sync()
    costs.append(sync())
    changed = project(pages, True)
    write(folder / "en", changed)
    costs.append(sync())
    for name, text in changed.items():
        assert (folder / model.target / name).read_text().count(ADDED.upper()) == text.count(ADDED)
    own_cache = os.environ | {"DRAGOMAN_CACHE": str(folder / "cache")}
    with mock.patch.dict(os.environ, own_cache):
        costs.append(sync("--check"))
    return [*costs, f"{(folder / 'dragoman.lock').stat().st_size / 1e6:.1f} MB"]


def main() -> None:
    projects = {each.__name__: each for each in (site, repeats, catalogue)}
    parser = harness.make_parser(__doc__, harness.FIREFOX)
    parser.add_argument("--pages", type=int, nargs="+", default=[200, 2000], help="the size of each site")
    parser.add_argument("--projects", nargs="+", choices=projects, default=list(projects))
    arguments = parser.parse_args()
    model = ChosenModel.of(arguments)
    harness.print_header("project", "first run", "nothing changed", "1 in 20 changed", "check", "lock file")
    for name in arguments.projects:
        for pages in arguments.pages:
            size = f"{pages:,} pages" if name == "site" else f"{pages * MESSAGES_PER_PAGE:,} passages"
            with tempfile.TemporaryDirectory() as folder:
                harness.print_row(f"{name}, {size}", *measure(Path(folder), projects[name], pages, model))


if __name__ == "__main__":
    main()
