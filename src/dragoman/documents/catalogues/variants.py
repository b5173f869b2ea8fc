"""A choice among variants between bars, as in `{{PLURAL:$1|one file|$1 files}}` or `{0:file|files}`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dragoman.documents.catalogues.icu import Branch
from dragoman.text.syntaxes import BRACES

# A filter, as in `{{ name | upper }}`, has no colon before its first bar. A number's format has no letters.
_CHOICE = re.compile(
    rf"(?=\{{)(?:(?P<double>\{{\{{\w{{1,40}}+:(?:[^{{}}|]|{BRACES}){{0,200}}+\|)"
    rf"|(?P<single>\{{\w{{1,40}}+:(?:\w{{1,20}}+(?:\([^(){{}}]{{0,200}}+\))?:)?)(?=[^{{}}]{{0,500}}?\|))"
    rf"(?P<variants>(?:[^{{}}]|{BRACES}){{0,2000}}+)(?P<end>(?(double)\}}\}}|\}}))"
)
_GRAMMAR = re.compile(r"(?i)\b(?:plural|gender):")
_VARIANT = re.compile(rf"\|(?P<number>\d+=)?(?P<words>(?:\[\[[^\[\]]{{1,500}}+\]\]|{BRACES}|[^|])*+)")


class _Choice(NamedTuple):
    opening: str
    numbers: tuple[str, ...]
    """For each variant, the `0=` that says when it is taken, if any."""
    closing: str


def branches(text: str, count: int | None) -> list[str | Branch]:
    """The message as syntax and branches. If all its choices go together, each branch is a whole sentence."""
    found = [each for each in _CHOICE.finditer(text) if _has_variants(each)] if "|" in text else []
    if not found:
        return [Branch(text, count)]
    ends = [0, *(each.end() for each in found)]
    around = [text[start : each.start()] for start, each in zip(ends, found, strict=False)] + [
        text[ends[-1] :]
    ]
    choices, texts = zip(*map(_parsed, found), strict=True)
    may_move = len(set(choices)) == 1 and _GRAMMAR.search(choices[0].opening)
    if may_move and "|" not in re.sub(r"\[\[[^\[\]]*+\]\]", "", "".join(around)):
        sentences = (
            "".join(before + words for before, words in zip(around, [*chosen, ""], strict=True))
            for chosen in zip(*texts, strict=True)
        )
        return list(_written(choices[0], list(sentences)))
    parts: list[str | Branch] = []
    for before, choice, variants in zip(around, choices, texts, strict=False):
        parts += [Branch(before), *_written(choice, variants)]
    return [*parts, Branch(around[-1])]


def _has_variants(found: re.Match[str]) -> bool:
    """The one argument of `{{int:key|name}}` is none."""
    return bool(found["single"] or _GRAMMAR.search(found["double"])) or len(_parsed(found)[1]) > 1


def _parsed(found: re.Match[str]) -> tuple[_Choice, list[str]]:
    text, variants, at = "|" + found["variants"], [], 0
    while at < len(text):
        variant = _VARIANT.match(text, at)
        assert variant
        variants.append(variant)
        at = variant.end()
    numbers = tuple(each["number"] or "" for each in variants)
    return _Choice(found["double"] or found["single"], numbers, found["end"]), [v["words"] for v in variants]


def _written(choice: _Choice, variants: list[str]) -> Iterator[str | Branch]:
    is_plural = "plural" in choice.opening.lower() and choice.numbers.count("") > 1
    singular = choice.numbers.index("") if is_plural else None
    yield choice.opening
    for index, (number, words) in enumerate(zip(choice.numbers, variants, strict=True)):
        yield "|" * bool(index) + number
        plural = 23 if is_plural and not number else None
        yield from branches(words, 1 if index == singular else plural)
    yield choice.closing
