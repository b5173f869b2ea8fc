"""Where a subtitle may break, and how well it reads if it does."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from dragoman.documents.token_groups import ends_sentence
from dragoman.languages.table import language_row
from dragoman.text.words import is_unspaced

SENTENCE, _CLAUSE, _CONJUNCTION, _PHRASE, _WORD, _BOUND, _INSIDE = 0.0, 1.0, 2.5, 4.0, 6.0, 13.0, 16.0
"""The cost of a break after a sentence, and so on down to one after an article, or inside a word."""

_CLAUSE_END = re.compile(r"[,;:，、；：،؛–—][\"'”’»)\]」』）]*$")
_CLOSERS = "」』）】》"
# Unicode's line breaking keeps these with what precedes them: small kana, signs of length or repetition,
# and the vowels that follow a consonant in Thai and Lao. Their other vowels stand before it.
_TRAILING = frozenset("ぁぃぅぇぉっゃゅょゎァィゥェォッャュョヮーゝゞヽヾ々〜～ะาำๆฯະາຳໆ")
_LEADING = frozenset("เแโใไເແໂໃໄ\u17d2\u1039\u200d")


class _Openers(NamedTuple):
    clause: frozenset[str]
    phrase: frozenset[str]


@functools.cache
def _openers(language: str) -> _Openers:
    row = language_row(language)
    return _Openers(
        frozenset(row.clause_openers.split()), frozenset(f"{row.phrase_openers} {row.determiners}".split())
    )


def leads_on(word: str, language: str) -> bool:
    """Whether it is an article, a preposition or a conjunction, which wants more words after it."""
    return any(word.lower() in each for each in _openers(language))


def pieces(word: str, width: int) -> Iterator[str]:
    """The parts of a run without spaces between which a line may end. None is longer than `width`."""
    cuts = [] if word.isascii() else [at for at in range(1, len(word)) if _is_seam(word[at - 1], word[at])]
    for start, end in itertools.pairwise([0, *cuts, len(word)]):
        while end - start > width:
            fitting = range(start + width, start, -1)
            cut = next((at for at in fitting if not _is_mark(word[at])), fitting[0])
            yield word[start:cut]
            start = cut
        yield word[start:end]


def _is_seam(before: str, after: str) -> bool:
    if not (is_unspaced(before) or is_unspaced(after)) or before in _LEADING or after in _TRAILING:
        return False
    opens, closes = unicodedata.category(before), unicodedata.category(after)
    is_closing = closes[0] == "P" and closes not in ("Ps", "Pi")
    return not (opens in ("Ps", "Pi") or is_closing or _is_mark(after) or (before + after).isdecimal())


def _is_mark(character: str) -> bool:
    return unicodedata.category(character)[0] == "M"


def break_cost(before: str, after: str, is_spaced: bool, language: str) -> float:
    """For a break between two words or `pieces`."""
    if not (is_spaced or is_unspaced(before[-1]) or is_unspaced(after[0])):
        return _INSIDE
    if is_spaced and not any(map(str.isalnum, after)) and unicodedata.category(after[0]) not in ("Ps", "Pi"):
        return _BOUND  # A dash, or French punctuation, belongs to the line before it.
    is_initial = len(before) == 2 and before[0].isupper() and before[1] == "."
    if ends_sentence(before.rstrip(_CLOSERS)) and not (is_initial or after[0].islower()):
        return _CLAUSE if before.endswith(":") else SENTENCE
    if _CLAUSE_END.search(before):
        return _CLAUSE
    if is_unspaced(before[-1]) or is_unspaced(after[0]):
        return _unspaced_cost(before[-1], after[0], is_spaced)
    openers, first = _openers(language), after.lower()
    if leads_on(before, language) or before.endswith(".") or before[-1].isdigit():
        return _BOUND
    if after.istitle() and before.islower() and leads_on(after, language):
        return _CLAUSE  # A sentence begins, though the last one got no full stop.
    if first in openers.clause:
        return _CONJUNCTION
    if first in openers.phrase:
        return _PHRASE
    is_name = before[0].isupper() and after[0].isupper()
    return _BOUND if is_name else _WORD


def _unspaced_cost(before: str, after: str, is_spaced: bool) -> float:
    """Thai parts its clauses by spaces. A Japanese phrase ends in hiragana, and seldom begins with any."""
    if is_spaced:
        return _CONJUNCTION
    ends, begins = ("ぁ" <= each <= "ゖ" for each in (before, after))
    return _PHRASE if ends and not begins else _BOUND
