"""The cores and the memory that this process may use, within the limits of its container."""

import ctypes
import functools
import math
import mmap
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

_sharers = 1


def share_machine(processes: int) -> None:
    """From now on, this process counts as usable only its part of the cores and the memory."""
    global _sharers
    _sharers = processes


def limits_of(
    controller: str, version_1: Sequence[str], version_2: Sequence[str], root: Path
) -> Iterator[list[int]]:
    """The numbers in these files, for each of the process's groups and those above that has any."""
    mount = root / "sys/fs/cgroup"
    for line in _read(root / "proc/self/cgroup").splitlines() or ["0::/", f"1:{controller}:/"]:
        controllers, _, path = line.partition(":")[2].partition(":")
        if controllers and controller not in controllers.split(","):
            continue
        folder, names = (mount / controller, version_1) if controllers else (mount, version_2)
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            words = [word for name in names for word in _read(folder / level / name).split()]
            # No limit is spelled "max" or "-1".
            if words and all(word.isdecimal() and int(word) for word in words):
                yield list(map(int, words))


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def usable_cores(root: Path = Path("/")) -> int:
    """The cores that the process may run on, capped by its container's CPU quota, rounded up."""
    return max(1, math.ceil(min(visible_cores(), _least_quota(root))) // _sharers)


def visible_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


@functools.cache  # Reading the files takes longer than all the rest of opening a session.
def _least_quota(root: Path) -> float:
    quotas = limits_of("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"], root)
    return min((each[0] / each[1] for each in quotas if len(each) == 2), default=math.inf)


_ASSUMED_BYTES = 8 << 30  # where the system does not tell


def usable_memory(root: Path = Path("/")) -> int:
    """The machine's bytes, capped by the limit of the process's container."""
    limits = limits_of("memory", ["memory.limit_in_bytes"], ["memory.max"], root)
    physical = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE if hasattr(os, "sysconf") else 0
    whole = min([physical if physical > 0 else _ASSUMED_BYTES, *(each[0] for each in limits)])
    return whole // _sharers


def resident_memory() -> int:
    """The bytes that the process has now, or 0 where the system does not tell."""
    try:
        return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE
    except OSError:
        return 0


def return_free_memory() -> None:
    """glibc keeps a heap for each thread, and by itself shrinks one only from its end.

    Weights that one thread loaded and freed would stay there while another loads the next.
    """
    if (trim := _malloc_trim()) is not None:
        trim(0)


@functools.cache
def _malloc_trim() -> Callable[[int], int] | None:
    return getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
