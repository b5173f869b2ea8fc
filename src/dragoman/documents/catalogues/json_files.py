"""JSON catalogues: plain and nested, i18next's, Flutter's ARB, browser extensions' and FormatJS's."""

import functools
import json
import re
from collections.abc import Iterator
from typing import Any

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
    without_surrogates,
)
from dragoman.documents.catalogues.messages import Dialect
from dragoman.documents.document import Source
from dragoman.errors import DragomanError

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_COMMENT = r"//.*|/\*(?s:.*?)(?:\*/|\Z)"
# Editors allow comments and a comma after the last member, and so do many programs.
_EXTRAS = re.compile(rf'{_STRING[:-1]}"?|({_COMMENT}|,(?=(?:\s++|{_COMMENT})*+[\]}}]))')
# An array with no text in it counts as one value, so that a table of numbers takes little memory.
_DEEPEST_NUMBERS = 4
_NUMBERS = functools.reduce(
    lambda inner, _: rf"\[(?:[-+.\w\s,]++|{inner})*+\]", range(_DEEPEST_NUMBERS), "(?!)"
)
SCALAR = rf"{_STRING}|[-+.\w]++|(?!\[\s*+\]){_NUMBERS}"
_TEXT_KEYS = {"message", "defaultMessage"}
_NOTES = {"description", "placeholders", "id", "meaning"}


class _Object(list[tuple[str, Any]]):
    """Its members, repeated keys included."""


def load(text: str, name: str, **options: Any) -> Any:
    try:
        return json.loads(text, **options)
    except json.JSONDecodeError as error:
        raise DragomanError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}). Fix it.") from error
    except RecursionError as error:
        raise too_deep(name) from error


def as_strict(text: str) -> str:
    """With spaces in place of what JSON itself does not allow."""
    return _EXTRAS.sub(lambda found: re.sub(".", " ", found[0]) if found[1] else found[0], text)


@KeyedReader
def read(source: Source) -> KeyedFile:
    text, layout = source.text()
    strict = as_strict(text)
    if not strict.strip():
        return KeyedFile(text, [], layout.encode)
    root = load(strict, source.name, object_pairs_hook=_Object, parse_int=float)
    walk = _Walk(strict, source.name, root)
    return KeyedFile(text, list(walk.items(root, "", 0, True)), layout.encode, walk.language)


class _Walk:
    """Goes through the parsed file, and in step through its keys and scalars as they are written."""

    def __init__(self, text: str, name: str, root: Any) -> None:
        self._scalars, self._lines, self._keys, self._name = (
            re.finditer(SCALAR, text),
            Lines(text),
            Keys(),
            name,
        )
        members = root if isinstance(root, _Object) else []
        self._is_arb = name.lower().endswith(".arb") or any(
            key == "@@locale" or (key[:1] == "@" and isinstance(value, _Object)) for key, value in members
        )
        self._dialect = Dialect(is_flutter=self._is_arb)
        self._has_notes = bool(members) and all(_is_described(value) for _, value in members)
        self.language: Value | None = None

    def items(self, node: Any, path: str, depth: int, is_wanted: bool) -> Iterator[Value | Plural]:
        if isinstance(node, list) and depth + _DEEPEST_NUMBERS * _is_scalar(node) >= DEEPEST_KEYS:
            raise too_deep(self._name)
        if _is_scalar(node):
            value = self._value(node, path)
            yield from [value] if is_wanted else []
        elif isinstance(node, _Object):
            yield from self._members(node, path, depth, is_wanted)
        else:
            for index, child in enumerate(node):
                yield from self.items(child, f"{path}[{index}]", depth + 1, is_wanted)

    def _members(self, node: _Object, path: str, depth: int, is_wanted: bool) -> Iterator[Value | Plural]:
        siblings = []
        for name, child in node:
            start, key = next(self._scalars).start(), f"{path}.{name}" if path else name
            is_message = is_wanted and not self._is_note(name, depth)
            if not _is_scalar(child):
                yield from self.items(child, key, depth + 1, is_message)
                continue
            value = self._value(child, key, start)
            if is_message:
                siblings.append((name, value))
            elif key == "@@locale":
                self.language = Value(key, value.text, value.span, value.line, _serialise_locale)
        yield from with_plurals(siblings, len(node), ",")

    def _is_note(self, name: str, depth: int) -> bool:
        if depth == 0:
            return name == "$schema" or (self._is_arb and name.startswith("@"))
        return depth == 1 and self._has_notes and name not in _TEXT_KEYS

    def _value(self, node: Any, key: str, key_start: int = 0) -> Value:
        found = next(self._scalars)
        is_text = isinstance(node, str)
        return Value(
            self._keys.unique(key),
            node if is_text else "".join(found[0].split()),
            found.span(),
            self._lines.at(found.start()),
            _serialise if is_text else str,
            self._dialect,
            is_setting=not is_text,
            member=(key_start, found.end()),
        )


def _is_scalar(node: Any) -> bool:
    """As `SCALAR` finds them."""

    def has_only_numbers(each: Any, depth: int) -> bool:
        if not isinstance(each, list):
            return not isinstance(each, str)
        return (
            depth > 0
            and not isinstance(each, _Object)
            and all(has_only_numbers(own, depth - 1) for own in each)
        )

    return not isinstance(node, list) or (bool(node) and has_only_numbers(node, _DEEPEST_NUMBERS))


def _is_described(node: Any) -> bool:
    """`{"message": …, "description": …}`, where only the first is shown to users."""
    names = {name for name, _ in node} if isinstance(node, _Object) else set()
    return bool(names & _TEXT_KEYS) and names <= _TEXT_KEYS | _NOTES


def _serialise(text: str) -> str:
    return without_surrogates(json.dumps(text, ensure_ascii=False))


def _serialise_locale(language: str) -> str:
    return _serialise(language.replace("-", "_"))
