"""One bound on the bytes of all the bodies and answers that a server holds."""

from collections.abc import Callable
from time import perf_counter
from typing import Self

from asyncgraph.errors import GraphError, ResourceExhaustedError

UNCOUNTED_BYTES = 1 << 14  # The number of connections bounds these.

_LARGE_BYTES = 1 << 20
_SHARE_FOR_LARGE = 7 / 8  # so that they cannot keep ordinary requests out
_STEP_BYTES, _STEP_SECONDS = 1 << 16, 1.0  # A transfer that is slower has stalled.


class BufferedBytes:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.held = 0
        self.transfers: set[Reservation] = set()

    def make_room(self, reservation: "Reservation", more: int) -> None:
        """Stalled transfers are ended first. A message that is alone always has room."""
        is_large = reservation.size + more > _LARGE_BYTES
        room = self.limit * (_SHARE_FOR_LARGE if is_large else 1) - more
        if self.held <= room or self.held == reservation.size:
            return
        stalled_since = perf_counter() - _STEP_SECONDS
        for other in sorted(self.transfers - {reservation}, key=lambda each: -each.size):
            if other.stepped_at < stalled_since and self.held > room:
                other.evict()
        if self.held > room and self.held > reservation.size:
            raise _no_room()


class Reservation:
    """What one request holds, until its `with` block ends."""

    __slots__ = ("_buffered", "_moved", "_stop", "size", "stepped_at")

    def __init__(self, buffered: BufferedBytes) -> None:
        self._buffered = buffered
        self.size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.size or self._buffered.transfers:
            self.release()

    def resize(self, size: int) -> None:
        """Or raise `ResourceExhaustedError`."""
        counted = size if size > UNCOUNTED_BYTES else 0
        if counted > self.size:
            self._buffered.make_room(self, counted - self.size)
        self._buffered.held += counted - self.size
        self.size = counted

    def release(self) -> None:
        if self.size:
            self.resize(0)
        self.end_transfer()

    def begin_transfer(self, stop: Callable[[GraphError], None]) -> None:
        """It now waits for its client, and is stopped if that stalls while room is short."""
        self._stop, self._moved, self.stepped_at = stop, 0, perf_counter()
        self._buffered.transfers.add(self)

    def note_moved(self, count: int) -> None:
        self._moved += count
        if self._moved >= _STEP_BYTES:
            self._moved, self.stepped_at = 0, perf_counter()

    def end_transfer(self) -> None:
        self._buffered.transfers.discard(self)
        self._stop = _nothing  # which would form a cycle with its owner

    def evict(self) -> None:
        if self.size:
            self._stop(_no_room())
            self.release()


def _nothing(reason: GraphError) -> None:
    pass


def _no_room() -> GraphError:
    return ResourceExhaustedError("the server holds too many bytes already (max_buffered_bytes)")
