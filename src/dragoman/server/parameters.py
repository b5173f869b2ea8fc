"""Reads a request's parameters from wherever clients put them: JSON, a form, or the query string."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from python_multipart.exceptions import FormParserError
from starlette.requests import Request

from dragoman.errors import DragomanError
from dragoman.files.encodings import decode
from dragoman.server.waiting import aside

P = TypeVar("P", bound=BaseModel)

MOST_TEXTS = 10_000
_MOST_FIELDS = MOST_TEXTS + 100
_INDEX = re.compile(r"\[\d*\]$")  # PHP and jQuery write a list as q[]=… or q[0]=….
_JSON_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")


async def read_parameters(request: Request, longest: int) -> dict[str, Any]:
    """The body's parameters over the query string's. `longest` is the most bytes in a text field."""
    values = _read_form(request.scope["query_string"])
    kind = request.headers.get("content-type", "").lower()
    if kind.startswith("multipart/form-data"):
        try:
            form = await request.form(max_files=1, max_fields=_MOST_FIELDS, max_part_size=longest)
        except (FormParserError, UnicodeError) as error:
            raise DragomanError("The multipart form is damaged. Send it again.") from error
        return values | _gather(form.multi_items())
    body = await request.body()
    # `curl -d` calls every body a form, and `fetch` calls it plain text.
    read = _read_json if _JSON_OBJECT.match(body) or (body and "json" in kind) else _read_form
    return values | await aside(len(body), lambda: read(body))


def validate(kind: type[P], values: Mapping[str, Any]) -> P:
    try:
        return kind.model_validate({name: value for name, value in values.items() if value is not None})
    except ValidationError as error:
        faults = error.errors(include_input=False)
        name = faults[0]["loc"][0]
        if faults[0]["type"] == "missing":
            raise DragomanError(f"Invalid request: the parameter '{name}' is missing.") from None
        reasons = dict.fromkeys(fault["msg"] for fault in faults if fault["loc"][0] == name)
        raise DragomanError(f"Invalid request: the parameter '{name}': {', or '.join(reasons)}.") from None


def _read_json(body: bytes) -> dict[str, Any]:
    try:
        values = from_json(_text(body).removeprefix("\ufeff"), cache_strings="keys")
    except ValueError as error:
        raise DragomanError(f"Invalid request: the body is not JSON: {error}.") from None
    if not isinstance(values, dict):
        raise DragomanError("Invalid request: the JSON body must be an object.")
    return values


def _read_form(data: bytes) -> dict[str, Any]:
    if not data:
        return {}
    try:
        # Latin-1 carries the bytes through as they are.
        fields = parse_qsl(data.decode("latin-1"), True, encoding="latin-1", max_num_fields=_MOST_FIELDS)
    except ValueError:
        raise DragomanError(f"Invalid request: it has over {MOST_TEXTS:,} texts. Send it in parts.") from None
    return _gather((name, _text(value.encode("latin-1"))) for name, value in fields)


def _gather(fields: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A name that repeats, or that ends in brackets, gives a list."""
    lists: dict[str, list[Any]] = {}
    indexed = set()
    for written, value in fields:
        name = _INDEX.sub("", written)
        lists.setdefault(name, []).append(value)
        if name != written:
            indexed.add(name)
    return {name: items if len(items) > 1 or name in indexed else items[0] for name, items in lists.items()}


def _text(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        pass
    try:
        return decode(data, "the request").text  # Windows tools send their own code page, or UTF-16.
    except DragomanError:
        raise DragomanError("Invalid request: its text is not valid UTF-8. Send it in UTF-8.") from None
