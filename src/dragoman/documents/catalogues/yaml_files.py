"""YAML catalogues, as Rails and Symfony have them. Only the parser's events are read, so no alias grows."""

import dataclasses
import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from dragoman.documents.catalogues.categories import calendar_name
from dragoman.documents.catalogues.keyed import (
    DEEPEST_KEYS,
    KeyedFile,
    KeyedReader,
    Keys,
    Lines,
    Plural,
    Value,
    too_deep,
    with_plurals,
)
from dragoman.documents.document import Source
from dragoman.documents.yaml_scalars import STRING, Scalar
from dragoman.errors import DragomanError
from dragoman.languages.codes import known_language

LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_RESOLVER = yaml.resolver.Resolver()
_ANCHOR_AND_TAG = re.compile(r"(?:[&!]\S*+(?:\s++|#.*+)++)*+")
_LOCALE = re.compile(r"[a-z]{2}(?:[-_][A-Za-z0-9]{2,4}){0,2}")
# Rails reads these as names of its own.
_SETTING = re.compile(r"(?:^|\.)(?:date\.order\[\d\]|round_mode|i18n\..*)$")
# A model takes "Sun" for the star, and "May" for the verb.
_CALENDAR = re.compile(r"date\.(abbr_)?(day|month)_names\[(\d+)\]")


@KeyedReader
def read(source: Source) -> KeyedFile:
    text, layout = source.text()
    try:
        walk = _Walk(text, _root_language(text, source))
        items = [item for event in walk.events for item in walk.items(event, "", 0, False)]
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        place = f"{source.name}, line {mark.line + 1}" if mark else source.name
        raise DragomanError(
            f"{place}: not valid YAML ({problem or 'it holds a control character'}). Fix it."
        ) from error
    return KeyedFile(text, items, layout.encode, walk.language)


def _root_language(text: str, source: Source) -> Value | None:
    """Rails puts all of a file under one key, which is its language."""
    depth, top = 0, []
    for event in yaml.parse(text, LOADER):
        if depth == 1 and isinstance(event, yaml.NodeEvent):
            top.append(event)
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > DEEPEST_KEYS:
            raise too_deep(source.name)
    if [type(event) for event in top] != [yaml.ScalarEvent, yaml.MappingStartEvent]:
        return None
    language = known_language(top[0].value)
    is_own = language == known_language(source.source or "")  # Three letters are more often a word.
    if not (language and (is_own or _LOCALE.fullmatch(top[0].value))):
        return None
    return Value("", top[0].value, _span(text, top[0]), 1, Scalar("", "", top[0].style).serialise)


class _Walk:
    def __init__(self, text: str, language: Value | None) -> None:
        self.events: Iterator[Any] = yaml.parse(text, LOADER)
        self.language = language
        self._text, self._lines, self._keys = text, Lines(text), Keys()

    def items(self, event: Any, path: str, depth: int, in_flow: bool) -> Iterator[Value | Plural]:
        if isinstance(event, yaml.ScalarEvent):
            yield from [self._value(event, path, in_flow)] if event.value or event.style else []
        elif isinstance(event, yaml.AliasEvent):
            span, line = (event.start_mark.index, event.end_mark.index), event.start_mark.line + 1
            yield Value(self._keys.unique(path), f"*{event.anchor}", span, line, str, is_setting=True)
        elif isinstance(event, yaml.MappingStartEvent):
            yield from self._members(path, depth, bool(event.flow_style))
        elif isinstance(event, yaml.SequenceStartEvent):
            for index, child in enumerate(self._children()):
                yield from self.items(child, f"{path}[{index}]", depth + 1, bool(event.flow_style))

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _members(self, path: str, depth: int, in_flow: bool) -> Iterator[Value | Plural]:
        siblings, size = [], 0
        for key in self._children():
            if isinstance(key, yaml.CollectionStartEvent):
                list(self.items(key, "?", depth + 1, in_flow))  # A key is never translated.
            name, child = getattr(key, "value", "?").removeprefix(":"), next(self.events)
            inner = "" if depth == 0 and self.language else f"{path}.{name}" if path else name
            size += 1
            if isinstance(child, yaml.ScalarEvent) and child.value and not child.anchor:
                value = self._value(child, inner, in_flow)
                siblings.append(
                    (name, dataclasses.replace(value, member=(key.start_mark.index, value.span[1])))
                )
            else:
                yield from self.items(child, inner, depth + 1, in_flow)
        yield from with_plurals(siblings, size, "," if in_flow else "")

    def _value(self, event: Any, key: str, in_flow: bool) -> Value:
        start, end = _span(self._text, event)
        raw = self._text[start:end]
        is_text = _is_text(event)
        return Value(
            self._keys.unique(key),
            event.value,
            (start, end),
            self._lines.at(start),
            Scalar(raw, event.value, event.style, in_flow).serialise,
            is_setting=not is_text or bool(_SETTING.search(key)),
            is_portable="\n" not in raw and bool(event.style or not is_text),
            known=_calendar_name(key),
        )


def _calendar_name(key: str) -> Callable[[str], str | None] | None:
    found = _CALENDAR.fullmatch(key)
    if not found:
        return None
    return lambda language: calendar_name(language, found[2] == "month", bool(found[1]), int(found[3]))


def _span(text: str, event: Any) -> tuple[int, int]:
    """Without the anchor and the tag before a scalar, and the line ends after it."""
    before = _ANCHOR_AND_TAG.match(text, event.start_mark.index)
    assert before
    return before.end(), before.end() + len(text[before.end() : event.end_mark.index].rstrip("\n "))


def _is_text(event: Any) -> bool:
    """Not a number, a truth value, a date or one of Ruby's symbols."""
    if event.tag:
        return event.tag in ("!", STRING)
    if event.style:
        return True
    is_symbol = re.fullmatch(r":\S+", event.value)
    return _RESOLVER.resolve(yaml.ScalarNode, event.value, (True, False)) == STRING and not is_symbol
