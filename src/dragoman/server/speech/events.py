"""An answer that may turn out to be a stream of server-sent events."""

import json
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from dragoman.errors import DragomanError
from dragoman.server.messages import for_client

Emit = Callable[[Mapping[str, object]], Coroutine[Any, Any, None]]
_HEADERS = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"x-accel-buffering", b"no")]


class Answer(Response):
    """`work` returns an ordinary response, or emits events and returns None.

    Starlette's own stream sends its status first. This one waits for the first event, so that a damaged file
    is refused as in any other request.
    """

    def __init__(self, work: Callable[[Emit], Awaitable[Response | None]]) -> None:
        super().__init__()
        self._work = work

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def emit(event: Mapping[str, object]) -> None:
            nonlocal has_begun
            if not has_begun:
                has_begun = True
                await send({"type": "http.response.start", "status": 200, "headers": _HEADERS})
            body = f"data: {json.dumps(event)}\n\n".encode()
            await send({"type": "http.response.body", "body": body, "more_body": True})

        try:
            if response := await self._work(emit):
                return await response(scope, receive, send)
        except (DragomanError, HTTPException) as error:
            if not has_begun:
                raise
            problem = error.detail if isinstance(error, HTTPException) else error
            await emit({"error": {"message": for_client(problem).text}})
        await send({"type": "http.response.body"})
