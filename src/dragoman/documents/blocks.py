"""A format's tokens: how the passages worth translating are found among them, and put back."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from dragoman.documents import signs
from dragoman.pipeline.segment import Mark, Segment
from dragoman.pipeline.splitting import SENTENCE_ENDS

DEEPEST_TAGS = 50
"""Inline tags nested deeper than this stay where they are, and so divide their sentence."""
LONGEST_RUN = 2000
"""A run of more tokens than this is divided, if possible where a sentence ends. It bounds the memory used."""

Holds = Literal["text", "link", "raised", "lowered", "icon"]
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
    count: int | None = None
    """On an atom that a number fills: one for the model to read there, so that it writes that plural form."""
    holds: Holds = "text"
    """On `open`. It decides, with the words around, whether the pair holds prose at all."""
    amend: Callable[[str, str], str] | None = None
    """Respells `raw` for a translated file, given its language (or ""): a `lang` attribute, an anchor."""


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
    script: signs.Script | None = None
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
    text = _text(inside, tokens).strip()
    if opening.holds == "icon":
        units[first:] = [Unit("figure", start, index + 1)]
    elif opening.sealed:
        units[first:] = [Unit("atom", start, index + 1)]
    elif all(unit.role == "point" for unit in inside):  # An anchor, or an icon from a font.
        units[first:] = [Unit("point", start, index + 1, is_space=any(u.is_space for u in inside))]
    elif all(unit.role == "figure" for unit in inside) or signs.is_pictograph(text):
        follows_word = bool(text) and _text(units[max(first - 1, 0) : first], tokens)[-1:].strip()
        units[first:] = [Unit("point" if follows_word else "figure", start, index + 1)]
    elif opening.holds == "link" and signs.is_note_mark(text):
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
    script = signs.classify_script(
        _text(units[max(outer - 6, 0) : outer], tokens),
        _text(units[first + 1 :], tokens),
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
        if unit.role == "cut" or not re.fullmatch(r"\w{0,12}", _text(units[earlier:first], tokens)):
            break
        is_whole_pair = unit.role == "open" and unit.partner == units[first - 1].start
        only_text = all(each.role == "text" for each in units[earlier + 1 : first])
        if is_whole_pair or (unit.script == "formula" and only_text):
            return earlier
    return first


def _text(units: Sequence[Unit], tokens: Sequence[Token]) -> str:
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


@dataclass(frozen=True, eq=False, slots=True)
class Passage:
    """The segment that a block's `tokens[start:stop]` make."""

    segment: Segment
    place: str
    start: int
    stop: int
    tokens: Sequence[Token]
    """The block's. A mark, or the pair that it ends, begins at `tokens[start + mark.key]`."""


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
        inner = [found for token in tokens if token.inner for found in passages_in(token.inner)]
        self.passages = self._own + inner if inner else self._own

    def render(self, translations: Translations, language: str | None = None) -> str:
        """With a `language`, even an empty one, tokens are amended."""
        unchanged = all(translations[passage] == passage.segment for passage in self.passages)
        if unchanged and (language is None or not any(token.amend for token in self.tokens)):
            return "".join(token.raw for token in self.tokens) if self._raw is None else self._raw
        tokens = [_respelled(token, translations, language) for token in self.tokens]
        filled: list[Token] = []
        done = 0
        # The runs are found again, since keeping them would take many times the file's size.
        for passage, run in zip(self._own, _runs(self.tokens), strict=True):
            if translations[passage] != passage.segment:
                filled += tokens[done : passage.start]
                filled += _refill(run, translations[passage], tokens)
                done = passage.stop
        return self._write(filled + tokens[done:])


def _respelled(token: Token, translations: Translations, language: str | None) -> Token:
    raw = render(token.inner, translations, language) if token.inner else token.raw
    if token.amend and language is not None:
        raw = token.amend(raw, language)
    return token if raw == token.raw else dataclasses.replace(token, raw=raw)


Part = str | Block


def passages_in(parts: Iterable[Part]) -> list[Passage]:
    return [passage for part in parts if isinstance(part, Block) for passage in part.passages]


def render(parts: Iterable[Part], translations: Translations, language: str | None = None) -> str:
    return "".join(part if isinstance(part, str) else part.render(translations, language) for part in parts)


def amending(translations: Translations, target: str | None) -> str | None:
    """The `language` to render with. A file in which no word changes is not amended."""
    changes = any(passage.segment != translation for passage, translation in translations.items())
    return (target or "") if changes else None


def escaping(escape: Callable[[str], str]) -> Writer:
    """The writer for a format in which only the new words need care."""
    return lambda tokens: "".join(
        escape(token.text) if token.kind == "new" else token.raw for token in tokens
    )


@dataclass(slots=True)
class _Run:
    """A passage's segment, and what it takes to turn a translation back into tokens."""

    segment: Segment
    units: list[Unit]
    marks: dict[Mark, Unit]
    bases: dict[Mark, tuple[str, str]]
    """What each formula has taken from the text before it and after it."""


def _find_passages(tokens: Sequence[Token], place: int | str) -> Iterator[Passage]:
    counted = 0
    for run in _runs(tokens):
        start, stop = run.units[0].start, run.units[-1].stop
        if isinstance(place, int):
            place += sum(token.raw.count("\n") for token in tokens[counted:start])
            counted = start
        yield Passage(run.segment, f"line {place}" if isinstance(place, int) else place, start, stop, tokens)


def _runs(tokens: Sequence[Token]) -> Iterator[_Run]:
    for units in translatable_runs(tokens):
        parts: list[str | Mark] = []
        marks: dict[Mark, Unit] = {}
        for unit in units:
            if unit.role == "text":
                parts.append(_text([unit], tokens) if unit.script else tokens[unit.start].text)
                continue
            if unit.is_space and not _ends_with_space(parts):
                parts.append(" ")
            key = (unit.partner if unit.role == "close" else unit.start) - units[0].start
            spelling = tokens[unit.start].text if tokens[unit.start].kind == "atom" else ""
            mark = _mark(
                "atom" if unit.role == "figure" else unit.role, key, spelling, tokens[unit.start].count
            )
            marks[mark] = unit
            parts.append(mark)
        run = _Run(merge_text(parts), units, marks, {})
        if any(unit.script == "formula" for unit in units):
            _take_bases(run)
        if any(isinstance(part, str) and any(map(str.isalpha, part)) for part in run.segment):
            yield run


# A large file repeats these many times over, so one copy serves for all.
_mark = functools.lru_cache(maxsize=4 * LONGEST_RUN)(Mark)
_short_text = functools.lru_cache(maxsize=1024)(str)


def _shared(text: str) -> str:
    return _short_text(text) if len(text) < 4 else text


def _take_bases(run: _Run) -> None:
    """The 10 of 10⁶ leaves the text, and the atom is spelled with it, so that it reads as a number."""
    parts = ["", *run.segment, ""]
    for index, mark in enumerate(parts):
        if isinstance(mark, Mark) and run.marks[mark].script == "formula":
            before, after = parts[index - 1], parts[index + 1]
            lead = trail = ""
            if isinstance(before, str):
                lead = signs.base_before(before)
                parts[index - 1] = before.removesuffix(lead)
            if isinstance(after, str):
                trail = signs.base_after(after)
                parts[index + 1] = after.removeprefix(trail)
            parts[index] = Mark("atom", mark.key, "" if lead[-1:].isalpha() else lead)
            run.bases[mark] = lead, trail
    run.segment = merge_text(parts)


def _ends_with_space(parts: Sequence[str | Mark]) -> bool:
    return bool(parts) and isinstance(parts[-1], str) and parts[-1][-1:].isspace()


def merge_text(parts: Iterable[str | Mark]) -> Segment:
    """With neighbouring strings joined, and no empty ones."""
    merged: list[str | Mark] = []
    for is_text, group in itertools.groupby(filter(None, parts), lambda part: isinstance(part, str)):
        run = list(group)
        merged += [_shared("".join(map(str, run)))] if is_text else run
    return tuple(merged)


def _refill(run: _Run, translation: Segment, tokens: Sequence[Token]) -> list[Token]:
    glued = _glued_points(run.segment)
    ordinal = next((unit for unit in run.units if unit.script == "ordinal"), None)
    filled: list[Token] = []
    words = ""
    after_break = False
    for part in translation:
        if isinstance(part, str):
            words += part.lstrip() if after_break or words[-1:].isspace() else part
            continue
        unit = run.marks[part]
        lead, trail = run.bases.get(part, ("", ""))
        after_break = unit.is_space
        written = words.rstrip() if after_break or part in glued else words
        words = "" if after_break else trail + words[len(written) :]
        filled += _new_tokens(written + lead, ordinal, tokens)
        filled += tokens[unit.start : unit.stop]
    return [*filled, *_new_tokens(words, ordinal, tokens)]


def _new_tokens(words: str, ordinal: Unit | None, tokens: Sequence[Token]) -> Iterator[Token]:
    """If the source raises the ending of an ordinal, so does the translation, where its language has one."""
    done = 0
    if ordinal:
        for ending in signs.ORDINAL_ENDING.finditer(words):
            yield from (new_text(words[done : ending.start()]), tokens[ordinal.start])
            yield from (new_text(ending[0]), tokens[ordinal.stop - 1])
            done = ending.end()
    if done < len(words):
        yield new_text(words[done:])


def _glued_points(segment: Segment) -> set[Mark]:
    """Points that follow a word with no space, as a footnote's sign does."""
    glued = set()
    after_word = False
    for part in segment:
        if isinstance(part, str):
            after_word = not part[-1].isspace()
        elif part.kind == "point" and after_word:
            glued.add(part)
        elif part.kind == "atom":
            after_word = True
    return glued
