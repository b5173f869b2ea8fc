"""The words of a text, in scripts with spaces and without."""

import functools
import re

Range = tuple[int, int]

UNSPACED = (
    r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff"
)
"""Scripts with no space between words, for a character class: Thai to Khmer, Chinese, Japanese."""
# `\w` lacks the combining marks: accents, and the vowel signs of Hebrew, Arabic and India's scripts.
_MARKS = r"\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0981-\u0dff"
_ASCII_WORD = re.compile(r"[A-Za-z]+|[0-9]+|\S")
_SHORT_WORDS, _SHORT_CHARACTERS = 4, 60


@functools.cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    return re.compile(f"[{UNSPACED}]"), re.compile(rf"\d+|(?:[^\W\d_{UNSPACED}]|[{_MARKS}])+|\S")


def is_unspaced(character: str) -> bool:
    return character >= "\u0e00" and bool(_patterns()[0].match(character))


def in_word(character: str) -> bool:
    """Whether this character joins its neighbours into one word."""
    return character.isalnum() and not is_unspaced(character)


def word_ranges(text: str) -> list[Range]:
    """Each run of letters, run of digits, and other visible character."""
    return [match.span() for match in _word(text).finditer(text)]


def words_of(text: str) -> list[str]:
    """The text of each of the `word_ranges`."""
    return _word(text).findall(text)


def _word(text: str) -> re.Pattern[str]:
    return _ASCII_WORD if text.isascii() else _patterns()[1]


SENTENCE_ENDS = ".!?…。！？؟।"


def word_count(text: str) -> int:
    """Roughly, where a script has no spaces."""
    return len(text.split()) + (0 if text.isascii() else len(_patterns()[0].findall(text)) // 2)


def is_short(text: str) -> bool:
    """Whether it has the length of a label, a name or a heading."""
    return len(text) <= _SHORT_CHARACTERS and word_count(text) <= _SHORT_WORDS
