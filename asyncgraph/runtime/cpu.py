"""How many cores this process may really use."""

import functools
import math
import os
from pathlib import Path

from asyncgraph.runtime.cgroups import limits_of


def usable_cores(root: Path = Path("/")) -> int:
    """The cores that the process may run on, capped by its container's CPU quota, rounded up."""
    return max(1, math.ceil(min(visible_cores(), _least_quota(root))))


def visible_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


@functools.cache  # Reading the files takes longer than all the rest of opening a session.
def _least_quota(root: Path) -> float:
    quotas = limits_of("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"], root)
    return min((each[0] / each[1] for each in quotas if len(each) == 2), default=math.inf)
