"""The routes put together, and what surrounds them all: limits, the shape of errors, headers, counting."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dragoman import __version__
from dragoman.errors import DragomanError
from dragoman.server import libretranslate
from dragoman.server.admission import BODY_SIZE, SECURITY_SCHEMES, Queue, service_of
from dragoman.server.connection import Connection
from dragoman.server.deepl import documents as deepl_documents
from dragoman.server.deepl import glossaries as deepl_glossaries
from dragoman.server.deepl import text as deepl_text
from dragoman.server.failures import FAILURE, log_failure
from dragoman.server.messages import for_client, size_in_words
from dragoman.server.origins import browser_refusal
from dragoman.server.page import routes as page
from dragoman.server.service import Service
from dragoman.server.settings import ServerSettings
from dragoman.server.speech import routes as speech
from dragoman.server.speech.recordings import Recordings
from dragoman.server.uploads import Uploads

PATIENCE = 30.0
"""Seconds for which a request's body may stall or fall behind."""
SLOWEST = 8 << 10
"""The bytes a second that a body must keep up with."""
_UPLOADS = ("/translate_file", "/v2/document")
_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)
_LINGER = 2.0
_HUNG_UP = 499
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        description = super().openapi()
        description["components"]["securitySchemes"] = SECURITY_SCHEMES
        return description


def build_server(service: Service) -> uvicorn.Server:
    config = uvicorn.Config(
        create_app(service),
        http=Connection,
        ws="none",
        timeout_keep_alive=75,  # Longer than proxies keep idle connections, so they never reuse a closed one.
        timeout_graceful_shutdown=service.settings.shutdown_timeout,  # type: ignore[arg-type]
        lifespan="off",
        log_config=None,
        log_level="critical",
        access_log=False,
        server_header=False,
        proxy_headers=False,
    )
    config.load()
    return uvicorn.Server(config)


def create_app(service: Service) -> FastAPI:
    app = _App(
        title="Dragoman",
        version=__version__,
        docs_url=None,  # Both viewers load their scripts from other hosts.
        redoc_url=None,
        redirect_slashes=False,
        # Spans would carry the query string, where one client puts its text and its key.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = service
    app.state.queue = queue = Queue(service.settings.queue)
    app.state.uploads = uploads = Uploads(service)
    app.state.recordings = recordings = Recordings(service)
    engines = service.models.engines

    def watch(name: str, meaning: str, value: Callable[[], float]) -> None:
        Gauge(f"dragoman_{name}", meaning, registry=service.metrics).set_function(value)

    ProcessCollector(registry=service.metrics)
    watch("queue_length", "Requests that are waiting or in flight.", lambda: queue.length)
    watch("download_bytes", "Memory held by translated files.", lambda: uploads.held)
    watch("files_in_work", "Uploads that are waiting or in flight.", lambda: uploads.queue.length)
    watch("recordings_in_work", "Recordings that are waiting or in flight.", lambda: recordings.queue.length)
    watch("models_loaded", "Models in memory.", lambda: len(engines))
    watch("model_bytes", "Their size, as counted against the bound.", lambda: service.models.held)
    watch(
        "sentences_running",
        "Sentences that hold a slot of an engine.",
        lambda: sum(engine.scheduler.running for engine in list(engines.values())),
    )
    # The two busiest routes read their own parameters, so they can skip FastAPI's dispatch. Their entries
    # in the routers below still describe them.
    app.add_route("/translate", libretranslate.translate, ["POST"], include_in_schema=False)
    app.add_route("/v2/translate", deepl_text.translate_text, ["GET", "POST"], include_in_schema=False)
    for routes in (libretranslate, deepl_text, deepl_documents, deepl_glossaries, speech, page):
        app.include_router(routes.router)
    app.add_api_route("/metrics", _metrics, include_in_schema=False)
    for kind in (HTTPException, DragomanError):
        app.add_exception_handler(kind, _answer_error)
    app.add_middleware(Guard, settings=service.settings, metrics=service.metrics)
    if service.settings.cors_origins:  # Added last, it is outermost, so browsers can read refusals too.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=service.settings.cors_origins,
            allow_methods=["GET", "POST", "PUT", "PATCH", "DELETE"],
            allow_headers=["Authorization", "Content-Type", "X-API-Key"],
            expose_headers=["Retry-After", "Content-Disposition"],
        )
    return app


async def _metrics(request: Request) -> Response:
    return Response(generate_latest(service_of(request).metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _error_response(
    scope: Scope, status: int, problem: str | DragomanError, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    name = "message" if scope["path"].startswith(("/v2/", "/v3/")) else "error"
    text, remedies = for_client(problem)
    if scope["path"].startswith(speech.OPENAI):
        return JSONResponse(speech.openai_error(status, text), status, headers)
    return JSONResponse({name: text, "remedies": remedies} if remedies else {name: text}, status, headers)


async def _answer_error(request: Request, error: Exception) -> JSONResponse:
    """The handler for HTTPException, and for DragomanError, which is the client's mistake."""
    if isinstance(error, HTTPException):
        return _error_response(request.scope, error.status_code, error.detail, error.headers)
    assert isinstance(error, DragomanError)
    return _error_response(request.scope, 400, error)


class Guard:
    def __init__(self, app: ASGIApp, settings: ServerSettings, metrics: CollectorRegistry) -> None:
        self._app = app
        self._settings = settings
        self._requests = Counter(
            "dragoman_requests",
            "Requests by status; 499 is a hang-up.",
            ["route", "status"],
            registry=metrics,
        )
        self._seconds = Histogram(
            "dragoman_request_seconds", "Time to answer.", ["route"], buckets=_SECONDS, registry=metrics
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.perf_counter()
        what, limit = _limit(scope["path"], self._settings)
        exchange = _Exchange(scope, receive, send, what, limit)
        try:
            if refusal := browser_refusal(self._settings, scope["path"], exchange.headers):
                await _error_response(scope, 403, refusal)(scope, receive, exchange.send)
            elif exchange.declared > limit:
                await _error_response(scope, 413, exchange.too_large)(scope, receive, exchange.send)
            else:
                await self._app(scope, exchange.receive, exchange.send)
        except ClientDisconnect:
            pass
        except asyncio.CancelledError:  # The time for a shutdown is up.
            if exchange.status == _HUNG_UP:
                message = "The server is stopping. Send the request again."
                headers = {"Connection": "close", "Retry-After": "1"}
                await _error_response(scope, 503, message, headers)(scope, receive, send)
            raise
        except Exception as error:
            log_failure(error)
            if exchange.status == _HUNG_UP:
                await _error_response(scope, 500, FAILURE)(scope, receive, exchange.send)
        # A pattern or a fixed path, and never what a client made up.
        route = getattr(scope.get("route"), "path", scope["path"] if "endpoint" in scope else "none")
        self._requests.labels(route, exchange.status).inc()
        self._seconds.labels(route).observe(time.perf_counter() - started)


def _limit(path: str, settings: ServerSettings) -> tuple[str, int]:
    """What a request's body is, and the most bytes that it may have."""
    if path in speech.UPLOADS:
        return "recording", settings.max_audio_bytes
    return ("file", settings.max_file_bytes) if path in _UPLOADS else ("request", settings.max_bytes)


class _Exchange:
    """One request and its answer."""

    def __init__(self, scope: Scope, receive: Receive, send: Send, what: str, limit: int) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        self._what, self._limit = what, limit
        self.headers = headers = dict(scope["headers"])
        self.declared = int(headers.get(b"content-length", 0))  # The HTTP parser has checked it.
        self.status = _HUNG_UP
        self._unread = self.declared > 0 or b"transfer-encoding" in headers
        self._started = time.monotonic()
        scope[BODY_SIZE] = 0

    @property
    def too_large(self) -> str:
        limit = size_in_words(self._limit)
        return f"The {self._what} is over this server's limit of {limit}. Send it in parts."

    async def receive(self) -> Message:
        if not self._unread:
            return await self._receive()
        behind = time.monotonic() - self._started - self._scope[BODY_SIZE] / SLOWEST
        try:
            async with asyncio.timeout(PATIENCE - max(behind, 0)):
                message = await self._receive()
        except TimeoutError:
            raise HTTPException(
                408, "The rest of the request did not arrive in time. Send it again."
            ) from None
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
