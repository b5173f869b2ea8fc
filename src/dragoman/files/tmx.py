"""Pairs of texts from a TMX translation memory."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator

from dragoman.errors import DragomanError, warn
from dragoman.files.tables import (
    Languages,
    MissingLanguagesError,
    ParallelText,
    TextPair,
)
from dragoman.files.xml import XmlParser, decode_xml_stream
from dragoman.languages.codes import best_language, language_tag, normalise_language

_SAMPLE_UNITS = 2000
# These hold the formatting codes of the document that the memory came from, not words.
_CODES = frozenset({"bpt", "ept", "it", "ph", "ut"})
_FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_REFERENCE = re.compile(r"&#(?:x0*([0-9a-fA-F]{1,8})|0*([0-9]{1,8}));")
_LONGEST_REFERENCE = 20
_LISTED_LINES = 10
TmxUnit = tuple[int, dict[str, str]]
"""A line number, and the text for each language tag."""


def read_tmx(
    chunks: Iterable[bytes],
    name: str,
    languages: Languages,
    encoding: str | None = None,
    placeholders: bool = False,
    errors: str = "strict",
) -> ParallelText:
    reader = _UnitReader(name, placeholders)
    units = reader.read(_replacing_forbidden(decode_xml_stream(chunks, name, encoding, errors)))
    sample = list(itertools.islice(units, _SAMPLE_UNITS))
    tags = list(dict.fromkeys(tag for _, texts in sample for tag in texts))
    if not tags:
        raise DragomanError(f"{name} holds no translation units (<tu> with <tuv xml:lang>). Export it again.")
    if all(languages) and not _has_both(tags, languages):  # Joined memories bring in a language late.
        sample = list(itertools.islice((unit for unit in units if _has_both(unit[1], languages)), 1))
        tags = list(sample[0][1]) if sample else tags
    source, target = choose_tags(tags, languages, reader.stated_source, name)
    pairs = (_pair(unit, source, target) for unit in itertools.chain(sample, units))
    named = language_tag(source), language_tag(target)
    return ParallelText(named, _undamaged(pairs, name) if errors == "strict" else pairs, named)


def _replacing_forbidden(texts: Iterable[str]) -> Iterator[str]:
    """XML forbids most control characters, even as references, but tools export them, such as Word's
    line break `&#xB;`. As the replacement character, one costs only its unit."""

    def replace(reference: re.Match[str]) -> str:
        code = int(reference[1], 16) if reference[1] else int(reference[2])
        is_allowed = code <= 0x10FFFF and not (0xD800 <= code <= 0xDFFF or _FORBIDDEN.match(chr(code)))
        return reference[0] if is_allowed else "\ufffd"

    held = ""
    for text in texts:
        text = _REFERENCE.sub(replace, held + _FORBIDDEN.sub("\ufffd", text))
        cut = text.rfind("&", -_LONGEST_REFERENCE)  # The next text may end this reference.
        text, held = (text, "") if cut < 0 else (text[:cut], text[cut:])
        yield text
    yield held


def _undamaged(pairs: Iterable[TextPair], name: str) -> Iterator[TextPair]:
    lines = []
    for pair in pairs:
        if "\ufffd" in pair.source or "\ufffd" in pair.target:
            lines.append(pair.line)
        else:
            yield pair
    if lines:
        listed = ", ".join(map(str, lines[:_LISTED_LINES]))
        more = f" (and {len(lines) - _LISTED_LINES} more)" * (len(lines) > _LISTED_LINES)
        warn(
            f"{name}, line {listed}{more}: a unit has an invalid character, so it is left out. Fix it.",
            "memory",
        )


class _UnitReader:
    def __init__(self, name: str, placeholders: bool) -> None:
        self.stated_source = ""
        self._placeholders = placeholders
        self._placeholder: tuple[int, str] | None = None  # Where the open one began, and its number.
        self._parser = XmlParser(name)
        self._parser.expat.StartElementHandler = self._start
        self._parser.expat.EndElementHandler = self._end
        self._parser.expat.CharacterDataHandler = self._text
        self._finished: list[TmxUnit] = []
        self._unit: TmxUnit = (0, {})
        self._language = ""
        self._words: list[str] | None = None
        self._open_codes = 0

    def read(self, texts: Iterable[str]) -> Iterator[TmxUnit]:
        for text in texts:
            self._parser.feed(text.encode(), final=False)
            yield from self._finished
            self._finished = []
        self._parser.feed(b"")
        yield from self._finished

    def _start(self, element: str, attributes: dict[str, str]) -> None:
        element = element.rpartition(":")[2]
        if element == "header":
            self.stated_source = plain_tag(attributes.get("srclang", ""))
        elif element == "tu":
            self._unit = (self._parser.expat.CurrentLineNumber, {})
        elif element == "tuv":
            self._language = plain_tag(attributes.get("xml:lang") or attributes.get("lang") or "")
        elif element == "seg":
            self._words = []
        elif element == "ph" and self._placeholders and attributes.get("type") != "lb":
            self._placeholder = len(self._words or ()), attributes.get("x", "")
        elif element in _CODES:
            self._text(" " if attributes.get("type") == "lb" else "")  # A line break still parts two words.
            self._open_codes += 1

    def _text(self, text: str) -> None:
        if self._words is not None and not self._open_codes:
            self._words.append(text)

    def _end(self, element: str) -> None:
        element = element.rpartition(":")[2]
        if element == "ph" and self._placeholder:
            start, number = self._placeholder
            self._text("" if len(self._words or ()) > start else f"{{x{number}}}")
            self._placeholder = None
        elif element in _CODES:
            self._open_codes -= 1
        elif element == "seg":
            if self._language:
                self._unit[1].setdefault(self._language, "".join(self._words or ()))
            self._words = None
        elif element == "tu":
            self._finished.append(self._unit)


def plain_tag(text: str) -> str:
    return text.strip().lower().replace("_", "-")


def nearest_tag(wanted: str, tags: Iterable[str], taken: str | None = None) -> str | None:
    """The tag itself, or else the one of its language that fits best. Two stated scripts never fit."""
    free = tuple(tag for tag in tags if tag != taken)
    return wanted if wanted in free else _best_tag(wanted, free)


_best_tag = functools.lru_cache(1024)(best_language)


def _has_both(tags: Iterable[str], languages: Languages) -> bool:
    return all(nearest_tag(plain_tag(language or ""), tags) for language in languages)


def choose_tags(tags: list[str], languages: Languages, stated_source: str, name: str) -> tuple[str, str]:
    source = nearest_tag(plain_tag(languages[0]), tags) if languages[0] else None
    target = nearest_tag(plain_tag(languages[1]), tags, source) if languages[1] else None
    if not languages[0]:
        source = nearest_tag(stated_source, tags, target) if stated_source not in ("", "*all*") else None
        source = source or (_only_other(tags, target) if target else tags[0])
    if source and not languages[1]:
        target = _only_other(tags, source)
    if source is None or target is None:
        raise (MissingLanguagesError if all(languages) else DragomanError)(
            f"{name} has the languages {', '.join(tags[:20])}. Choose two of them with --from and --to."
        )
    return source, target


def _only_other(tags: list[str], taken: str) -> str | None:
    others = [tag for tag in tags if normalise_language(tag) != normalise_language(taken)]
    others = others or [tag for tag in tags if tag != taken]
    return others[0] if len(set(map(normalise_language, others))) == 1 else None


def _pair(unit: TmxUnit, source: str, target: str) -> TextPair:
    line, texts = unit
    source = nearest_tag(source, texts, target) or ""
    return TextPair(line, texts.get(source, ""), texts.get(nearest_tag(target, texts, source) or "", ""))
