"""Reads the numbers of a text by value, in its language's notation, and compares them with another's."""

import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from dragoman.languages.notation import (
    DECIMAL_SIGNS,
    GROUPED,
    NUMBER,
    Languages,
)
from dragoman.languages.number_words import HAN_SCALES, is_listed, knows_scales, scales, spelt_values

_SAME_SIGN = str.maketrans("\u00a0\u202f\u2009'’٬٫", "      .")
_NEXT_WORD = re.compile(rf"[\s-]?(?:de )?([{''.join(HAN_SCALES)}]|[^\W\d_]+)")
_SCALE_LETTER = re.compile(r"(?i) ?([kmb])\b")  # 5m may be five metres, too.
_RANGE = re.compile(r" ?(?:[-–]|[^\W\d]{1,3} )\D{0,4}")
_AFTERNOON = re.compile(r"(?i)(?<![a-z])p\.? ?m\b|afternoon|evening|night|noon")
_CLOCK = re.compile(r"(?i) ?(?:[ap]\.? ?m\b|uhr|uur|h\b|h\d|hours|heures|horas|o'clock|gmt|utc)")
_AT = re.compile(r"(?i)\b(?:at|às|um|à) $")
_NEGATIVE = re.compile(r"(?<![^\s(])[-−–][$€£]?\d")
_MINUS = re.compile(r"(?i)[-−–] ?[$€£]?\d|min[ue]s|m[oe]i?n[so]|negat|négat|below|unter|abaixo|零下|负")
_LONGEST = 40  # Characters. A longer run of digits is a code, and is compared as it is written.
_OFTEN_SPELT = 20

Value = Decimal | int | str


class Number(NamedTuple):
    start: int
    end: int
    readings: list[tuple[Value, ...]]
    """What it may mean, the likeliest first. "7:30 pm" may be (7, 30) or (19, 30)."""


def changed_numbers(source: str, translation: str, languages: Languages) -> tuple[list[Number], list[Number]]:
    """The source's numbers that the translation lacks, and the translation's that the source lacks."""
    ours, theirs = list(_numbers(source, languages[0])), list(_numbers(translation, languages[1]))
    return (
        _unmatched(ours, theirs, translation, languages[1]) + _lost_signs(ours, source, translation),
        _unmatched(theirs, ours, source, languages[0]) + _lost_signs(theirs, translation, source),
    )


def scale_changed(source: str, translation: str, languages: Languages) -> bool:
    """For texts without digits: whether "three million" has become "drei Milliarden"."""
    ours, theirs = (
        {_scale(text, word.start(), language)[0] for word in re.finditer(r"\b\w", text)} - set(range(6))
        for text, language in zip((source, translation), languages, strict=True)
    )
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def _lost_signs(numbers: list[Number], text: str, other: str) -> list[Number]:
    """The negative numbers of a text, if nothing in the other could be a minus."""
    ends = {found.end() for found in _NEGATIVE.finditer(text)}
    return [number for number in numbers if number.start + 1 in ends and not _MINUS.search(other)]


def _unmatched(numbers: list[Number], others: list[Number], text: str, language: str | None) -> list[Number]:
    """Those that are neither among the `others`, nor spelt out in the `text` that holds the others."""
    offered: Counter[Value] = Counter()
    for other in others:
        offered.update({value: reading.count(value) for reading in other.readings[::-1] for value in reading})
    left = [number for number in numbers if not _take(number, offered)]
    if not left:
        return left
    offered.update(spelt_values(text, language))
    if not is_listed(language):
        offered.update(range(_OFTEN_SPELT + 1))
    return [number for number in left if not _take(number, offered)]


def _take(number: Number, offered: Counter[Value]) -> bool:
    for reading in number.readings:
        if all(offered[value] >= reading.count(value) for value in reading):
            offered.subtract(reading)
            return True
    return False


def _numbers(text: str, language: str | None) -> Iterator[Number]:
    found = list(NUMBER.finditer(text))
    afternoon = bool(_AFTERNOON.search(text))
    carried: Decimal | int = 0
    for match, following in zip(found, [*found[1:], None], strict=False):
        start, end = match.span()
        if end - start > _LONGEST:
            yield Number(start, end, [(match[0],)])
            continue
        written = match[0].translate(_SAME_SIGN)
        values = _values(written, DECIMAL_SIGNS.get(language or ""))
        power, stop = _scale(text, end, language)
        if (
            values
            and text[stop - 1] in HAN_SCALES
            and following
            and not text[stop : following.start()].strip()
        ):
            carried += values[0].scaleb(power)  # 2万5000 is one number.
            continue
        readings: list[tuple[Value, ...]] = [(carried + value.scaleb(power),) for value in values]
        carried = 0
        if following and not power and _RANGE.fullmatch(text, end, following.start()):  # "3 to 5 million"
            shared, _ = _scale(text, following.end(), language)
            readings += [(value.scaleb(shared),) for value in values if shared]
        if letter := _SCALE_LETTER.match(text, end):
            readings += [(value.scaleb(3 + 3 * "kmb".index(letter[1].lower())),) for value in values]
        if not knows_scales(language) and _NEXT_WORD.match(text, end):  # That word may mean "million".
            readings += [(value.scaleb(each),) for value in values for each in (3, 5, 6, 7, 9, 12)]
        if not power:
            readings += _in_parts(written, text, (start, end), afternoon, is_value=bool(values))
        yield Number(start, end, readings or [(written,)])


def _values(written: str, decimal_sign: str | None) -> list[Decimal]:
    """In either notation, since models often copy a number. The language decides where both would fit."""
    values = {}
    for sign in ".,":
        whole, point, fraction = written.partition(sign)
        if (not whole or whole.isdigit() or GROUPED.fullmatch(whole)) and (not point or fraction.isdigit()):
            values[sign] = Decimal(re.sub(r"\D", "", whole) + "." + (fraction or "0"))
    return [values[decimal_sign]] if decimal_sign in values else list(dict.fromkeys(values.values()))


def _scale(text: str, place: int, language: str | None) -> tuple[int, int]:
    """The power of ten that the words at `place` stand for, and where they end."""
    power, known = 0, scales(language)
    while power < 12 and (word := _NEXT_WORD.match(text, place)) and word[1].lower() in known:
        power, place = power + known[word[1].lower()], word.end()
    return power, place


def _in_parts(
    written: str, text: str, place: tuple[int, int], afternoon: bool, *, is_value: bool
) -> Iterator[tuple[Value, ...]]:
    """Its readings as a time, a date, a decade, or numbers that only happen to stand side by side."""
    start, end = place
    parts = tuple(int(part) for part in re.findall(r"\d+", written))
    on_the_clock = ":" in written or bool(
        _CLOCK.match(text, end) or _AT.search(text, max(start - 4, 0), start)
    )
    is_time = on_the_clock and re.fullmatch(r"\d\d?\.\d\d", written)
    is_date = re.match(r"[0-3]?\d\.[01]?\d\..", text[start : end + 2]) and len(parts) == 2
    if not is_value or (" " in written and len(parts) == 2) or is_time or is_date:
        yield parts
    elif len(parts) > 1:
        return
    if re.fullmatch(r"\d\d?:\d\d", written):
        yield (Decimal(written.replace(":", ".")),)
    if parts[0] <= 24 and (on_the_clock or afternoon):
        minutes = tuple(part for part in parts[1:] if part)
        yield (parts[0], *minutes)
        if (afternoon and parts[0] < 12) or parts[0] == 12:
            yield (parts[0] + 12, *minutes)
            yield (parts[0] + 12 + Decimal(sum(parts[1:2])) / 100,)
        if parts[0] == 12:
            yield (0, *minutes)
    if written == "00" and text[start - 1 : start] == "h":
        yield ()
    if len(written) == 4 and 1800 < parts[0] < 2100:
        in_range = re.search(r"\d{4}\D{1,5}$", text[max(start - 9, 0) : start])
        if in_range or re.match(r"0(?:'?s|er)\b", text[end - 1 : end + 3]) or _is_decade(text, start):
            yield (parts[0] % 100,)


def _is_decade(text: str, start: int) -> bool:
    return text.endswith(("années ", "anos ", "años ", "década de ", "anni ", "anii ", "jaren "), 0, start)
