"""A semaphore that belongs to no event loop, and that any thread may release."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future


class Limiter:
    def __init__(self, size: int) -> None:
        self._free = size
        self._waiters: deque[Future[None]] = deque()
        self._lock = threading.Lock()

    async def acquire(self) -> None:
        """First come, first served. A call that is cancelled holds nothing."""
        with self._lock:
            if self._free:
                self._free -= 1
                return
            waiter: Future[None] = Future()
            self._waiters.append(waiter)
        try:
            await asyncio.wrap_future(waiter)
        except BaseException:
            if not waiter.cancel():  # Its turn had just come.
                self.release()
            raise

    def release(self) -> None:
        with self._lock:
            while self._waiters:
                waiter = self._waiters.popleft()
                if waiter.set_running_or_notify_cancel():
                    break
            else:
                self._free += 1
                return
        waiter.set_result(None)


class Place:
    """One acquisition, which a task may share with a thread that can outlive it."""

    def __init__(self, release: Callable[[], None] | None) -> None:
        self._release = release
        self._holders = 1
        self._lock = threading.Lock()

    def join(self) -> bool:
        """False if it is too late, as the place has been given up."""
        with self._lock:
            if not self._holders:
                return False
            self._holders += 1
            return True

    def leave(self) -> None:
        with self._lock:
            self._holders -= 1
            is_last = not self._holders
        if is_last and self._release is not None:
            self._release()
