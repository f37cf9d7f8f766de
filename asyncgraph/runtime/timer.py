"""Timeouts."""

import asyncio
import numbers
from collections.abc import Callable
from time import perf_counter

from asyncgraph.errors import InvalidArgumentError


def deadline_after(timeout: float) -> float:
    """The time, by `perf_counter`, at which `timeout` seconds will have passed."""
    if not (type(timeout) is float or isinstance(timeout, numbers.Real)) or timeout != timeout:
        raise InvalidArgumentError(f"a timeout is a number of seconds, not {timeout!r}")
    return perf_counter() + timeout


class Timer:
    """Calls back at a deadline and never before, as uvloop's own timers may by a millisecond."""

    def __init__(self, deadline: float, callback: Callable[[], None]) -> None:
        self._deadline = deadline
        self._callback = callback
        self._handle: asyncio.TimerHandle | None = None
        self._check()

    def cancel(self) -> None:
        if self._handle is not None:
            self._handle.cancel()

    def _check(self) -> None:
        remaining = self._deadline - perf_counter()
        if remaining > 0:
            delay = min(max(remaining, 0.001), 86400.0)
            self._handle = asyncio.get_running_loop().call_later(delay, self._check)
        else:
            self._callback()
