"""Finds the words in capitals that the reader is to type as they stand: `Reply STOP`, `Use code SUMMER`.

A model translates some of these however they are written, so the words around them must tell. Those are in
the table of languages. `checks/emphasis.py` finds the keywords that have no such words.
"""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from dragoman.languages.table import function_words, language_row
from dragoman.text.spans import Span

_CAPITALS = "A-ZÀ-ÖØ-ÞĀ-Ž"
_WORD = rf"(?<![\w'’-])[{_CAPITALS}]{{2,20}}(?![\w'’-])"
_ONE_WORD, _WORDS = re.compile(_WORD), re.compile(f"{_WORD}(?: {_WORD})*")
_QUOTES = "\"'“”„‘’«»"
_TO_SHORT_NUMBER = re.compile(r" [^\W\d]{1,4} (?:[^\W\d]{1,3} )?\d{5,6}(?![.,]?\d)")  # Send JOIN to 55555.
_CONTEXT = 40


class _Cues(NamedTuple):
    sure: re.Pattern[str]
    likely: re.Pattern[str]
    choice: re.Pattern[str]
    after: re.Pattern[str]
    never: re.Pattern[str]


def find_keywords(prose: str, language: str | None) -> list[Span]:
    """In order. They are words for the model to read, and to copy."""
    if not language_row(language).before_keyword:
        return []
    return list(_keywords(prose, language))


def _keywords(prose: str, language: str | None) -> Iterator[Span]:
    cues, is_shouted, has_one = _cues(language), prose.isupper(), False
    for word in (_ONE_WORD if is_shouted else _WORDS).finditer(prose):
        start, end = word.span()
        if not word[0].isupper() or word[0].count(" ") > 1 or any(map(cues.never.fullmatch, word[0].split())):
            continue
        before, after = prose[max(start - _CONTEXT, 0) : start], prose[end : end + _CONTEXT]
        is_sure, is_likely = cues.sure.search(before), cues.likely.search(before)
        is_choice, is_followed = has_one and cues.choice.search(before), cues.after.match(after)
        if is_shouted:  # Capitals tell nothing here: ENTER PASSWORD TO CONTINUE.
            is_cued = is_sure or is_choice or (is_likely and _TO_SHORT_NUMBER.match(after))
            found = bool(is_cued and is_followed) and word[0].lower() not in function_words(language)
        else:
            found = bool(is_sure or ((is_likely or is_choice) and is_followed))
        if found:
            has_one = True
            yield Span(start, end, "word")


@functools.cache
def _cues(language: str | None) -> _Cues:
    row = language_row(language)

    def one_of(words: str) -> str:
        return f"(?:{'|'.join(words.split())})".replace("_", " ")

    def before(words: str) -> re.Pattern[str]:
        return re.compile(rf"(?i)\b{one_of(words)}(?: {one_of(row.keyword_joints)})*:? [{_QUOTES}]?\Z")

    return _Cues(
        before(row.before_keyword),
        before(row.before_likely_keyword),
        re.compile(rf"(?i)(?:,|\b{row.or_word}) [{_QUOTES}]?\Z"),
        re.compile(rf"(?i)[{_QUOTES}.,;)]|\s*\Z| (?:{one_of(row.after_keyword)}|{row.or_word})\b"),
        re.compile(f"(?i){one_of(row.never_keyword)}"),
    )
