"""How often the checks fire, what each remedy and each rule of grammar wins, and what they cost.

python benchmarks/checks.py corpus dev.en [dev.de] [--glossary FILE] [--show] [--raw]
python benchmarks/checks.py numbers [--show]
python benchmarks/checks.py time newstest2013.en --model firefox:en-pt --to pt
python benchmarks/checks.py strings APP > strings.en
python benchmarks/checks.py english strings.en strings.de

`--lines N` takes only so many lines, or generates so many. A remedy wins a sentence if its search removes the
fault, and wins it alone if the fault stays once that remedy is taken out of the table.
"""

import argparse
import contextlib
import dataclasses
import json
import random
import re
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import sacrebleu
import yaml
from babel import numbers as babel

from dragoman import Translation, Translator
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.files.lines import read_lines
from dragoman.languages.table import language_row
from dragoman.pipeline.checks.faults import Checked
from dragoman.pipeline.checks.retry import REMEDIES, Remedy, Retrier
from dragoman.pipeline.direct import Direct
from dragoman.pipeline.protection.restoration import Restored, decode
from dragoman.pipeline.protection.typography import restore_ordinals, restore_typography
from dragoman.pipeline.protection.unknown_tokens import UNKNOWN_CHARACTER, UnknownFiller
from dragoman.pipeline.searching import Attempt, SearchInput, SearchPlan
from dragoman.pipeline.session import Session
from dragoman.translator import session_of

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


TYPOGRAPHY = {
    "no-break spaces": "\u00a0\u202f\u2007\u2009",
    "dashes": "‐‑‒–—―−",
    "apostrophes": "‘’‚‛‹›",
    "quotation marks": "“”„«»",
}

Table = Mapping[str, Sequence[Remedy]]


@dataclasses.dataclass(frozen=True)
class Retry:
    fault: str
    remedy: Remedy
    before: Checked
    after: Checked

    @property
    def won(self) -> bool:
        return count_of(self.fault, self.after) < count_of(self.fault, self.before)


def count_of(name: str, checked: Checked) -> int:
    return sum(fault.name == name for fault in checked.faults)


class Watched(Direct):
    """A route with its own table of remedies, which keeps every retry and each sentence's last attempt."""

    def __init__(self, session: Session, table: Table = REMEDIES) -> None:
        route = session.one_model("This benchmark")
        super().__init__(route.engine, route.framing.direction)
        self.session = dataclasses.replace(session, route=self)
        self.retries: list[Retry] = []
        self.last: dict[str, Checked] = {}
        self.translations: dict[str, str] = {}
        retries, proposed = self.retries, {}

        def noted(fault: str, remedy: Remedy) -> Remedy:
            def propose(plan: SearchPlan, failed: Attempt) -> SearchPlan | None:
                proposed[plan.sentence] = fault, remedy
                return remedy(plan, failed)

            return propose

        class Noting(Retrier):
            def retry(self, best: Checked, plan: SearchPlan) -> Job[Checked]:
                cause = proposed[plan.sentence]
                after = yield from super().retry(best, plan)
                retries.append(Retry(*cause, best, after))
                return after

        noting = {fault: [noted(fault, remedy) for remedy in row] for fault, row in table.items()}
        self.retrier = Noting(*self.retrier._replace(remedies=noting))

    def search_check_restore(self, given: SearchInput) -> Job[tuple[Checked, Restored]]:
        checked, restored = yield from super().search_check_restore(given)
        self.last[given.plan.sentence], self.translations[given.plan.sentence] = checked, restored.text
        return checked, restored

    def run(self, lines: Sequence[str]) -> list[Translation]:
        return list(self.session.texts(lines))


class Unchecked(Direct):
    """A route that takes each sentence's first translation as it comes."""

    def search_check_restore(self, given: SearchInput) -> Job[tuple[Checked, Restored]]:
        [first] = yield from self.searcher.search(given)
        return Checked(first, []), (yield from self._restore(first))


def raw(session: Session) -> Session:
    return dataclasses.replace(session, options=dataclasses.replace(session.options, raw=True), glossary=None)


def with_and_without(
    session: Session, lines: list[str], show: bool
) -> tuple[list[Translation], list[Translation]]:
    """With retries and with none. It prints what was won. Only lines with a retry are translated again."""
    route = Watched(session)
    after = route.run(lines)
    retried = {retry.before.attempt.plan.sentence for retry in route.retries}
    again = [each.source for each in after if any(sentence.source in retried for sentence in each.sentences)]
    first = dict(zip(again, Watched(session, {}).run(again), strict=True))
    print(f"{len(route.last)} sentences, {len(retried)} searched again, in {len(route.retries)} searches")
    report_remedies(session, route.retries, show)
    report_rules(route, show)
    return after, [first.get(result.source, result) for result in after]


def report_remedies(session: Session, retries: list[Retry], show: bool) -> None:
    groups = defaultdict(list)
    for retry in retries:
        groups[retry.fault, retry.remedy].append(retry)
    for fault, row in REMEDIES.items():
        for remedy in row:
            tried = groups[fault, remedy]
            wins = {retry.before.attempt.plan.sentence: retry for retry in tried if retry.won}
            without = Watched(session, {**REMEDIES, fault: [other for other in row if other is not remedy]})
            without.run(list(wins))
            alone = [each for each in wins if each in without.last and count_of(fault, without.last[each])]
            if tried:
                counts = f"{len(tried)} tried, {len(wins)} won, {len(alone)} alone"
                print(f"remedy {fault}, {remedy.__name__}: {counts}")
            for sentence, retry in wins.items() if show else ():
                print(f"    {sentence}" + " (alone)" * (sentence in alone))
                for mark, (attempt, _) in (("-", retry.before), ("+", retry.after)):
                    print(f"    {mark} {attempt.confidence:.2f} {attempt.draft.text}")


def report_rules(route: Watched, show: bool) -> None:
    """A rule is counted where it changes something. Whether that is for the better takes reading."""
    changes = defaultdict(list)
    for sentence, (attempt, _) in route.last.items():
        for rule in set(applied_rules(route, attempt)):
            changes[rule].append(sentence)
    for rule, found in sorted(changes.items()):
        print(f"rule {rule}: {len(found)} sentences")
        for sentence in found if show else ():
            print(f"    {sentence}\n    + {route.translations[sentence]}")


def applied_rules(route: Direct, attempt: Attempt) -> Iterator[str]:
    protected, text, language = attempt.protected, attempt.draft.text, attempt.plan.languages[1]
    typeset = restore_typography(protected.sentence, protected.model_input, text, language)
    changed = {new for old, new in zip(text, typeset, strict=True) if old != new}
    yield from (rule for rule, characters in TYPOGRAPHY.items() if changed & set(characters))
    if language_row(language).ordinal_indicators and restore_ordinals(protected.sentence, text) != text:
        yield "ordinals"
    if protected.capital_words:
        yield "words in capitals"
    for span, place in zip(protected.spans, attempt.draft.found, strict=True):
        if place and span.term and " " in span.text and " " not in text[slice(*place)]:
            yield "parted terms"
    vocabulary, unknown = route.engine.folder.vocabulary, route.engine.folder.config.tokens.unknown
    written = decode(vocabulary, attempt.hypothesis.ids, unknown)
    if UNKNOWN_CHARACTER in written:
        by_vocabulary, by_both = (
            UnknownFiller(vocabulary, unknown, each).fill(written) for each in (None, language)
        )
        if by_vocabulary != written:
            yield "letters by the vocabulary"
        if by_both != by_vocabulary:
            yield "letters by stems alone"


def corpus(session: Session, arguments: argparse.Namespace) -> None:
    lines, *references = (list(read_lines(path))[: arguments.lines] for path in arguments.files)
    after, before = with_and_without(session, lines, arguments.show)
    changed = sum(old.translation != new.translation for old, new in zip(before, after, strict=True))
    print(f"{len(lines)} lines, {changed} changed, {sum(bool(each.warnings) for each in after)} warn")
    print("warned:", dict(Counter(notice.kind for result in after for notice in result.warnings)))
    systems = {"without retries": before, "with them": after}
    if arguments.raw:
        systems["raw"] = list(raw(session).texts(lines))
    for name, results in systems.items() if references else ():
        outputs = [result.translation for result in results]
        bleu, chrf = (
            metric(outputs, references) for metric in (sacrebleu.corpus_bleu, sacrebleu.corpus_chrf)
        )
        print(f"{name}: BLEU {bleu.score:.2f}, chrF {chrf.score:.2f}")
    for result in after if arguments.show else ():
        if result.warnings:
            print(f"    {result.source}\n    ! {result.translation}", *(w.kind for w in result.warnings))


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


def numbers(session: Session, arguments: argparse.Namespace) -> None:
    cases = list(quantities(arguments.lines or 1000))
    after, before = with_and_without(session, [sentence for sentence, *_ in cases], arguments.show)
    for name, results in (("without retries", before), ("with them", after)):
        outcomes: Counter[str] = Counter()
        for (_, value, unit), result in zip(cases, results, strict=True):
            right = holds(result.translation, value, unit, arguments.to)
            warned = any(notice.kind in ("numbers_differ", "units_differ") for notice in result.warnings)
            outcome = ("right" if right else "wrong") + (", with a warning" if warned else "")
            outcomes[outcome] += 1
            if arguments.show and results is after and outcome != "right":
                print(f"    {outcome}: {result.source} {result.translation}")
        print(f"{name}: {dict(outcomes)}")


def cost(session: Session, arguments: argparse.Namespace) -> None:
    """In processor time. They take turns, in changing order, so that a noisy machine weighs on all."""
    lines, watched = list(read_lines(arguments.files[0]))[: arguments.lines], Watched(session)
    watched.run(lines)
    print(f"{len(watched.last)} sentences, {len(watched.last) + len(watched.retries)} searches")
    systems = [
        ("raw", raw(session)),
        (
            "without checks",
            dataclasses.replace(session, route=Unchecked(watched.engine, watched.framing.direction)),
        ),
        ("without retries", Watched(session, {}).session),
        ("with them", session),
    ]
    seconds = defaultdict(list)
    for _ in range(arguments.turns):
        systems.reverse()
        for name, system in systems:
            began = time.process_time()
            list(system.texts(lines))
            seconds[name].append(time.process_time() - began)
    for name, taken in seconds.items():
        ratio = statistics.median(ours / bare for ours, bare in zip(taken, seconds["raw"], strict=True))
        print(f"{name}: {statistics.median(taken):.2f} s, {ratio:.2f} times raw")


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
    parser.add_argument("--to", help="the target language (default: the model's first)")
    parser.add_argument("--beam", type=int)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--glossary", type=Path)
    parser.add_argument("--lines", type=int, help="how many to translate (default: all, or 1,000 numbers)")
    parser.add_argument("--show", action="store_true", help="print what changed or went wrong")
    parser.add_argument("--raw", action="store_true", help="also score the bare model")
    parser.add_argument("--turns", type=int, default=4)
    arguments = parser.parse_args()
    if arguments.measure == "strings":
        print(*(" ".join(each.split()) for each in strings(arguments.files[0]) if each.strip()), sep="\n")
    elif arguments.measure == "english":
        english(*(list(read_lines(path)) for path in arguments.files))
    else:
        measure = {"corpus": corpus, "numbers": numbers, "time": cost}[arguments.measure]
        translator = Translator(arguments.model, target=arguments.to, threads=arguments.threads)
        measure(session_of(translator, beam=arguments.beam, glossary=arguments.glossary), arguments)


if __name__ == "__main__":
    main()
