"""A format's tokens, and how the stretches worth translating are found among them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from dragoman.documents.blocks import Part

DEEPEST_TAGS = 50
"""Inline tags nested deeper than this stay where they are, and so divide their sentence."""

Kind = Literal["text", "new", "open", "close", "atom", "figure", "point", "break", "cut"]

_SENTENCE_END = re.compile(r"[.!?…:。！？؟।][\"'”’»«“)\]]*$")
_TITLE = re.compile(r"\b(?:Mr|Mrs|Ms|Dr|Prof|St|Mme|Sr|Sra)\.$")
_WRAPPED_LINE = 50


@dataclass(frozen=True, slots=True)
class Piece:
    """A token of a file.

    - `text` is the source's words; `new` is a translation's, which the format has yet to escape.
    - `open`, `close`, `atom` and `point` are those of `Mark`.
    - `figure` is an atom inside a sentence, and stays in place before or after one.
    - `break` is a line break: a point if the sentence runs on, or else a cut.
    - `cut` stays in place, and no sentence crosses it.
    """

    kind: Kind
    raw: str
    """As the file spells it."""
    text: str = ""
    """Words without escapes; the name by which a pair's ends match; " " for a point that parts words;
    a placeholder's spelling."""
    sealed: bool = False
    """On `open`: the pair and all that it holds are one atom."""
    inner: tuple["Part", ...] = ()
    """`raw` in parts, if it holds text of its own: a picture's description, a text box."""


@dataclass(slots=True)
class Unit:
    """`pieces[start:stop]`, which move as one."""

    role: Kind
    start: int
    stop: int
    partner: int = -1
    """For either end of a pair, the `start` of the other."""
    parts_words: bool = False
    """It is a point that stands for a space, such as a line break."""


def ends_sentence(text: str) -> bool:
    tail = text.rstrip()[-20:]
    return bool(_SENTENCE_END.search(tail)) and not _TITLE.search(tail)


def surely_runs_on(before: str, after: str) -> bool:
    """Whether case or a comma shows that a sentence goes on across a line's end."""
    before, after = before.rstrip(), after.lstrip()
    return not ends_sentence(before) and (after[:1].islower() or before.endswith((",", "，", "、")))


def stretches(pieces: Sequence[Piece]) -> Iterator[list[Unit]]:
    """Each run of units that has words in it. Its pairs are balanced and it holds no cut."""
    run: list[Unit] = []
    for unit in [*_units(pieces), Unit("cut", 0, 0)]:
        if unit.role != "cut":
            run.append(unit)
        elif run:
            if any(u.role == "text" and any(map(str.isalpha, pieces[u.start].text)) for u in run):
                yield _trim(run, pieces)
            run = []


def core(pieces: Sequence[Piece]) -> tuple[int, int]:
    """The bounds of what is left without the space and the tags that surround all of `pieces`."""
    units = _trim(_units(pieces), pieces)
    return (units[0].start, units[-1].stop) if units else (0, 0)


def paired_tags(pieces: Sequence[Piece]) -> set[int]:
    """The indices of the tags that have a partner, with something between them."""
    return {unit.start for unit in _units(pieces) if unit.role in ("open", "close")}


def _units(pieces: Sequence[Piece]) -> list[Unit]:
    """An end tag that does not match cuts, and so does every tag that is open at a cut. What remains can
    move anywhere in its sentence without making the file's nesting worse than it was."""
    units: list[Unit] = []
    opened: list[int] = []
    for index, role in enumerate(_settle_breaks(pieces)):
        piece = pieces[index]
        if role == "close" and opened and pieces[units[opened[-1]].start].text == piece.text:
            _close(units, opened.pop(), index, pieces)
        elif role == "open" and len(opened) < DEEPEST_TAGS:
            opened.append(len(units))
            units.append(Unit("cut", index, index + 1))  # Until its end is found.
        elif role in ("open", "close", "cut"):
            opened.clear()
            units.append(Unit("cut", index, index + 1))
        else:
            parts_words = role == "point" and (piece.kind == "break" or piece.text == " ")
            _append(units, Unit(role, index, index + 1, parts_words=parts_words), pieces)
    return units


def _close(units: list[Unit], first: int, index: int, pieces: Sequence[Piece]) -> None:
    start = units[first].start
    inside = units[first + 1 :]
    if pieces[start].sealed:
        units[first:] = [Unit("atom", start, index + 1)]
    elif all(unit.role == "point" for unit in inside):  # An anchor, or an icon from a font.
        units[first:] = [Unit("point", start, index + 1, parts_words=any(u.parts_words for u in inside))]
    elif all(unit.role == "figure" for unit in inside):
        units[first:] = [Unit("figure", start, index + 1)]
    else:
        units[first] = Unit("open", start, start + 1, index)
        units.append(Unit("close", index, index + 1, start))


def _append(units: list[Unit], unit: Unit, pieces: Sequence[Piece]) -> None:
    """A line break takes in the white space around it, which is the file's layout."""
    both = [*units[-1:], unit]
    spaces = [each for each in both if each.parts_words or _is_blank(each, pieces)]
    if len(spaces) == 2 and any(each.parts_words for each in spaces):
        units[-1] = Unit("point", units[-1].start, unit.stop, parts_words=True)
    else:
        units.append(unit)


def _is_blank(unit: Unit, pieces: Sequence[Piece]) -> bool:
    return unit.role == "text" and not pieces[unit.start].text.strip()


def _trim(units: list[Unit], pieces: Sequence[Piece]) -> list[Unit]:
    def is_edge(unit: Unit) -> bool:
        return unit.role in ("point", "figure", "cut") or _is_blank(unit, pieces)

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


def _settle_breaks(pieces: Sequence[Piece]) -> list[Kind]:
    """Each piece's kind, with every `break` turned into a point or a cut."""
    kinds = [piece.kind for piece in pieces]
    if "break" not in kinds:
        return kinds
    edges = [-1, *(index for index, kind in enumerate(kinds) if kind in ("break", "cut")), len(kinds)]
    for previous, index, following in zip(edges, edges[1:], edges[2:], strict=False):
        if kinds[index] == "break":
            before, after = _words(pieces[previous + 1 : index]), _words(pieces[index + 1 : following])
            is_full = pieces[index].raw.isspace() and len(before) >= _WRAPPED_LINE
            runs_on = surely_runs_on(before, after) or (
                is_full and before[-1].islower() and after[:1].isalpha()
            )
            kinds[index] = "point" if before and after and runs_on else "cut"
    return kinds


def _words(pieces: Sequence[Piece]) -> str:
    return "".join({"text": piece.text, "atom": "#"}.get(piece.kind, "") for piece in pieces).strip()
