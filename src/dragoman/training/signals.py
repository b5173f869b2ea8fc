"""Holds back Ctrl-C and SIGTERM until the run has been saved."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_ECHO_SECONDS = 1.0  # Supervisors signal both a process and its group. That is one request, not two.


@dataclass
class StopRequest:
    number: int = 0
    """The signal, or 0 while none has come."""
    _since: float = 0.0

    def receive(self, number: int, _: object) -> None:
        if not self.number:
            self.number, self._since = number, time.monotonic()
        elif number == signal.SIGINT and time.monotonic() - self._since > _ECHO_SECONDS:
            raise KeyboardInterrupt


@contextmanager
def deferred_signals() -> Iterator[StopRequest]:
    """Note a signal for the block to act on, and let it take its course once the block is over."""
    request = StopRequest()
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    before = {number: signal.signal(number, request.receive) for number in numbers}
    try:
        yield request
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
    if request.number == signal.SIGTERM:
        signal.raise_signal(signal.SIGTERM)
    if request.number:
        raise KeyboardInterrupt
