"""Puts the routes together."""

from typing import Any

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from dragoman import __version__
from dragoman.errors import DragomanError
from dragoman.server import deepl, libretranslate, page
from dragoman.server.admission import Queue, service_of
from dragoman.server.description import SECURITY_SCHEMES
from dragoman.server.guard import Guard, answer_error
from dragoman.server.service import Service


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        description = super().openapi()
        description["components"]["securitySchemes"] = SECURITY_SCHEMES
        return description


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
    service.metrics.watch("queue_length", "Requests that are waiting or in work.", lambda: queue.length)
    # The two busiest routes read their own parameters, so they can skip FastAPI's dispatch. Their entries
    # in the routers below still describe them.
    app.add_route("/translate", libretranslate.translate, ["POST"], include_in_schema=False)
    app.add_route("/v2/translate", deepl.translate_text, ["GET", "POST"], include_in_schema=False)
    for routes in (libretranslate, deepl, page):
        app.include_router(routes.router)
    app.add_api_route("/metrics", _metrics, include_in_schema=False)
    for kind in (HTTPException, DragomanError):
        app.add_exception_handler(kind, answer_error)
    app.add_middleware(Guard, settings=service.settings, metrics=service.metrics)
    if service.settings.cors_origins:  # Added last, it is outermost, so browsers can read refusals too.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=service.settings.cors_origins,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", "Content-Type"],
            expose_headers=["Retry-After", "Content-Disposition"],
        )
    return app


async def _metrics(request: Request) -> Response:
    return Response(
        generate_latest(service_of(request).metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4
    )
