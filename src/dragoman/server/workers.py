"""Workers: processes that each keep one request's documents, to read and write them.

A thread could not be stopped when its client hangs up, and would take the interpreter from all others.
"""

import asyncio
import logging
import os
import pickle
import signal
import subprocess
import sys
import warnings
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Any, BinaryIO, Protocol, TypeVar

from dragoman.errors import DragomanError
from dragoman.server.failures import WorkerError, whereabouts

T = TypeVar("T")
Kept_co = TypeVar("Kept_co", covariant=True)

LONGEST = 300.0
"""Seconds for reading a document, and for writing it."""
_SMALL = 32 << 10
_PLACES = 4
_REUSABLE = 1 << 20  # Larger work has a low priority, and its process ends after it to give memory back.
_NICENESS = 10
_IDLE = 60.0
_TOO_LARGE = "The document needs more memory than this server has. Send it in parts."


class Call(Protocol[Kept_co]):
    """Gives a worker's object to a function. That function and its result are pickled."""

    async def __call__(self, method: Callable[[Kept_co], T], /) -> T: ...


class SizeLimiter:
    """Bounds how much runs at once. Small work has places of its own, and so never waits for large."""

    def __init__(self) -> None:
        self._small, self._large = asyncio.Semaphore(_PLACES), asyncio.Semaphore(_PLACES)

    def place(self, size: int) -> asyncio.Semaphore:
        return self._small if size <= _SMALL else self._large


class Workers:
    """Only the event loop calls it. Processes start when they are needed.

    Whoever wants one first takes a place in a limiter. Markup has its own, since a file may take minutes.
    """

    def __init__(self) -> None:
        self.for_files, self.for_markup = SizeLimiter(), SizeLimiter()
        self._threads = ThreadPoolExecutor(8 * _PLACES, "dragoman-worker")
        self._idle: dict[_Worker, asyncio.TimerHandle] = {}

    @asynccontextmanager
    async def keeping(self, kept: T, size: int) -> AsyncIterator[Call[T]]:
        """A process that has a copy of `kept` until the block ends. Cancelling a call kills the process.

        `size` is that of the input, in bytes.
        """
        worker, is_busy = self._take(), False
        if size > _REUSABLE:
            os.setpriority(os.PRIO_PROCESS, worker.process.pid, _NICENESS)

        async def call(message: Any, /) -> Any:
            nonlocal is_busy
            is_busy = True
            try:
                async with asyncio.timeout(LONGEST):
                    result, error = await asyncio.wrap_future(self._threads.submit(worker.ask, message))
            except TimeoutError:
                reason = f"The document takes over {LONGEST:.0f} seconds to read or write. Send it in parts."
                raise DragomanError(reason) from None
            is_busy = False
            if error:
                raise error
            return result

        try:
            await call(kept)
            yield call
        finally:
            if size <= _REUSABLE and not is_busy and worker.forget():
                self._idle[worker] = asyncio.get_running_loop().call_later(_IDLE, self._end, worker)
            else:
                self._end(worker)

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

    def ask(self, message: object) -> tuple[Any, Exception | None]:
        assert self.process.stdout
        try:
            self._send(message)
            return pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):  # The system kills a process that grows too far.
            self.process.kill()
            self.process.wait()
            return None, DragomanError(_TOO_LARGE)

    def forget(self) -> bool:
        """Makes it drop its object, and tells whether it can take another."""
        try:
            self._send(None)
        except OSError:
            return False
        return True

    def reap(self) -> None:
        with suppress(OSError), self.process:
            pass

    def _send(self, message: object) -> None:
        assert self.process.stdin
        pickle.dump(message, self.process.stdin)
        self.process.stdin.flush()


def _outcome(method: Callable[[Any], Any], kept: object) -> tuple[Any, Exception | None]:
    try:
        return method(kept), None
    except DragomanError as error:
        return None, error
    except MemoryError:
        return None, DragomanError(_TOO_LARGE)
    except Exception as error:
        return None, WorkerError(whereabouts(error))


def _keep_one(questions: BinaryIO, answers: BinaryIO) -> None:
    """First comes the object, then any number of functions, and last None."""

    def answer(outcome: object) -> None:
        pickle.dump(outcome, answers)
        answers.flush()

    kept = pickle.load(questions)
    answer((None, None))
    while method := pickle.load(questions):
        answer(_outcome(method, kept))


def _work_until_input_ends() -> None:
    # A service manager signals all of a server's processes, and the work in hand must still finish.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # Warnings and libraries' logs may quote a client's text, and standard error is the server's log.
    warnings.simplefilter("ignore")
    logging.disable()
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            _keep_one(sys.stdin.buffer, answers)


if __name__ == "__main__":
    _work_until_input_ends()
