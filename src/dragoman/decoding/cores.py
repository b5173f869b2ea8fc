"""How many threads this process can really keep busy."""

import os
import sys
from contextlib import suppress
from numbers import Integral
from pathlib import Path

from dragoman.errors import DragomanError

MOST_THREADS = 256
_MOST_BY_DEFAULT = 16  # One Python driver cannot feed more.
# joblib, Dask, Ray, Spark and torchrun set these in their workers. The first that is set counts, as one
# that is meant for a single library may be lower than what the process is allowed.
_POOL_SIZES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_CEILINGS = ("OMP_THREAD_LIMIT", "SLURM_CPUS_PER_TASK")


def thread_count(asked: int | None = None) -> int:
    """`asked`, else DRAGOMAN_THREADS, else the tightest limit that this process is under."""
    if asked is None and (setting := os.environ.get("DRAGOMAN_THREADS")):
        if not setting.isdecimal():
            raise DragomanError(f"DRAGOMAN_THREADS must be a whole number, not {setting!r}.")
        asked = int(setting)
    if asked is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min(cores, _MOST_BY_DEFAULT, *cpu_quotas(), *_worker_limits())
    if not isinstance(asked, Integral):
        raise DragomanError(f"The thread count must be a whole number, not {asked!r}.")
    if not 1 <= asked <= MOST_THREADS:
        raise DragomanError(f"The thread count must be from 1 to {MOST_THREADS}, not {asked}.")
    return asked


def _worker_limits() -> list[int]:
    loading = sys.modules.get("torch.utils.data")
    if loading and loading.get_worker_info():  # PyTorch gives a DataLoader's worker one thread.
        return [1]
    return _stated(_POOL_SIZES)[:1] + _stated(_CEILINGS)


def _stated(names: tuple[str, ...]) -> list[int]:
    """They belong to other programs, so a bad value is passed over. OpenMP's may be a list, as in `4,2`."""
    values = (os.environ.get(name, "").partition(",")[0].strip() for name in names)
    return [int(value) for value in values if value.isdecimal() and int(value)]


def cpu_quotas(root: Path = Path("/")) -> list[int]:
    """The limits, in whole cores, of this process's control groups and their ancestors (v1 and v2)."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return []
    quotas = []
    for membership in memberships:
        _, controllers, name = membership.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / ("cpu" if controllers else "") / level
            with suppress(OSError, ValueError):  # Absent, or "max".
                quota, period = map(int, " ".join((folder / file).read_text() for file in files).split())
                if quota > 0:
                    quotas.append(max(1, quota // period))
    return quotas
