"""Starts the server, and stops it gently. This module imports without the `serve` extra."""

import dataclasses
import importlib.util
import ipaddress
import logging
import os
import signal
import socket
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from dragoman.errors import DragomanError, missing_extra, notify, warn
from dragoman.model_store.locate import locate
from dragoman.paths import PathLike, one_or_many
from dragoman.pipeline.session import OpeningKeywords, Settings
from dragoman.server.pairs import find_pairs
from dragoman.server.settings import DATA_VARIABLE, KEY_VARIABLE, ServerSettings

if TYPE_CHECKING:
    import uvicorn

_EXTRA = ("fastapi", "uvicorn", "httptools", "prometheus_client", "python_multipart")
_UNREAD_MILLISECONDS = 120_000


def serve(
    models: PathLike | Sequence[PathLike] = (),
    *,
    sources: str | Sequence[str] = (),
    targets: str | Sequence[str] = (),
    host: str = ServerSettings.host,
    port: int = ServerSettings.port,
    api_key: str | None = None,
    cors_origins: str | Sequence[str] = (),
    allow_hosts: str | Sequence[str] = (),
    queue: int = ServerSettings.queue,
    max_bytes: int = ServerSettings.max_bytes,
    max_file_bytes: int = ServerSettings.max_file_bytes,
    max_audio_bytes: int = ServerSettings.max_audio_bytes,
    max_audio_seconds: float = ServerSettings.max_audio_seconds,
    keep_files: float = ServerSettings.keep_files,
    model_memory: int = ServerSettings.model_memory,
    shutdown_timeout: float = ServerSettings.shutdown_timeout,
    data: PathLike | None = None,
    font: PathLike | None = None,
    **keywords: Unpack[OpeningKeywords],
) -> None:
    """Answer clients until SIGTERM or Ctrl-C, then finish what is in flight.

    The arguments are the options of `dragoman serve`; `sources` and `targets` are its `--from` and `--to`.
    """
    if not all(map(importlib.util.find_spec, _EXTRA)):
        raise missing_extra("Serving", "serve")
    from dragoman.server.app import build_server
    from dragoman.server.service import Service

    data = data or os.environ.get(DATA_VARIABLE)
    settings = ServerSettings(
        host=host,
        port=port,
        api_key=os.environ.get(KEY_VARIABLE) if api_key is None else api_key,
        cors_origins=tuple(origin.lower().removesuffix("/") for origin in one_or_many(cors_origins)),
        allow_hosts=tuple(name.lower().removesuffix(".") for name in one_or_many(allow_hosts)),
        queue=queue,
        max_bytes=max_bytes,
        max_file_bytes=max_file_bytes,
        max_audio_bytes=max_audio_bytes,
        max_audio_seconds=max_audio_seconds,
        keep_files=keep_files,
        model_memory=model_memory,
        shutdown_timeout=shutdown_timeout,
        data=Path(data).expanduser().absolute() if data else None,
        font=Path(font).absolute() if font else None,
    )
    translation = Settings().updated(keywords, OpeningKeywords)
    with _bind(settings) as listener:  # First, so that a taken port shows before a long download.
        translators, speech_model = _by_kind(one_or_many(models))
        pairs = find_pairs(translators, one_or_many(sources), one_or_many(targets))
        service = Service(pairs, dataclasses.replace(settings, speech_model=speech_model), translation)
        server = build_server(service)
        service.models.start()
        with closing(service), _stopping_on_sigterm(server), _private_log(), _short_switch_interval():
            listener.listen(server.config.backlog)
            notify(f"Serving {pairs} at {_address(listener)}")
            server.run([listener])


def _by_kind(models: Sequence[PathLike]) -> tuple[list[PathLike], PathLike | None]:
    """Those that translate, and the one that hears recordings."""
    hearing = [model for model in models if locate(model, kind="any").config.speech]
    if len(hearing) > 1:
        raise DragomanError(f"{hearing[0]} and {hearing[1]} are both models of speech. Name only one.")
    return [model for model in models if model not in hearing], next(iter(hearing), None)


def _bind(settings: ServerSettings) -> socket.socket:
    listener = None
    try:
        found = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)
        family, kind, protocol, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if hasattr(socket, "TCP_USER_TIMEOUT"):  # Or a client that stops reading would hold its answer here.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNREAD_MILLISECONDS)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        if listener:
            listener.close()
        raise DragomanError(
            f"Cannot listen on {settings.host}, port {settings.port}: {getattr(error, 'strerror', error)}. "
            "Choose another --port or --host."
        ) from error
    if settings.api_key is None and not ipaddress.ip_address(address[0]).is_loopback:
        message = f"Anyone who can reach {settings.host} can use this server. Set {KEY_VARIABLE} to guard it."
        warn(message)
    return listener


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def _stopping_on_sigterm(server: "uvicorn.Server") -> Iterator[None]:
    """Once it has finished, uvicorn raises the signal again. This handler turns that into a plain return."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def _short_switch_interval() -> Iterator[None]:
    """After each step the driver waits for the interpreter, by default 5 ms while a thread reads a file."""
    previous = sys.getswitchinterval()
    sys.setswitchinterval(0.001)
    try:
        yield
    finally:
        sys.setswitchinterval(previous)


@contextmanager
def _private_log() -> Iterator[None]:
    """Warnings, and the form parser's complaints, may quote a client's text or a file's name."""
    parser = logging.getLogger("python_multipart")
    level = parser.level
    parser.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        parser.setLevel(level)
