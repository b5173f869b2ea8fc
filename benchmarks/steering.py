"""What steering by approved translations gains, risks and costs.

    python benchmarks/steering.py data

`data` has the folders apps, flores and formats. Each app's messages are parted into hidden ones, none of
which has an exact match, and the memory. They are translated as a catalogue, with their placeholders and
access keys. The weights were chosen with --tuning, which uses GIMP and the development parts of FLORES and
TICO-19. The near misses are judged in Portuguese alone.
"""

import gettext
import itertools
import json
import os
import random
import re
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import harness
import near_misses
import sacrebleu
from chosen_model import ChosenModel
from memory import sentences
from short_texts import messages
from split_tico19 import split

import dragoman
from dragoman import Memory, Translator

Pair = tuple[str, str]
PARTS = "quality", "curve", "harm", "misses", "time"
TUNING_APP = "gimp"
ACCESS_KEY = re.compile(r"_(?=[^\W\d_])")


class App(NamedTuple):
    name: str
    hidden: list[Pair]
    memory: list[Pair]


def app_pairs(folder: Path) -> list[Pair]:
    """From its one compiled catalogue, or from its English and its Portuguese file."""
    for path in [folder] if folder.is_file() else folder.glob("*.mo"):
        with path.open("rb") as file:
            catalogue = gettext.GNUTranslations(file)._catalog
        return [(key.split("\x04")[-1], text) for key, text in catalogue.items() if isinstance(key, str)]
    for pattern, english in (("pt-br.json", "en*.json"), ("values-pt-rBR/*.xml", "values/strings.xml")):
        for path in folder.glob(pattern):
            sources = messages(next(folder.glob(english)))
            return [(sources[key], text) for key, text in messages(path).items() if key in sources]
    return []


def read_app(folder: Path, hidden: int, most: int | None = None, sources: Path | None = None) -> App:
    """Messages that differ only in case, punctuation, numbers or placeholders count as one.

    `sources` is the app in another language, which takes the place of English.
    """
    distinct: dict[str, Pair] = {}
    pairs = app_pairs(folder)
    if sources:
        other = dict(app_pairs(sources))
        pairs = [(other[english], translation) for english, translation in pairs if english in other]
    for source, translation in sorted(pairs):
        letters = re.sub(r"%\S*?[a-z]|\{.*?\}|[^a-z]", "", source.lower())
        if len(letters) > 1 and translation.strip():
            distinct.setdefault(letters, (" ".join(source.split()), " ".join(translation.split())))
    pairs = list(distinct.values())
    random.Random(0).shuffle(pairs)
    hidden = min(hidden, len(pairs) // 2)
    return App(folder.stem, pairs[:hidden], pairs[hidden:][:most])


def write_tmx(path: Path, pairs: list[Pair], target: str) -> Path:
    unit = '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="{}"><seg>{}</seg></tuv></tu>\n'
    units = "".join(unit.format(escape(source), target, escape(text)) for source, text in pairs)
    path.write_text(f"<tmx><body>{units}</body></tmx>", "utf-8")
    return path


def read_tmx(path: Path) -> list[Pair]:
    units = ElementTree.parse(path).iter("tu")
    return [tuple(" ".join(each.text.split()) for each in unit.iter("seg")) for unit in units]


def write_split(app: App, folder: Path, target: str) -> None:
    """To fine-tune on the same pairs. The aligned files have no access keys."""
    folder.mkdir(parents=True, exist_ok=True)
    write_tmx(folder / "memory.tmx", app.memory, target)
    for name, pairs in (("memory", app.memory), ("hidden", app.hidden)):
        for side, language in enumerate(("en", target)):
            harness.write_lines(folder / f"{name}.{language}", (ACCESS_KEY.sub("", x[side]) for x in pairs))


def write_catalogue(path: Path, pairs: list[Pair]) -> Path:
    path.write_text(json.dumps({f"m{number}": source for number, (source, _) in enumerate(pairs)}, indent=0))
    return path


def catalogue_scores(
    translator: Translator, hidden: list[Pair], **keywords: object
) -> tuple[float, float, int]:
    """chrF, BLEU, and how many are just what the translator wrote. Where an access key is does not count."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.json")
        dragoman.translate_file(
            translator, write_catalogue(Path(folder, "en.json"), hidden), output, **keywords
        )
        lines = [ACCESS_KEY.sub("", text) for text in json.loads(output.read_bytes()).values()]
    references = [ACCESS_KEY.sub("", translation) for _, translation in hidden]
    chrf, bleu = (
        score(lines, [references]).score for score in (sacrebleu.corpus_chrf, sacrebleu.corpus_bleu)
    )
    return chrf, bleu, sum(map(str.__eq__, lines, references))


def show_quality(translator: Translator, apps: list[App], beam: int | None) -> None:
    harness.print_header("app", "pairs", "messages", "chrF", "gain", "BLEU", "exactly the translator's")
    gains = []
    for app in apps:
        keywords = {"memory": Memory(app.memory), "beam": beam}
        old, new = (
            catalogue_scores(translator, app.hidden, steer=steer, **keywords) for steer in (False, True)
        )
        gains.append(new[0] - old[0])
        chrf, bleu = (f"{old[at]:.1f} → {new[at]:.1f}" for at in (0, 1))
        sizes = len(app.memory), len(app.hidden)
        harness.print_row(app.name, *sizes, chrf, f"{gains[-1]:+.1f}", bleu, f"{old[2]} → {new[2]}")
    print(f"the mean gain: {statistics.mean(gains):+.1f} chrF\n")


def show_curve(translator: Translator, apps: list[App], sizes: list[int]) -> None:
    harness.print_header("chrF gained with so many pairs", *map(str, sizes))
    for app in apps:
        plain = catalogue_scores(translator, app.hidden)[0]
        gains = (
            f"{catalogue_scores(translator, app.hidden, memory=Memory(app.memory[:size]))[0] - plain:+.1f}"
            if size <= len(app.memory)
            else ""
            for size in sizes
        )
        harness.print_row(app.name, *gains)
    print()


def show_harm(translator: Translator, cases: dict[str, tuple[list[Pair], list[Pair]]]) -> None:
    harness.print_header("text and memory", "lines", "steered", "BLEU", "chrF")
    for name, (pairs, approved) in cases.items():
        (sources, references), memory = zip(*pairs, strict=True), Memory(approved)
        details = translator.details(list(sources), memory=memory)
        outputs = (
            translator.translate(list(sources), memory=memory, steer=False),
            [x.translation for x in details],
        )
        steered = sum(any(each.steered_by for each in line.sentences) for line in details)
        scores = (
            " → ".join(f"{score(lines, [references]).score:.2f}" for lines in outputs)
            for score in (sacrebleu.corpus_bleu, sacrebleu.corpus_chrf)
        )
        harness.print_row(name, len(pairs), steered, *scores)
    print()


def show_misses(translator: Translator, pairs: list[Pair], count: int, show: bool) -> None:
    pairs = [(ACCESS_KEY.sub("", source), ACCESS_KEY.sub("", text)) for source, text in pairs]
    misses = near_misses.generate(pairs, count)
    sources, memory = [miss.source for miss in misses], Memory(miss.approved for miss in misses)
    plain, details = translator.translate(sources), translator.details(sources, memory=memory)
    harness.print_header("differs in", "sentences", "steered", "wrong with no memory", "wrong when steered")
    for kind in (*near_misses.KINDS, "all"):
        rows = [row for row in zip(misses, plain, details, strict=True) if kind in (row[0].kind, "all")]
        steered = sum(any(each.steered_by for each in new.sentences) for _, _, new in rows)
        wrong = [(miss.is_wrong(old), miss.is_wrong(new.translation)) for miss, old, new in rows]
        harness.print_row(
            kind, len(rows), steered, sum(old for old, _ in wrong), sum(new for _, new in wrong)
        )
    for miss, old, new in zip(misses, plain, details, strict=True) if show else ():
        if miss.is_wrong(new.translation) and not miss.is_wrong(old):
            print(miss.source, miss.approved[1], old, new.translation, sep="\n  ")
    print()


def show_time(model: ChosenModel, apps: list[App], news: list[Pair], units: int, rounds: int) -> None:
    """Whole commands, in turns. The large memory is the small one, other apps' pairs, and made-up ones."""
    app, *others = sorted(apps, key=lambda app: -len(app.memory))
    small = app.memory[:2000]
    large = [*small, *(pair for other in others for pair in other.memory)][:units]
    large += [(text, f"Ja {text}") for text in sentences(units - len(large), 1)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cache = os.environ.get("DRAGOMAN_CACHE")
        os.environ["DRAGOMAN_CACHE"] = name  # The index goes there.
        memories = [write_tmx(folder / f"{len(pairs)}.tmx", pairs, model.target) for pairs in (small, large)]
        unseen = [*app.hidden, *app.memory[2000:]]
        files = {
            "one line": harness.write_lines(folder / "line.txt", [ACCESS_KEY.sub("", app.hidden[0][0])]),
            f"{len(news)} lines of news": harness.write_lines(folder / "news.txt", (x for x, _ in news)),
            f"{len(app.hidden)} messages": write_catalogue(folder / "few.json", app.hidden),
            f"all {len(unseen)} other messages": write_catalogue(folder / "all.json", unseen),
        }
        flags = ["--model", model.folder, *model.flags[2:], "-o", folder / "out", "--overwrite"]

        def seconds(file: Path, memory: Path | None) -> float:
            given = ["--memory", memory] if memory else []
            flags[-2] = folder / f"out{file.suffix}"
            return harness.run_command(
                *harness.DRAGOMAN, "translate", "-i", file, *flags, *given
            ).processor_seconds

        print(f"indexing {len(large)} pairs: {[seconds(files['one line'], x) for x in memories][1]:.1f} s")
        harness.print_header(
            f"processor seconds, {app.name}", "no memory", *(f"{x.stem} pairs" for x in memories)
        )
        for title, file in files.items():
            turns = [[seconds(file, memory) for memory in (None, *memories)] for _ in range(rounds)]
            plain, *steered = map(min, zip(*turns, strict=True))
            harness.print_row(
                title, f"{plain:.2f}", *(f"{each:.2f} ({each / plain:.2f}×)" for each in steered)
            )
        show_correction(model, Memory.read(memories[1], source="en", target=model.target), app.hidden[:20])
        os.environ["DRAGOMAN_CACHE"] = cache or ""


def show_correction(model: ChosenModel, memory: Memory, pairs: list[Pair]) -> None:
    translator, times = Translator(model.folder, target=model.target, threads=model.threads), []
    translator.translate("Good morning.", memory=memory)
    for source, translation in pairs:
        started = time.perf_counter()
        memory.add(source, translation)
        translator.translate(f"{source} again", memory=memory)
        times.append(1000 * (time.perf_counter() - started))
    print(
        f"a new pair, and a sentence like it: {statistics.median(times):.1f} ms, at most {max(times):.1f}\n"
    )


def main() -> None:
    parser = harness.make_parser(__doc__, harness.FIREFOX, threads=1)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--apps", nargs="+", type=Path, help="these folders or .mo files, in place of data's")
    parser.add_argument("--from", dest="source", help="go through English with the default models")
    parser.add_argument("--sources", nargs="+", type=Path, help="each of the apps in that language")
    parser.add_argument("--beam", type=int, help="for the quality")
    parser.add_argument("--hidden", type=int, default=300, help="messages of each app")
    parser.add_argument("--pairs", type=int, help="the most in an app's memory")
    parser.add_argument("--sizes", nargs="+", type=int, default=[10, 30, 100, 300, 1000], help="of the curve")
    parser.add_argument("--lines", type=int, help="use this many of FLORES and of TICO-19")
    parser.add_argument("--misses", type=int, default=500)
    parser.add_argument("--show", action="store_true", help="the near misses that only steering gets wrong")
    parser.add_argument("--units", type=int, default=500_000, help="of the large memory")
    parser.add_argument("--rounds", type=int, default=3, help="of each timing")
    parser.add_argument(
        "--write-splits", type=Path, metavar="DIR", help="each app's memory and hidden messages"
    )
    arguments = parser.parse_args()
    model, parts, data = ChosenModel.of(arguments), arguments.parts, arguments.data
    translator = model.translator()
    if arguments.source:
        translator = Translator(source=arguments.source, target=model.target, threads=model.threads)
    chosen = (path for path in sorted(data.glob("apps/*")) if (path.name == TUNING_APP) == arguments.tuning)
    paths = itertools.zip_longest(arguments.apps or chosen, arguments.sources or ())
    apps = [read_app(path, arguments.hidden, arguments.pairs, sources) for path, sources in paths]
    apps = [app for app in apps if app.hidden]
    for app in apps if arguments.write_splits else ():
        write_split(app, arguments.write_splits / app.name, model.target)
    part = "dev" if arguments.tuning else "test"

    def flores() -> list[Pair]:
        sides = (
            harness.read_lines(data / f"flores/{part}.{code}", arguments.lines)
            for code in ("en", model.target)
        )
        return list(zip(*sides, strict=True))

    if "quality" in parts:
        show_quality(translator, apps, arguments.beam)
    if "curve" in parts:
        show_curve(translator, apps, arguments.sizes)
    if "harm" in parts:
        largest = max(apps, key=lambda app: len(app.memory))
        cases = {f"FLORES {part}, {largest.name}'s": (flores(), largest.memory)}
        for tico in data.glob(f"formats/tico19.en-{model.target}*.tmx.gz"):
            with tempfile.TemporaryDirectory() as folder:
                split(tico, Path(folder))
                hidden, approved = (read_tmx(Path(folder, f"{name}.tmx")) for name in (part, "train"))
            cases[f"TICO-19 {part}, its own"] = harness.spread(hidden, arguments.lines), approved
        show_harm(translator, cases)
    if "misses" in parts:
        pairs = [*(pair for app in apps for pair in app.hidden + app.memory), *flores()]
        show_misses(translator, pairs, arguments.misses, arguments.show)
    if "time" in parts:
        show_time(model, apps, flores(), arguments.units, arguments.rounds)


if __name__ == "__main__":
    main()
