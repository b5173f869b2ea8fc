"""The jobs that a request gives an engine, and the threads that keep long ones from holding up the rest."""

import asyncio
import dataclasses
import pickle
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from dragoman.decoding.scheduling.scheduler import Job
from dragoman.pipeline.pipeline import Pipeline

T = TypeVar("T")
QUICK = 4000
"""Python work on this many characters costs less than handing it to a thread."""
_LONG = 5000
"""From this many characters, a text is prepared away from the driver."""
_PREPARERS = ThreadPoolExecutor(4, "dragoman-preparer")


async def in_thread_if_large(size: int, work: Callable[[], T]) -> T:
    """Do `work` on a thread, unless its input, of `size` characters, is so small that nobody would wait."""
    return work() if size < QUICK else await asyncio.to_thread(work)


def translating(
    new_pipeline: Callable[[], Pipeline], pipeline: Pipeline, unwraps: bool, text: str | bytes
) -> Job[Any]:
    """A text gives a `Translation`, and a pickled segment a pickled `TranslatedSegment`."""
    is_long = len(text) >= _LONG
    if is_long:
        pipeline = new_pipeline()
    text_job = pipeline.wrapped_text if unwraps else pipeline.text
    job: Job[Any] = text_job(text) if isinstance(text, str) else _pickled_segment(pipeline, text)
    return _off_the_driver(job) if is_long else job


def _pickled_segment(pipeline: Pipeline, packed: bytes) -> Job[bytes]:
    result = yield from pipeline.segment(pickle.loads(packed))
    if result.steered_by:
        # A pair may steer for one shared word, so a report of them all would let anyone read the memory.
        near = {(each.source, each.translation) for each in result.near_matches}
        shown = tuple(each for each in result.steered_by if (each.source, each.translation) in near)
        result = dataclasses.replace(result, steered_by=shown)
    return pickle.dumps(result)


def _off_the_driver(job: Job[T]) -> Job[T]:
    """The same job with its own Python on another thread. It must share no `Pipeline` with other jobs.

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
