"""A noun's gender, where its ending tells it, and the words beside it that take that gender."""

import functools
import re
from collections.abc import Iterator

from dragoman.languages.table import language_row
from dragoman.text.offsets import Edit
from dragoman.text.words import Range

MASCULINE, FEMININE = 0, 1
_WORDS_BEFORE = re.compile(r"(?<![\w'’-])(?:[^\W\d]+ |\d+ ){1,5}$")
_WORDS_AFTER = re.compile(r"\w{0,2}((?: [^\W\d]+\b(?!-)){1,6})")
_PARTICIPLE = re.compile(r"(\w{2,}[aií]d)[oa](s?)")
_REACH = 80


@functools.lru_cache(4096)
def gender_of(term: str, language: str | None) -> int | None:
    """Of a term in the singular. None where no rule is sure of it, as for a name."""
    noun = term.split(" ")[0]
    for rule in language_row(language).noun_genders.split() if noun.isalpha() and noun.islower() else ():
        pattern, _, gender = rule.rpartition(">")
        if re.search(f"(?:{pattern})$", noun):
            return {"m": MASCULINE, "f": FEMININE}.get(gender)
    return None


def agreeing(
    text: str, noun: Range, gender: int, language: str | None, *, plural: bool, preposition: bool
) -> list[Edit]:
    """Gives its gender to the words before a noun, and where one of those was wrong, to its adjective.

    `preposition` says that the noun has one and no article, so that an "a" before it is left alone.
    """
    row, found = language_row(language), _WORDS_BEFORE.search(text, max(noun[0] - _REACH, 0), noun[0])
    if not found:
        return []
    forms = _forms(f"{row.before_noun} {row.adjectives}")
    edits, is_subject, is_closed = list[Edit](), True, False
    for word in reversed(list(re.finditer(r"\w+", found[0]))):
        lowered = word[0].lower()
        if lowered.isdigit():
            continue
        is_apart = (is_closed and not lowered.startswith("tod")) or (preposition and lowered == "a")
        if lowered not in forms or is_apart or lowered.endswith("s") != plural:
            is_one_of_two = plural and lowered in row.and_words.split()
            is_subject = is_subject and not is_one_of_two and lowered not in row.noun_joints.split()
            break
        edits += _changed(word[0], found.start() + word.start(), forms[lowered][gender])
        is_subject = lowered not in row.with_preposition.split()
        is_closed = not is_subject or lowered in row.first_determiners.split()
    if edits:
        edits += _adjectives(text, noun[1], gender, language, plural=plural, is_subject=is_subject)
    return sorted(edits)


def _adjectives(
    text: str, start: int, gender: int, language: str | None, *, plural: bool, is_subject: bool
) -> Iterator[Edit]:
    """Those that follow a noun, and those that are said of it: "a ficha vazia não foi excluída"."""
    row, found = language_row(language), _WORDS_AFTER.match(text, start)
    if not found:
        return
    for word in re.finditer(r"\w+", found[1]):
        if word[0] in row.copulas.split() and is_subject:
            continue
        pair = _forms(row.adjectives).get(word[0])
        if (participle := _PARTICIPLE.fullmatch(word[0])) and word[0] not in row.not_participles.split():
            pair = participle.expand(r"\1o\2"), participle.expand(r"\1a\2")
        if not pair or word[0].endswith("s") != plural:
            return
        yield from _changed(word[0], found.start(1) + word.start(), pair[gender])


def _changed(word: str, start: int, form: str) -> list[Edit]:
    if word.lower() == form:
        return []
    return [Edit(start, start + len(word), form.capitalize() if word[0].isupper() else form)]


@functools.cache
def _forms(entries: str) -> dict[str, tuple[str, str]]:
    """For each word that has them, its masculine and its feminine."""
    pairs = []
    for entry in entries.split():
        if entry.endswith("-"):
            pairs += [(entry[:-1] + "o" + number, entry[:-1] + "a" + number) for number in ("", "s")]
        else:
            masculine, feminine = entry.split("/")
            pairs.append((masculine, feminine))
    return {word: pair for pair in pairs for word in pair}
