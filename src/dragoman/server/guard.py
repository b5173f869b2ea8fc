"""What surrounds every route: limits on the body, the shape of errors, safe headers, and counting."""

import asyncio
import sys
import time
import traceback
from collections.abc import Mapping
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dragoman.server.metrics import Metrics
from dragoman.server.settings import ServerSettings

BODY_SIZE = "dragoman.body_size"
"""The scope's entry for how many bytes of the body have been read."""
PATIENCE = 30.0
"""Seconds for which a body may stall. Without a limit, one silent client would hold up a shutdown."""
_LINGER = 2.0
_HUNG_UP = 499
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]


def error_response(
    scope: Scope, status: int, message: str, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    name = "message" if scope["path"].startswith("/v2/") else "error"
    return JSONResponse({name: message}, status, headers)


async def answer_error(request: Request, error: Exception) -> JSONResponse:
    """The handler for HTTPException, and for DragomanError, which is the client's mistake."""
    if isinstance(error, HTTPException):
        return error_response(request.scope, error.status_code, error.detail, error.headers)
    return error_response(request.scope, 400, str(error))


class Guard:
    def __init__(self, app: ASGIApp, settings: ServerSettings, metrics: Metrics) -> None:
        self._app = app
        self._settings = settings
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.perf_counter()
        upload = scope["path"] == "/translate_file"
        limit = self._settings.max_file_bytes if upload else self._settings.max_bytes
        exchange = _Exchange(scope, receive, send, limit)
        try:
            if exchange.declared > limit:
                await error_response(scope, 413, exchange.too_large)(scope, receive, exchange.send)
            else:
                await self._app(scope, exchange.receive, exchange.send)
        except ClientDisconnect:
            pass
        except Exception as error:
            _report(error)
            if exchange.status == _HUNG_UP:
                message = "Dragoman failed on this request. The server's log says where."
                await error_response(scope, 500, message)(scope, receive, exchange.send)
        # A pattern or a fixed path, and never what a client made up.
        route = getattr(scope.get("route"), "path", scope["path"] if "endpoint" in scope else "none")
        self._metrics.requests.labels(route, exchange.status).inc()
        self._metrics.seconds.labels(route).observe(time.perf_counter() - started)


class _Exchange:
    """One request and its answer."""

    def __init__(self, scope: Scope, receive: Receive, send: Send, limit: int) -> None:
        self._scope, self._receive, self._send, self._limit = scope, receive, send, limit
        headers = dict(scope["headers"])
        self.declared = int(headers.get(b"content-length", 0))  # The HTTP parser has checked it.
        self.status = _HUNG_UP
        self._unread = self.declared > 0 or b"transfer-encoding" in headers
        scope[BODY_SIZE] = 0

    @property
    def too_large(self) -> str:
        return f"The request is over this server's limit of {self._limit:,} bytes. Send it in parts."

    async def receive(self) -> Message:
        if not self._unread:
            return await self._receive()
        try:
            async with asyncio.timeout(PATIENCE):
                message = await self._receive()
        except TimeoutError:
            raise HTTPException(408, "The rest of the request did not arrive. Send it again.") from None
        self._unread = message.get("more_body", False)
        self._scope[BODY_SIZE] += len(message.get("body", b""))
        if self._scope[BODY_SIZE] > self._limit:
            raise HTTPException(413, self.too_large)
        return message

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            closing = [(b"connection", b"close")] if self._unread else []
            message = {**message, "headers": [*message["headers"], *_HEADERS, *closing]}
        elif self._unread and not message.get("more_body"):
            await self._send({**message, "more_body": True})
            await self._linger()
            message = {"type": "http.response.body"}
        await self._send(message)

    async def _linger(self) -> None:
        """Drop what still arrives, for a moment: closing on a client in mid-send would hide the answer."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER):
                while (await self._receive()).get("more_body"):
                    pass


def _report(error: Exception) -> None:
    """Log where it happened, but not the exception's message, which may quote the text."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    print(f"error: a request failed with {type(error).__name__}, at:\n{frames}", end="", file=sys.stderr)
