"""What CLDR knows of a language: the plural categories of every format but PO, and its calendar's names."""

import contextlib
import functools
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from dragoman.languages.codes import language_tag
from dragoman.text.forms import CATEGORIES
from dragoman.text.spans import NUMBER_ATOMS

if TYPE_CHECKING:
    from babel import Locale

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


def calendar_name(language: str, is_month: bool, is_short: bool, index: int) -> str | None:
    """Months count from 1, and days from 0 for Sunday."""
    locale = _locale(language)
    if not locale:
        return None
    width = "abbreviated" if is_short else "wide"
    return (
        locale.months["format"][width].get(index)
        if is_month
        else locale.days["format"][width][(index - 1) % 7]
    )


@functools.cache
def _of_language(language: str, ordinal: bool) -> tuple[Category, ...]:
    locale = _locale(language)
    if not locale:
        return ()
    rule = locale.ordinal_form if ordinal else locale.plural_form
    return tuple(
        Category(name, tuple(number for number in range(200) if rule(number) == name))
        for name in CATEGORIES
        if name in rule.tags or name == "other"
    )


def _locale(language: str) -> "Locale | None":
    from babel import Locale, UnknownLocaleError

    tag = language_tag(language)
    for name in (tag, tag.partition("-")[0]):
        with contextlib.suppress(UnknownLocaleError, ValueError):
            return Locale.parse(name, sep="-")
    return None
