"""A format's tokens: how the passages worth translating are found among them, and put back."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from dragoman.pipeline.segment import Mark, Segment
from dragoman.pipeline.splitting import SENTENCE_ENDS

DEEPEST_TAGS = 50
"""Inline tags nested deeper than this stay where they are, and so divide their sentence."""

Kind = Literal["text", "new", "open", "close", "atom", "figure", "point", "break", "cut"]

_SENTENCE_END = re.compile(rf"[{SENTENCE_ENDS}:][\"'”’»«“)\]]*$")
_TITLE = re.compile(r"\b(?:Mr|Mrs|Ms|Dr|Prof|St|Mme|Sr|Sra)\.$")
_WRAPPED_LINE = 50


@dataclass(frozen=True, slots=True)
class Token:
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
    """As it reads, with no escapes: words, or a placeholder."""
    name: str = ""
    """What the two ends of a pair share."""
    is_space: bool = False
    """On `point` and `break`: it parts two words."""
    sealed: bool = False
    """On `open`: the pair and all that it holds are one atom."""
    inner: tuple["Part", ...] = ()
    """`raw` in parts, if it holds text of its own: a picture's description, a text box."""


def new_text(text: str) -> Token:
    return Token("new", "", text)


@dataclass(slots=True)
class Unit:
    """`tokens[start:stop]`, which move as one."""

    role: Kind
    start: int
    stop: int
    partner: int = -1
    """For either end of a pair, the `start` of the other."""
    is_space: bool = False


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
    for unit in [*_units(tokens), Unit("cut", 0, 0)]:
        if unit.role != "cut":
            run.append(unit)
        elif run:
            if any(u.role == "text" and any(map(str.isalpha, tokens[u.start].text)) for u in run):
                yield _trim(run, tokens)
            run = []


def inner_bounds(tokens: Sequence[Token]) -> tuple[int, int]:
    """The bounds of what is left without the space and the tags that surround all of `tokens`."""
    units = _trim(_units(tokens), tokens)
    return (units[0].start, units[-1].stop) if units else (0, 0)


def paired_tags(tokens: Sequence[Token]) -> set[int]:
    """The indices of the tags that have a partner, with something between them."""
    return {unit.start for unit in _units(tokens) if unit.role in ("open", "close")}


def _units(tokens: Sequence[Token]) -> list[Unit]:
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
            opened.clear()
            units.append(Unit("cut", index, index + 1))
        else:
            is_space = role == "point" and (token.kind == "break" or token.is_space)
            _append(units, Unit(role, index, index + 1, is_space=is_space), tokens)
    return units


def _close(units: list[Unit], first: int, index: int, tokens: Sequence[Token]) -> None:
    start = units[first].start
    inside = units[first + 1 :]
    if tokens[start].sealed:
        units[first:] = [Unit("atom", start, index + 1)]
    elif all(unit.role == "point" for unit in inside):  # An anchor, or an icon from a font.
        units[first:] = [Unit("point", start, index + 1, is_space=any(u.is_space for u in inside))]
    elif all(unit.role == "figure" for unit in inside):
        units[first:] = [Unit("figure", start, index + 1)]
    else:
        units[first] = Unit("open", start, start + 1, index)
        units.append(Unit("close", index, index + 1, start))


def _append(units: list[Unit], unit: Unit, tokens: Sequence[Token]) -> None:
    """A line break takes in the white space around it, which is the file's layout."""
    both = [*units[-1:], unit]
    spaces = [each for each in both if each.is_space or _is_blank(each, tokens)]
    if len(spaces) == 2 and any(each.is_space for each in spaces):
        units[-1] = Unit("point", units[-1].start, unit.stop, is_space=True)
    else:
        units.append(unit)


def _is_blank(unit: Unit, tokens: Sequence[Token]) -> bool:
    return unit.role == "text" and not tokens[unit.start].text.strip()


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


@dataclass(frozen=True, eq=False, slots=True)
class Passage:
    """The segment that a block's `tokens[start:stop]` make."""

    segment: Segment
    place: str
    start: int
    stop: int
    units: Mapping[Mark, Unit]


Translations = Mapping[Passage, Segment]
Writer = Callable[[Sequence[Token]], str]


class Block:
    """Tokens that one call of `write` turns back into the file's own syntax.

    `place` is a line number, or else a description. `raw` is what to write if no text changes, where that is
    not simply the tokens joined.
    """

    __slots__ = ("_own", "_raw", "_write", "passages", "tokens")

    def __init__(
        self, tokens: Sequence[Token], write: Writer, place: int | str, raw: str | None = None
    ) -> None:
        self.tokens = tokens
        self._write = write
        self._raw = raw
        self._own = list(_find_passages(tokens, place))
        self.passages = [*self._own, *(found for token in tokens for found in passages_in(token.inner))]

    def render(self, translations: Translations) -> str:
        if all(translations[passage] == passage.segment for passage in self.passages):
            return "".join(token.raw for token in self.tokens) if self._raw is None else self._raw
        tokens = [
            dataclasses.replace(token, raw=render(token.inner, translations)) if token.inner else token
            for token in self.tokens
        ]
        filled: list[Token] = []
        done = 0
        for passage in self._own:
            if translations[passage] != passage.segment:
                filled += tokens[done : passage.start]
                filled += _refill(passage, translations[passage], tokens)
                done = passage.stop
        return self._write(filled + tokens[done:])


Part = str | Block


def passages_in(parts: Iterable[Part]) -> list[Passage]:
    return [passage for part in parts if isinstance(part, Block) for passage in part.passages]


def render(parts: Iterable[Part], translations: Translations) -> str:
    return "".join(part if isinstance(part, str) else part.render(translations) for part in parts)


def escaping(escape: Callable[[str], str]) -> Writer:
    """The writer for a format in which only the new words need care."""
    return lambda tokens: "".join(
        escape(token.text) if token.kind == "new" else token.raw for token in tokens
    )


def _find_passages(tokens: Sequence[Token], place: int | str) -> Iterator[Passage]:
    counted = 0
    for units in translatable_runs(tokens):
        start, stop = units[0].start, units[-1].stop
        if isinstance(place, int):
            place += sum(token.raw.count("\n") for token in tokens[counted:start])
            counted = start
        parts: list[str | Mark] = []
        marks: dict[Mark, Unit] = {}
        for unit in units:
            if unit.role == "text":
                parts.append(tokens[unit.start].text)
                continue
            if unit.is_space and not _ends_with_space(parts):
                parts.append(" ")
            key = (unit.partner if unit.role == "close" else unit.start) - start
            spelling = tokens[unit.start].text if tokens[unit.start].kind == "atom" else ""
            mark = Mark("atom" if unit.role == "figure" else unit.role, key, spelling)  # type: ignore[arg-type]
            marks[mark] = unit
            parts.append(mark)
        yield Passage(
            merge_text(parts), f"line {place}" if isinstance(place, int) else place, start, stop, marks
        )


def _ends_with_space(parts: Sequence[str | Mark]) -> bool:
    return bool(parts) and isinstance(parts[-1], str) and parts[-1][-1:].isspace()


def merge_text(parts: Iterable[str | Mark]) -> Segment:
    """With neighbouring strings joined, and no empty ones."""
    merged: list[str | Mark] = []
    for is_text, group in itertools.groupby(filter(None, parts), lambda part: isinstance(part, str)):
        run = list(group)
        merged += ["".join(map(str, run))] if is_text else run
    return tuple(merged)


def _refill(passage: Passage, translation: Segment, tokens: Sequence[Token]) -> list[Token]:
    glued = _glued_points(passage.segment)
    filled: list[Token] = []
    words = ""
    after_break = False
    for part in translation:
        if isinstance(part, str):
            words += part.lstrip() if after_break or words[-1:].isspace() else part
            continue
        unit = passage.units[part]
        after_break = unit.is_space
        written = words.rstrip() if after_break or part in glued else words
        words = "" if after_break else words[len(written) :]
        filled += [new_text(written)] if written else []
        filled += tokens[unit.start : unit.stop]
    return [*filled, new_text(words)] if words else filled


def _glued_points(segment: Segment) -> set[Mark]:
    """Points that follow a word with no space, as a footnote's sign does."""
    glued = set()
    after_word = False
    for part in segment:
        if isinstance(part, str):
            after_word = not part[-1].isspace()
        elif part.kind == "point" and after_word:
            glued.add(part)
    return glued
