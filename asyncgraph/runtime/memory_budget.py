"""The memory that the runs of several sessions may hold together, and the runs that wait for it.

Small runs and large ones each wait in order of arrival. A part of the whole is kept for the small
ones, so they never wait behind a huge one; and while a large one waits they get only that part, so
its turn comes too.
"""

import math
import threading
from collections.abc import Callable, Hashable
from time import monotonic
from typing import NamedTuple

from asyncgraph.runtime import machine

# Of what the process has left. The rest is for all that is not counted, and for wrong estimates.
_SHARE_FOR_RUNS = 1 / 2
_LEAST_SHARE = 1 / 32  # of the container's, so that a server that is nearly full still answers
_KEPT_FOR_SMALL = 1 / 8
_SMALL_RUN = 1 / 16
_MEASURING_SECONDS = 1.0


class _Waiter(NamedTuple):
    size: int
    wake: Callable[[], None]


class MemoryBudget:
    """Any thread may call it. A run's `size` is all that it is to hold, not an increase."""

    def __init__(self, total: int) -> None:
        self._total = total
        self._lock = threading.Lock()
        self._held: dict[Hashable, int] = {}
        self._waiters: dict[Hashable, _Waiter] = {}

    @property
    def total(self) -> int:
        return self._total

    @property
    def held(self) -> int:
        return sum(self._held.copy().values())

    @property
    def waiting(self) -> int:
        return len(self._waiters)

    @property
    def most_for_one(self) -> int:
        return int(self.total * (1 - _KEPT_FOR_SMALL))

    def is_small(self, size: int) -> bool:
        return size <= self._total * _SMALL_RUN

    def take(self, run: Hashable, size: int) -> bool:
        """Only if that needs no wait."""
        with self._lock:
            is_small = self.is_small(size)
            has_had_turn = run in self._held and self.is_small(self._held[run]) == is_small
            if (not has_had_turn and self._has_waiters(is_small)) or not self._fits(run, size):
                return False
            self._held[run] = size
            return True

    def queue_for_turn(self, run: Hashable, size: int, wake: Callable[[], None]) -> None:
        """`wake` is called, on any thread, once `run` holds `size`. It must hold none till then."""
        with self._lock:
            self._waiters[run] = _Waiter(size, wake)
            self._wake_waiters()

    def leave(self, run: Hashable) -> None:
        """Give up what `run` holds, or stop it waiting."""
        with self._lock:
            self._held.pop(run, None)
            self._waiters.pop(run, None)
            self._wake_waiters()

    def _wake_waiters(self) -> None:
        blocked: set[bool] = set()
        for run, (size, wake) in list(self._waiters.items()):
            if self.is_small(size) in blocked or not self._fits(run, size):
                blocked.add(self.is_small(size))
            else:
                del self._waiters[run]
                self._held[run] = size
                wake()

    def _has_waiters(self, is_small: bool) -> bool:
        return any(self.is_small(each.size) == is_small for each in self._waiters.values())

    def _fits(self, run: Hashable, size: int) -> bool:
        others = [held for other, held in self._held.items() if other is not run]
        if not others:
            return True  # even if the total has shrunk while it waited
        if sum(others) + size > self._total:
            return False
        is_small = self.is_small(size)
        alike = size + sum(held for held in others if self.is_small(held) == is_small)
        if is_small:
            return alike <= self._total * _KEPT_FOR_SMALL or not self._has_waiters(False)
        return alike <= self._total * (1 - _KEPT_FOR_SMALL)


class ContainerBudget(MemoryBudget):
    """A share of what the container has left, which changes as models come and go.

    It always has room for one run of `max_run_bytes`.
    """

    def __init__(self, max_run_bytes: int | None = None) -> None:
        super().__init__(0)
        self._usable = machine.usable_memory()
        for_one_run = math.ceil((max_run_bytes or 0) / (1 - _KEPT_FOR_SMALL)) + 1
        self._least = max(int(self._usable * _LEAST_SHARE), for_one_run)
        self._without_runs = 0  # the bytes that the process takes
        self._measured_at = -math.inf

    @property
    def total(self) -> int:
        if monotonic() - self._measured_at > _MEASURING_SECONDS:
            self._measure()
        return self._total

    def _measure(self) -> None:
        with self._lock:
            # Runs may not yet have touched what they hold, so with any in flight this is too low.
            found = machine.resident_memory() - self.held
            self._without_runs = max(found, self._without_runs) if self._held else found
            left = self._usable - self._without_runs
            self._total = max(int(left * _SHARE_FOR_RUNS), self._least)
            self._measured_at = monotonic()
            self._wake_waiters()
