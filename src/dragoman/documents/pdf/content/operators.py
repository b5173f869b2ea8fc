"""Cuts a content stream into its operators. Operands stay bytes until something asks for them."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from dragoman.documents.pdf.objects import resource

_MOST_BRACKETS = 24
"""How deep unescaped brackets may nest in a string."""

_STRING = rb"\((?:[^()\\]++|\\.|" * _MOST_BRACKETS + rb"(?!)" + rb")*+\)" * _MOST_BRACKETS
_NAME = rb"/[^\s\x00()<>\[\]{}/%]*+"
_HEX = rb"<[0-9A-Fa-f\s\x00]*+>"
_COMMENT = rb"%[^\r\n]*+"
_OPERANDS = rb"""(?:[^A-Za-z'"(/%<]++|""" + b"|".join([_STRING, _NAME, b"<<", _HEX, _COMMENT])
_OPERANDS += rb"|<|true|false|null)*+"
_OPERATION = re.compile(b"(" + _OPERANDS + rb""")([A-Za-z]++\*?|['"]|\(|\Z)""", re.S)
_TOKEN = re.compile(b"|".join([_STRING, rb"[-+]*(?:\d++\.?\d*+|\.\d++)", _NAME, b"<<", _HEX, _COMMENT]), re.S)
_STRINGS = re.compile(b"|".join([_STRING, _HEX, _COMMENT]), re.S)
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|\r\n|(.))|\r\n?", re.S)
_ESCAPED = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"f": b"\f", b"\n": b"", b"\r": b""}
_IMAGE_END = re.compile(rb"EI(?=[\s\x00][\s!-~]{12}|[\s\x00][\s!-~]{0,12}\Z|\Z)")
_COMPONENTS = {b"/G": 1, b"/DeviceGray": 1, b"/RGB": 3, b"/DeviceRGB": 3, b"/CMYK": 4, b"/DeviceCMYK": 4}
_LARGEST = 1e9

SHOWING = frozenset([b"Tj", b"TJ", b"'", b'"'])
Token = bytes | float | str
"""A string, a number, or a name with its slash."""


class BrokenStreamError(Exception):
    """The rest of the stream cannot be read."""


def operations(data: bytes) -> Iterator[tuple[bytes, bytes, int, int]]:
    """Each operator, its operands, and where both start and end. An inline image is one `ID`."""
    position = 0
    while True:
        for found in _OPERATION.finditer(data, position):
            operands, operator = found.groups()
            if operator == b"ID":
                position = _after_image(data, found.end() + 1, tokens(operands))
                yield operator, operands, found.start(), position
                break
            if operator == b"(":
                raise BrokenStreamError
            if not operator:
                return
            yield operator, operands, found.start(), found.end()


def _after_image(data: bytes, start: int, entries: list[Token]) -> int:
    """Its samples may hold the letters EI, so as many are skipped as it must have."""
    after = dict(itertools.pairwise(entries))
    length = after.get("/L", after.get("/Length"))
    width, height = after.get("/W", after.get("/Width")), after.get("/H", after.get("/Height"))
    if isinstance(length, float):
        start += max(int(length), 0)
    elif "/A85" in entries or "/ASCII85Decode" in entries:
        start = max(data.find(b"~>", start), start)
    elif isinstance(width, float) and isinstance(height, float) and not {"/F", "/Filter"} & after.keys():
        bits = after.get("/BPC", after.get("/BitsPerComponent"))
        count = _COMPONENTS.get(str(after.get("/CS", after.get("/ColorSpace"))).encode(), 1)
        start += max(int((width * count * (bits if isinstance(bits, float) else 1) + 7) // 8 * height), 0)
    end = _IMAGE_END.search(data, min(start, len(data)))
    if not end:
        raise BrokenStreamError
    return end.end()


def tokens(operands: bytes) -> list[Token]:
    """In a row, whatever arrays and dictionaries they stand in."""
    found: list[Token] = []
    for token in _TOKEN.findall(operands):
        first = token[0]
        if first == 40:
            found.append(_ESCAPE.sub(_unescaped, token[1:-1]) if 92 in token or 13 in token else token[1:-1])
        elif first == 47:
            found.append(token.decode("latin-1"))
        elif first == 60:
            if token != b"<<":
                digits = token[1:-1].translate(None, b" \t\r\n\f\v\x00").decode()
                found.append(bytes.fromhex(digits + "0" * (len(digits) % 2)))
        elif first != 37:
            number = float(token if token[1:2] not in b"+-" else token[:1] + token[1:].lstrip(b"+-"))
            found.append(number if -_LARGEST < number < _LARGEST else 0.0)
    return found


def numbers(operands: bytes) -> list[float]:
    if len(operands) < 200:
        try:
            found = list(map(float, operands.split()))
        except ValueError:
            pass
        else:
            if sum(map(abs, found)) < _LARGEST:
                return found
    return [token for token in tokens(operands) if isinstance(token, float)]


def _unescaped(found: re.Match[bytes]) -> bytes:
    if found[1]:
        return bytes([int(found[1], 8) & 255])
    if found[2]:
        return _ESCAPED.get(found[2], found[2])
    return b"" if found[0].startswith(b"\\") else b"\n"


def string_length(operands: bytes) -> int:
    """The bytes in all their strings."""
    strings = tokens(b"\n".join(_STRINGS.findall(operands)))
    return sum([len(each) for each in strings if isinstance(each, bytes)])


def named(resources: Any, kind: str, operands: bytes) -> Any:
    """The resource that they name."""
    names = [token for token in tokens(operands) if isinstance(token, str)]
    return resource(resources, kind, names[-1]) if names else None
