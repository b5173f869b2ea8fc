"""Writes a glossary's term in place of the model's own translation of it, which attention points out.

A model that will not copy a term from its source does not fit the sentence to it when forced either, and
often garbles the rest. Replacing takes no search, and leaves the rest alone. It cannot make other words
agree, so a word that has an article or an adjective is left to the constrained search, which can.
"""

import bisect
import re

import numpy as np

from dragoman.languages.table import function_words, language_row
from dragoman.pipeline.alignment.links import WordAlignment
from dragoman.pipeline.protection.protector import ProtectedSpan
from dragoman.pipeline.searching import Attempt
from dragoman.text.offsets import Edit, OffsetMap, overlaps
from dragoman.text.words import Range

# Shares of a word's attention. A compound that also translates another word has less than the first.
_SURE_SHARE, _LEAST_SHARE = 0.75, 0.5
_NEXT_WORD = re.compile(r" (\w{4,})")
_JOINERS = frozenset("-'’/")


def may_replace(attempt: Attempt) -> bool:
    """Whether it lacks only terms, in a language whose determiners are known."""
    missing = attempt.draft.missing(attempt.protected)
    is_known = bool(language_row(attempt.plan.languages[1]).determiners)
    return is_known and bool(missing) and all(span.term for span in missing)


def with_terms_in_place(attempt: Attempt, alignment: WordAlignment) -> str | None:
    """Its draft with every missing term, or None unless each has a sure place."""
    draft, edits = attempt.draft, list[Edit]()
    taken = sorted([(0, len(attempt.protected.prefix)), *filter(None, draft.found)])
    for span in draft.missing(attempt.protected):
        place, form = _translation_of(span, draft.text, alignment), _form(span, attempt)
        if not place or not form or overlaps(place, taken) or _must_agree(attempt, place, form):
            return None
        bisect.insort(taken, place)
        bisect.insort(edits, Edit(*place, form))
    return OffsetMap(draft.text, edits).text


def _translation_of(span: ProtectedSpan, text: str, alignment: WordAlignment) -> Range | None:
    """The whole words, side by side, that translate the span and nothing else."""
    columns = [span.source[0] <= start < span.source[1] for start, _ in alignment.source]
    shares = alignment.shares[:, columns].sum(1)
    rows = np.flatnonzero(shares >= _LEAST_SHARE)
    if not len(rows) or rows[-1] - rows[0] >= len(rows) or shares[rows].min() < _SURE_SHARE:
        return None
    start, end = alignment.target[rows[0]][0], alignment.target[rows[-1]][1]
    is_whole = _JOINERS.isdisjoint(text[start - 1 : start] + text[end : end + 1])
    return (start, end) if is_whole and text[start:end].replace(" ", "").isalpha() else None


def _form(span: ProtectedSpan, attempt: Attempt) -> str:
    """Empty where the source has the plural, and no rule gives the term's."""
    is_plural = any(term.plural and term[:2] == span.source for term in attempt.plan.terms)
    return span.plural if is_plural else span.placeholder


def _must_agree(attempt: Attempt, place: Range, form: str) -> bool:
    """Whether the words have a determiner, or what looks like an adjective with their ending."""
    text, language = attempt.draft.text, attempt.plan.languages[1]
    row, own = language_row(language), text[place[0] : place[1]].lower()
    if own == form.lower():
        return False
    determiners, following = set(row.determiners.split()), _NEXT_WORD.match(text, place[1])
    if row.is_noun_first and following and following[1] not in determiners | function_words(language):
        may_be_adjective = _ending(following[1]) == _ending(own)
        if may_be_adjective and _ending(own) != _ending(form):
            return True
    # A German noun's determiner may stand before an adjective or two.
    before = text[: place[0]].lower().split()[-3 if row.capital_nouns and form[0].isupper() else -1 :]
    return not determiners.isdisjoint(word.lstrip("\"'“„«(") for word in before + own.split())


def _ending(word: str) -> str:
    return word[-2:] if word.endswith("s") else word[-1]
