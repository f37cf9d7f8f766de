"""What one run holds of the memory that is bounded.

A run needs the large arrays that its finished work has made and that are still alive, and the peak
of each piece of work that is going on. It holds the most that it has needed, until it ends.

A run that holds memory never waits for more, so no two can wait for each other.
"""

import asyncio
import functools
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future

import numpy as np

from asyncgraph import errors
from asyncgraph.analysis.peak_memory import LEAST_TRACKED
from asyncgraph.graph.node import Node
from asyncgraph.graph.node_errors import node_error
from asyncgraph.reports.display import format_bytes
from asyncgraph.runtime.event_loop import call_soon_if_open
from asyncgraph.runtime.memory_budget import MemoryBudget
from asyncgraph.values import Value


class RunTooLargeError(errors.ResourceExhaustedError):
    """The run would pass the bound even if it were alone."""


class MemoryBusyError(errors.ResourceExhaustedError):
    """Other runs hold the memory that this one needs, and it may not wait for that."""


class RunMemory:
    """It is the `MemoryAccount` of the run's regions. Only `reserve` needs the run's event loop."""

    def __init__(
        self,
        budget: MemoryBudget | None,
        max_bytes: int | None,
        activities: dict[Hashable, object],
        has_stopped: Callable[[], bool],
    ) -> None:
        self._budget = budget
        self._max_bytes = max_bytes
        self._activities = activities  # the run's, which list this while it waits
        self._has_stopped = has_stopped
        self._lock = threading.Lock()
        self._arrays: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()
        self._peaks: dict[Hashable, int] = {}  # of the work that is going on
        self._waiters: list[asyncio.Future[None]] = []  # of the work that waits
        self._held = 0
        self._wanted = 0  # when it last found too little

    def __str__(self) -> str:
        return f"it waits for {format_bytes(self._wanted)} of memory, which other runs hold"

    @property
    def is_large(self) -> bool:
        return self._budget is not None and not self._budget.is_small(self._held)

    @property
    def bytes_for_next_try(self) -> int:
        """More than it lacked, so that a run that keeps growing starts over only a few times."""
        return max(self._wanted, min(2 * self._wanted, self._limit()))

    def track(self, *values: Value) -> None:
        for value in values:
            # Constants, variables, feeds and their views are read-only, and are not the run's.
            if type(value) is np.ndarray and value.flags.writeable:
                array = value.base if type(value.base) is np.ndarray else value
                if array.nbytes >= LEAST_TRACKED:
                    self._arrays[id(array)] = array

    def try_reserve(self, work: Hashable, size: int, node: Node) -> bool:
        with self._lock:
            self._peaks.pop(work, None)
            if not self._take(self._in_use() + size, node):
                return False
            self._peaks[work] = size
            return True

    async def reserve(self, work: Hashable, size: int, node: Node) -> None:
        while not self.try_reserve(work, size, node):
            await self.request(self._wanted)

    def claim(self, size: int) -> None:
        with self._lock:
            if not self._take(needed := self._in_use() + size, None):
                raise _busy(needed, None)

    def end(self, work: Hashable) -> None:
        with self._lock:
            self._peaks.pop(work, None)

    def request(self, size: int) -> asyncio.Future[None]:
        """Queue for `size` bytes, unless the run is queued. The future is done once it has some."""
        assert self._budget is not None
        loop = asyncio.get_running_loop()
        waiter = loop.create_future()
        with self._lock:
            if self._held:  # One of its threads has just found enough for less.
                waiter.set_result(None)
                return waiter
            if not self._waiters:
                self._wanted = size
                self._activities[self] = self
                wake = functools.partial(call_soon_if_open, loop, self._on_granted, size)
                self._budget.queue_for_turn(self, size, wake)
            self._waiters.append(waiter)
        return waiter

    def give_back_after(self, jobs: Sequence[Future[object]]) -> None:
        """A kernel that was abandoned on a thread has its memory until it ends."""
        self._has_stopped = lambda: True  # The run's own would make a reference cycle.
        if going := [job for job in jobs if not job.done()]:
            going[0].add_done_callback(lambda _: self.give_back_after(going[1:]))
        elif self._budget is not None:
            self._budget.leave(self)

    def _on_granted(self, size: int) -> None:
        with self._lock:
            self._held, waiters, self._waiters = size, self._waiters, []
        self._activities.pop(self, None)
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)

    def _in_use(self) -> int:
        arrays = (reference() for reference in self._arrays.valuerefs())
        return sum(each.nbytes for each in arrays if each is not None) + sum(self._peaks.values())

    def _limit(self) -> int:
        limits = (self._max_bytes, self._budget.most_for_one if self._budget else None)
        return min(filter(None, limits))

    def _take(self, needed: int, node: Node | None) -> bool:
        if needed <= self._held:
            return True
        if self._has_stopped():
            raise errors.CancelledError("came too late: the run has stopped")
        if needed > (limit := self._limit()):
            complaint = f"{_needing(needed)}; the limit is {format_bytes(limit)} (max_run_bytes)"
            raise _refusal(RunTooLargeError, complaint, node)
        if self._waiters:
            return False
        if self._budget is None or self._budget.take(self, needed):
            self._held = needed
            return True
        self._wanted = needed
        if self._held:
            raise _busy(needed, node)
        return False


def _busy(size: int, node: Node | None) -> errors.GraphError:
    return _refusal(MemoryBusyError, f"{_needing(size)}, which other runs hold", node)


def _refusal(kind: type[errors.GraphError], complaint: str, node: Node | None) -> errors.GraphError:
    """An error that a kernel raises is given its node by whoever called the kernel."""
    return kind(complaint) if node is None else node_error(node, complaint, kind=kind)


def _needing(size: int) -> str:
    return f"needs {format_bytes(min(size, 2**70))} of memory in all"
