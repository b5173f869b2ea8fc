"""Awaits work, so that no request holds up the event loop or the engine's driver thread."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from dragoman.decoding.engine import Engine
from dragoman.decoding.scheduler import Client, Job

T = TypeVar("T")

_JOBS_AHEAD = 256
_QUICK = 4000  # Python work on this many characters costs less than handing it to a thread.
_PREPARERS = ThreadPoolExecutor(4, "dragoman-preparer")


async def run_jobs(jobs: Iterable[tuple[Engine, Job[T]]]) -> list[T]:
    """The results, in order. The jobs take turns as one client, and cancelling this frees their slots."""
    clients: dict[Engine, Client] = defaultdict(Client)
    pending: deque[Future[T]] = deque()
    results: list[T] = []

    async def take_oldest() -> None:
        results.append(await asyncio.wrap_future(pending[0]))
        pending.popleft()
        while pending and pending[0].done():
            results.append(pending.popleft().result())

    try:
        for engine, job in jobs:
            pending.append(engine.submit(job, clients[engine]))
            if len(pending) >= _JOBS_AHEAD:
                await take_oldest()
        while pending:
            await take_oldest()
    finally:
        for future in pending:
            future.cancel()
    return results


async def aside(size: int, work: Callable[[], T]) -> T:
    """Do `work` on a thread, unless its input, of `size` characters, is so small that nobody would wait."""
    return work() if size < _QUICK else await asyncio.to_thread(work)


def off_driver(job: Job[T]) -> Job[T]:
    """The same job with its own Python on another thread. It must share no `SentenceCache` with other jobs.

    Cutting up a megabyte of text can take seconds, for which the driver would serve nobody.
    """
    reply = None
    while True:
        step = _PREPARERS.submit(job.send, reply)
        try:
            yield step
            if isinstance(end := step.exception(), StopIteration):
                return end.value
            reply = yield step.result()
        except GeneratorExit:
            step.add_done_callback(lambda _: job.close())
            raise
