"""Shares the cores between the pools' threads and those of BLAS.

Left alone, BLAS would use every core of the machine for each of several products at once, and
ignore a container's quota. Its number of threads belongs to the whole process, so it is lowered
only while there is work to share with, and then put back.
"""

import functools
import os
import threading
from typing import Any

from asyncgraph.runtime.cpu import usable_cores, visible_cores


class BlasShare:
    def __init__(self, cores: int, visible: int) -> None:
        self._cores = cores
        self._lock = threading.Lock()
        self._jobs = 0
        self._unlimited = self._limit = visible
        self._usual: list[int] = []  # each library's own number, while it is limited

    def count(self, change: int) -> None:
        """Note that a job was queued (1) or has ended (-1)."""
        with self._lock:
            self._jobs += change
            limit = max(self._cores // self._jobs, 1) if self._jobs else self._unlimited
            self._apply(limit)

    def lift(self) -> None:
        """Put the usual numbers back, in a child that has none of its parent's jobs."""
        self._apply(self._unlimited)

    def _apply(self, limit: int) -> None:
        if limit == self._limit:
            return
        if self._limit == self._unlimited:
            self._usual = [library.num_threads for library in _libraries()]
        self._limit = limit
        for library, usual in zip(_libraries(), self._usual, strict=True):
            library.set_num_threads(usual if limit == self._unlimited else min(usual, limit))
            # threadpoolctl would ignore all other threads from now on, and any of them may be next.
            if hasattr(library, "clear_controlling_thread"):
                library.clear_controlling_thread()


@functools.cache
def _libraries() -> list[Any]:
    from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

    libraries: list[Any] = ThreadpoolController().select(user_api="blas").lib_controllers
    return libraries


@functools.cache
def blas_share() -> BlasShare:
    return BlasShare(usable_cores(), visible_cores())


def _start_afresh() -> None:
    if blas_share.cache_info().currsize:
        blas_share().lift()
    blas_share.cache_clear()  # Its lock may be held.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
