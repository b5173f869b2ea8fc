"""The plural of a glossary's term, in the languages whose rules are regular enough to tell it."""

import functools
import re

from dragoman.languages.table import function_words, language_row


@functools.lru_cache(4096)
def plural_of(term: str, language: str | None) -> str | None:
    """None where no rule is sure of it: an ending is never guessed."""
    row, words = language_row(language), term.split(" ")
    if not row.noun_plurals:
        return None
    head = 0 if row.is_noun_first else len(words) - 1
    small = function_words(language)
    if not row.is_noun_first and not small.isdisjoint(words[1:]):  # "Power of attorney"
        return None
    if not (plural := _word_plural(words[head], row.noun_plurals)):
        return None
    words[head] = plural
    # The adjectives after a noun agree with it: "discos rígidos", but "solicitações de compra".
    for index, word in enumerate(words[head + 1 :], head + 1):
        if word in small or word in row.noun_joints.split() or not word.islower():
            break
        words[index] = _word_plural(word, row.noun_plurals) or word
    return " ".join(words)


def _word_plural(word: str, rules: str) -> str | None:
    if not (word.isalpha() and word[1:].islower()):
        return None
    for pattern, ending in _compiled(rules):
        if pattern.search(word):
            return None if ending == "?" else pattern.sub(ending, word, 1)
    return None


@functools.cache
def _compiled(rules: str) -> list[tuple[re.Pattern[str], str]]:
    parts = (rule.rpartition(">") for rule in rules.split())
    return [(re.compile(f"(?i)(?:{pattern})$"), ending) for pattern, _, ending in parts]
