"""Converting large messages on threads, without holding up the event loop or each other.

Only one conversion works at a time: several would be no quicker, and the loop would wait for each
to pass the interpreter on. They take turns wherever they call `take_turns`.
"""

import asyncio
import contextvars
import threading
from collections import deque
from collections.abc import Callable, Iterable
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

from asyncgraph import costs
from asyncgraph.errors import CancelledError
from asyncgraph.runtime.pools.threads import ThreadPool

T = TypeVar("T")

_BYTES_PER_NUMBER, _BYTES_PER_STRING = 8, 48
_TURN_SECONDS = 0.01

_threads = ThreadPool(64, "asyncgraph-conversion")
_queue: deque["_Conversion"] = deque()  # The first one has the turn.
_queue_moved = threading.Condition()
_current: contextvars.ContextVar["_Conversion"] = contextvars.ContextVar("conversion")


async def converted(size: int, convert: Callable[..., T], *arguments: Any) -> T:
    """`convert(*arguments)`, for a message of about `size` bytes."""
    if size <= costs.MAX_INLINE_MESSAGE_BYTES:
        return convert(*arguments)
    conversion = _Conversion()
    try:
        return await _threads.call(conversion.run, convert, *arguments)
    except asyncio.CancelledError:
        conversion.is_abandoned = True
        raise


def take_turns() -> None:
    """For a conversion to call between its parts. It raises if nobody wants the result any more."""
    if (conversion := _current.get(None)) is not None and perf_counter() > conversion.turn_ends_at:
        if conversion.is_abandoned:
            raise CancelledError("the request has ended")
        conversion.end_turn()
        conversion.queue_for_turn()


def size_of(arrays: Iterable[np.ndarray]) -> int:
    """About that of a message which lists their elements."""
    size = 0
    for array in arrays:
        size += array.size * (_BYTES_PER_STRING if array.dtype.hasobject else _BYTES_PER_NUMBER)
    return size


def memory_of(arrays: Iterable[np.ndarray]) -> int:
    return sum(it.size * _BYTES_PER_STRING if it.dtype.hasobject else it.nbytes for it in arrays)


class _Conversion:
    is_abandoned = False
    turn_ends_at = 0.0

    def run(self, convert: Callable[..., T], *arguments: Any) -> T:
        _current.set(self)
        self.queue_for_turn()
        try:
            return convert(*arguments)
        finally:
            self.end_turn()

    def queue_for_turn(self) -> None:
        with _queue_moved:
            _queue.append(self)
            _queue_moved.wait_for(lambda: _queue[0] is self)
        self.turn_ends_at = perf_counter() + _TURN_SECONDS

    def end_turn(self) -> None:
        with _queue_moved:
            _queue.popleft()
            _queue_moved.notify_all()
