"""How many threads this process can really keep busy."""

import os
from contextlib import suppress
from pathlib import Path

from dragoman.errors import DragomanError

MOST_THREADS = 256
_MOST_BY_DEFAULT = 16  # One Python driver cannot feed more.


def thread_count(asked: int | None = None) -> int:
    """`asked`, else DRAGOMAN_THREADS, else what affinity and the container's CPU quota allow."""
    if asked is None and (setting := os.environ.get("DRAGOMAN_THREADS")):
        if not setting.isdecimal():
            raise DragomanError(f"DRAGOMAN_THREADS must be a whole number, not {setting!r}.")
        asked = int(setting)
    if asked is None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min(cores, _MOST_BY_DEFAULT, *cpu_quotas())
    if not 1 <= asked <= MOST_THREADS:
        raise DragomanError(f"The thread count must be from 1 to {MOST_THREADS}, not {asked}.")
    return asked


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
