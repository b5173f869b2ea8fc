"""Gives a line its text: spaces from its gaps, accents composed, and raised or lowered signs marked."""

import itertools
import statistics
import unicodedata
from collections.abc import Iterable, Iterator
from typing import TypeVar

from dragoman.documents.pdf.analysis.bands import CrowdedError
from dragoman.documents.pdf.analysis.frames import TextLine
from dragoman.documents.pdf.layout import Run
from dragoman.text.words import is_unspaced

_T = TypeVar("_T")

EAST_ASIAN = "\u2e80"
"""The first character of the blocks for Chinese, Japanese and Korean."""
_SPACE = 0.125
"""The narrowest, in type sizes."""
_LONGEST_LINE = 3000
"""In runs."""
ACCENTS = dict(zip("`´ˆ˜¯˘˙¨˚˝ˇ¸˛^~ˉ", "̧̨̀́̂̃̄̆̇̈̊̋̌̂̃̄", strict=True))
_DOTLESS = str.maketrans("ıȷ", "ij")
_SCRIPTS = "0123456789+−-(), ", "₀₁₂₃₄₅₆₇₈₉₊₋₋₍₎, ", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾, "


def spell(line: TextLine) -> None:
    """Gives it its text and spaces, with accents composed."""
    if any(run.text in ACCENTS or unicodedata.combining(run.text[0]) for run in line.runs):
        _compose_accents(line)
    runs = line.runs
    if len(runs) + len(line.others) > _LONGEST_LINE:
        raise CrowdedError
    reach = list(itertools.accumulate((run.right for run in runs), max))
    gaps = [run.left - before for run, before in zip(runs[1:], reach, strict=False)]
    narrowest = _SPACE * line.size
    blanks = [run for run in line.others if run.text == " "]
    letters = sum(len(run.text) == 1 and run.text.isalpha() for run in runs)
    if letters > max(3, 0.7 * len(runs)) and not any(run.show.font.is_math for run in runs):
        narrowest += max(statistics.median_low(gaps), 0)  # Its letters may be spaced out.
    line.spaces = [False, *(gap > narrowest for gap in gaps)]
    if blanks:
        ends = {round(blank.left + blank.right) for blank in blanks}
        for at, gap in enumerate(gaps):
            if 0.05 * line.size < gap <= narrowest and round(reach[at] + runs[at + 1].left) in ends:
                line.spaces[at + 1] = True
    if any(run.text >= EAST_ASIAN for run in runs):
        for at, (a, b) in enumerate(itertools.pairwise(runs), 1):
            if is_unspaced(a.text[-1]) and is_unspaced(b.text[0]) and gaps[at - 1] < 0.7 * line.size:
                line.spaces[at] = False
    line.text = spelt(runs, line.spaces)


def spelt(runs: Iterable[Run], spaces: Iterable[bool]) -> str:
    return "".join(
        " " + run.text if space else run.text for run, space in zip(runs, spaces, strict=True)
    ).lstrip()


def is_script(run: Run, line: TextLine) -> bool:
    """LibreOffice lowers a subscript by less than a tenth of the size."""
    return not -0.06 <= (run.baseline - line.baseline) / line.size <= 0.1 and run.size < 0.92 * line.size


def with_scripts(line: TextLine, start: int, stop: int) -> str:
    """The text of some of its runs. Raised and lowered digits are Unicode's, since 10⁴ must not read 104."""
    parts = []
    places = range(start, stop)
    for side, group in itertools.groupby(
        places, lambda at: is_script(line.runs[at], line) and 1 + (line.runs[at].baseline > line.baseline)
    ):
        text = "".join(" " * line.spaces[at] + line.runs[at].text for at in group)
        if side and set(text) <= set(_SCRIPTS[0]):
            text = text.translate(str.maketrans(_SCRIPTS[0], _SCRIPTS[side]))
        elif side and any(map(str.isalnum, text)):
            text = "_^"[side - 1] + (text if len(text) == 1 else f"({text.strip()})")
        parts.append(text)
    return "".join(parts).lstrip()


def _compose_accents(line: TextLine) -> None:
    """TeX prints an accent as a glyph of its own, over the letter that comes after it or before it."""
    kept: list[Run] = []
    for run, after in itertools.zip_longest(line.runs, line.runs[1:]):
        mark = ACCENTS.get(run.text, run.text if unicodedata.combining(run.text[0]) else "")
        mark = "" if run.show.font.is_math else mark
        middle, before = (run.left + run.right) / 2, kept[-1] if kept else None
        if mark and after and _takes_accent(after, 0) and after.left + 0.05 * run.size < middle < after.right:
            after.text = (
                unicodedata.normalize("NFC", after.text[0].translate(_DOTLESS) + mark) + after.text[1:]
            )
        elif mark and before and _takes_accent(before, -1) and (mark == run.text or middle < before.right):
            before.text = unicodedata.normalize(
                "NFC", before.text[:-1] + before.text[-1].translate(_DOTLESS) + mark
            )
        else:
            kept.append(run)
            continue
        line.others.append(run)
    line.runs = kept


def _takes_accent(run: Run, end: int) -> bool:
    return run.text[end].isalpha() and run.text not in ACCENTS and not run.show.font.is_math


def ranges_of(values: Iterable[_T]) -> Iterator[tuple[_T, int, int]]:
    """Each value, and where the stretch in which it is repeated starts and stops."""
    stop = 0
    for value, group in itertools.groupby(values):
        start, stop = stop, stop + len(list(group))
        yield value, start, stop
