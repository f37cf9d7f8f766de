"""The application's end of a graph's queue."""

import asyncio
import reprlib
from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any, Self, TypeVar

import numpy as np

from asyncgraph.costs import MAX_INLINE_WORK
from asyncgraph.errors import InvalidArgumentError, OutOfRangeError
from asyncgraph.ops.state._fifo import FifoQueue, columns_of_item
from asyncgraph.runtime.time_slice import TimeSlice
from asyncgraph.values import Boxed, Value, conversion_work, to_value

T = TypeVar("T")


class Queue:
    """Puts items into a graph's queue and takes them out, from any event loop.

    An item is a tuple of components, or a bare value if the queue has only one. Calls and the
    graph's own nodes are served in order of arrival. A call that is cancelled changes nothing.
    """

    def __init__(self, handle: object) -> None:
        if not isinstance(handle, FifoQueue):
            raise InvalidArgumentError(f"{reprlib.repr(handle)} is not a queue that a run gave")
        self._queue = handle

    @property
    def size(self) -> int:
        """The number of items in the queue."""
        return self._queue.length

    async def put(self, item: Any) -> None:
        """Add a copy of `item`, waiting for room. A closed queue raises `errors.CancelledError`."""
        await _share_the_loop()
        components = self._queue.item_type.components_of(item)
        if self._is_large(components):
            columns = await asyncio.to_thread(self._as_columns, components)
        else:
            columns = self._as_columns(components)
        await self._queue.add(columns, _APPLICATION)

    async def get(self) -> Any:
        """Wait for the oldest item. A closed and empty queue raises `OutOfRangeError`."""
        await _share_the_loop()
        batches = await self._queue.take(1, _APPLICATION)
        try:
            components = batches[0].first_item()
            if self._is_large(components):
                return await asyncio.to_thread(_as_result, components)
            return _as_result(components)
        except BaseException:
            self._queue.put_back(batches)
            raise

    def close(self, cancel_pending: bool = False) -> None:
        """Refuse new items. Those waiting for room are still added, unless `cancel_pending`."""
        self._queue.close(cancel_pending)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        try:
            return await self.get()
        except OutOfRangeError:
            raise StopAsyncIteration from None

    def _is_large(self, components: Sequence[object]) -> bool:
        return sum(map(conversion_work, components, self._queue.item_type.dtypes)) > MAX_INLINE_WORK

    def _as_columns(self, components: Sequence[object]) -> list[np.ndarray]:
        item_type = self._queue.item_type
        values = list(map(to_value, components, item_type.dtypes))
        item_type.require_shapes([value.shape for value in values])
        return columns_of_item(values)


class _Application:
    """A caller that is part of no run, so there is no stop to check for and nobody to report to."""

    def commit(self, change: Callable[[], T]) -> T:
        return change()

    def take(self, remove: Callable[[], T], put_back: Callable[[T], None]) -> T:
        return remove()

    def report(self, doing: str) -> None:
        pass


_APPLICATION = _Application()


async def _share_the_loop() -> None:
    """Without this, a loop of calls that never have to wait would starve all other tasks."""
    time_slice = TimeSlice.of_running_loop()
    if perf_counter() > time_slice.ends_at():
        await time_slice.queue_for_turn()


def _as_result(components: list[Value]) -> Any:
    values = tuple(map(_callers_own, components))
    return values[0] if len(values) == 1 else values


def _callers_own(value: Value) -> Value:
    if isinstance(value, Boxed):
        return value.content
    if not isinstance(value, np.ndarray):
        return value
    return value.copy() if value.ndim else value[()]
