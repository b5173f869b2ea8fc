"""CLDR's plural categories, by which every format but PO names its forms."""

import functools
from collections.abc import Collection
from typing import NamedTuple

from dragoman.languages import language_tag
from dragoman.pipeline.spans import NUMBER_ATOMS

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
OFTEN = 5
"""A form that so many of the numbers below 200 take cannot be worded as "One file"."""


class Category(NamedTuple):
    name: str
    numbers: tuple[int, ...] = ()
    """The whole numbers below 200 that take it."""

    @property
    def is_shared(self) -> bool:
        return len(self.numbers) >= OFTEN

    @property
    def sample(self) -> int | None:
        """A number that makes a model write this form."""
        if self.name == "one":
            return 1
        return next((number for number in NUMBER_ATOMS if number != 1 and number in self.numbers), None)


def categories_for(language: str | None, present: Collection[str], ordinal: bool = False) -> list[Category]:
    """Those of `language`, in CLDR's order. If it is not known, those that are `present` in the source."""
    known = _of_language(language, ordinal) if language else ()
    return list(known) or [Category(name) for name in CATEGORIES if name in present]


@functools.cache
def _of_language(language: str, ordinal: bool) -> tuple[Category, ...]:
    from babel import Locale, UnknownLocaleError

    tag = language_tag(language)
    for name in (tag, tag.partition("-")[0]):
        try:
            locale = Locale.parse(name, sep="-")
        except (UnknownLocaleError, ValueError):
            continue
        rule = locale.ordinal_form if ordinal else locale.plural_form
        return tuple(
            Category(name, tuple(number for number in range(200) if rule(number) == name))
            for name in CATEGORIES
            if name in rule.tags or name == "other"
        )
    return ()
