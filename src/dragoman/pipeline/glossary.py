"""Terms and the translations that they must get."""

import os
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from dragoman.errors import DragomanError, DragomanWarning
from dragoman.model_store.vocabulary import tidy
from dragoman.pipeline.words import Range, word_ranges

LONGEST_TERM = 200
_SAME = str.maketrans("’‘‑‐", "''--")
_PLURAL = re.compile(r"(\w{3,}?)(ies|es|s)")


class Term(NamedTuple):
    """A term where it stands in a sentence."""

    start: int
    end: int
    translation: str
    plural: bool = False


class Glossary:
    """Terms, each with the translation that it must get.

    A term matches whole words, the longest term first, and in the plural with -s. One written in lower case
    matches any case. One with capitals matches as written, or all in capitals.
    """

    def __init__(self, terms: Mapping[str, str]) -> None:
        self._entries: dict[tuple[str, ...], dict[tuple[str, ...], str]] = {}
        self._longest: dict[str, int] = {}  # By first word: how many words its terms have at most.
        for term, translation in terms.items():
            if fault := _fault(term, translation):
                raise DragomanError(f"The glossary's entry for {str(term)[:40]!r} {fault}")
            words = _words(tidy(term))
            key = tuple(word.lower() for word in words)
            self._entries.setdefault(key, {}).setdefault(words, tidy(translation))
            self._longest[key[0]] = max(len(key), self._longest.get(key[0], 0))

    def __len__(self) -> int:
        return sum(map(len, self._entries.values()))

    @classmethod
    def read(
        cls,
        path: str | os.PathLike[str],
        *,
        source: str | None = None,
        target: str | None = None,
        columns: Sequence[str | int] | None = None,
    ) -> "Glossary":
        """Read a CSV or TSV file, as a spreadsheet saves it.

        With more than two columns, a header picks them: by the languages `source` and `target`, or by names
        such as "source" and "target". Or `columns` gives two headings, or two numbers from 1.
        """
        from dragoman.corpus.tables import read_pair_table
        from dragoman.files.lines import read_lines

        name, chosen = os.fspath(path), [str(column) for column in columns or ()]
        terms: dict[str, str] = {}
        empty, repeated = [], []
        for row in read_pair_table(read_lines(Path(path)), name, (source, target), chosen).pairs:
            term, translation = tidy(row.source), tidy(row.target)
            if row.ragged:
                raise DragomanError(
                    f"{name}, line {row.line} has a cell too many. "
                    "Put a term that holds the separator in quotation marks."
                )
            if not (term and translation):
                empty.append(row.line)
            elif fault := _fault(term, translation):
                raise DragomanError(f"{name}, line {row.line} {fault}")
            elif terms.setdefault(term, translation) != translation:
                repeated.append(row.line)
        if not terms:
            raise DragomanError(f"{name} holds no terms. Each row needs a term and its translation.")
        _report(name, empty, "no term or no translation, so it is left out")
        _report(name, repeated, "a second translation of a term; the first is used")
        return cls(terms)

    def _find(self, text: str) -> Iterator[Term]:
        ranges = word_ranges(text)
        words = [text[start:end].translate(_SAME) for start, end in ranges]
        first = 0
        while first < len(words):
            count, translation, plural = self._longest_at(words, first)
            if count and _stands_free(text, (ranges[first][0], ranges[first + count - 1][1])):
                yield Term(ranges[first][0], ranges[first + count - 1][1], translation, plural)
                first += count
            else:
                first += 1

    def _longest_at(self, words: list[str], first: int) -> tuple[int, str, bool]:
        most = min(self._longest.get(words[first].lower(), 1), len(words) - first)
        for count in range(most, 0, -1):
            *head, last = words[first : first + count]
            for form in _forms(last):
                written = (*head, form)
                if spellings := self._entries.get(tuple(word.lower() for word in written)):
                    if written in spellings:
                        return count, spellings[written], form != last
                    for spelling, translation in spellings.items():
                        if all(map(_case_fits, spelling, written)):
                            return count, translation, form != last
        return 0, "", False


def find_terms(glossary: Glossary, text: str) -> list[Term]:
    """The terms of a text with composed accents, in order and without overlap."""
    return list(glossary._find(text))


def _words(text: str) -> tuple[str, ...]:
    return tuple(text[start:end].translate(_SAME) for start, end in word_ranges(text))


def _forms(word: str) -> tuple[str, ...]:
    """The word, and what it may be the plural of."""
    if word[-1] != "s" or word.endswith("ss") or word.lower() == "news" or not _PLURAL.fullmatch(word):
        return (word,)
    if word.endswith("ies"):
        return word, word[:-1], word[:-3] + "y"
    return (word, word[:-1], word[:-2]) if re.search("(s|x|z|ch|sh|o)es$", word) else (word, word[:-1])


def _case_fits(entry: str, found: str) -> bool:
    return entry.islower() or found in (entry, entry.upper())


def _stands_free(text: str, stretch: Range) -> bool:
    """Whether a match is not part of a name such as `driver_id` or `driver2`."""
    start, end = stretch
    return not any(
        each == "_" or each.isdigit() for each in text[max(start - 1, 0) : start] + text[end : end + 1]
    )


def _fault(term: object, translation: object) -> str | None:
    if not (isinstance(term, str) and isinstance(translation, str) and term.strip() and translation.strip()):
        return "needs a term and a translation, both as text."
    if max(len(term), len(translation)) > LONGEST_TERM:
        return f"is over {LONGEST_TERM} characters long. A glossary holds terms, not passages."
    if re.search(r"[\ud800-\udfff]", term + translation):
        return "is not valid Unicode. Type it again."
    return None


def _report(name: str, lines: list[int], fault: str) -> None:
    if lines:
        more = f" (and {len(lines) - 1} more)" if len(lines) > 1 else ""
        warnings.warn(f"{name}, line {lines[0]}{more} has {fault}.", DragomanWarning, stacklevel=3)
