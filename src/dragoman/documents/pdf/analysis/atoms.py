"""Finds the runs of a line that must be drawn as they are: formulas, code, and notes' marks."""

import itertools
from collections.abc import Iterator
from typing import Literal

from dragoman.documents.non_prose import classify_script
from dragoman.documents.pdf.analysis.frames import TextLine
from dragoman.documents.pdf.analysis.prose import FUNCTIONS, is_symbol
from dragoman.documents.pdf.analysis.spelling import EAST_ASIAN, is_script, ranges_of, spelt
from dragoman.documents.pdf.geometry import Rect
from dragoman.documents.pdf.layout import UNKNOWN, Drawing, Run

_Kind = Literal["text", "atom", "note"]

_OPERATORS = frozenset("=+−<>×·/|±")
_OPENING, _CLOSING = "([{", ")]}"
_TEX_ROMAN = ("CMR", "CMBX")
"""Amid text in another font, these are TeX's for the upright parts of a formula."""
_STOPS = frozenset(",.;:?")


def stretches(
    line: TextLine, rules: list[tuple[Rect, Drawing]], is_typed: bool
) -> Iterator[tuple[_Kind, int, int]]:
    """Each kind with its runs' range. `rules` lie within the line. In a typed text, no font means code."""
    runs = line.runs
    kinds: list[_Kind] = [
        "atom" if is_symbol(run) or (run.show.font.face.family == "mono" and not is_typed) else "text"
        for run in runs
    ]
    formulas = {at for at, run in enumerate(runs) if run.show.font.is_math}
    borrowed = [at for at, run in enumerate(runs) if run.show.font.name.startswith(_TEX_ROMAN)]
    if borrowed and any(
        len(run.text) > 2
        and not (is_symbol(run) or run.show.font.name.startswith(("CM", "SF")))
        and run.show.font.face.family == "serif"
        for run in runs
    ):
        formulas.update(borrowed)
        kinds = ["atom" if at in formulas else kind for at, kind in enumerate(kinds)]
    _mark_scripts(line, kinds, formulas)
    for rect, _ in rules:
        _mark_around_rule(line, rect, kinds)
    if "atom" in kinds:
        _mark_whole_words(line, kinds)
        _grow_formulas(line, kinds, formulas)
    for kind, start, stop in ranges_of(kinds):
        # Code may be long, so a line may break between its words.
        is_code = kind == "atom" and all(run.show.font.face.family == "mono" for run in runs[start:stop])
        breaks = (
            [each for each in range(start + 1, stop) if line.spaces[each]]
            if is_code and runs[stop - 1].right - runs[start].left > 14 * line.size
            else []
        )
        for first, end in itertools.pairwise([start, *breaks, stop]):
            yield kind, first, end


def _mark_scripts(line: TextLine, kinds: list[_Kind], formulas: set[int]) -> None:
    runs, spaces = line.runs, line.spaces
    shifted = [is_script(run, line) for run in runs]
    if not any(shifted):
        return
    for is_shifted, start, stop in ranges_of(shifted):
        if not is_shifted:
            continue
        before = (
            "" if spaces[start] else spelt(runs[max(start - 4, 0) : start], spaces[max(start - 4, 0) : start])
        )
        after = runs[stop].text if stop < len(runs) and not spaces[stop] else ""
        lowered = any(run.baseline < line.baseline for run in runs[start:stop])
        text = spelt(runs[start:stop], spaces[start:stop])
        script = classify_script(before, text, after, lowered=lowered, linked=False)
        follows_formula = start - 1 in formulas and runs[start - 1].text not in _STOPS and bool(before)
        if script == "ordinal" and not follows_formula:
            continue
        is_note = script == "note" and not lowered and not follows_formula and start > 0
        if (
            is_note
            and before[-1:] in tuple(_CLOSING)
            and any(at in formulas for at in range(start - 4, start))
        ):
            is_note = False
        kinds[start:stop] = ["note" if is_note else "atom"] * (stop - start)
        if is_note:
            formulas.difference_update(range(start, stop))
        else:
            formulas.update(range(start, stop))


def _mark_around_rule(line: TextLine, rule: Rect, kinds: list[_Kind]) -> None:
    """TeX draws as rules the bar of a fraction, a bar over a letter, and an underscore."""
    is_bar = rule.bottom > line.baseline + 0.55 * line.size
    for at, run in enumerate(line.runs if rule.bottom > line.baseline + 0.1 * line.size else ()):
        if rule.left - 0.1 < run.left < rule.right and abs(run.baseline - line.baseline) > 0.2 * line.size:
            kinds[at] = "atom"
    is_underscore = rule.width < 0.7 * line.size and abs(rule.bottom - line.baseline) < 0.15 * line.size
    is_underscore = is_underscore and not any(
        run.left < rule.left + rule.width / 2 < run.right for run in line.runs
    )
    reach = 0.3 * line.size if is_underscore else -0.5
    for at, run in enumerate(line.runs if is_bar or is_underscore else ()):
        if run.left < rule.right + reach and run.right > rule.left - reach:
            kinds[at] = "atom"
            if is_underscore and run.left > rule.left:
                run.text, line.spaces[at] = "_" + run.text, False


def _mark_whole_words(line: TextLine, kinds: list[_Kind]) -> None:
    """Letters and digits that touch a formula or an unknown glyph are part of it: H₂O, 10⁴."""
    runs = line.runs
    for step, places in ((1, range(len(runs) - 1)), (-1, range(len(runs) - 1, 0, -1))):
        for at in places:
            run, other = runs[at], runs[at + step]
            if kinds[at] == "atom" and kinds[at + step] == "text" and not line.spaces[max(at, at + step)]:
                is_small = run.size < 0.92 * line.size
                is_letter = run.text[-1].isalnum() or UNKNOWN in run.text or is_small
                is_short = (
                    len(other.text) <= 3
                    or other.text.isdigit()
                    or UNKNOWN in run.text
                    or (is_small and step < 0)
                )
                if other.text.isalnum() and other.text < EAST_ASIAN and is_letter and is_short:
                    kinds[at + step] = "atom"


def _grow_formulas(line: TextLine, kinds: list[_Kind], formulas: set[int]) -> None:
    """TeX takes a formula's digits, brackets, equals signs and functions from a font for text."""
    runs, spaces = line.runs, line.spaces

    def may_belong(at: int) -> bool:
        text = runs[at].text
        if kinds[at] != "text":
            return kinds[at] == "atom"
        touches_next = at + 1 < len(runs) and not spaces[at + 1]
        if text.isalpha():
            return (
                text in FUNCTIONS
                or (touches_next and runs[at + 1].text == "(")
                or (len(text) == 1 and runs[at].show.font.face.bold)
            )
        if text in _STOPS:
            return touches_next and runs[at + 1].text[0].isdigit()
        return (
            text.isdigit()
            or text in _OPERATORS
            or text[0] in _OPENING + _CLOSING + "ˆ˜¯˙!%"
            or (text == ":" and spaces[at])
        )

    for belongs, start, stop in ranges_of(map(may_belong, range(len(runs)))):
        seeds = [at for at in range(start, stop) if at in formulas]
        if belongs and seeds:
            first, last = _balanced(runs, start, stop, seeds[0], seeds[-1])
            kinds[first:last] = ["atom"] * (last - first)


def _balanced(runs: list[Run], start: int, stop: int, first_seed: int, last_seed: int) -> tuple[int, int]:
    """Without the brackets of the sentence around it."""
    opened: list[int] = []
    for at in range(start, stop):
        if runs[at].text[0] in _OPENING:
            opened += [at] * len(runs[at].text)
        elif runs[at].text[0] in _CLOSING:
            if opened:
                del opened[-len(runs[at].text) :]
            elif at > last_seed:
                stop = at
                break
            elif at < first_seed:
                start = at + 1
    start = max([start, *(at + 1 for at in opened if at < first_seed)])
    return start, min([stop, *(at for at in opened if at > last_seed)])
