"""Who translates a bulk job's stream of texts: this process, or the workers of a Ray cluster."""

import functools
import itertools
import logging
import os
import pickle
import socket
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from dragoman.errors import DragomanError, missing_extra, warn
from dragoman.pipeline.detection.detecting_session import RowSession
from dragoman.pipeline.results import Notice

# A task is seconds of work: far more than Ray spends on it, and little to lose with a worker.
_TASK_CHARACTERS = 100_000
_TASK_ROWS = 1000
_TASKS_AHEAD_PER_WORKER = 4
_RETRIES = 5
_CONNECT_SECONDS = 10

_QUIET_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Otherwise a driver asks for a route to 8.8.8.8, only to put its own address into messages.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


class RowResult(NamedTuple):
    """What a bulk job keeps of a translation."""

    translation: str
    words: int
    warnings: tuple[Notice, ...]


Translate = Callable[[RowSession, Iterable[str]], Generator[RowResult, None, None]]


def translate_here(session: RowSession, texts: Iterable[str]) -> Generator[RowResult, None, None]:
    with closing(session.texts(texts)) as results:
        for result in results:
            yield RowResult(result.translation, len(result.source.split()), result.warnings)


@contextmanager
def translate_on_ray(address: str) -> Iterator[Translate]:
    """Joins a running cluster for the time of the block, unless the program has joined one itself."""
    if address != "auto":
        _check_listening(address)
    for name, value in _QUIET_RAY.items():  # Ray reads them when it is imported.
        os.environ.setdefault(name, value)
    try:
        import ray
    except ModuleNotFoundError as error:
        raise missing_extra("Running on a Ray cluster", "ray") from error
    if ray.is_initialized():
        yield _translate_as_tasks
        return
    try:
        ray.init(address, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError) as error:
        raise _cannot_join(address, error) from error
    try:
        yield _translate_as_tasks
    finally:
        ray.shutdown()


def _check_listening(address: str) -> None:
    """Ray itself would wait minutes for a wrong address, and for `local` would start a cluster."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 1 << 16) or "/" in host:
        raise DragomanError(f"'{address}' is not a Ray cluster's address. Give HOST:PORT, or auto.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise _cannot_join(address, error) from error


def _cannot_join(address: str, error: Exception) -> DragomanError:
    return DragomanError(
        f"Cannot join a Ray cluster at {address}: {str(error).rstrip('.')}. "
        "Start one, and run this command on one of its nodes."
    )


def _translate_as_tasks(session: RowSession, texts: Iterable[str]) -> Generator[RowResult, None, None]:
    """Ray places the tasks, and repeats those whose worker or node has died."""
    import ray

    engine = session.engine_options
    cores, gpus = engine.threads or 1, int((engine.device or "").startswith("cuda"))
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    if not any(node.get("CPU", 0) >= cores and node.get("GPU", 0) >= gpus for node in nodes):
        warn(f"No node has the {cores} cores and {gpus} GPUs that a worker needs, so the job waits for one.")
    # Without `max_calls`, Ray ends a GPU's worker after each task, and the model with it.
    task = ray.remote(num_cpus=cores, num_gpus=gpus, max_retries=_RETRIES, max_calls=0)(_translate_batch)
    job, identity = ray.put(pickle.dumps(session)), session.identity
    pending: deque[Any] = deque()
    try:
        for batch in _batches(texts):
            pending.append(task.remote(job, identity, cores, batch))
            workers = max(1, ray.cluster_resources().get("CPU", 0) // cores)  # Nodes come and go.
            while len(pending) >= _TASKS_AHEAD_PER_WORKER * workers:
                yield from ray.get(pending.popleft())
        while pending:
            yield from ray.get(pending.popleft())
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None) or error
        raise DragomanError(
            f"A Ray worker failed: {str(cause).rstrip('.')}. "
            "Every node needs this Dragoman, this model and any memories. The same command resumes."
        ) from error
    finally:
        for result in pending:
            ray.cancel(result)


def _batches(texts: Iterable[str]) -> Iterator[list[str]]:
    texts = iter(texts)
    while True:
        batch, size = [], 0
        for text in itertools.islice(texts, _TASK_ROWS):
            batch.append(text)
            size += len(text)
            if size >= _TASK_CHARACTERS:
                break
        if not batch:
            return
        yield batch


def _translate_batch(job: bytes, identity: dict[str, Any], cores: int, texts: list[str]) -> list[RowResult]:
    session = _loaded(job, cores)
    if session.identity.get("memory") != identity.get("memory"):
        raise DragomanError(f"{socket.gethostname()} has other translations under a memory's name")
    if session.identity != identity:
        raise DragomanError(f"{socket.gethostname()} has other weights under the model's name")
    # No further than its last row: a batch is no whole job, at whose end a session may find it all in vain.
    return list(itertools.islice(translate_here(session, texts), len(texts)))


@functools.lru_cache(maxsize=1)
def _loaded(job: bytes, cores: int) -> RowSession:
    """Ray keeps a worker's process from task to task, so the model is loaded once."""
    os.environ.update(DRAGOMAN_THREADS=str(cores), DRAGOMAN_ASSIGNED_GPU="1")
    return pickle.loads(job)
