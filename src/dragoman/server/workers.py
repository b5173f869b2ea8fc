"""Processes that read and write documents.

A thread could not be stopped when its client hangs up, and would take the interpreter from all others.
"""

import asyncio
import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from dragoman.errors import DragomanError
from dragoman.server.faults import log_fault

T = TypeVar("T")

LONGEST = 300.0
"""Seconds for reading a document, and for writing it."""
_SMALL = 32 << 10
_PROCESSES = 4  # For small work, and as many for large.
_REUSABLE = 1 << 20  # Larger work has a low priority, and its process ends after it to give memory back.
_NICENESS = 10
_IDLE = 60.0
_TOO_LARGE = "The document needs more memory than this server has. Send it in parts."


class SizeLimiter:
    """Bounds how much runs at once. Small work has places of its own, and so never waits for large."""

    def __init__(self, places: int) -> None:
        self._small, self._large = asyncio.Semaphore(places), asyncio.Semaphore(places)

    def place(self, size: int) -> asyncio.Semaphore:
        return self._small if size <= _SMALL else self._large


class Workers:
    """Only the event loop calls it. Processes start when they are needed."""

    def __init__(self) -> None:
        self._limiter = SizeLimiter(_PROCESSES)
        self._threads = ThreadPoolExecutor(4 * _PROCESSES, "dragoman-worker")
        self._idle: dict[_Worker, asyncio.TimerHandle] = {}

    async def run(self, size: int, work: Callable[[], T]) -> T:
        """`work` and its result are pickled. `size` is its input's, in bytes. Cancelling this kills it."""
        async with self._limiter.place(size):
            worker, reusable = self._take(), False
            if size > _REUSABLE:
                os.setpriority(os.PRIO_PROCESS, worker.process.pid, _NICENESS)
            try:
                async with asyncio.timeout(LONGEST):
                    result, error = await asyncio.wrap_future(self._threads.submit(worker.ask, work))
                reusable = size <= _REUSABLE and worker.is_alive()
            except TimeoutError:
                message = f"The document takes over {LONGEST:.0f} seconds to read or write. Send it in parts."
                raise DragomanError(message) from None
            finally:
                if reusable:
                    self._idle[worker] = asyncio.get_running_loop().call_later(_IDLE, self._end, worker)
                else:
                    self._end(worker)
        if error:
            raise error
        return result

    def close(self) -> None:
        for worker in list(self._idle):
            self._end(worker)
        self._threads.shutdown()

    def _take(self) -> "_Worker":
        while self._idle:
            worker, timer = self._idle.popitem()
            timer.cancel()
            if worker.is_alive():
                return worker
            self._end(worker)
        return _Worker()

    def _end(self, worker: "_Worker") -> None:
        self._idle.pop(worker, None)
        worker.process.kill()
        self._threads.submit(worker.reap)


class _Worker:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
            process_group=0,  # Ctrl-C is for the server, which lets the work in hand finish.
        )

    def is_alive(self) -> bool:
        return self.process.poll() is None

    def ask(self, work: Callable[[], Any]) -> tuple[Any, Exception | None]:
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump(work, self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):  # The system kills a process that grows too far.
            self.process.kill()
            self.process.wait()
            return None, DragomanError(_TOO_LARGE)

    def reap(self) -> None:
        with suppress(OSError), self.process:
            pass


def _answer(work: Callable[[], Any]) -> tuple[Any, Exception | None]:
    try:
        return work(), None
    except DragomanError as error:
        return None, error
    except MemoryError:
        return None, DragomanError(_TOO_LARGE)
    except Exception as error:
        log_fault(error)
        return None, ChildProcessError()


def _work_until_input_ends() -> None:
    warnings.simplefilter("ignore")  # They may quote a client's text, and standard error is the server's log.
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            pickle.dump(_answer(pickle.load(sys.stdin.buffer)), answers)
            answers.flush()


if __name__ == "__main__":
    _work_until_input_ends()
