import os
import subprocess
import sys

import pytest
from support.models import random_model

from dragoman.decoding import cores
from dragoman.errors import DragomanError


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, [2]),
        ("0::/", {"cpu.max": "max 100000"}, []),
        ("0::/pod/box", {"pod/box/cpu.max": "800000 100000", "pod/cpu.max": "50000 100000"}, [8, 1]),
        (
            "3:cpu,cpuacct:/docker/1",
            {"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"},
            [3],
        ),
        ("3:cpu:/\n4:memory:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_container_quotas(tmp_path, membership, files, expected):
    contents = {"proc/self/cgroup": membership} | {
        f"sys/fs/cgroup/{name}": text for name, text in files.items()
    }
    for name, text in contents.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cores.cpu_quotas(tmp_path) == expected


@pytest.mark.parametrize(("allowed", "quotas", "expected"), [(3, [], 3), (8, [6, 2], 2), (96, [], 16)])
def test_the_default_is_the_tightest_limit(monkeypatch, allowed, quotas, expected):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(allowed)), raising=False)
    monkeypatch.setattr(cores, "cpu_quotas", lambda: quotas)
    assert cores.thread_count() == expected


def test_the_environment_sets_only_the_default(monkeypatch):
    monkeypatch.setenv("DRAGOMAN_THREADS", "5")
    assert (cores.thread_count(), cores.thread_count(3)) == (5, 3)
    monkeypatch.setenv("DRAGOMAN_THREADS", "many")
    with pytest.raises(DragomanError, match="DRAGOMAN_THREADS"):
        cores.thread_count()


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ("OMP_NUM_THREADS=2", 2),
        ("OMP_NUM_THREADS=4,2 OPENBLAS_NUM_THREADS=1", 4),
        ("OMP_NUM_THREADS=64", 8),
        ("OMP_NUM_THREADS=0 MKL_NUM_THREADS=many OPENBLAS_NUM_THREADS=3", 3),
        ("OMP_NUM_THREADS=4 SLURM_CPUS_PER_TASK=2", 2),
        ("OMP_THREAD_LIMIT=3", 3),
        ("OMP_NUM_THREADS=1 DRAGOMAN_THREADS=5", 5),
    ],
)
def test_other_programs_limits_count_unless_threads_are_asked_for(monkeypatch, environment, expected):
    monkeypatch.setattr(os, "environ", dict(each.split("=") for each in environment.split()))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setattr(cores, "cpu_quotas", list)
    assert (cores.thread_count(), cores.thread_count(7)) == (expected, 7)


_IN_WORKERS = """
import multiprocessing, os, pickle, sys
from dragoman import Translator
from dragoman.decoding import cores

os.sched_getaffinity, cores.cpu_quotas = lambda _: set(range(5)), list
made = {threads: Translator(sys.argv[1], threads=threads) for threads in (None, 3)}

def new_threads(task):
    threads, limit, pickled = task
    os.environ["OMP_NUM_THREADS"] = str(limit)
    before = len(os.listdir("/proc/self/task"))
    (pickle.loads(pickled) if pickled else made[threads]).translate("The house is small.")
    return len(os.listdir("/proc/self/task")) - before

for pickled in (False, True):
    tasks = [(n, limit, pickled and pickle.dumps(made[n])) for n, limit in ((None, 1), (None, 4), (3, 1))]
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        one, four, three = pool.map(new_threads, tasks, 1)
    assert (four - one, three - one) == (3, 2), (one, four, three)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It counts threads in /proc.")
def test_a_forked_or_unpickled_translator_decides_its_threads_in_the_worker(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")}
    command = [sys.executable, "-c", _IN_WORKERS, random_model(tmp_path).path]
    subprocess.run(command, env=environment, check=True)


def test_a_data_loader_s_worker_has_one_thread(monkeypatch):
    from torch.utils.data import DataLoader

    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    monkeypatch.delenv("DRAGOMAN_THREADS")
    loader = DataLoader(
        [0], num_workers=1, collate_fn=lambda _: cores.thread_count(), multiprocessing_context="fork"
    )
    assert list(loader) == [1]
