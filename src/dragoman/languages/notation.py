"""How each language writes a number in digits."""

import functools
import re

from dragoman.languages.table import Languages

NUMBER = re.compile(
    r"\d{1,3}(?:[ \u00a0\u202f\u2009'’]\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,:٫٬]\d+)*|(?<![\w.])\.\d+"
)
GROUPED = re.compile(r"(?!0)\d{1,3}(?:(?:,\d\d)*,\d{3}|([., ])\d{3}(?:\1\d{3})*)")
# What CLDR says of the commonest languages. Loading Babel would add a fifth to a short job.
COMMON_SEPARATORS = {
    (",", "\u00a0"): "af be bg cs et fi gl hu hy ka kk lt lv nb nn no pl ru sk sq sv uk",
    (".", ","): "ar bn cy en fa ga gu he hi ja kn ko ml mr ms mt sw ta te th ur zh",
    (",", "."): "az bs ca da de el es eu hr id is it mk nl pt ro sl sr tr vi",
    (",", "\u202f"): "fr",
}


@functools.cache
def separators(language: str | None) -> tuple[str, str] | None:
    """The decimal and the group separator, if CLDR knows the language."""
    if not language:  # Babel would take the machine's.
        return None
    for pair, languages in COMMON_SEPARATORS.items():
        if language in languages.split():
            return pair
    from babel import UnknownLocaleError, numbers

    try:
        return numbers.get_decimal_symbol(language), numbers.get_group_symbol(language)
    except (UnknownLocaleError, ValueError):
        return None


def is_ambiguous(written: str) -> bool:
    """Whether its value depends on the language: 2,500 or 2.500."""
    return len(written) < 8 and written[-4:-3] in (".", ",") and bool(GROUPED.fullmatch(written))


def respelt(written: str, languages: Languages) -> str:
    """A number of the first language in the notation of the second. A date or a version stays as it is."""
    if written.isdigit():
        return written
    if written[0] in "-−–":
        return written[0] + respelt(written[1:], languages)
    ours, theirs = map(separators, languages)
    if not ours or not theirs or ours[0] == theirs[0]:
        return written
    whole, point, fraction = written.partition(ours[0])
    if not (whole.isdigit() or GROUPED.fullmatch(whole)) or (point and not fraction.isdigit()):
        return written
    decimal, group = theirs
    return re.sub(r"\D", group, whole) + (decimal + fraction if point else "")
