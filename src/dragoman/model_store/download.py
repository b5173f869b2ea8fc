"""Copies one file from a web address or a folder: with progress, within a size, unpacked if gzipped."""

import gzip
import hashlib
import http.client
import io
import urllib.error
import urllib.request
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from dragoman.errors import DragomanError
from dragoman.progress import Progress

PATIENCE = 6.0
"""The seconds that a server may stay silent."""
_CHUNK = 1 << 16
_GZIP_MARK = b"\x1f\x8b"
_FAILURES = (OSError, http.client.HTTPException, EOFError, ValueError, zlib.error)


class DownloadError(DragomanError):
    """Its message is only the cause, for the caller to put into a sentence."""


def download(origin: str | Path, out: IO[bytes], limit: int, progress: Progress | None = None) -> str:
    """Write the content to `out`, and return its SHA-256."""
    digest = hashlib.sha256()
    for chunk in _unpacked(io.BytesIO(_receive(origin, limit, progress))):
        if out.tell() + len(chunk) > limit:
            raise DownloadError(f"it unpacks to more than {limit:,} bytes")
        digest.update(chunk)
        out.write(chunk)
    return digest.hexdigest()


def _receive(origin: str | Path, limit: int, progress: Progress | None) -> bytes:
    received = bytearray()
    try:
        with _opened(origin) as (stream, length):
            while chunk := stream.read(_CHUNK):
                received += chunk
                if progress:
                    progress(len(received), length)
                if max(len(received), length or 0) > limit:
                    raise DownloadError(f"it is larger than {limit:,} bytes")
    except _FAILURES as error:
        raise DownloadError(_cause(error)) from error
    if length is not None and len(received) < length:
        raise DownloadError(f"it broke off after {len(received):,} of {length:,} bytes")
    return bytes(received)


def _unpacked(packed: io.BytesIO) -> Iterator[bytes]:
    """A server may have unpacked a .gz on the way, so the content decides and not the name."""
    is_gzipped = packed.read(2) == _GZIP_MARK
    packed.seek(0)
    stream = gzip.GzipFile(fileobj=packed) if is_gzipped else packed
    try:
        while chunk := stream.read(_CHUNK):
            yield chunk
    except _FAILURES as error:
        raise DownloadError("it is cut short or damaged") from error


@contextmanager
def _opened(origin: str | Path) -> Iterator[tuple[IO[bytes], int | None]]:
    """The stream, and its length if that is known."""
    if isinstance(origin, Path):
        if not origin.is_file():
            raise DownloadError("there is no such file")
        with origin.open("rb") as file:
            yield file, origin.stat().st_size
    else:
        # Google's storage unpacks a file for a client that does not say that it takes gzip.
        request = urllib.request.Request(origin, headers={"Accept-Encoding": "gzip"})
        with urllib.request.build_opener(_WebRedirects).open(request, timeout=PATIENCE) as response:
            yield response, response.length


class _WebRedirects(urllib.request.HTTPRedirectHandler):
    """Follows no redirection to another protocol, or from HTTPS to HTTP."""

    def redirect_request(self, request: urllib.request.Request, *details: Any) -> Any:
        if not details[-1].startswith(("https://", f"{request.type}://")):
            raise DownloadError("it redirects to an unsafe address")
        return super().redirect_request(request, *details)


def _cause(error: BaseException) -> str:
    if isinstance(error, urllib.error.HTTPError):
        return f"HTTP {error.code}"
    if isinstance(error, urllib.error.URLError) and isinstance(error.reason, BaseException):
        return _cause(error.reason)
    if isinstance(error, TimeoutError):
        return f"no answer for {PATIENCE:.0f} seconds"
    if isinstance(error, http.client.HTTPException):
        return "the answer broke off or was not HTTP"
    return getattr(error, "strerror", None) or str(error)
