"""How often the checks fire, what they mend, and what they cost.

python benchmarks/checks.py corpus newstest2013.en newstest2013.de [--show] [--raw]
python benchmarks/checks.py numbers [--show]
python benchmarks/checks.py time newstest2013.en --model firefox:en-pt --to pt
python benchmarks/checks.py strings APP > strings.en
python benchmarks/checks.py english strings.en strings.de
"""

import argparse
import contextlib
import json
import random
import re
import statistics
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import sacrebleu
import yaml
from babel import numbers as babel

from dragoman import Translation, Translator
from dragoman.files.lines import read_lines
from dragoman.pipeline.checks.faults import DOUBTS
from dragoman.pipeline.options import Options
from dragoman.pipeline.pipeline import Pipeline
from dragoman.translator import pipeline_of

FRAMES = (
    "The report puts the total at {}.",
    "Last year they measured {} at the site.",
    "According to the ministry, the figure rose to {} in the north.",
    "We need {} before the work can begin.",
    "It was {}, far more than anyone expected.",
)
# Each unit as a source writes it, and what counts as that unit in German, French or Portuguese.
UNITS = {
    "{} inhabitants": "",
    "{} feet": "fuß|pieds?|pés|feet|ft",
    "{} miles": "meilen?|mill?es?|milhas?",
    "{} inches": "zoll|pouces?|polegadas?|inch",
    "{} pounds": "pfund|livres?|libras?|lb|£",
    "{} gallons": "gallon|galões",
    "{} acres": "acres?|morgen",
    "{} kg": "kg|kilo|quilo",
    "{} km": "km|kilom|quil[ôó]m",
    "{} litres": "lit(er|re|ro)",
    "{} tonnes": "tonne|tonelada",
    "${}": r"(?<!r)\$|dollar|dólar|usd",
    "€{}": "€|eur",
    "£{}": "£|pfund|livres?|libras?|gbp",
}
SCALES = {"milliard|bilh|mil milh|mrd": 9, "million|milh[õã]|mio": 6, r"mil\b|tausend": 3}


def translated(pipeline: Pipeline, lines: Sequence[str], *, raw: bool = False) -> list[Translation]:
    return list(pipeline.translate_texts(lines, Options(raw=raw)))


def unchecked(pipeline: Pipeline) -> contextlib.AbstractContextManager:
    return mock.patch.object(pipeline.retrier, "_faults", lambda _: [])


def with_and_without(
    pipeline: Pipeline, lines: list[str]
) -> tuple[list[Translation], list[Translation], dict]:
    """Also each sentence's faults at first. Only the lines that have any are translated twice."""
    fired: dict[str, list] = {}
    find = pipeline.retrier._faults

    def recording(attempt):
        faults = find(attempt)
        fired.setdefault(attempt.protected.sentence, faults)
        return faults

    with mock.patch.object(pipeline.retrier, "_faults", recording):
        after = translated(pipeline, lines)
    fired = {sentence: faults for sentence, faults in fired.items() if faults}
    again = [line for line in lines if any(sentence in line for sentence in fired)]
    with unchecked(pipeline):
        first = dict(zip(again, translated(pipeline, again), strict=True))
    return after, [first.get(result.source, result) for result in after], fired


def corpus(pipeline: Pipeline, arguments: argparse.Namespace) -> None:
    lines, *references = (list(read_lines(path)) for path in arguments.files)
    after, before, fired = with_and_without(pipeline, lines)
    changed = sum(old.translation != new.translation for old, new in zip(before, after, strict=True))
    print(f"{len(lines)} lines, {sum(len(each.sentences) for each in after)} sentences")
    warning = sum(bool(each.warnings) for each in after)
    print(f"{len(fired)} sentences fired, {changed} lines changed, {warning} warn")
    kinds = (each.kind + " (doubt)" * (each in DOUBTS) for faults in fired.values() for each in faults)
    print("fired:", dict(Counter(kinds)))
    print("warned:", dict(Counter(notice.kind for result in after for notice in result.warnings)))
    systems = {"without the checks": before, "with them": after}
    if arguments.raw:
        systems["raw"] = translated(pipeline, lines, raw=True)
    for name, results in systems.items() if references else ():
        print(f"{name}: BLEU {sacrebleu.corpus_bleu([r.translation for r in results], references).score:.2f}")
    for old, new in zip(before, after, strict=True) if arguments.show else ():
        if old.translation != new.translation or new.warnings:
            print(
                f"\n{new.source}\n- {old.translation}\n+ {new.translation}", *(w.kind for w in new.warnings)
            )


def quantities(count: int) -> Iterator[tuple[str, Decimal, str]]:
    """A sentence, the value in it, and the pattern of its unit."""
    generator = random.Random(14)
    for _ in range(count):
        unit, shape = generator.choice(list(UNITS)), generator.randrange(4)
        digits = generator.randint(4, 10) if shape < 2 else generator.randint(2, 4)
        value = Decimal(generator.randrange(10 ** (digits - 1), 10**digits))
        if shape == 1:  # Mostly zeros, as in 2,000,500.
            value = Decimal(re.sub(r"(?<=.).", lambda d: generator.choice(["0", "0", d[0]]), str(value)))
        if shape > 1:
            value = value.scaleb(-generator.randint(1, 3 if shape == 2 else 1))
        written = f"{value:,}"
        if shape == 3:
            word, power = generator.choice([("million", 6), ("billion", 9)])
            written, value = f"{written} {word}", value.scaleb(power)
        yield generator.choice(FRAMES).format(unit.format(written)), value, UNITS[unit]


def holds(translation: str, value: Decimal, unit: str, language: str) -> bool:
    """The oracle, which shares no code with the checks: Babel reads the one number that there must be."""
    text = re.sub(r"(?<=\d)\s(?=\d{3}\b)", babel.get_group_symbol(language), translation.lower())
    found = list(re.finditer(r"\d(?:[\d.,\u202f]*\d)?", text))
    if len(found) != 1 or not re.search(unit, text):
        return False
    rest = text[found[0].end() :].lstrip(" -")
    power = next((power for word, power in SCALES.items() if re.match(word, rest)), 0)
    for locale in (language, "en"):  # English notation counts where it cannot be misread.
        with contextlib.suppress(babel.NumberFormatError):
            return babel.parse_decimal(found[0][0], locale, strict=True).scaleb(power) == value
    return False


def numbers(pipeline: Pipeline, arguments: argparse.Namespace) -> None:
    cases = list(quantities(1000))
    after, before, _ = with_and_without(pipeline, [sentence for sentence, *_ in cases])
    for name, results in (("without the checks", before), ("with them", after)):
        outcomes: Counter[str] = Counter()
        for (_, value, unit), result in zip(cases, results, strict=True):
            right = holds(result.translation, value, unit, arguments.to)
            warned = any(notice.kind in ("numbers_differ", "units_differ") for notice in result.warnings)
            outcome = ("right" if right else "wrong") + (", with a warning" if warned else "")
            outcomes[outcome] += 1
            if arguments.show and results is after and outcome != "right":
                print(f"{outcome}: {result.source} {result.translation}")
        print(f"{name}: {dict(outcomes)}")


def cost(pipeline: Pipeline, arguments: argparse.Namespace) -> None:
    """The two take turns, in changing order, so that a noisy machine weighs on both."""
    lines, ratios = list(read_lines(arguments.files[0])), []
    translated(pipeline, lines)
    for turn in range(arguments.turns):
        taken = {}
        for checked in (True, False) if turn % 2 else (False, True):
            with contextlib.nullcontext() if checked else unchecked(pipeline):
                wall, processor = time.perf_counter(), time.process_time()
                translated(pipeline, lines)
                taken[checked] = time.perf_counter() - wall, time.process_time() - processor
        ratios.append(
            [with_them / without for with_them, without in zip(taken[True], taken[False], strict=True)]
        )
        print(f"with {taken[True][0]:.2f} s, without {taken[False][0]:.2f} s")
    wall, processor = map(statistics.median, zip(*ratios, strict=True))
    print(f"median ratio: {wall:.3f} on the clock, {processor:.3f} in processor time")


def strings(folder: Path) -> Iterator[str]:
    """The messages of the catalogues in a folder."""

    def leaves(tree: object) -> Iterator[str]:
        if isinstance(tree, str):
            yield tree
        elif isinstance(tree, dict | list):
            for branch in tree.values() if isinstance(tree, dict) else tree:
                yield from leaves(branch)

    for path in sorted(folder.iterdir()):
        text = path.read_text(encoding="utf-8")
        if path.suffix == ".xml":
            root = ElementTree.fromstring(text)
            yield from ("".join(each.itertext()) for each in root.iter() if each.tag in ("string", "item"))
        elif path.suffix in (".json", ".yml"):
            yield from leaves((json.loads if path.suffix == ".json" else yaml.safe_load)(text))
        else:
            yield from re.findall(r'(?m)^[^#=]+= ?"?(.*?)(?:";)?$', text)


def english(sources: list[str], translations: list[str]) -> None:
    """A string counts as English if its words, placeholders aside, come back as they were."""

    def words(text: str) -> list[str]:
        return re.findall(r"[^\W\d_]{2,}", re.sub(r"%?\{+.*?\}+|%\S+|<.*?>", " ", text).lower())

    pairs = [(words(a), words(b)) for a, b in zip(sources, translations, strict=True)]
    for least in (1, 2, 3):
        same = [ours == theirs for ours, theirs in pairs if len(ours) >= least]
        print(f"of {len(same)} strings of {least} or more words: {sum(same)} ({statistics.mean(same):.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=("corpus", "numbers", "time", "strings", "english"))
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--to", default="de")
    parser.add_argument("--show", action="store_true", help="print what changed or went wrong")
    parser.add_argument("--raw", action="store_true", help="also score the bare model")
    parser.add_argument("--turns", type=int, default=8)
    arguments = parser.parse_args()
    if arguments.measure == "strings":
        print(*(" ".join(each.split()) for each in strings(arguments.files[0]) if each.strip()), sep="\n")
    elif arguments.measure == "english":
        english(*(list(read_lines(path)) for path in arguments.files))
    else:
        measure = {"corpus": corpus, "numbers": numbers, "time": cost}[arguments.measure]
        measure(pipeline_of(Translator(arguments.model, target=arguments.to)), arguments)


if __name__ == "__main__":
    main()
