"""Each language's words for the units of time."""

import functools

from dragoman.languages.table import language_row

DURATIONS = "seconds", "minutes", "hours", "days", "weeks", "months", "years"


@functools.cache
def duration_words(language: str | None) -> dict[str, list[str]]:
    """By its English plural, each unit's forms. The singular comes first, and the commonest plural last."""
    if listed := language_row(language).durations:
        return {unit: forms.split("/") for unit, forms in zip(DURATIONS, listed.split(), strict=True)}
    return from_cldr(language) if language else {}


def may_name_duration(text: str, language: str | None) -> bool:
    """A quick look, which also finds "day" in "today"."""
    return any(map(text.lower().__contains__, _stems(language)))


@functools.cache
def _stems(language: str | None) -> list[str]:
    words = {form.lower() for forms in duration_words(language).values() for form in forms}
    return [word for word in words if word[:-1] not in words]


def from_cldr(language: str) -> dict[str, list[str]]:
    from babel import UnknownLocaleError, units

    def word(count: int, unit: str) -> str:
        written = units.format_unit(count, f"duration-{unit[:-1]}", locale=language)
        return written.strip("0123456789 \u00a0").rpartition(" ")[2]

    try:
        return {unit: list(dict.fromkeys(word(count, unit) for count in (1, 2, 5))) for unit in DURATIONS}
    except (UnknownLocaleError, ValueError):
        return {}
