"""Builds frozen settings dataclasses from JSON or TOML values, checking names and types."""

import dataclasses
import difflib
import types
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from dragoman.errors import DragomanError

T = TypeVar("T")


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to `name`, or all of them."""
    names = sorted(known)
    near = difflib.get_close_matches(name, names, n=1)
    return f"Did you mean '{near[0]}'?" if near else f"Choose from: {', '.join(names)}."


def from_mapping(kind: type[T], values: object, place: str = "") -> T:
    """An instance of the dataclass `kind`. `place` is its dotted path, for messages."""
    if not isinstance(values, Mapping):
        raise DragomanError(f"'{place or 'the top level'}' must be a table of settings, not {values!r}.")
    prefix = f"{place}." if place else ""
    hints = get_type_hints(kind)
    fields = {field.name: field for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    for name in values:
        if name not in fields:
            raise DragomanError(f"Unknown setting '{prefix}{name}'. {suggest(name, fields)}")
    for name, field in fields.items():
        if name not in values and field.default is field.default_factory is dataclasses.MISSING:
            raise DragomanError(f"The setting '{prefix}{name}' is missing.")
    return kind(**{name: _convert(hints[name], value, prefix + name) for name, value in values.items()})


def _convert(hint: Any, value: object, place: str) -> object:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, types.UnionType):  # Only `X | None` occurs.
        return None if value is None else _convert(arguments[0], value, place)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return from_mapping(hint, value, place)
    if origin is Literal:
        if value in arguments:
            return value
        raise DragomanError(f"'{place}' cannot be {value!r}. {suggest(str(value), map(str, arguments))}")
    if origin is tuple:  # Only `tuple[X, ...]` occurs.
        if isinstance(value, list | tuple):
            return tuple(_convert(arguments[0], item, f"{place}[{i}]") for i, item in enumerate(value))
        raise DragomanError(f"'{place}' must be a list, not {value!r}.")
    if hint is float and type(value) is int:
        return float(value)
    if type(value) is hint:
        return value
    wanted = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}[hint]
    raise DragomanError(f"'{place}' must be {wanted}, not {value!r}.")
