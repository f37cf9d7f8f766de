"""A semaphore that belongs to no event loop, and that any thread may release."""

import asyncio
import threading
from collections import deque
from concurrent.futures import Future


class Limiter:
    def __init__(self, size: int) -> None:
        self._free = size
        self._line: deque[Future[None]] = deque()
        self._lock = threading.Lock()

    async def acquire(self) -> None:
        """First come, first served. A call that is cancelled holds nothing."""
        with self._lock:
            if self._free:
                self._free -= 1
                return
            ticket: Future[None] = Future()
            self._line.append(ticket)
        try:
            await asyncio.wrap_future(ticket)
        except BaseException:
            if not ticket.cancel():  # Its turn had just come.
                self.release()
            raise

    def release(self) -> None:
        with self._lock:
            while self._line:
                ticket = self._line.popleft()
                if ticket.set_running_or_notify_cancel():
                    break
            else:
                self._free += 1
                return
        ticket.set_result(None)
