"""Finds the units and currencies of a text, and compares them with another's."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from dragoman.languages.number_words import word_values
from dragoman.languages.table import (
    Languages,
    any_of,
    in_any_language,
    language_row,
    scales,
    unit_forms,
    units,
)

_UNITS = unit_forms()
_CURRENCY_SYMBOLS = ("$", "€", "£", "¥", "₹", "r$", "usd", "eur", "gbp", "chf", "jpy", "inr", "brl", "rs")
_BETWEEN = frozenset({"-", *in_any_language("before_unit")})
_HAN = "|".join(form for form in _UNITS if form >= "\u3000")
_TOKEN = re.compile(rf"\d+(?:[.,]\d+)*|{_HAN}|\br\$|° ?[cf]\b|[^\W\d_]+|[^\s'’.]")
_PLAIN_TOKEN = re.compile(r"\br\$|[^\W\d_]+|[%$€£¥₹]")
_PER_CENT = re.compile(rf"\b(?:{any_of('per_cent')})\b")
_DEGREES = {"c": "Celsius", "f": "Fahrenheit"}
_DEGREE_LETTER = re.compile(r"[cf](?<!\w.)(?!\w)")
_AFFIX = re.compile(any_of("unit_affixes"))


class Quantity(NamedTuple):
    digits: str
    """Empty for a number in words."""
    unit: str
    start: int
    end: int
    """Of the unit alone."""


def changed_units(source: str, translation: str, languages: Languages) -> list[Quantity]:
    """The source's quantities whose unit was replaced or lost. Failing those, any that the model made up."""
    named = [
        list(filter(None, map(_UNITS.get, _PLAIN_TOKEN.findall(each.lower()))))
        for each in (source, translation)
    ]
    if named[0] and named[0] == named[1] and "°" not in source:
        return []
    (ours, in_source), (theirs, in_translation) = map(_read, (source, translation), languages)
    is_listed = [_has_all_units(language) for language in languages]
    added = [each for each in theirs if each.unit not in in_source]
    pairs = {each[:2] for each in theirs}
    others = {each.digits for each in theirs if each.digits} - {
        each.digits for each in ours if each[:2] in pairs
    }
    lost = [
        each
        for each in ours
        if each.digits in others or (each.unit not in in_translation and (added or is_listed[1]))
    ]
    return lost or ([each._replace(start=0, end=0) for each in added] if is_listed[0] else [])


def unit_name(unit: str, language: str | None) -> str | None:
    return units(language)[unit][0] if _has_all_units(language) else None


@functools.cache
def _has_all_units(language: str | None) -> bool:
    """Only then does it mean anything that a text names none."""
    return units(language).keys() == units("en").keys()


def _read(text: str, language: str | None) -> tuple[list[Quantity], set[str]]:
    """The units that stand by a number, and all that are named anywhere."""
    lower = "".join(each.lower()[0] for each in text) if "İ" in text else text.lower()
    lower = _PER_CENT.sub(lambda found: "%".ljust(len(found[0])), lower)
    named = {
        index: unit
        for index, word in enumerate(_TOKEN.findall(lower))
        if (unit := _UNITS.get(word) or _compound_unit(word))
    }
    quantities = list(_quantities(list(_TOKEN.finditer(lower)), named, language)) if named else []
    return quantities, {*named.values(), *map(_DEGREES.__getitem__, _DEGREE_LETTER.findall(lower))}


def _compound_unit(word: str) -> str | None:
    if word[0] == "°":
        return _UNITS.get(word.replace(" ", ""))
    return _UNITS.get(_AFFIX.sub("", word)) if len(word) > 8 else None


def _quantities(
    tokens: list[re.Match[str]], named: dict[int, str], language: str | None
) -> Iterator[Quantity]:
    words = [token[0] for token in tokens]
    after_year = tuple(language_row(language).after_year.split())
    for index, unit in named.items():
        word, before = words[index], index - 1
        is_year = tokens[index].string.startswith(after_year, tokens[index].start())
        if word in scales(language) or word == "morgen" or is_year:
            continue
        if word in _CURRENCY_SYMBOLS and "".join(words[index + 1 : index + 2])[:1].isdigit():
            yield Quantity(_digits(words[index + 1]), unit, *tokens[index].span())
            continue
        if len(word) < 3 and word.isalpha() and not _is_symbol(words, index, language):
            continue
        while before > 0 and (words[before] in _BETWEEN or words[before] in scales(language)):
            if words[before] in scales(language) and not words[before - 1][0].isdigit():
                break
            before -= 1
        if before >= 0 and words[before][0].isdigit():
            yield Quantity(_digits(words[before]), unit, *tokens[index].span())
        elif before >= 0 and sum(word_values(words[before], language)) > 1:
            yield Quantity("", unit, *tokens[index].span())


def _is_symbol(words: list[str], index: int, language: str | None) -> bool:
    """A letter or two are a unit only straight after digits. In English, "5m" is as often five million."""
    if (
        index == 0
        or not words[index - 1][0].isdigit()
        or words[index] in ("t", "l", "g", "ha", "mi", "go", "mo")
    ):
        return False
    return words[index] != "m" or language != "en"


def _digits(number: str) -> str:
    return re.sub(r"\D", "", number)
