"""One sitting of a run: from taking the folder to the finished model, or to a request to stop."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import torch

from dragoman.decoding.cores import thread_count
from dragoman.decoding.native.calibration import calibrate
from dragoman.errors import DragomanError
from dragoman.model_store.folder import CONFIG, WEIGHTS, ModelFolder
from dragoman.training.display import Display
from dragoman.training.history import Position
from dragoman.training.loop import Loop
from dragoman.training.plan import Plan, make_plan
from dragoman.training.precision import keep_freed_memory
from dragoman.training.recipe import Choices
from dragoman.training.run_folder import RunFolder, SavedState
from dragoman.training.signals import deferred_signals
from dragoman.training.workers import Workers, joined


def sit(
    choices: Choices,
    folder: RunFolder,
    save_every: int | None,
    device: str | None,
    threads: int | None,
    shown: bool,
) -> Position:
    """Start or resume the run, and return its position once it is complete."""
    with joined(device) as workers, _torch_set_up(workers, threads), ExitStack() as stack:
        workers.by_leader(lambda: stack.enter_context(folder.held()))
        display = Display(shown and workers.leads)
        saved = folder.load()
        plan = make_plan(choices, folder, saved, workers, display)
        if saved:
            display.say(f"{folder.path}: resuming from step {saved.position.step}")
            if saved.position.final and all((folder.path / name).exists() for name in (CONFIG, WEIGHTS)):
                display.say(f"The run is already complete: {saved.position.final}.")
                return saved.position
        loop = Loop(plan, saved, workers, display, save_every)
        del saved  # Its mapping would keep the old state's space on the disk.
        with deferred_signals() as stop, closing(display):
            if loop.run(stop):
                return workers.by_leader(lambda: _complete(loop, plan, threads))
        raise KeyboardInterrupt  # Another worker had the signal.


def _complete(loop: Loop, plan: Plan, threads: int | None) -> Position:
    final = loop.finish()
    calibrate(ModelFolder.open(plan.folder.path), plan.dataset.corpus.valid_sources, threads=threads)
    loop.position.final = final
    # The optimiser's state, twice the model's size, has no further use.
    plan.folder.save(SavedState(plan.identity, loop.position, {}))
    return loop.position


@contextmanager
def _torch_set_up(workers: Workers, threads: int | None) -> Iterator[None]:
    """PyTorch's global settings for training. The caller's come back afterwards."""
    before = torch.get_num_threads(), torch.are_deterministic_algorithms_enabled()
    if threads is not None or "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(thread_count(threads))
    keep_freed_memory()
    on_cuda = workers.device.type == "cuda"
    if on_cuda:  # Otherwise a GPU adds in whatever order its threads finish, and no run can be repeated.
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
            raise DragomanError(
                f"The {workers.device.type} ran out of memory. Lower training.pass_tokens or "
                "corpus.max_length, or choose a smaller model."
            ) from error
        raise
    finally:
        torch.set_num_threads(before[0])
        if on_cuda:
            torch.use_deterministic_algorithms(before[1])
