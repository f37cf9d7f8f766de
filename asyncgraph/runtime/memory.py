"""Giving freed memory back to the system."""

import ctypes
import functools
import sys
from collections.abc import Callable


def return_free_memory() -> None:
    """glibc keeps a heap for each thread, and by itself shrinks one only from its end.

    Weights that one thread loaded and freed would stay there while another loads the next.
    """
    if (trim := _malloc_trim()) is not None:
        trim(0)


@functools.cache
def _malloc_trim() -> Callable[[int], int] | None:
    return getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None
