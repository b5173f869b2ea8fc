"""The way into every route that does work: the key, the parameters, a place in the queue, and hang-ups."""

import asyncio
import hashlib
import hmac
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from dragoman.server.guard import BODY_SIZE
from dragoman.server.parameters import P, read_parameters, validate
from dragoman.server.service import Service

MOST_BYTES_IN_WORK = 64 << 20
_SMALL = 64 << 10


class Queue:
    """Counts the requests that are waiting or in work, and their bytes."""

    def __init__(self, places: int) -> None:
        self._places = places
        self._bytes = 0
        self.length = 0

    @contextmanager
    def place(self, size: int) -> Iterator[None]:
        if self.length >= self._places:
            raise HTTPException(429, "The server is busy. Try again in a moment.", {"Retry-After": "1"})
        if size > _SMALL and self._bytes >= MOST_BYTES_IN_WORK:
            raise HTTPException(
                429, "The server is busy with long texts. Try again later.", {"Retry-After": "30"}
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
        values = await read_parameters(request, settings.max_bytes)
        if settings.api_key is not None:
            _check_key(request, values, settings.api_key)
        yield validate(kind, values)
    finally:
        await request.close()


@asynccontextmanager
async def admitted(request: Request, kind: type[P]) -> AsyncIterator[P]:
    """As `authorised`, holding a place in the queue. If the client hangs up, the block is cancelled."""
    async with authorised(request, kind) as parameters:
        with request.app.state.queue.place(request.scope[BODY_SIZE]), _cancelled_on_hang_up(request):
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
    offered = [each for each in (header, values.get("api_key"), values.get("auth_key")) if each]
    # Digests are all of one length, so the time taken does not even tell the key's.
    if not any(hmac.compare_digest(_digest(str(each)), _digest(key)) for each in offered):
        raise HTTPException(403, "Invalid API key." if offered else "This server needs an API key.")


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="surrogatepass")).digest()
