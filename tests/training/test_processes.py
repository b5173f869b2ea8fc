"""Real processes, real signals."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
from support.resources import WAIT
from support.training import QUICK, as_flags, logged, model_bytes, toy_corpus

import dragoman
from dragoman.model_store.tensors import map_tensors
from dragoman.training.checkpoints import RunFolder

pytestmark = pytest.mark.slow

# Every batch is cut into two passes, so one process and two draw the same dropout.
SETTINGS = {
    **QUICK,
    "steps": 60,
    "pass_tokens": 64,
    "batch_tokens": 128,
    "validate_every": 15,
    "optimiser": "adam",
}
ENVIRONMENT = {**os.environ, "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
LONG = 900


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return toy_corpus(tmp_path_factory.mktemp("corpus"), pairs=600)


@pytest.fixture(scope="module")
def alone(corpus, tmp_path_factory):
    return dragoman.train(*corpus, out=tmp_path_factory.mktemp("alone"), settings=SETTINGS, threads=1).path


@pytest.fixture(scope="module")
def together(corpus, tmp_path_factory):
    out = tmp_path_factory.mktemp("together")
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = [sys.executable, *torchrun, f"--master-port={free_port()}", *arguments(corpus, out)]
    subprocess.run(command, env=ENVIRONMENT, check=True, timeout=LONG)
    return out


def arguments(corpus, out):
    return [
        "-m",
        "dragoman",
        "train",
        *map(str, corpus),
        "--out",
        str(out),
        "--device=cpu",
        *as_flags(SETTINGS),
    ]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def started(corpus, out, workers=1):
    """Processes that save at every step, so that a kill is likely to land inside a save."""
    group = {"WORLD_SIZE": str(workers), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    outs = out if isinstance(out, list) else [out] * workers
    processes = [
        subprocess.Popen(
            [sys.executable, *arguments(corpus, outs[rank]), "--save-every=1"],
            env={**ENVIRONMENT, **group, "RANK": str(rank)},
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in range(workers)
    ]
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()
            process.stderr.close()


def wait_for_step(step, out, process):
    while not ((saved := RunFolder(out).load()) and saved.state.step >= step):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.02)


def test_after_kill_9_and_sigterm_the_weights_are_those_of_an_unbroken_run(corpus, alone, tmp_path):
    with started(corpus, tmp_path) as [process]:
        wait_for_step(7, tmp_path, process)
        process.kill()
    with started(corpus, tmp_path) as [process]:
        wait_for_step(16, tmp_path, process)
        process.terminate()
        messages = process.communicate(timeout=LONG)[1]
    assert process.returncode == -signal.SIGTERM
    assert "resuming from step" in messages
    assert f"Saved at step {RunFolder(tmp_path).load().state.step}." in messages
    (tmp_path / ".state.safetensors.0123abcd.partial").write_bytes(b"half a save")
    dragoman.train(*corpus, out=tmp_path, settings=SETTINGS, threads=1)
    assert model_bytes(tmp_path) == model_bytes(alone)
    assert [each["step"] for each in logged(tmp_path, "train")] == [1, 20, 40, 60]
    assert not list(tmp_path.glob("**/*.partial"))


def test_two_workers_match_one_process_on_the_same_batches(alone, together):
    assert logged(together, "start")[0]["workers"] == 2
    one, two = (map_tensors(out / "model.safetensors")[0] for out in (alone, together))
    for name in one:
        np.testing.assert_allclose(two[name], one[name], atol=1e-4)
    losses = [[each["loss"] for each in logged(out, "train")] for out in (alone, together)]
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)


def test_a_run_resumes_after_one_worker_is_killed_with_no_shared_disk(corpus, together, tmp_path):
    outs = [tmp_path / "leader", tmp_path / "other"]
    with started(corpus, outs, workers=2) as [leader, other]:
        wait_for_step(7, outs[0], leader)
        other.kill()
        messages = leader.communicate(timeout=LONG)[1]
    assert leader.returncode == 1 and "Lost contact" in messages and "Traceback" not in messages
    with started(corpus, outs, workers=2) as processes:
        messages = [process.communicate(timeout=LONG)[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], messages
    assert "resuming from step" in messages[0] and "resuming" not in messages[1]
    assert model_bytes(outs[0]) == model_bytes(together)


DIES_ONCE = """
import os
from dragoman.training.workers import process_group

with process_group("cpu") as workers:
    assert workers.total([1.0]) == [2.0]
    if workers.rank == 1 and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
        os._exit(1)
    print("sum", workers.total([1.0]))
"""


def test_workers_meet_again_when_torchrun_restarts_them(tmp_path):
    (tmp_path / "script.py").write_text(DIES_ONCE)
    options = [
        "--nproc-per-node=2",
        "--max-restarts=1",
        "--master-addr=127.0.0.1",
        f"--master-port={free_port()}",
    ]
    command = [sys.executable, "-m", "torch.distributed.run", *options, tmp_path / "script.py"]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=LONG)
    assert (done.returncode, done.stdout.count("[2.0]")) == (0, 2), done.stderr


AS_UNDER_NCCL = """
import torch
from torch import distributed
from dragoman.training import workers

begin, end = distributed.init_process_group, distributed.destroy_process_group
distributed.init_process_group = lambda _, **settings: begin("gloo", **settings)
distributed.destroy_process_group = lambda: (distributed.barrier(ending), end())
workers.find_device, torch.cuda.set_device = lambda _: torch.device("cuda"), lambda _: None

with workers.process_group(None) as group:
    ending = distributed.new_group()
    if group.rank == 1:
        raise MemoryError("its own message")
    group.total([1.0])
"""


def test_a_worker_that_fails_on_a_gpu_does_not_wait_for_the_others():
    """Two processes talk over Gloo, which is given NCCL's way of ending: it waits for every worker."""
    group = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    words, environment = [sys.executable, "-c", AS_UNDER_NCCL], ENVIRONMENT | group
    with subprocess.Popen(words, env=environment | {"RANK": "0"}, stderr=subprocess.DEVNULL) as waiting:
        try:
            failed = subprocess.run(
                words, env=environment | {"RANK": "1"}, stderr=subprocess.PIPE, text=True, timeout=3 * WAIT
            )
        finally:
            waiting.kill()
    assert failed.returncode and "MemoryError: its own message" in failed.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="PyTorch has GNU's OpenMP only there")
def test_openmp_is_told_to_spin_only_briefly(corpus, tmp_path):
    environment = {**ENVIRONMENT, "OMP_DISPLAY_ENV": "verbose"}
    command = [sys.executable, *arguments(corpus, tmp_path), "--steps=1"]
    said = subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stderr
    assert "GOMP_SPINCOUNT = '500'" in said
