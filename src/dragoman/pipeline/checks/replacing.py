"""Writes a glossary's term in place of the model's own translation of it, which attention points out.

A model often drops or garbles a term that it is to copy, and tacks it on when forced. Replacing takes no
search, and leaves the rest of a fluent sentence alone.
"""

import bisect
import re
from typing import NamedTuple

import numpy as np

from dragoman.languages.agreement import agreeing, gender_of
from dragoman.languages.table import function_words, language_row
from dragoman.pipeline.alignment.links import WordAlignment
from dragoman.pipeline.lookup.glossary import Term
from dragoman.pipeline.protection.protector import LONGEST_ENDING, ProtectedSpan, occurrences
from dragoman.pipeline.protection.restoration import read
from dragoman.pipeline.searching import Attempt
from dragoman.text.offsets import Edit, OffsetMap, overlaps
from dragoman.text.words import Range

# Shares of a word's attention. A compound that also translates another word has less than the first.
_SURE_SHARE, _LEAST_SHARE, _STRAY_SHARE = 0.75, 0.5, 0.3
_NEXT_WORD = re.compile(r" (\w{4,})")
_JOINERS = frozenset("-'’/")


class Replaced(NamedTuple):
    text: str
    is_sure: bool
    """Each term has taken the place of just its own words, and what must agree with it can be made to."""


def lacks_only_terms(attempt: Attempt) -> bool:
    missing = attempt.draft.missing(attempt.protected)
    return bool(missing) and all(span.term for span in missing)


def with_own_inflections(attempt: Attempt, alignment: WordAlignment) -> Attempt:
    """Where each missing term counts as written that the model has only inflected, as "Tag" in "Tagen".

    A short term is otherwise sought without an ending, since so many other words begin like it.
    """
    protected, text = attempt.protected, attempt.draft.text
    short = [span for span in attempt.draft.missing(protected) if not span.ending]
    places = {span: _translation_of(span, attempt, alignment)[0] for span in short}
    inflected = {
        span.text
        for span, place in places.items()
        if place and any(occurrences(text[slice(*place)].lower(), span.text.lower(), LONGEST_ENDING))
    }
    if not inflected:
        return attempt
    spans = (
        each._replace(ending=LONGEST_ENDING) if each.term and each.text in inflected else each
        for each in protected.spans
    )
    protected = protected._replace(spans=tuple(spans))
    return attempt._replace(protected=protected, draft=read(text, protected))


def with_terms_in_place(attempt: Attempt, alignment: WordAlignment) -> Replaced:
    """Its draft with each missing term that the model has translated in its own way."""
    draft, protected, edits, is_sure = attempt.draft, attempt.protected, list[Edit](), True
    found = [(at, span) for at, span in zip(draft.found, protected.spans, strict=True) if at]
    taken = sorted([(0, len(protected.prefix)), *(at for at, span in found if not span.term)])
    # Of a term that is there less often than in the source, any one may be missing.
    missing = {span.text for span in draft.missing(protected)}
    waiting = [span for span in protected.spans if span.term and span.text in missing]
    for span in waiting:
        place, is_clear = _translation_of(span, attempt, alignment)
        if not place or overlaps(place, taken):
            continue
        holders = [other for at, other in found if overlaps(place, [at])]
        if any(other.text == span.text for other in holders):
            continue
        waiting += [other for other in holders if other not in waiting]  # Its own word is another term.
        form = _form(span, attempt)
        is_sure = is_sure and is_clear and bool(form) and _fits(attempt, span, place, form)
        form = form or span.placeholder
        if span.ending and place[0] == 0 and draft.text[0].isupper():
            form = form[0].upper() + form[1:]
        bisect.insort(taken, place)
        bisect.insort(edits, Edit(*place, form))
    return Replaced(OffsetMap(draft.text, edits).text, is_sure)


def with_agreement(attempt: Attempt) -> str:
    """Its draft, with the gender of each term that the model did not choose given to the words around it."""
    (source, target), draft, edits = attempt.plan.languages, attempt.draft, list[Edit]()
    pinned, row = {pin[:2] for pin in attempt.plan.pins}, language_row(source)
    taken = sorted([(0, len(attempt.protected.prefix)), *filter(None, draft.found)])
    for span, place in zip(attempt.protected.spans, draft.found, strict=True):
        term = _term(span, attempt) if span.source in pinned else None
        gender = _gender(term, attempt) if term else None
        if not (term and place) or gender is None:
            continue
        before = set(attempt.plan.sentence[: term.start].lower().split()[-3:])
        preposition = row.to_word in before and row.definite_article not in before
        for edit in agreeing(draft.text, place, gender, target, plural=term.plural, preposition=preposition):
            if not overlaps(edit[:2], taken):
                bisect.insort(taken, edit[:2])
                bisect.insort(edits, edit)
    return OffsetMap(draft.text, edits).text if edits else draft.text


def spelt_out(attempt: Attempt) -> str:
    """Its draft, with each term that has a placeholder written out."""
    text, edits = attempt.draft.text, []
    for span, place in zip(attempt.protected.spans, attempt.draft.found, strict=True):
        if place and span.is_hidden_term:
            edits.append(Edit(place[0], place[1] + text.startswith("s", place[1]), span.text))
    return OffsetMap(text, sorted(edits)).text


def _translation_of(
    span: ProtectedSpan, attempt: Attempt, alignment: WordAlignment
) -> tuple[Range | None, bool]:
    """The words, side by side, that translate the span, and whether they are whole and translate no other."""
    text, (source, language) = attempt.draft.text, attempt.plan.languages
    columns = [span.source[0] <= start < span.source[1] for start, _ in alignment.source]
    shares = alignment.shares[:, columns].sum(1)
    small = function_words(language) | set(language_row(language).determiners.split())

    def words(first: int, last: int) -> str:
        return text[alignment.target[first][0] : alignment.target[last][1]]

    rows = np.flatnonzero(shares >= _STRAY_SHARE).tolist()
    rows = [row for row in rows if words(row, row).isalpha() and words(row, row).lower() not in small]
    if not rows or shares[rows].max() < _LEAST_SHARE:
        return None, False
    first = last = max(rows, key=shares.__getitem__)
    for column in np.flatnonzero(alignment.shares[first] >= _STRAY_SHARE).tolist():
        word = attempt.plan.sentence[slice(*alignment.source[column])].lower()
        is_other = not columns[column] and word.isalpha() and word not in function_words(source)
        if is_other and alignment.shares[:, column].argmax() == first:
            return None, False  # A compound would lose its other half.
    for row in sorted(rows, key=lambda row: abs(row - first)):
        left, right = (row, first) if row < first else (last, row)
        between = text[alignment.target[left][1] : alignment.target[right][0]].split()
        if shares[row] >= _LEAST_SHARE and len(between) < 2 and small.issuperset(between):
            first, last = min(first, row), max(last, row)
    start, end = alignment.target[first][0], alignment.target[last][1]
    is_whole = _JOINERS.isdisjoint(text[start - 1 : start] + text[end : end + 1])
    return (start, end), is_whole and all(first <= row <= last and shares[row] >= _SURE_SHARE for row in rows)


def _term(span: ProtectedSpan, attempt: Attempt) -> Term | None:
    return next((term for term in attempt.plan.terms if term[:2] == span.source), None)


def _gender(term: Term, attempt: Attempt) -> int | None:
    """A word that is kept as it is does not follow the target language's rules."""
    is_kept = attempt.plan.sentence[term.start : term.end].lower().startswith(term.translation.lower())
    return None if is_kept else gender_of(term.translation, attempt.plan.languages[1])


def _form(span: ProtectedSpan, attempt: Attempt) -> str:
    """Empty where the source has the plural, and no rule gives the term's."""
    term = _term(span, attempt)
    return span.plural if term and term.plural else span.placeholder


def _fits(attempt: Attempt, span: ProtectedSpan, place: Range, form: str) -> bool:
    """Whether nothing agrees with the model's own words, but for what `with_agreement` can change."""
    text, language = attempt.draft.text, attempt.plan.languages[1]
    row, own = language_row(language), text[place[0] : place[1]].lower()
    if not row.determiners:
        return False
    if own == form.lower():
        return True
    term = _term(span, attempt)
    gender = _gender(term, attempt) if term else None
    determiners, following = set(row.determiners.split()), _NEXT_WORD.match(text, place[1])
    before = [word.lstrip("\"'“„«(") for word in text[: place[0]].lower().split()[-3:]]
    if term and gender is not None and own.split()[0].endswith("s") == term.plural:
        if gender == gender_of(own.split()[0].removesuffix("s"), language):
            return True
        if not set(row.copulas.split()).isdisjoint(text[place[1] :].split()):
            return False  # What is said of a noun may stand too far from it for any rule.
        if not determiners.isdisjoint(before[-1:]):
            return True
    if row.is_noun_first and following and following[1] not in determiners | function_words(language):
        may_be_adjective = _ending(following[1]) == _ending(own)
        if may_be_adjective and _ending(own) != _ending(form):
            return False
    # A German noun's determiner may stand before an adjective or two.
    return determiners.isdisjoint(before if row.capital_nouns and form[0].isupper() else before[-1:])


def _ending(word: str) -> str:
    return word[-2:] if word.endswith("s") else word[-1]
