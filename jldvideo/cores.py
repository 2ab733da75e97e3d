"""How many cores this process may use."""

import math
import os
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")


def cores(asked: int | None = None) -> int:
    """As asked; or else as many as the process is allowed on, within its container's quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return asked or min([allowed, *_quotas()])


def _quotas() -> list[int]:
    """Dask reads these too, but importing it would add a fifth of a second to every score."""
    own = Path("/proc/self/cgroup")
    group = Path(own.read_text().strip().rpartition(":")[2].lstrip("/")) if own.exists() else Path()
    limits = [[_CGROUP / folder / "cpu.max"] for folder in (group, *group.parents)]
    limits.append([_CGROUP / "cpu" / f"cpu.cfs_{name}_us" for name in ("quota", "period")])
    pairs = (" ".join(map(Path.read_text, files)).split() for files in limits if files[0].exists())
    return [math.ceil(int(quota) / int(period)) for quota, period in pairs if quota.isdecimal()]
