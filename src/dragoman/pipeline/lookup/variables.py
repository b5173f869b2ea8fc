"""The numbers and placeholders of a text, and how they are carried into an approved translation."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from dragoman.languages.codes import normalise_language
from dragoman.languages.table import Language, language_row
from dragoman.text.offsets import Edit, OffsetMap
from dragoman.text.spans import ATOM, ATOMS, NUMBER_ATOM, find_spans

_ATOMS = re.compile(f"[{ATOMS}]")
# A number that touches a word (3rd, COVID-19, 5'te) belongs to it. Chinese and Japanese have no spaces.
_LETTER = r"[^\W\d\u2e80-\uffff]"
_NUMBER = re.compile(
    rf"(?=[0-9])(?<![0-9])(?<!{_LETTER})(?<!{_LETTER}[-'’])(?<![0-9][.,])"
    rf"[0-9]++(?:[.,][0-9]++|[ \u00a0\u202f'’][0-9]{{3}}(?![0-9]))*+(?![-'’:]?{_LETTER})"
)
_IN_TURN = re.compile(r"%(?![(%]|\d+\$)[^%]*[A-Za-z@]|\{\}")  # These take their values by position.
_LIKE_DIGITS = {4: 3, 8: 7, 9: 7}  # No language's plural tells these last digits apart.


class Recalled(NamedTuple):
    """An approved translation."""

    translation: str
    atoms: tuple[int, ...] = ()
    """For each atom in `translation`, which of the text's atoms it is, counting from 0."""


class Variable(NamedTuple):
    """A number or a placeholder in a text."""

    start: int
    end: int
    value: str
    is_number: bool = False
    atom: int | None = None


def carried(
    translation: str, old: list[Variable], new: list[Variable], text: str, target: str | None
) -> Recalled | None:
    """The translation of a source whose variables are `old`, with `new` in their places, if sure.

    `new` are those of `text`, and `target` is the translation's language.
    """
    changed = {_key(a) for a, b in zip(old, new, strict=True) if a.value != b.value or b.atom is not None}
    places = variables_of(
        translation, known=[variable.value for variable in old if variable.atom is not None]
    )
    if any(is_number for is_number, _ in changed) and _has_other_numbers(translation, old):
        return None  # It may hold a sum, or the same amount in another unit.
    edits: list[tuple[Variable, str]] = []
    moved: list[tuple[Variable, int]] = []
    for key in changed:
        sources = [number for number, variable in enumerate(old) if _key(variable) == key]
        targets = [place for place in places if _key(place) == key]
        are_alike = len({new[number].value for number in sources}) == 1 and new[sources[0]].value
        if len(sources) != len(targets):
            return None
        if len(sources) > 1 and not (are_alike or _IN_TURN.fullmatch(key[1])):
            return None
        for number, place in zip(sources, targets, strict=True):
            written = _written(old[number], new[number], place, text, target)
            if written is None:
                return None
            edits.append((place, written))
            moved.append((place, number))
    order = [number for _, number in sorted(moved)]
    in_turn = [number for number in order if _IN_TURN.fullmatch(new[number].value)]
    if in_turn != sorted(in_turn):
        return None
    atoms = tuple(atom for number in order if (atom := new[number].atom) is not None)
    result = _filled(translation, sorted(edits))
    return Recalled(result, atoms) if len(_ATOMS.findall(result)) == len(atoms) else None


def _written(old: Variable, new: Variable, place: Variable, text: str, target: str | None) -> str | None:
    """What stands for `new` where the translation has `place` for `old`."""
    if not new.is_number:
        return text[new.start : new.end]
    language = language_row(target and normalise_language(target))
    if _agreement(old.value, language) != _agreement(new.value, language):
        return None
    if re.sub("[0-9]", "0", old.value) == re.sub("[0-9]", "0", new.value):
        digits = iter(_digits(new.value))  # Into the translation's own separators.
        return re.sub("[0-9]", lambda _: next(digits), place.value)
    return new.value if (old.value + new.value + place.value).isdigit() else None


def variables_of(text: str, spellings: Sequence[str] = (), known: Sequence[str] = ()) -> list[Variable]:
    """`known` are placeholders that only their file's format could tell from words."""
    variables = []
    for number, found in enumerate(_ATOMS.finditer(text)):
        variables.append(
            Variable(*found.span(), spellings[number] if number < len(spellings) else "", atom=number)
        )
    others = []
    if any(known):
        pattern = "|".join(map(re.escape, sorted(filter(None, known), key=len, reverse=True)))
        others += [Variable(*found.span(), found[0]) for found in re.finditer(pattern, text)]
    spans = [span for span in find_spans(text) if span.kind in ("name", "number")]
    others += [Variable(span.start, span.end, text[span.start : span.end]) for span in spans]
    others += [Variable(*found.span(), found[0], is_number=True) for found in _NUMBER.finditer(text)]
    if not others:
        return variables
    taken = bytearray(len(text))
    free = []
    for variable in variables + others:
        if not any(taken[variable.start : variable.end]):
            taken[variable.start : variable.end] = b"\1" * (variable.end - variable.start)
            free.append(variable)
    return sorted(free)


def _filled(text: str, edits: Iterable[tuple[Variable, str]]) -> str:
    return OffsetMap(text, (Edit(each.start, each.end, value) for each, value in edits)).text


def spelled(text: str, variables: Iterable[Variable]) -> str:
    """With each atom as its file writes it."""
    return _filled(text, [(variable, variable.value or ATOM) for variable in variables])


def shape_of(text: str, variables: Iterable[Variable]) -> str:
    """What the texts that can stand in for each other have in common."""
    return _filled(text, [(variable, NUMBER_ATOM if variable.is_number else ATOM) for variable in variables])


def _digits(number: str) -> str:
    return re.sub("[^0-9]", "", number)


def _key(variable: Variable) -> tuple[bool, str]:
    """What a variable has in common with its place in a translation, where 1,500 may be 1.500."""
    return variable.is_number, _digits(variable.value) if variable.is_number else variable.value


def _has_other_numbers(translation: str, variables: Iterable[Variable]) -> bool:
    keys = set(map(_key, variables))
    return any(place.is_number and _key(place) not in keys for place in variables_of(translation))


def _agreement(number: str, language: Language) -> object:
    """Two numbers for which this is equal take the same words around them."""
    groups = re.split("[^0-9]", number)
    if any(len(group) != 3 for group in groups[1:]) or (len(groups) > 1 and groups[0] == "0"):
        return "fraction", min(int("".join(groups[:-1])[-9:]), 2)
    digits = "".join(groups)
    value = int(digits[-9:])
    if value < 2 or language.one_plural:
        return min(value, 2)
    if language.vowel_numbers:
        return 2, digits.startswith(tuple(language.vowel_numbers.split()))
    # Every boundary of the Slavic, Baltic, Celtic and Semitic plurals.
    hundreds, rest = divmod(value, 100)
    tens, ones = divmod(rest, 10)
    return hundreds > 0, min(tens, 2), rest == 10, _LIKE_DIGITS.get(ones, ones)
