"""Reads the numbers of a text by value, in its language's notation, and compares them with another's."""

import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from dragoman.languages.notation import GROUPED, NUMBER, separators
from dragoman.languages.number_words import spelt_values
from dragoman.languages.table import Languages, any_of, language_row, scales

_HAN_SCALES = "".join(scales(None))
_PLAIN_SEPARATORS = str.maketrans("\u00a0\u202f\u2009'’٬٫", "      .")
_NEXT_WORD = re.compile(rf"[\s-]?(?:de )?([{_HAN_SCALES}]|[^\W\d_]+)")
_SCALE_LETTER = re.compile(r"(?i) ?([kmb])\b")  # 5m may be five metres, too.
_LETTER_POWERS = {"k": 3, "m": 6, "b": 9}
_ANY_SCALE = 3, 5, 6, 7, 9, 12
_RANGE = re.compile(r" ?(?:[-–]|[^\W\d]{1,3} )\D{0,4}")
_AFTERNOON = re.compile(rf"(?i)(?<![a-z])p\.? ?m\b|{any_of('afternoon')}")
_AFTER_TIME = re.compile(rf"(?i) ?(?:[ap]\.? ?m\b|h\b|h\d|{any_of('after_time')})")
_BEFORE_TIME = re.compile(rf"(?i)\b(?:{any_of('before_time')}) $")
_BEFORE_DECADE = re.compile(rf"(?:\d{{4}}\D{{1,5}}|(?:{any_of('before_decade')}) )$")  # 1914-18, too.
_AFTER_DECADE = re.compile(rf"(?<=0)(?:{any_of('after_decade')})\b")
_CENTURY_OF_DECADE = re.compile(r" ?世[纪紀]的? ?\d0 ?年代")  # 20 世纪 60 年代 is the 1960s.
_LOOK_BACK = 20
_NEGATIVE = re.compile(r"(?<![^\s(])[-−–][$€£]?\d")
_MINUS = re.compile(rf"(?i)[-−–] ?[$€£]?\d|{any_of('minus')}")
_LONGEST = 40  # Characters. A longer run of digits is a code, and is compared as it is written.
_OFTEN_SPELT = 20

Value = Decimal | int | str
Reading = tuple[Value, ...]


class Number(NamedTuple):
    start: int
    end: int
    readings: list[Reading]
    """What it may mean, the likeliest first. "7:30 pm" may be (7, 30) or (19, 30)."""


def changed_numbers(source: str, translation: str, languages: Languages) -> tuple[list[Number], list[Number]]:
    """The source's numbers that the translation lacks, and the translation's that the source lacks."""
    ours, theirs = list(_numbers(source, languages[0])), list(_numbers(translation, languages[1]))
    return (
        _unmatched(ours, theirs, translation, languages[1]) + _lost_minuses(ours, source, translation),
        _unmatched(theirs, ours, source, languages[0]) + _lost_minuses(theirs, translation, source),
    )


def scale_changed(source: str, translation: str, languages: Languages) -> bool:
    """For texts without digits: whether "three million" has become "drei Milliarden"."""
    ours, theirs = (
        {_scale(text, word.start(), language)[0] for word in re.finditer(r"\b\w", text)} - set(range(6))
        for text, language in zip((source, translation), languages, strict=True)
    )
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def _lost_minuses(numbers: list[Number], text: str, other: str) -> list[Number]:
    """The negative numbers of a text, if nothing in the other could be a minus."""
    ends = {found.end() for found in _NEGATIVE.finditer(text)}
    return [number for number in numbers if number.start + 1 in ends and not _MINUS.search(other)]


def _unmatched(numbers: list[Number], others: list[Number], text: str, language: str | None) -> list[Number]:
    """Those that are neither among the `others`, nor spelt out in the `text` that holds the others."""
    offered: Counter[Value] = Counter()
    for other in others:
        # A value counts as often as the likeliest reading that has it does.
        offered.update({value: reading.count(value) for reading in other.readings[::-1] for value in reading})
    left = [number for number in numbers if not _take(number, offered)]
    if not left:
        return left
    offered.update(spelt_values(text, language))
    if not language_row(language).numbers:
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
    carried = Decimal(0)
    for match, following in zip(found, [*found[1:], None], strict=False):
        start, end = match.span()
        if end - start > _LONGEST:
            yield Number(start, end, [(match[0],)])
            continue
        written = match[0].translate(_PLAIN_SEPARATORS)
        values = _values(written, language)
        power, stop = _scale(text, end, language)
        goes_on = following and text[stop - 1] in _HAN_SCALES and not text[stop : following.start()].strip()
        if values and goes_on:  # 2万5000 is one number.
            carried += values[0].scaleb(power)
            continue
        if values and _CENTURY_OF_DECADE.match(text, end):
            carried = (values[0] - 1) * 100
            continue
        readings: list[Reading] = [(carried + value.scaleb(power),) for value in values]
        carried = Decimal(0)
        for other in _other_powers(match, None if power else following, language):
            readings += [(value.scaleb(other),) for value in values]
        if not power:
            readings += _in_parts(written, match, afternoon, is_value=bool(values))
        yield Number(start, end, readings or [(written,)])


def _values(written: str, language: str | None) -> list[Decimal]:
    """In either notation, since models often copy a number. The language decides where both would fit."""
    values = {}
    for decimal in ".,":
        whole, point, fraction = written.partition(decimal)
        if (not whole or whole.isdigit() or GROUPED.fullmatch(whole)) and (not point or fraction.isdigit()):
            values[decimal] = Decimal(re.sub(r"\D", "", whole) + "." + (fraction or "0"))
    distinct = list(dict.fromkeys(values.values()))
    own = separators(language) if len(distinct) > 1 else None
    return [values[own[0]]] if own and own[0] in values else distinct


def _scale(text: str, place: int, language: str | None) -> tuple[int, int]:
    """The power of ten that the words at `place` stand for, and where they end."""
    power, known = 0, scales(language)
    while power < 12 and (word := _NEXT_WORD.match(text, place)) and word[1].lower() in known:
        power, place = power + known[word[1].lower()], word.end()
    return power, place


def _other_powers(number: re.Match[str], following: re.Match[str] | None, language: str | None) -> list[int]:
    """Those by which a number may be meant, though no word after it is known to say so."""
    text, end = number.string, number.end()
    powers = []
    if following and _RANGE.fullmatch(text, end, following.start()):  # "3 to 5 million"
        powers.append(_scale(text, following.end(), language)[0])
    if letter := _SCALE_LETTER.match(text, end):
        powers.append(_LETTER_POWERS[letter[1].casefold()])
    if not language_row(language).scales and _NEXT_WORD.match(text, end):  # That word may mean "million".
        powers += _ANY_SCALE
    return [power for power in powers if power]


def _in_parts(written: str, number: re.Match[str], afternoon: bool, *, is_value: bool) -> Iterator[Reading]:
    """Its readings as a time, a date, a decade, or numbers that only happen to stand side by side."""
    text, (start, end) = number.string, number.span()
    before = text[max(start - _LOOK_BACK, 0) : start]
    parts = tuple(int(part) for part in re.findall(r"\d+", written))
    on_the_clock = bool(":" in written or _AFTER_TIME.match(text, end) or _BEFORE_TIME.search(before))
    is_time = on_the_clock and re.fullmatch(r"\d\d?\.\d\d", written)
    is_date = len(parts) == 2 and re.match(r"[0-3]?\d\.[01]?\d\..", text[start : end + 2])
    side_by_side = len(parts) == 2 and " " in written
    if not is_value or side_by_side or is_time or is_date:
        yield parts
    elif len(parts) > 1:
        return
    if re.fullmatch(r"\d\d?:\d\d", written):
        yield (Decimal(written.replace(":", ".")),)
    if parts[0] <= 24 and (on_the_clock or afternoon):
        yield from _times(parts, afternoon)
    if written == "00" and before.endswith("h"):  # 19h00
        yield ()
    is_year = len(written) == 4 and 1800 < parts[0] < 2100
    if is_year and (_BEFORE_DECADE.search(before) or _AFTER_DECADE.match(text, end)):
        yield (parts[0] % 100,)


def _times(parts: tuple[int, ...], afternoon: bool) -> Iterator[Reading]:
    """On a clock of 12 or of 24 hours, and without minutes that are zero."""
    hour, *rest = parts
    minutes = [part for part in rest if part]
    yield (hour, *minutes)
    if (afternoon and hour < 12) or hour == 12:
        yield (hour + 12, *minutes)
        yield (hour + 12 + Decimal(rest[0] if rest else 0) / 100,)  # 19.30
    if hour == 12:
        yield (0, *minutes)
