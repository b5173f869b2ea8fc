"""Looks into PDF objects that may be of any type, whatever the standard says they should be."""

import math
import re
from typing import Any

from pypdf.generic import DictionaryObject, IndirectObject, NullObject, StreamObject

from dragoman.documents.pdf.geometry import Rect


def resolved(value: Any) -> Any:
    value = value.get_object() if isinstance(value, IndirectObject) else value
    return None if isinstance(value, NullObject) else value


def raw_entry(holder: Any, key: str) -> Any:
    """A reference stays one."""
    holder = resolved(holder)
    return dict.get(holder, key) if isinstance(holder, dict) else None


def entry(holder: Any, *keys: str) -> Any:
    for key in keys:
        holder = raw_entry(holder, key)
    return resolved(holder)


def resource(resources: Any, kind: str, name: str) -> Any:
    """`name` is as a stream spells it. A reference stays one."""
    if "#" in name or not name.isascii():
        spelt = re.sub(rb"#([0-9A-Fa-f]{2})", lambda code: bytes([int(code[1], 16)]), name.encode("latin-1"))
        names = (spelt.decode(encoding, "replace") for encoding in ("utf-8", "gbk", "latin-1"))
        return next(filter(None, (raw_entry(entry(resources, kind), each) for each in names)), None)
    return raw_entry(entry(resources, kind), name)


def items(value: Any) -> list[Any]:
    value = resolved(value)
    return [resolved(item) for item in value] if isinstance(value, list) else []


def number(value: Any, default: float = 0.0) -> float:
    is_number = isinstance(value, int | float) and abs(value) < 1e9 and math.isfinite(value)
    return float(value) if is_number else default


def rectangle(value: Any) -> Rect | None:
    corners = [number(item) for item in items(value)]
    if len(corners) != 4:
        return None
    return Rect(min(corners[::2]), min(corners[1::2]), max(corners[::2]), max(corners[1::2]))


def stream_data(value: Any) -> bytes:
    value = resolved(value)
    return value.get_data() if isinstance(value, StreamObject) else b""


def typed_entry(holder: Any, key: str, kind: type = DictionaryObject) -> Any:
    """An empty value of its kind, if it is absent or of another."""
    found = entry(holder, key)
    return found if isinstance(found, kind) else kind()


def content_streams(page: Any) -> list[Any]:
    contents = entry(page, "/Contents")
    return items(contents) or [contents]
