"""This process's share of the cores."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

_MEMBERSHIPS, _CGROUP = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_V1_FILES = ("cpu.cfs_quota_us", "cpu.cfs_period_us")
_QUOTA_FILES = {"": ("cpu.max",)} | dict.fromkeys(("cpu", "cpu,cpuacct", "cpuacct,cpu"), _V1_FILES)  # By mount.


def cores(asked: int | None = None) -> int:
    """As asked; or else as many as the process is allowed on, within its container's quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return asked or min([allowed, *_quotas()])


@contextmanager
def ordinary_priority() -> Iterator[None]:
    """Run by root, SVT-AV1 makes its caller real-time, and with it every later thread and child. That is undone."""
    was_ordinary = sys.platform == "linux" and os.sched_getscheduler(0) == os.SCHED_OTHER
    try:
        yield
    finally:
        if was_ordinary and os.sched_getscheduler(0) == os.SCHED_FIFO:
            for task in Path("/proc/self/task").iterdir():
                with suppress(ProcessLookupError):
                    if os.sched_getscheduler(int(task.name)) == os.SCHED_FIFO:
                        os.sched_setscheduler(int(task.name), os.SCHED_OTHER, os.sched_param(0))


def _quotas() -> Iterator[int]:
    """Of its control group and those above. Dask reads these too, but its import would slow every score."""
    lines = _MEMBERSHIPS.read_text().splitlines() if os.access(_MEMBERSHIPS, os.R_OK) else []
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if controllers in _QUOTA_FILES:
            own = Path(group.lstrip("/"))
            for (mount, names), folder in product(_QUOTA_FILES.items(), (own, *own.parents)):
                with suppress(OSError, ValueError):  # There is no such file, or it says "max".
                    quota, period = map(
                        int, " ".join((_CGROUP / mount / folder / n).read_text() for n in names).split()
                    )
                    if quota > 0:
                        yield math.ceil(quota / period)
