"""What splitting, protection and glossaries cost, against the bare model.

    python benchmarks/text_handling.py news data/wmt14/newstest2014.en-de.{en,de}
    python benchmarks/text_handling.py paragraphs data/wmt14/newstest2014.en-de.{en,de}
    python benchmarks/text_handling.py glossary data/wmt14/newstest2013.en-de.{en,de} --skip 1000
    python benchmarks/text_handling.py accents data/flores/test.{pt,en} --model firefox:pt-en
    python benchmarks/text_handling.py scale data/multi30k/train.en --lines 1500

The bare model is the same engine and search, given each line as it is: `raw=True`.
"""

import re
import statistics
import tempfile
import time
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import harness
import sacrebleu
from chosen_model import ChosenModel

from dragoman import DragomanWarning, Translator

LINES_PER_PARAGRAPH = 5
TERMS_PER_SENTENCE = 3
LINES_PER_TURN = 376


def bleu(outputs: Sequence[str], references: Sequence[str]) -> float:
    return sacrebleu.corpus_bleu(outputs, [references]).score


def paragraphs(lines: Sequence[str]) -> list[str]:
    return [" ".join(lines[i : i + LINES_PER_PARAGRAPH]) for i in range(0, len(lines), LINES_PER_PARAGRAPH)]


def news(translator: Translator, sources: list[str], references: list[str]) -> None:
    """The two take short turns, in changing order, so that a noisy machine weighs on both."""
    outputs: dict[str, list[str]] = {"bare": [], "handled": []}
    seconds, turns = dict.fromkeys(outputs, 0.0), list(outputs)
    translator.translate(sources[:100])
    with warnings.catch_warnings(record=True, action="always", category=DragomanWarning) as caught:
        for start in range(0, len(sources), LINES_PER_TURN):
            turns.reverse()
            for name in turns:
                began = time.perf_counter()
                outputs[name] += translator.translate(
                    sources[start : start + LINES_PER_TURN], raw=name == "bare"
                )
                seconds[name] += time.perf_counter() - began
    for name, lines in outputs.items():
        print(
            f"{name}: {seconds[name]:.2f} s, BLEU {bleu(lines, references):.2f}, "
            f"{sum(map(len, lines))} characters, "
            f"{sum('⁇' in line for line in lines)} lines with an unknown character"
        )
    print(f"{len(caught)} warnings")


def joining(translator: Translator, sources: list[str], references: list[str]) -> None:
    """Each paragraph follows its own lines, so a sentence that is found as it was is translated once."""
    groups = [sources[i : i + LINES_PER_PARAGRAPH] for i in range(0, len(sources), LINES_PER_PARAGRAPH)]
    outputs = iter(translator.translate([text for group in groups for text in (*group, " ".join(group))]))
    by_line, joined = zip(
        *((" ".join(next(outputs) for _ in group), next(outputs)) for group in groups), strict=True
    )
    # Both are scored as paragraphs, since n-grams across line ends count there.
    for name, side in (("line by line", by_line), (f"as paragraphs of {LINES_PER_PARAGRAPH} lines", joined)):
        print(f"{name}: BLEU {bleu(side, paragraphs(references)):.2f}")


def accents(translator: Translator, sources: list[str], references: list[str]) -> None:
    typed = [re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", line)) for line in sources]
    for name, lines in (("with accents", sources), ("without", typed)):
        bare, handled = (bleu(translator.translate(lines, raw=raw), references) for raw in (True, False))
        print(f"{name}: BLEU {bare:.2f} bare, {handled:.2f} handled")


def terms_from(sources: list[str], references: list[str]) -> list[dict[str, str]]:
    """For each sentence, rare words with the words of its reference that keep them company in the corpus.

    The model has no say in the choice, which goes by Dice's coefficient.
    """
    sides = [
        [re.findall(r"(?<![\w-])[^\W\d_]{5,}(?![\w-])", line) for line in side]
        for side in (sources, references)
    ]
    left, right = (Counter(word for words in side for word in set(words)) for side in sides)
    both = Counter(
        (a, b) for first, second in zip(*sides, strict=True) for a in set(first) for b in set(second)
    )
    glossaries = []
    for first, second in zip(*sides, strict=True):
        once = [[word for word in words if words.count(word) == 1] for words in (first, second)]
        pairs = [(a, b) for a in once[0] for b in once[1] if both[a, b] >= 3 and left[a] <= 30]
        terms: dict[str, str] = {}
        taken: set[str] = set()
        for dice, a, b in sorted(
            ((2 * both[a, b] / (left[a] + right[b]), a, b) for a, b in pairs), reverse=True
        ):
            if dice >= 0.4 and a not in taken and b not in taken:
                taken |= {a, b}
                if a != b and len(terms) < TERMS_PER_SENTENCE:
                    terms[a] = b
        glossaries.append(terms)
    return glossaries


def _pattern(term: str, ending: str = r"\w{0,2}") -> str:
    return rf"\b(?:{term}|{term.capitalize()}){ending}\b"


def glossary(translator: Translator, sources: list[str], references: list[str], lines: slice) -> None:
    rows = list(zip(sources, references, terms_from(sources, references), strict=True))[lines]
    sources, references, glossaries = map(list, zip(*(row for row in rows if row[2]), strict=True))
    steered = [
        translator.translate(line, glossary=terms) for line, terms in zip(sources, glossaries, strict=True)
    ]

    def without_terms(side: Sequence[str]) -> list[str]:
        patterns = ("|".join(map(_pattern, terms.values())) for terms in glossaries)
        return [re.sub(pattern, " ", line) for pattern, line in zip(patterns, side, strict=True)]

    print(f"{sum(map(len, glossaries))} terms in {len(sources)} sentences")
    for name, outputs in (("none", translator.translate(sources)), ("glossary", steered)):
        wanted = [
            (term, line) for terms, line in zip(glossaries, outputs, strict=True) for term in terms.values()
        ]
        appear = statistics.mean(bool(re.search(_pattern(term), line)) for term, line in wanted)
        exactly = statistics.mean(bool(re.search(_pattern(term, ""), line)) for term, line in wanted)
        print(
            f"{name}: {appear:.1%} of terms appear ({exactly:.1%} with no ending), "
            f"BLEU {bleu(outputs, references):.2f}, "
            f"with terms removed {bleu(without_terms(outputs), without_terms(references)):.2f}"
        )


def scale(model: ChosenModel, sources: list[str]) -> None:
    """Every tenth line, then all, through the command line: as lines, and as one paragraph."""
    for name, separator in (("lines", "\n"), ("one paragraph", " ")):
        for lines in (sources[::10], sources):
            with tempfile.TemporaryDirectory() as folder:
                path = harness.write_lines(Path(folder, "input.txt"), [separator.join(lines)])
                cost = harness.run_command(*harness.DRAGOMAN, "translate", *model.flags, "-i", path)
            print(f"{name}, {len(lines)} sentences: {cost}")


def main() -> None:
    parser = harness.make_parser(__doc__, harness.T5)
    parser.add_argument("measure", choices=("news", "paragraphs", "accents", "glossary", "scale"))
    parser.add_argument("source", type=Path, help="sentences, one a line")
    parser.add_argument("reference", type=Path, nargs="?")
    parser.add_argument("--skip", type=int, default=0, help="leave out so many lines at the start")
    parser.add_argument("--lines", type=int, help="use this many, in a row")
    arguments = parser.parse_args()
    if arguments.measure != "scale" and not arguments.reference:
        parser.error(f"{arguments.measure} needs a reference")
    lines = slice(arguments.skip, arguments.skip + arguments.lines if arguments.lines else None)
    model, sources = ChosenModel.of(arguments), harness.read_lines(arguments.source)
    if arguments.measure == "scale":
        return scale(model, sources[lines])
    translator, references = model.translator(), harness.read_lines(arguments.reference)
    if arguments.measure == "glossary":
        return glossary(translator, sources, references, lines)
    measures = {"news": news, "paragraphs": joining, "accents": accents}
    return measures[arguments.measure](translator, sources[lines], references[lines])


if __name__ == "__main__":
    main()
