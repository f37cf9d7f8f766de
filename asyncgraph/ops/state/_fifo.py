"""The first-in, first-out queue behind the queue ops and `Queue`.

Putters wait in order of arrival, as do getters, and only the first of either kind may act. Nobody
acts on another's behalf: a waiter is woken and then helps itself, with no `await` between the
change and its return. So an item is never inside a future, where a cancellation could lose it.

Items are stored in the batches that they came in, which makes splitting a batch free.
"""

import asyncio
import contextlib
import itertools
import threading
from collections import OrderedDict, deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from asyncgraph import errors
from asyncgraph.dtypes import DType
from asyncgraph.ops._handles import unwrapped
from asyncgraph.shapes import Shape, compatible, format_shape
from asyncgraph.values import Handle, Value, snapshot

T = TypeVar("T")

_FEW_BATCHES = 16


class Caller(Protocol):
    """The part of `KernelContext` that a queue uses."""

    def commit(self, change: Callable[[], T]) -> T: ...

    def take(self, remove: Callable[[], T], put_back: Callable[[T], None]) -> T: ...

    def report(self, doing: str) -> None: ...


class Batch(NamedTuple):
    """Consecutive items, as one read-only array per component with a row for each item."""

    serial: int  # how many items the queue had been given before the first of these
    length: int
    columns: Sequence[np.ndarray]

    def split(self, count: int) -> tuple["Batch", "Batch"]:
        return (
            Batch(self.serial, count, [column[:count] for column in self.columns]),
            Batch(self.serial + count, self.length - count, [c[count:] for c in self.columns]),
        )

    def first_item(self) -> list[Value]:
        return [unwrapped(column[0]) for column in self.columns]


def columns_of_item(components: Sequence[Value]) -> list[np.ndarray]:
    """One item as the columns of a batch, which nobody can change."""
    return [snapshot(_with_batch_axis(component)) for component in components]


def _with_batch_axis(component: Value) -> np.ndarray:
    if isinstance(component, Handle):
        return np.fromiter([component], object)
    return np.asarray(component)[np.newaxis]


class ItemType(NamedTuple):
    """The dtype of each component and, if the queue declares them, the shapes."""

    dtypes: tuple[DType, ...]
    shapes: tuple[Shape, ...] | None

    def __str__(self) -> str:
        if self.shapes is None:
            return ", ".join(map(str, self.dtypes))
        pairs = zip(self.dtypes, self.shapes, strict=True)
        return ", ".join(f"{dtype}{format_shape(shape)}" for dtype, shape in pairs)

    def require_dtypes(self, dtypes: tuple[DType, ...]) -> None:
        if dtypes != self.dtypes:
            raise self._mismatch(ItemType(dtypes, None))

    def require_shapes(self, shapes: Sequence[Shape]) -> None:
        if self.shapes is not None and not all(map(compatible, self.shapes, shapes)):
            raise self._mismatch(ItemType(self.dtypes, tuple(shapes)))

    def components_of(self, item: object) -> Sequence[object]:
        """An item is a list or tuple of components, unless it has only one."""
        if len(self.dtypes) == 1:
            return [item]
        if not isinstance(item, list | tuple) or len(item) != len(self.dtypes):
            raise errors.InvalidArgumentError(
                f"needs a tuple of {len(self.dtypes)} components for a queue of ({self})"
            )
        return item

    def _mismatch(self, given: "ItemType") -> errors.GraphError:
        return errors.InvalidArgumentError(f"cannot use ({given}) with a queue of ({self})")


@dataclass(slots=True, eq=False)
class _Waiter:
    wanted: int  # how many items it has yet to add or take
    wakeup: asyncio.Future[None] | None = None


_Waiters = OrderedDict[_Waiter, None]  # Anyone can leave it at once, wherever they stand.


def _first(waiters: _Waiters) -> _Waiter:
    return next(iter(waiters))


class _MustWaitError(Exception):
    """Leaves `commit` or `take` with nothing changed."""

    def __init__(self, wakeup: Awaitable[None]) -> None:
        self.wakeup = wakeup


class FifoQueue(Handle):
    """It belongs to no event loop: any thread may close it, and any loop may wait on it."""

    def __init__(self, name: str, item_type: ItemType, capacity: int | None) -> None:
        self.name = name
        self.item_type = item_type
        self.capacity = capacity
        self.length = 0  # `size` is taken: as a value, a handle is one element.
        self.is_closed = False
        self._lock = threading.Lock()
        self._batches: deque[Batch] = deque()
        self._next_serial = 0
        self._putters: _Waiters = OrderedDict()
        self._getters: _Waiters = OrderedDict()
        self._cancels_putters = False
        self._is_released = False

    async def add(self, columns: Sequence[np.ndarray], caller: Caller) -> None:
        """Append the rows of read-only `columns` as room appears, with no others between them.

        If it is cancelled, the rows that had found room stay.
        """
        with self._waiting_in(self._putters, len(columns[0])) as putter:
            while putter.wanted:
                try:
                    caller.commit(lambda: self._append(putter, columns))
                except _MustWaitError as must_wait:
                    wakeup = must_wait.wakeup
                else:
                    continue
                caller.report(f"waits for room in the queue {self.name!r}")
                await wakeup

    async def take(self, count: int, caller: Caller, *, or_rest: bool = False) -> list[Batch]:
        """Remove `count` items at once, or with `or_rest` whatever a closed queue has left."""
        with self._waiting_in(self._getters, count) as getter:
            while True:
                try:
                    return caller.take(lambda: self._remove(getter, or_rest), self.put_back)
                except _MustWaitError as must_wait:
                    wakeup = must_wait.wakeup
                caller.report(f"waits on the queue {self.name!r}")
                await wakeup

    def put_back(self, batches: list[Batch]) -> None:
        """Undo a `take`, whatever the capacity, and even if the queue is closed."""
        with self._lock:
            if self._is_released:
                return
            self.length += sum(batch.length for batch in batches)
            # Older items may have been put back already.
            front = list(batches)
            while self._batches and self._batches[0].serial < batches[-1].serial:
                front.append(self._batches.popleft())
            self._batches.extendleft(sorted(front, key=lambda batch: batch.serial, reverse=True))
            self._wake_next()

    def close(self, cancel_pending: bool) -> None:
        """Refuse new items. Those waiting for room still get in, unless `cancel_pending`."""
        with self._lock:
            self.is_closed = True
            self._cancels_putters |= cancel_pending
            self._wake_next()

    def holdings(self) -> Iterator[np.ndarray]:
        with self._lock:
            newest = list(itertools.islice(reversed(self._batches), _FEW_BATCHES))
        yield from (column for batch in newest for column in batch.columns)
        with self._lock:  # Most callers have stopped by now, and are spared this copy.
            older = list(self._batches)[:-_FEW_BATCHES]
        yield from (column for batch in reversed(older) for column in batch.columns)

    def release(self) -> None:
        with self._lock:
            self._is_released = self.is_closed = self._cancels_putters = True
            self._batches.clear()
            self.length = 0
            self._wake_next()

    @contextlib.contextmanager
    def _waiting_in(self, waiters: _Waiters, wanted: int) -> Iterator[_Waiter]:
        waiter = _Waiter(wanted)
        with self._lock:
            if self._is_released:
                raise errors.FailedPreconditionError(
                    f"cannot use the queue {self.name!r}: its session is closed"
                )
            if self.is_closed and waiters is self._putters:
                raise self._closed_error()
            waiters[waiter] = None
            self._wake_next()  # A new getter may make room; see `_room`.
        try:
            yield waiter
        finally:
            with self._lock:
                del waiters[waiter]
                self._wake_next()

    def _append(self, putter: _Waiter, columns: Sequence[np.ndarray]) -> None:
        with self._lock:
            if self._cancels_putters:
                raise self._closed_error()
            if putter is not _first(self._putters) or not self._room(putter):
                raise _must_wait(putter)
            count = self._room(putter)
            if count < len(columns[0]):
                start = len(columns[0]) - putter.wanted
                columns = [column[start : start + count] for column in columns]
            self._batches.append(Batch(self._next_serial, count, columns))
            self._next_serial += count
            self.length += count
            putter.wanted -= count
            self._wake_next()

    def _remove(self, getter: _Waiter, or_rest: bool) -> list[Batch]:
        with self._lock:
            if self._is_released:
                raise self._closed_error()
            if getter is not _first(self._getters) or not self._has_answer_for(getter):
                raise _must_wait(getter)
            if self.length < (1 if or_rest else getter.wanted):
                raise errors.OutOfRangeError(
                    f"cannot take {getter.wanted} from the queue {self.name!r}: "
                    f"it is closed and has {self.length} left"
                )
            count, getter.wanted = min(getter.wanted, self.length), 0
            return self._pop(count)

    def _pop(self, count: int) -> list[Batch]:
        self.length -= count
        batches = []
        while count:
            batch = self._batches.popleft()
            if batch.length > count:
                batch, rest = batch.split(count)
                self._batches.appendleft(rest)
            batches.append(batch)
            count -= batch.length
        return batches

    def _room(self, putter: _Waiter) -> int:
        """How many of its items fit now."""
        if self.capacity is None:
            return putter.wanted
        # A getter gets all its items at once, so the queue must be able to hold that many.
        limit = max(self.capacity, _first(self._getters).wanted if self._getters else 0)
        return max(0, min(putter.wanted, limit - self.length))

    def _has_answer_for(self, getter: _Waiter) -> bool:
        no_more_will_come = self.is_closed and (self._cancels_putters or not self._putters)
        return self.length >= getter.wanted or no_more_will_come

    def _wake_next(self) -> None:
        """Wake the first putter and getter, if they can act. Each wakes the next as it leaves."""
        if self._putters and (self._cancels_putters or self._room(_first(self._putters))):
            _wake(_first(self._putters))
        if self._getters and self._has_answer_for(_first(self._getters)):
            _wake(_first(self._getters))

    def _closed_error(self) -> errors.GraphError:
        if self._is_released:
            return errors.CancelledError(f"lost the queue {self.name!r}: its session was closed")
        return errors.CancelledError(f"cannot add to the queue {self.name!r}: it is closed")


def _must_wait(waiter: _Waiter) -> _MustWaitError:
    """Call this under the lock that found the reason to wait, or a wake-up could be missed."""
    waiter.wakeup = asyncio.get_running_loop().create_future()
    return _MustWaitError(waiter.wakeup)


def _wake(waiter: _Waiter) -> None:
    wakeup, waiter.wakeup = waiter.wakeup, None
    if wakeup is not None:
        with contextlib.suppress(RuntimeError):  # Its loop is closed, so nobody is left to wake.
            wakeup.get_loop().call_soon_threadsafe(_resolve, wakeup)


def _resolve(wakeup: asyncio.Future[None]) -> None:
    if not wakeup.done():
        wakeup.set_result(None)
