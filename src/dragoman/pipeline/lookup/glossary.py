"""Terms and the translations that they must get."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from dragoman.errors import DragomanError, warn
from dragoman.model_store.vocabulary import tidy
from dragoman.text.garbled import refuse_garbled
from dragoman.text.words import Range, word_ranges, words_of

if TYPE_CHECKING:
    from dragoman.files.tables import Languages, TextPair

LONGEST_TERM = 200
_FALSE_SEPARATOR = re.compile(r"=|->|→|: | [-–] ")
_SAME = str.maketrans("’‘‑‐", "''--")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_PLURAL = re.compile(r"\w{3,}s")
_WITH_ES = ("ses", "xes", "zes", "ches", "shes", "oes")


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
        self._terms: dict[str, str] = {}
        self._longest: dict[str, int] = {}  # By first word: how many words its terms have at most.
        for term, translation in terms.items():
            if fault := _fault(term, translation):
                raise DragomanError(f"The glossary's entry for {str(term)[:40]!r} {fault}")
            self._add(tidy(term), tidy(translation))

    def _add(self, term: str, translation: str) -> None:
        words = tuple(_words(term))
        key = tuple(map(str.lower, words))
        if words not in self._entries.setdefault(key, {}):
            self._entries[key][words] = self._terms[term] = translation
        self._longest[key[0]] = max(len(key), self._longest.get(key[0], 0))

    def __len__(self) -> int:
        return len(self._terms)

    @classmethod
    def read(
        cls,
        path: str | os.PathLike[str],
        *,
        source: str | None = None,
        target: str | None = None,
        columns: Sequence[str | int] | None = None,
        encoding: str | None = None,
    ) -> "Glossary":
        """Read a TBX termbase, or a CSV or TSV file as a spreadsheet saves it.

        With more than two columns, a header picks them: by the languages `source` and `target`, or by names
        such as "source" and "target". Or `columns` gives two headings, or two numbers from 1. A table of
        one column lists words to keep as they are. `encoding` is the file's, where it cannot be told.
        """
        name, chosen = os.fspath(path), [str(column) for column in columns or ()]
        terms: dict[str, str] = {}
        empty, repeated = [], []
        for row in _read_pairs(name, (source, target), chosen, encoding):
            if not encoding:
                refuse_garbled(
                    f"{row.source} {row.target}", f"{name}, line {row.line}", "--glossary-encoding"
                )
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
            from dragoman.files.tables import MissingLanguagesError

            pair = f" from {source} to {target}" if source and target else ""
            raise (MissingLanguagesError if pair else DragomanError)(
                f"{name} holds no terms{pair}. Each row needs a term and its translation."
            )
        if all(term == translation and _FALSE_SEPARATOR.search(term) for term, translation in terms.items()):
            raise DragomanError(
                f"{name} has only one column, with rows such as {next(iter(terms))!r}. "
                "Put a tab, comma or semicolon between a term and its translation."
            )
        _report(name, empty, "no term or no translation, so it is left out")
        _report(name, repeated, "a second translation of a term; the first is used")
        glossary = cls({})
        for term, translation in terms.items():
            glossary._add(term, translation)
        return glossary

    def merged(self, other: "Glossary") -> "Glossary":
        """The terms of both. Where both have one, the translation is that of `other`."""
        both = Glossary({})  # No term is read again: a server merges for each request.
        both._terms = self._terms | other._terms
        both._entries, both._longest = self._entries | other._entries, self._longest | other._longest
        for key in self._entries.keys() & other._entries.keys():
            both._entries[key] = self._entries[key] | other._entries[key]
        for word in self._longest.keys() & other._longest.keys():
            both._longest[word] = max(self._longest[word], other._longest[word])
        return both

    @property
    def only_keeps(self) -> bool:
        """Whether every term is its own translation, as in a list of product names."""
        return all(term == translation for term, translation in self._terms.items())

    @property
    def digest(self) -> str:
        """The same for the same terms and translations, in any order and on any machine."""
        import hashlib

        return hashlib.sha256(json.dumps(sorted(self._terms.items())).encode()).hexdigest()

    def _find(self, text: str) -> Iterator[Term]:
        words, ranges, done = _words(text), list[Range](), 0
        for first in self._starts(words):
            count, translation, plural = self._longest_at(words, first)
            if count and first >= done:
                ranges = ranges or word_ranges(text)
                place = ranges[first][0], ranges[first + count - 1][1]
                if _stands_free(text, place):
                    yield Term(*place, translation, plural)
                    done = first + count

    def _starts(self, words: list[str]) -> Sequence[int]:
        """Where a term may start: at the first word of one, or at what may be its plural."""
        known = self._longest
        return [
            place
            for place, word in enumerate(map(str.lower, words))
            if word in known
            or (word[-1] == "s" and not known.keys().isdisjoint(map(str.lower, _forms(words[place]))))
        ]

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


def terms_of(glossary: Glossary) -> list[str]:
    """Without their translations, in the order given."""
    return list(glossary._terms)


def _read_pairs(
    name: str, languages: "Languages", columns: Sequence[str], encoding: str | None
) -> Iterator["TextPair"]:
    from dragoman.files.lines import decode_lines, plain_name, read_unpacked
    from dragoman.files.tables import read_pair_table
    from dragoman.files.tbx import read_tbx
    from dragoman.files.xml import decode_xml_stream

    path = Path(name)
    if plain_name(path).suffix.lower() in (".tbx", ".xml"):
        return read_tbx(decode_xml_stream(read_unpacked(path), name, encoding), name, languages)
    lines = decode_lines(read_unpacked(path), name, encoding, "name its encoding (--glossary-encoding)")
    return read_pair_table(lines, name, languages, columns, one_column=True).pairs


def _words(text: str) -> list[str]:
    return words_of(text if text.isascii() else text.translate(_SAME))


def _forms(word: str) -> tuple[str, ...]:
    """The word, and what it may be the plural of."""
    if word[-1] != "s" or word.endswith("ss") or word.lower() == "news" or not _PLURAL.fullmatch(word):
        return (word,)
    if word.endswith("ies"):
        return word, word[:-1], word[:-3] + "y"
    return (word, word[:-1], word[:-2]) if word.endswith(_WITH_ES) else (word, word[:-1])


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
    if _SURROGATE.search(term + translation):
        return "is not valid Unicode. Type it again."
    return None


def _report(name: str, lines: list[int], fault: str) -> None:
    if lines:
        more = f" (and {len(lines) - 1} more)" if len(lines) > 1 else ""
        warn(f"{name}, line {lines[0]}{more} has {fault}.", "glossary")
