"""Turning new connections away while the event loop itself cannot keep up.

For a tiny model, refusing a request through HTTP costs half as much as answering it, so twice the
capacity would leave no time for answers. The connections that are open then keep the server fully
busy, and a new one that brings a POST is refused before anything is made for it.
"""

import asyncio
import contextlib
import math
import socket
from time import monotonic

from asyncgraph.runtime.time_slice import TimeSlice
from asyncgraph.serving.statuses import RETRY_SECONDS

BEHIND_SECONDS = 0.25
BURST_SECONDS = 1.0

_PROBE_SECONDS = 0.05
_MAX_READ = 1 << 16
_BODY = b'{"error":"the server is overloaded"}'
_REFUSAL = (
    b"HTTP/1.1 429 Too Many Requests\r\ncontent-type: application/json\r\ncontent-length: %d\r\n"
    b"retry-after: %d\r\nconnection: close\r\n\r\n%s" % (len(_BODY), RETRY_SECONDS, _BODY)
)


class LoopDelay:
    """How long a run waits for its turn, as seen by a probe that joins the same queue."""

    def __init__(self) -> None:
        self._late_at = math.inf  # when the probes began to be late, or the present one will

    @property
    def is_behind(self) -> bool:
        return monotonic() > self._late_at

    @property
    def is_overloaded(self) -> bool:
        """Whether the loop has been behind for longer than a burst would explain."""
        return monotonic() > self._late_at + BURST_SECONDS

    async def measure(self) -> None:
        """Until it is cancelled."""
        time_slice = TimeSlice.of_running_loop()
        while True:
            late_at = monotonic() + _PROBE_SECONDS + BEHIND_SECONDS
            self._late_at = min(self._late_at, late_at)
            await asyncio.sleep(_PROBE_SECONDS)
            await time_slice.queue_for_turn()
            if monotonic() < late_at:
                self._late_at = math.inf


def refuse_post(accepted: socket.socket) -> bool:
    """Whether it is now closed, as a health check is not. `BlockingIOError` if it is silent yet."""
    accepted.setblocking(False)
    with contextlib.suppress(ConnectionError):
        if accepted.recv(4, socket.MSG_PEEK) not in (b"POST", b""):
            return False
        accepted.recv(_MAX_READ)  # Closing with that unread would reset the connection.
        accepted.send(_REFUSAL)
    accepted.close()
    return True
