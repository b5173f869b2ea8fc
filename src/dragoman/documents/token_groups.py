"""Groups tokens into units that move as one, and units into the runs that a sentence may span."""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dragoman.documents import non_prose
from dragoman.documents.tokens import Kind, Token
from dragoman.text.words import SENTENCE_ENDS

DEEPEST_TAGS = 50
"""Inline tags nested deeper than this stay where they are, and so divide their sentence."""
LONGEST_RUN = 2000
"""A run of more tokens than this is divided, if possible where a sentence ends. It bounds the memory used."""

_SENTENCE_END = re.compile(rf"[{SENTENCE_ENDS}:][\"'”’»«“)\]]*$")
_TITLE = re.compile(r"\b(?:Mr|Mrs|Ms|Dr|Prof|St|Mme|Sr|Sra)\.$")
_WRAPPED_LINE = 50


@dataclass(slots=True)
class Unit:
    """`tokens[start:stop]`, which move as one."""

    role: Kind
    start: int
    stop: int
    partner: int = -1
    """For either end of a pair, the `start` of the other."""
    is_space: bool = False
    script: non_prose.Script | None = None
    """For raised or lowered text. A formula is an atom that takes in the symbols on both sides of it."""


def ends_sentence(text: str) -> bool:
    tail = text.rstrip()[-20:]
    return bool(_SENTENCE_END.search(tail)) and not _TITLE.search(tail)


def surely_runs_on(before: str, after: str) -> bool:
    """Whether case or a comma shows that a sentence goes on across a line's end."""
    before, after = before.rstrip(), after.lstrip()
    return not ends_sentence(before) and (after[:1].islower() or before.endswith((",", "，", "、")))


def translatable_runs(tokens: Sequence[Token]) -> Iterator[list[Unit]]:
    """Each run of units that has words in it. Its pairs are balanced and it holds no cut."""
    run: list[Unit] = []
    for unit in itertools.chain(_units(tokens), [Unit("cut", 0, 0)]):
        if unit.role != "cut":
            run.append(unit)
        elif run:
            if any(u.role == "text" and any(map(str.isalpha, tokens[u.start].text)) for u in run):
                yield _trim(run, tokens)
            run = []


def inner_bounds(tokens: Sequence[Token]) -> tuple[int, int]:
    """The bounds of what is left without the space and the tags that surround all of `tokens`."""
    units = _trim(list(_units(tokens)), tokens)
    return (units[0].start, units[-1].stop) if units else (0, 0)


def paired_tags(tokens: Sequence[Token]) -> set[int]:
    """The indices of the tags that have a partner, with something between them."""
    return {unit.start for unit in _units(tokens) if unit.role in ("open", "close")}


def _units(tokens: Sequence[Token]) -> Iterator[Unit]:
    """An end tag that does not match cuts, and so does every tag that is open at a cut. What remains can
    move anywhere in its sentence without making the file's nesting worse than it was."""
    units: list[Unit] = []
    opened: list[int] = []
    for index, role in enumerate(_resolve_breaks(tokens)):
        token = tokens[index]
        if role == "close" and opened and tokens[units[opened[-1]].start].name == token.name:
            _close(units, opened.pop(), index, tokens)
        elif role == "open" and len(opened) < DEEPEST_TAGS:
            opened.append(len(units))
            units.append(Unit("cut", index, index + 1))  # Until its end is found.
        elif role in ("open", "close", "cut"):
            yield from [*units, Unit("cut", index, index + 1)]
            units, opened = [], []
        else:
            is_space = role == "point" and (token.kind == "break" or token.is_space)
            _append(units, Unit(role, index, index + 1, is_space=is_space), tokens)
        if len(units) > LONGEST_RUN and _may_divide(units, opened, tokens):
            yield from [*units, Unit("cut", index + 1, index + 1)]
            units, opened = [], []
    yield from units


def _may_divide(units: list[Unit], opened: list[int], tokens: Sequence[Token]) -> bool:
    if any(tokens[units[first].start].sealed for first in opened):
        return False
    if len(units) > 2 * LONGEST_RUN:
        return not opened or opened[-1] < LONGEST_RUN
    return not opened and ends_sentence(tokens[units[-1].start].text)


def _close(units: list[Unit], first: int, index: int, tokens: Sequence[Token]) -> None:
    start = units[first].start
    opening, inside = tokens[start], units[first + 1 :]
    text = text_of(inside, tokens).strip()
    if opening.holds == "icon":
        units[first:] = [Unit("figure", start, index + 1)]
    elif opening.sealed:
        units[first:] = [Unit("atom", start, index + 1)]
    elif all(unit.role == "point" for unit in inside):  # An anchor, or an icon from a font.
        units[first:] = [Unit("point", start, index + 1, is_space=any(u.is_space for u in inside))]
    elif all(unit.role == "figure" for unit in inside) or non_prose.is_pictograph(text):
        follows_word = bool(text) and text_of(units[max(first - 1, 0) : first], tokens)[-1:].strip()
        units[first:] = [Unit("point" if follows_word else "figure", start, index + 1)]
    elif opening.holds == "link" and non_prose.is_note_mark(text):
        units[first:] = [Unit("point", start, index + 1)]
    elif len(inside) == 1 and inside[0].script == "formula":  # Italics around an exponent.
        units[first:] = [dataclasses.replace(inside[0], start=start, stop=index + 1)]
    elif opening.holds not in ("raised", "lowered") or not _close_script(units, first, index, tokens):
        units[first] = Unit("open", start, start + 1, index)
        units.append(Unit("close", index, index + 1, start))


def _close_script(units: list[Unit], first: int, index: int, tokens: Sequence[Token]) -> bool:
    """Makes one unit of raised or lowered text, unless it is prose."""
    start, outer = units[first].start, first
    while outer and units[outer - 1].role == "cut":  # The tags that are still open around it.
        outer -= 1
    script = non_prose.classify_script(
        text_of(units[max(outer - 6, 0) : outer], tokens),
        text_of(units[first + 1 :], tokens),
        "".join(token.text for token in tokens[index + 1 : index + 2]),
        lowered=tokens[start].holds == "lowered",
        linked=any(token.holds == "link" for token in tokens[max(start - 1, units[outer].start) : index]),
    )
    if script == "note":
        units[first:] = [Unit("point", start, index + 1)]
    elif script == "ordinal":
        units[first:] = [Unit("text", start, index + 1, script=script)]
    elif script == "formula":
        first = _formula_start(units, first, tokens)
        units[first:] = [Unit("atom", units[first].start, index + 1, script=script)]
    return script != "prose"


def _formula_start(units: list[Unit], first: int, tokens: Sequence[Token]) -> int:
    """A formula reaches back over a symbol in italics, and to an earlier part of itself, as in H₂SO₄."""
    for earlier in range(first - 1, max(first - 7, -1), -1):
        unit = units[earlier]
        if unit.role == "cut" or not re.fullmatch(r"\w{0,12}", text_of(units[earlier:first], tokens)):
            break
        is_whole_pair = unit.role == "open" and unit.partner == units[first - 1].start
        only_text = all(each.role == "text" for each in units[earlier + 1 : first])
        if is_whole_pair or (unit.script == "formula" and only_text):
            return earlier
    return first


def text_of(units: Sequence[Unit], tokens: Sequence[Token]) -> str:
    """As it reads, with a letter for each atom."""
    return "".join(
        "".join(token.text for token in tokens[unit.start : unit.stop])
        if unit.role == "text"
        else " " * unit.is_space + "x" * (unit.role in ("atom", "figure"))
        for unit in units
    )


def _append(units: list[Unit], unit: Unit, tokens: Sequence[Token]) -> None:
    """A line break takes in the white space around it, which is the file's layout."""
    both = [*units[-1:], unit]
    spaces = [each for each in both if each.is_space or _is_blank(each, tokens)]
    if len(spaces) == 2 and any(each.is_space for each in spaces):
        units[-1] = Unit("point", units[-1].start, unit.stop, is_space=True)
    else:
        units.append(unit)


def _is_blank(unit: Unit, tokens: Sequence[Token]) -> bool:
    return unit.role == "text" and not unit.script and not tokens[unit.start].text.strip()


def _trim(units: list[Unit], tokens: Sequence[Token]) -> list[Unit]:
    def is_edge(unit: Unit) -> bool:
        return unit.role in ("point", "figure", "cut") or _is_blank(unit, tokens)

    first, last = 0, len(units) - 1
    while first <= last:
        if is_edge(units[first]):
            first += 1
        elif is_edge(units[last]):
            last -= 1
        elif units[first].role == "open" and units[first].partner == units[last].start:
            first, last = first + 1, last - 1
        else:
            break
    return units[first : last + 1]


def _resolve_breaks(tokens: Sequence[Token]) -> list[Kind]:
    """Each token's kind, with every `break` turned into a point or a cut."""
    kinds = [token.kind for token in tokens]
    if "break" not in kinds:
        return kinds
    edges = [-1, *(index for index, kind in enumerate(kinds) if kind in ("break", "cut")), len(kinds)]
    for previous, index, following in zip(edges, edges[1:], edges[2:], strict=False):
        if kinds[index] == "break":
            before, after = _words(tokens[previous + 1 : index]), _words(tokens[index + 1 : following])
            is_full = tokens[index].raw.isspace() and len(before) >= _WRAPPED_LINE
            runs_on = surely_runs_on(before, after) or (
                is_full and before[-1].islower() and after[:1].isalpha()
            )
            kinds[index] = "point" if before and after and runs_on else "cut"
    return kinds


def _words(tokens: Sequence[Token]) -> str:
    return "".join("#" if t.kind == "atom" else t.text for t in tokens if t.kind in ("text", "atom")).strip()
