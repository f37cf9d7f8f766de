"""How much memory this process may use and does use, and giving what is freed back."""

import ctypes
import functools
import mmap
import os
import sys
from collections.abc import Callable
from pathlib import Path

from asyncgraph.runtime.cgroups import limits_of

_ASSUMED_BYTES = 8 << 30  # where the system does not tell


def usable_memory(root: Path = Path("/")) -> int:
    """The machine's bytes, capped by the limit of the process's container."""
    limits = limits_of("memory", ["memory.limit_in_bytes"], ["memory.max"], root)
    physical = os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE if hasattr(os, "sysconf") else 0
    return min([physical if physical > 0 else _ASSUMED_BYTES, *(each[0] for each in limits)])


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
