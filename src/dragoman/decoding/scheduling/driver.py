"""The thread on which a scheduler works. It exists while there is work, and lingers for a moment after.

A caller may be interrupted by Ctrl-C between any two bytecodes. So callers only take single steps that are
whole in themselves, and hold no lock; all other state belongs to the thread.
"""

import atexit
import queue
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_LINGER = 1.0  # Seconds. Lines that come one at a time then share a thread.


class Driver(Generic[T]):
    def __init__(self) -> None:
        self.inbox: deque[T] = deque()
        self._alive = threading.Lock()  # Held by the thread.
        self._bell: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._asleep = False
        self._linger = _LINGER

    def wake(self, work: Callable[[], None]) -> None:
        """Call it after adding to the inbox. `work` empties that, and returns when it has no more to do."""
        if self._asleep:
            self._bell.put(None)
        elif not self._alive.locked():
            _Thread(self, work).start()

    def run(self, work: Callable[[], None]) -> None:
        # Of two threads that were started at once, one ends here.
        while self.inbox and self._alive.acquire(blocking=False):
            try:
                while self.inbox:
                    work()
                    self._sleep()
            finally:
                self._alive.release()

    def _sleep(self) -> None:
        while not self._bell.empty():
            self._bell.get()
        self._asleep = True
        if not self.inbox:
            with suppress(queue.Empty):
                self._bell.get(timeout=self._linger)
        self._asleep = False

    def finish(self) -> None:
        """Wait until the work in hand is done and the thread has ended. It never lingers again."""
        self._linger = 0
        for thread in _threads():
            if thread.driver is self:
                self._bell.put(None)
                thread.join()


class _Thread(threading.Thread):
    """A daemon, so that its lingering delays no exit."""

    def __init__(self, driver: Driver[Any], work: Callable[[], None]) -> None:
        super().__init__(target=driver.run, args=(work,), name="dragoman-driver", daemon=True)
        self.driver = driver


def _threads() -> list[_Thread]:
    return [each for each in threading.enumerate() if isinstance(each, _Thread) and each.is_alive()]


@atexit.register
def _finish_all() -> None:
    """The interpreter must not shut down under a native call, even one that only frees a back end."""
    while threads := _threads():
        threads[0].driver.finish()
