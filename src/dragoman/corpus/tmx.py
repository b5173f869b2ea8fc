"""Reads pairs from a TMX translation memory, one unit at a time."""

import itertools
from collections.abc import Iterable, Iterator

from dragoman.errors import DragomanError
from dragoman.files.tables import Languages, Pair, Pairs
from dragoman.files.xml import XmlParser, decode_xml_stream
from dragoman.languages import normalise_language

_SAMPLE_UNITS = 2000
# These hold the formatting codes of the document that the memory came from, not words.
_CODES = frozenset({"bpt", "ept", "it", "ph", "ut"})

Unit = tuple[int, dict[str, str]]
"""A line number, and the text for each language tag."""


def read_tmx(chunks: Iterable[bytes], name: str, languages: Languages, encoding: str | None = None) -> Pairs:
    reader = _UnitReader(name)
    units = reader.read(decode_xml_stream(chunks, name, encoding))
    sample = list(itertools.islice(units, _SAMPLE_UNITS))
    tags = list(dict.fromkeys(tag for _, texts in sample for tag in texts))
    if not tags:
        raise DragomanError(f"{name} holds no translation units (<tu> with <tuv xml:lang>). Export it again.")
    source, target = _choose_tags(tags, languages, reader.stated_source, name)
    pairs = (_pair(unit, source, target) for unit in itertools.chain(sample, units))
    return Pairs((normalise_language(source), normalise_language(target)), pairs)


class _UnitReader:
    def __init__(self, name: str) -> None:
        self.stated_source = ""
        self._parser = XmlParser(name)
        self._parser.expat.StartElementHandler = self._start
        self._parser.expat.EndElementHandler = self._end
        self._parser.expat.CharacterDataHandler = self._text
        self._finished: list[Unit] = []
        self._unit: Unit = (0, {})
        self._language = ""
        self._words: list[str] | None = None
        self._open_codes = 0

    def read(self, texts: Iterable[str]) -> Iterator[Unit]:
        for text in texts:
            self._parser.feed(text.encode(), final=False)
            yield from self._finished
            self._finished = []
        self._parser.feed(b"")
        yield from self._finished

    def _start(self, element: str, attributes: dict[str, str]) -> None:
        element = element.rpartition(":")[2]
        if element == "header":
            self.stated_source = _tag(attributes.get("srclang", ""))
        elif element == "tu":
            self._unit = (self._parser.expat.CurrentLineNumber, {})
        elif element == "tuv":
            self._language = _tag(attributes.get("xml:lang") or attributes.get("lang") or "")
        elif element == "seg":
            self._words = []
        elif element in _CODES:
            self._text(" " if attributes.get("type") == "lb" else "")  # A line break still parts two words.
            self._open_codes += 1

    def _text(self, text: str) -> None:
        if self._words is not None and not self._open_codes:
            self._words.append(text)

    def _end(self, element: str) -> None:
        element = element.rpartition(":")[2]
        if element in _CODES:
            self._open_codes -= 1
        elif element == "seg":
            if self._language:
                self._unit[1].setdefault(self._language, "".join(self._words or ()))
            self._words = None
        elif element == "tu":
            self._finished.append(self._unit)


def _tag(text: str) -> str:
    return text.strip().lower().replace("_", "-")


def _nearest(wanted: str, tags: Iterable[str], taken: str | None = None) -> str | None:
    """The tag itself, or else another region of its language."""
    free = [tag for tag in tags if tag != taken]
    if wanted in free:
        return wanted
    language = normalise_language(wanted)
    return next((tag for tag in free if normalise_language(tag) == language), None)


def _choose_tags(tags: list[str], languages: Languages, stated_source: str, name: str) -> tuple[str, str]:
    source = _nearest(_tag(languages[0]), tags) if languages[0] else None
    target = _nearest(_tag(languages[1]), tags, source) if languages[1] else None
    if not languages[0]:
        source = _nearest(stated_source, tags, target) if stated_source not in ("", "*all*") else None
        source = source or (_only_other(tags, target) if target else tags[0])
    if source and not languages[1]:
        target = _only_other(tags, source)
    if source is None or target is None:
        raise DragomanError(
            f"{name} has the languages {', '.join(tags[:20])}. Choose two of them with --from and --to."
        )
    return source, target


def _only_other(tags: list[str], taken: str) -> str | None:
    others = [tag for tag in tags if normalise_language(tag) != normalise_language(taken)]
    others = others or [tag for tag in tags if tag != taken]
    return others[0] if len(set(map(normalise_language, others))) == 1 else None


def _pair(unit: Unit, source: str, target: str) -> Pair:
    line, texts = unit
    source = _nearest(source, texts, target) or ""
    return Pair(line, texts.get(source, ""), texts.get(_nearest(target, texts, source) or "", ""))
