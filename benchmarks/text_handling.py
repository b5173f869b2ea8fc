"""What splitting, protection and glossaries cost, against the bare model.

    python benchmarks/text_handling.py quality newstest2014.en newstest2014.de
    python benchmarks/text_handling.py speed newstest2014.en
    python benchmarks/text_handling.py glossary newstest2013.en newstest2013.de --lines 1000:3000
    python benchmarks/text_handling.py scale tatoeba.en --lines 0:30000

The bare model is the same engine and search, given each line as it is.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import sacrebleu

from dragoman import Glossary, Translation, Translator
from dragoman.decoding.scheduler import Job
from dragoman.pipeline.options import Options
from dragoman.text.lines import read_lines
from dragoman.translator import pipeline_of

LINES_PER_PARAGRAPH = 5
TERMS_PER_SENTENCE = 3
LINES_PER_TURN = 500


def bare(translator: Translator, lines: Sequence[str]) -> list[str]:
    runtime = pipeline_of(translator).runtime
    vocabulary = runtime.folder.vocabulary

    def job(line: str) -> Job[str]:
        source = runtime.source(vocabulary.encode(line))
        found = yield from runtime.search(source, runtime.search_options(source))
        return vocabulary.decode(found[0].ids)

    return list(runtime.run(map(job, lines)))


def handled(translator: Translator, lines: Sequence[str]) -> list[Translation]:
    """`Translator.translate`, with the warnings as values."""
    pipeline, options = pipeline_of(translator), Options()
    return list(pipeline.run(pipeline.text(line, options) for line in lines))


def texts(results: Sequence[Translation]) -> list[str]:
    return [result.translation for result in results]


def bleu(outputs: Sequence[str], references: Sequence[str]) -> float:
    return sacrebleu.corpus_bleu(outputs, [references]).score


def paragraphs(lines: Sequence[str]) -> list[str]:
    return [" ".join(lines[i : i + LINES_PER_PARAGRAPH]) for i in range(0, len(lines), LINES_PER_PARAGRAPH)]


def quality(translator: Translator, sources: list[str], references: list[str]) -> None:
    plain, results = bare(translator, sources), handled(translator, sources)
    for name, outputs in (("bare model", plain), ("with handling", texts(results))):
        unknown = sum("⁇" in line for line in outputs)
        print(f"{name}: BLEU {bleu(outputs, references):.2f}, {unknown} lines with an unknown sign")
    print("warnings:", dict(Counter(notice.kind for result in results for notice in result.warnings)))
    # Both are scored as paragraphs, since n-grams across line ends count there.
    by_line = bleu(paragraphs(texts(results)), paragraphs(references))
    joined = bleu(texts(handled(translator, paragraphs(sources))), paragraphs(references))
    print(f"paragraphs of {LINES_PER_PARAGRAPH} lines: BLEU {joined:.2f}; line by line {by_line:.2f}")


def speed(translator: Translator, sources: list[str], rounds: int) -> None:
    """The two take short turns, in changing order, so that a noisy machine weighs on both."""
    systems: list[Callable[[Translator, Sequence[str]], object]] = [bare, handled]
    handled(translator, sources[:200])
    ratios = []
    for _ in range(rounds):
        seconds = dict.fromkeys(systems, 0.0)
        for start in range(0, len(sources), LINES_PER_TURN):
            systems.reverse()
            for system in systems:
                began = time.perf_counter()
                system(translator, sources[start : start + LINES_PER_TURN])
                seconds[system] += time.perf_counter() - began
        print(f"bare model {seconds[bare]:.2f} s, with handling {seconds[handled]:.2f} s")
        ratios.append(seconds[handled] / seconds[bare])
    print(f"handling adds {statistics.median(ratios) - 1:.1%}")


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
    pipeline = pipeline_of(translator)
    jobs = (
        pipeline.text(line, Options(glossary=Glossary(g)))
        for line, g in zip(sources, glossaries, strict=True)
    )

    def without_terms(side: Sequence[str]) -> list[str]:
        patterns = ("|".join(map(_pattern, terms.values())) for terms in glossaries)
        return [re.sub(pattern, " ", line) for pattern, line in zip(patterns, side, strict=True)]

    print(f"{sum(map(len, glossaries))} terms in {len(sources)} sentences")
    for name, outputs in (
        ("none", texts(handled(translator, sources))),
        ("glossary", texts(list(pipeline.run(jobs)))),
    ):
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


def scale(arguments: argparse.Namespace, sources: list[str]) -> None:
    """Every tenth line, then all, through the command line: as lines, and as one paragraph."""
    command = [
        sys.executable,
        "-m",
        "dragoman",
        "translate",
        "--model",
        arguments.model,
        "--to",
        arguments.to,
    ]
    for name, separator in (("lines", "\n"), ("one paragraph", " ")):
        for lines in (sources[::10], sources):
            with tempfile.TemporaryFile() as file:
                file.write((separator.join(lines) + "\n").encode())
                file.seek(0)
                began = time.perf_counter()
                process = subprocess.Popen(
                    command, stdin=file, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
                )
                _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            seconds = time.perf_counter() - began
            print(f"{name}, {len(lines)} sentences: {seconds:.1f} s, {usage.ru_maxrss / 1024:.0f} MB at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=("quality", "speed", "glossary", "scale"))
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path, nargs="?")
    parser.add_argument("--lines", default=":", metavar="FIRST:STOP", help="a slice of the files")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--to", default="de")
    arguments = parser.parse_args()
    if arguments.measure in ("quality", "glossary") and not arguments.reference:
        parser.error(f"{arguments.measure} needs a reference")
    lines = slice(*(int(bound) if bound else None for bound in arguments.lines.split(":")))
    sources = list(read_lines(arguments.source))
    if arguments.measure == "scale":
        return scale(arguments, sources[lines])
    translator = Translator(arguments.model, target=arguments.to)
    if arguments.measure == "speed":
        return speed(translator, sources[lines], arguments.rounds)
    references = list(read_lines(arguments.reference))
    if arguments.measure == "quality":
        return quality(translator, sources[lines], references[lines])
    return glossary(translator, sources, references, lines)


if __name__ == "__main__":
    main()
