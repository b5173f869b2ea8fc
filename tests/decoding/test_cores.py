import os

import pytest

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
    monkeypatch.delenv("DRAGOMAN_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(allowed)), raising=False)
    monkeypatch.setattr(cores, "cpu_quotas", lambda: quotas)
    assert cores.thread_count() == expected


def test_the_environment_sets_only_the_default(monkeypatch):
    monkeypatch.setenv("DRAGOMAN_THREADS", "5")
    assert (cores.thread_count(), cores.thread_count(3)) == (5, 3)
    monkeypatch.setenv("DRAGOMAN_THREADS", "many")
    with pytest.raises(DragomanError, match="DRAGOMAN_THREADS"):
        cores.thread_count()
