"""A session's `threads`, as one budget for its pool, for BLAS and for ONNX Runtime.

Left alone, BLAS would use every core of the machine for each of several products at once, and
ignore a container's quota. Its number of threads belongs to the whole process, so it is lowered
only while there is work to share with, and then put back.
"""

import contextlib
import functools
import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from asyncgraph.runtime.machine import usable_cores, visible_cores

T = TypeVar("T")


class ThreadBudget:
    def __init__(self, threads: int) -> None:
        # A pool may be larger, for functions that block, but arithmetic gains nothing from that.
        self.threads = min(threads, usable_cores())
        self.is_part_of_machine = self.threads < visible_cores()
        self._turns: dict[int, threading.Semaphore] = {}  # by width

    def prepare(self) -> None:
        """Finding BLAS is too slow for the event loop, whose own work may have to limit it."""
        _libraries()

    def begin_job(self, threads: int) -> None:
        blas_share().add(threads)

    def end_job(self, threads: int) -> None:
        blas_share().remove(threads)

    def compute(self, function: Callable[..., T], *arguments: Any) -> T:
        self.begin_job(self.threads)
        try:
            return function(*arguments)
        finally:
            self.end_job(self.threads)

    def turn(self, width: int) -> contextlib.AbstractContextManager[object]:
        """The calls of one region share its helper threads, so each further one adds its own."""
        if not self.is_part_of_machine:
            return contextlib.nullcontext()
        if width not in self._turns:
            self._turns.setdefault(width, threading.Semaphore(max(self.threads - width, 0) + 1))
        return self._turns[width]


class BlasShare:
    """Divides the smallest budget among the jobs that are computing, those of all sessions."""

    def __init__(self, cores: int) -> None:
        self._lock = threading.Lock()
        self._budgets: list[int] = []  # one for each job
        self._unlimited = self._limit = cores
        self._usual: list[int] = []  # each library's own number, while it is limited

    def add(self, budget: int) -> None:
        with self._lock:
            self._budgets.append(budget)
            self._apply(self._share())

    def remove(self, budget: int) -> None:
        with self._lock:
            self._budgets.remove(budget)
            self._apply(self._share())

    def lift(self) -> None:
        """Put the usual numbers back, in a child that has none of its parent's jobs."""
        self._apply(self._unlimited)

    def _share(self) -> int:
        if not self._budgets:
            return self._unlimited
        return max(min(self._unlimited, *self._budgets) // len(self._budgets), 1)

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
    return BlasShare(visible_cores())


def _start_afresh() -> None:
    if blas_share.cache_info().currsize:
        blas_share().lift()
    blas_share.cache_clear()  # Its lock may be held.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
