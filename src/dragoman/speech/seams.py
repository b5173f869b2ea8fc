"""Puts together the words of searches that each heard only their own stretch."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from dragoman.documents.subtitles.line_breaks import leads_on
from dragoman.documents.token_groups import ends_sentence
from dragoman.speech.words import HeardWord, spread
from dragoman.text.words import is_unspaced

_SHORT_PAUSE = 0.7  # Seconds.
_MOST_EARLY = 2  # Words.


def merged(searches: Sequence[list[HeardWord]]) -> list[HeardWord]:
    """In the order of their times."""
    found = sorted(((word, n) for n, each in enumerate(searches) for word in each), key=lambda x: x[0].start)
    words: list[HeardWord] = []
    for _, run in itertools.groupby(found, key=lambda pair: pair[1]):
        words = continued(words, [word for word, _ in run])
    return words


def continued(words: Sequence[HeardWord], later: Sequence[HeardWord]) -> list[HeardWord]:
    """The words of one search, and then of another."""
    if not (words and later):
        return [*words, *later]
    last, first = words[-1], later[0]
    before, after = _agreed(last, first)
    space = "" if is_unspaced(first.text[0]) else " "
    last = replace(last, text=before, end=min(last.end, first.start))
    return [*words[:-1], last, replace(first, text=space + after), *later[1:]]


def _agreed(last: HeardWord, first: HeardWord) -> tuple[str, str]:
    """Their texts, once they agree on whether a sentence ends between them.

    Whisper tends to begin with a capital and to end with a full stop. So after a short pause, the side that
    does neither is believed, and a capital that is surely no name's counts only as a comma. After a long
    pause, or a change of language, the capital is believed.
    """
    before, after = last.text, first.text.lstrip()
    is_bare = before[-1].islower() or before[-1].isupper() or before[-1].isdecimal()
    may_end = is_bare and not leads_on(before.strip(), last.language)
    if first.language != last.language or first.start - last.end >= _SHORT_PAUSE:
        return before + "." if may_end and after[0].isupper() else before, after
    if after[0].islower():
        return before.rstrip("."), after
    if after.istitle() and leads_on(after, first.language) and not ends_sentence(before):
        return before + "," if may_end else before, after.lower()
    return before, after


def without(
    words: Sequence[HeardWord], old: Sequence[HeardWord], new: Sequence[HeardWord]
) -> list[HeardWord]:
    """Less a run of them, `old`, whose sound has been heard again as `new`.

    Where Whisper passes over a sentence, it attends to that while it begins the next. So a sentence's first
    word or two may be timed in the stretch, and belong after it. They share the time of the word there.
    """
    if not old:
        return list(words)
    first = words.index(old[0])
    stop = first + len(old)
    start = next((at for at in range(stop, 0, -1) if ends_sentence(words[at - 1].text)), 0)
    before, early, after = words[:first], words[start:stop], words[stop:]
    if start >= first and 0 < len(early) <= _MOST_EARLY and after and after[0].language == early[0].language:
        heard_there = {_letters(word) for word in new if word.start < early[-1].end}
        if _letters(early[0]) not in heard_there:
            return [*before, *spread([*early, after[0]], after[0].start, after[0].end), *after[1:]]
    return [*before, *after]


def _letters(word: HeardWord) -> str:
    return "".join(filter(str.isalnum, word.text.casefold()))
