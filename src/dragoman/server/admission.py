"""The way into every route that does work: the key, the parameters, a place in the queue, and hang-ups.

Parameters may come as JSON, a form or the query string, so FastAPI can neither read nor describe them.
"""

import asyncio
import base64
import hashlib
import hmac
import re
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from pydantic import BaseModel, BeforeValidator, ValidationError
from pydantic_core import from_json
from python_multipart.exceptions import FormParserError
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from dragoman.errors import DragomanError
from dragoman.files.encodings import Decoder
from dragoman.server.jobs import in_thread_if_large
from dragoman.server.messages import Remedies
from dragoman.server.service import Service

BODY_SIZE = "dragoman.body_size"
"""The scope's entry for how many bytes of the body have been read."""
MOST_BYTES_IN_WORK = 64 << 20
_SMALL = 64 << 10
P = TypeVar("P", bound=BaseModel)
MOST_TEXTS = 10_000
_MOST_FIELDS = MOST_TEXTS + 100
_INDEX = re.compile(r"\[\d*\]$")  # PHP and jQuery write a list as q[]=… or q[0]=….
_JSON_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
# An upload is read whole anyway. By default, a large one would first go to the temporary folder.
MultiPartParser.spool_max_size = 0
JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
SECURITY_SCHEMES = {
    "key": {
        "type": "apiKey",
        "in": "header",
        "name": "Authorization",
        "description": "`Bearer KEY` or `DeepL-Auth-Key KEY`, if the server has a key. "
        "The parameters `api_key` and `auth_key` do the same.",
    }
}
# For these faults, pydantic's own message names a Python class.
_WITHOUT_CLASSES = {
    "is_instance_of": "Input should be a file",
    "model_type": "Input should be an object",
    "missing": "One of its lists is too short",
}
_REFUSALS = {
    400: "A parameter is missing or wrong, or no model has this language pair.",
    403: "The API key is missing or wrong, or the request's origin or host name is not allowed.",
    408: "The body stalled, or came too slowly.",
    413: "The body is over the limit.",
    429: "The queue is full. Retry-After gives the seconds to wait.",
    503: "A model or the stored glossaries cannot be read, or the server is stopping.",
}


class Queue:
    """Counts the requests that are waiting or in flight, and their bytes."""

    def __init__(self, places: int, most_bytes: int | None = None) -> None:
        self._places, self._most_bytes = places, most_bytes
        self._bytes = 0
        self.length = 0

    @contextmanager
    def place(self, size: int) -> Iterator[None]:
        if self.length >= self._places:
            raise HTTPException(429, "The server is busy. Try again in a moment.", {"Retry-After": "1"})
        if size > _SMALL and self._bytes >= (self._most_bytes or MOST_BYTES_IN_WORK):
            raise HTTPException(
                429, "The server is busy with large requests. Try again later.", {"Retry-After": "30"}
            )
        self.length += 1
        self._bytes += size
        try:
            yield
        finally:
            self.length -= 1
            self._bytes -= size


def service_of(request: Request) -> Service:
    return request.app.state.service


@asynccontextmanager
async def authorised(request: Request, kind: type[P]) -> AsyncIterator[P]:
    """The request's parameters, if it has the key. An uploaded file is gone after the block."""
    settings = service_of(request).settings
    try:
        values = await _read_parameters(request, settings.max_bytes)
        if settings.api_key is not None:
            _check_key(request, values, settings.api_key)
        yield _validate(kind, values)
    finally:
        await request.close()


@asynccontextmanager
async def admitted(request: Request, kind: type[P]) -> AsyncIterator[P]:
    """As `authorised`, holding a place in the queue. If the client hangs up, the block is cancelled."""
    async with authorised(request, kind) as parameters:
        with request.app.state.queue.place(request.scope[BODY_SIZE]), _cancelled_on_hang_up(request):
            yield parameters


@asynccontextmanager
async def admitted_unread(request: Request, kind: type[P], queue: Queue, most_bytes: int) -> AsyncIterator[P]:
    """As `admitted`, for a body so large that the key and the place in `queue` must come before it."""
    key = service_of(request).settings.api_key
    if key is not None:
        _check_key(request, _read_form(request.scope["query_string"]), key)
    with queue.place(int(request.headers.get("content-length", most_bytes))):
        async with authorised(request, kind) as parameters:
            with _cancelled_on_hang_up(request):
                yield parameters


@contextmanager
def _cancelled_on_hang_up(request: Request) -> Iterator[None]:
    task = asyncio.current_task()
    assert task

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        task.cancel()

    watcher = asyncio.create_task(watch())
    try:
        yield
    except asyncio.CancelledError:
        if watcher.done() and task.uncancel() == 0:
            raise ClientDisconnect from None
        raise
    finally:
        watcher.cancel()


def _check_key(request: Request, values: Mapping[str, Any], key: str) -> None:
    # Any scheme will do before the key: DeepL's clients write DeepL-Auth-Key, others Bearer.
    header = request.headers.get("authorization", "").rpartition(" ")[2]
    places = header, request.headers.get("x-api-key"), values.get("api_key"), values.get("auth_key")
    offered = [each for each in (*places, _password(request)) if each]
    # Digests are all of one length, so the time taken does not even tell the key's.
    if not any(hmac.compare_digest(_digest(str(each)), _digest(key)) for each in offered):
        reason = "Invalid API key." if offered else "This server needs an API key."
        raise HTTPException(403, reason, {"WWW-Authenticate": "Bearer"})


def _password(request: Request) -> str:
    """That of an address such as http://user:KEY@host, which is all that Bazarr can be given."""
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            return base64.b64decode(credentials).decode("latin-1").partition(":")[2]
    return ""


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="surrogatepass")).digest()


async def _read_parameters(request: Request, longest: int) -> dict[str, Any]:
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
    return values | await in_thread_if_large(len(body), lambda: read(body))


def _validate(kind: type[P], values: Mapping[str, Any]) -> P:
    try:
        return kind.model_validate({name: value for name, value in values.items() if value is not None})
    except ValidationError as error:
        faults = error.errors(include_input=False)
        name, innermost = faults[0]["loc"][0], faults[0]["loc"][-1]
        if faults[0]["type"] == "missing" and isinstance(innermost, str):
            raise DragomanError(f"Invalid request: the parameter '{innermost}' is missing.") from None
        reasons = dict.fromkeys(
            _WITHOUT_CLASSES.get(fault["type"], fault["msg"].removeprefix("Value error, "))
            for fault in faults
            if fault["loc"][0] == name
        )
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
        # Windows tools send this code page, or UTF-16. No client would see the notice of a guess at another.
        return "".join(Decoder("the request", code_pages=["cp1252"]).decode([data]))
    except DragomanError:
        raise DragomanError("Invalid request: its text is not valid UTF-8. Send it in UTF-8.") from None


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


AS_LIST = BeforeValidator(_listed)
"""For a list, of which a form that has one member shows no sign."""


class NoParameters(BaseModel):
    pass


class Error(BaseModel):
    error: str
    remedies: Remedies = {}


def described(
    parameters: type[BaseModel] | None,
    answer: Any,
    *,
    error: type[BaseModel] = Error,
    bodies: tuple[str, ...] = (JSON, FORM),
    refusals: Mapping[int, str] | None = None,
    media_type: str | None = None,
) -> dict[str, Any]:
    """Keyword arguments for the decorator of a guarded route. No `bodies` means the query string.

    `refusals` are the statuses that only this route has, with their reasons. `media_type` is that of an
    answer that is not JSON.
    """
    extra: dict[str, Any] = {"security": [{"key": []}, {}]}
    schema = parameters.model_json_schema() if parameters else {"properties": {}}
    if parameters and bodies:
        extra["requestBody"] = {"required": True, "content": {body: {"schema": schema} for body in bodies}}
    else:
        fields = schema["properties"].items()
        extra["parameters"] = [
            {"name": name, "in": "query", "required": name in schema.get("required", ()), "schema": field}
            for name, field in fields
        ]
    reasons = {**_REFUSALS, **(refusals or {})}
    responses: dict[int, Any] = {
        status: {"model": error, "description": reason} for status, reason in reasons.items()
    }
    keywords = {"response_model": answer, "responses": responses, "openapi_extra": extra}
    if media_type:
        responses[200], keywords["response_class"] = {"content": {media_type: {}}}, Response
    return keywords
