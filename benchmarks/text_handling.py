"""What splitting, protection and glossaries cost, against the bare model.

    python benchmarks/text_handling.py news newstest2014.en newstest2014.de
    python benchmarks/text_handling.py paragraphs newstest2014.en newstest2014.de
    python benchmarks/text_handling.py glossary newstest2013.en newstest2013.de --lines 1000:3000
    python benchmarks/text_handling.py scale multi30k/train.en --lines 0:1500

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

from dragoman import Translation, Translator
from dragoman.decoding.scheduling.scheduler import Job
from dragoman.files.lines import read_lines
from dragoman.translator import session_of

LINES_PER_PARAGRAPH = 5
TERMS_PER_SENTENCE = 3
LINES_PER_TURN = 376


def bare(translator: Translator, lines: Sequence[str]) -> list[str]:
    engine, framing = session_of(translator).route.engine, session_of(translator).route.framing
    vocabulary = engine.folder.vocabulary

    def job(line: str) -> Job[str]:
        source = framing.source(vocabulary.encode(line))
        found = yield from engine.search(source, framing)
        return vocabulary.decode(found[0].ids)

    return list(engine.run(map(job, lines)))


def handled(translator: Translator, lines: Sequence[str]) -> list[Translation]:
    """`Translator.translate`, with the warnings as values."""
    return list(session_of(translator).texts(lines))


def texts(results: Sequence[Translation]) -> list[str]:
    return [result.translation for result in results]


def bleu(outputs: Sequence[str], references: Sequence[str]) -> float:
    return sacrebleu.corpus_bleu(outputs, [references]).score


def paragraphs(lines: Sequence[str]) -> list[str]:
    return [" ".join(lines[i : i + LINES_PER_PARAGRAPH]) for i in range(0, len(lines), LINES_PER_PARAGRAPH)]


def news(translator: Translator, sources: list[str], references: list[str]) -> None:
    """The two take short turns, in changing order, so that a noisy machine weighs on both."""
    plain: list[str] = []
    results: list[Translation] = []
    turns: list[tuple[Callable, list]] = [(bare, plain), (handled, results)]
    seconds = {bare: 0.0, handled: 0.0}
    handled(translator, sources[:100])
    for start in range(0, len(sources), LINES_PER_TURN):
        turns.reverse()
        for system, outputs in turns:
            began = time.perf_counter()
            outputs += system(translator, sources[start : start + LINES_PER_TURN])
            seconds[system] += time.perf_counter() - began
    for system, outputs in ((bare, plain), (handled, texts(results))):
        print(
            f"{system.__name__}: {seconds[system]:.2f} s, BLEU {bleu(outputs, references):.2f}, "
            f"{sum(map(len, outputs))} characters, "
            f"{sum('⁇' in line for line in outputs)} lines with an unknown sign"
        )
    print("warnings:", dict(Counter(notice.kind for result in results for notice in result.warnings)))


def joining(translator: Translator, sources: list[str], references: list[str]) -> None:
    """Each paragraph follows its own lines, so a sentence that is found as it was is translated once."""
    groups = [sources[i : i + LINES_PER_PARAGRAPH] for i in range(0, len(sources), LINES_PER_PARAGRAPH)]
    outputs = iter(
        texts(handled(translator, [text for group in groups for text in (*group, " ".join(group))]))
    )
    by_line, joined = zip(
        *((" ".join(next(outputs) for _ in group), next(outputs)) for group in groups), strict=True
    )
    # Both are scored as paragraphs, since n-grams across line ends count there.
    for name, side in (("line by line", by_line), (f"as paragraphs of {LINES_PER_PARAGRAPH} lines", joined)):
        print(f"{name}: BLEU {bleu(side, paragraphs(references)):.2f}")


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
    session = session_of(translator)
    jobs = (
        session_of(translator, {"glossary": g}).pipeline().text(line)
        for line, g in zip(sources, glossaries, strict=True)
    )

    def without_terms(side: Sequence[str]) -> list[str]:
        patterns = ("|".join(map(_pattern, terms.values())) for terms in glossaries)
        return [re.sub(pattern, " ", line) for pattern, line in zip(patterns, side, strict=True)]

    print(f"{sum(map(len, glossaries))} terms in {len(sources)} sentences")
    for name, outputs in (
        ("none", texts(handled(translator, sources))),
        ("glossary", texts(list(session.route.engine.run(jobs)))),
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
                process = subprocess.Popen(
                    command, stdin=file, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
                )
                _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
            print(
                f"{name}, {len(lines)} sentences: {seconds:.1f} processor seconds, {megabytes:.0f} MB at most"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=("news", "paragraphs", "glossary", "scale"))
    parser.add_argument("source", type=Path)
    parser.add_argument("reference", type=Path, nargs="?")
    parser.add_argument("--lines", default=":", metavar="FIRST:STOP", help="a slice of the files")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--to", default="de")
    arguments = parser.parse_args()
    if arguments.measure != "scale" and not arguments.reference:
        parser.error(f"{arguments.measure} needs a reference")
    lines = slice(*(int(bound) if bound else None for bound in arguments.lines.split(":")))
    sources = list(read_lines(arguments.source))
    if arguments.measure == "scale":
        return scale(arguments, sources[lines])
    translator = Translator(arguments.model, target=arguments.to)
    references = list(read_lines(arguments.reference))
    if arguments.measure == "glossary":
        return glossary(translator, sources, references, lines)
    return (news if arguments.measure == "news" else joining)(translator, sources[lines], references[lines])


if __name__ == "__main__":
    main()
