"""Bounds the size and the time of a request's head, which uvicorn's fast HTTP parser does not.

No middleware can, since it sees a request only once its head is complete, and a server with no proxy before
it must be safe too. So this extends a class that is internal to uvicorn, whose version has an upper bound.
"""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

PATIENCE = 30.0
"""Seconds for a head to arrive."""
LONGEST_HEAD = 128 << 10
"""The most bytes of address and headers. One client sends up to 5,000 characters in the query string."""


class Connection(HttpToolsProtocol):
    _held = 0
    """Bytes that have come since the parser last handed anything over."""
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(self.timeout_keep_alive, self._give_up)

    def connection_lost(self, exc: Exception | None) -> None:
        self._progressed()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if not self._held:
            self._progressed()
        self._held += len(data)
        super().data_received(data)
        if self._held > LONGEST_HEAD and not self.transport.is_closing():
            self.send_400_response("The address and the headers are too long.")
        elif self._held and not self._timer:
            self._timer = self.loop.call_later(PATIENCE, self._give_up)

    def on_headers_complete(self) -> None:
        self._progressed()
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._progressed()
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._progressed()
        super().on_message_complete()

    def _progressed(self) -> None:
        self._held = 0
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _give_up(self) -> None:
        self._timer = None
        if self.cycle is None or self.cycle.response_complete:  # A request in flight has its own deadline.
            self.transport.close()
