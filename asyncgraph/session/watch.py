"""`Watch`: one run in a task of its own, and the values that a tensor takes in it.

The plan has a node that reads the tensor. It waits until the earlier turns have offered their
values, which puts them in order. It then holds its turn open until the reader has taken its own,
which keeps the loop from running further ahead.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from asyncgraph import errors
from asyncgraph.costs import MAX_INLINE_WORK
from asyncgraph.graph.context import KernelContext
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.tensor import Tensor
from asyncgraph.ops.control.watching import Watched
from asyncgraph.runtime.event_loop import wait_shielded
from asyncgraph.runtime.executor.run import Run
from asyncgraph.session.fetches import key_of
from asyncgraph.session.run_types import Feeds, Result
from asyncgraph.values import Boxed, Value

T = TypeVar("T")


class Watch(Generic[T]):
    """What `Session.watch` and `SavedModel.watch` give. `async with` starts the run.

    In the block it is an async iterator of the tensor's values, each the caller's to keep or
    change. If the run fails, the iterator raises its error. Leaving the block stops the run, and
    waits until that has cleaned up. Cancelling a wait for the next value loses nothing.
    """

    def __init__(
        self,
        graph: Graph,
        tensor: Tensor | str,
        feeds: Feeds | None,
        run: Callable[[Feeds], Coroutine[Any, Any, T]],
    ) -> None:
        key = watched_key(graph, tensor)
        if not isinstance(feeds, Mapping | None):
            raise errors.InvalidArgumentError("feeds must map tensors or their names to values")
        self._reader = _Reader()
        self._feeds = {**(feeds or {}), key: self._reader}
        self._run = run
        self._task: asyncio.Task[T] | None = None

    async def __aenter__(self) -> Self:
        if self._task is not None:
            raise errors.FailedPreconditionError("a watch is one run; call `watch` again")
        self._task = task = asyncio.create_task(self._run(self._feeds))
        task.add_done_callback(self._note_end)
        try:
            while not (self._reader.is_attached or task.done()):
                await self._reader.until_changed()
            if not self._reader.is_attached:
                task.result()  # The error in its names or feeds, before the caller relies on it.
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        task = self._started()
        self._reader.offers.clear()
        task.cancel()
        await wait_shielded([task], pass_on=True)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Result:
        task, offers = self._started(), self._reader.offers
        while offers or not task.done():
            if not offers:
                await self._reader.until_changed()
                continue
            first = offers[0]
            value = await _callers_own(first.value)
            if offers and offers[0] is first:  # It may have gone during a long copy.
                self._reader.take()
                return value
        self._outcome()
        raise StopAsyncIteration

    async def result(self) -> T:
        """Drop the values that were not read, let the run end, and give its fetches."""
        task = self._started()
        self._reader.drop_all()
        while not task.done():
            await self._reader.until_changed()
        return self._outcome()

    def _started(self) -> asyncio.Task[T]:
        if self._task is None:
            raise errors.FailedPreconditionError("the run has not started; use `async with`")
        return self._task

    def _outcome(self) -> T:
        task = self._started()
        if task.cancelled():
            raise errors.FailedPreconditionError("the run was stopped, as its block was left")
        return task.result()

    def _note_end(self, task: asyncio.Task[T]) -> None:
        if not task.cancelled():
            task.exception()  # A caller who has left the block no longer wants it.
        self._feeds = {}
        self._reader.note_change()


def watched_key(graph: Graph, tensor: Tensor | str) -> Watched:
    """What a watched run's reader is fed under."""
    if not isinstance(tensor, Tensor | str):
        raise errors.InvalidArgumentError(
            f"cannot watch {tensor!r}: it is not a tensor or its name"
        )
    return Watched(str(key_of(tensor, graph)))


def attach_reader(watched: Watched, fed: Mapping[Any, Any], run: Run) -> None:
    """Call this as a watched run starts to compute."""
    reader: _Reader = fed[watched]
    run.run_resource(watched, lambda: reader)
    reader.attach(run)


class _Offer(NamedTuple):
    value: Value
    context: KernelContext
    taken: asyncio.Future[None]


class _Reader:
    """Passes values from the run's node to the caller."""

    def __init__(self) -> None:
        self.is_attached = False
        self.offers: deque[_Offer] = deque()
        self._is_dropping = False
        self._changed = asyncio.Event()

    # For the run

    def attach(self, run: Run) -> None:
        run.before_failure = self._note_failure
        self.is_attached = True
        self.note_change()

    async def give(self, value: Value, context: KernelContext) -> None:
        if not self._is_dropping:
            context.report("waits for earlier turns")
            await context.earlier_turns()
        if self._is_dropping:
            return
        context.report("waits for the reader")
        taken = asyncio.get_running_loop().create_future()
        self.offers.append(_Offer(value, context, taken))
        self.note_change()
        await context.hold_turn(taken)

    def _note_failure(self, error: errors.GraphError) -> None:
        """The values before a node's failure are still given, so their items are used up."""
        if error.node is None:  # It is stopped from outside.
            self.offers.clear()
        for _, context, _ in self.offers:
            if not context.stopped:
                context.begin_effect()

    # For the caller

    def take(self) -> None:
        """Let the turn of the first value end."""
        _, context, taken = self.offers.popleft()
        if not context.stopped:
            context.begin_effect()
            taken.set_result(None)

    def drop_all(self) -> None:
        self._is_dropping = True
        while self.offers:
            self.take()

    def note_change(self) -> None:
        self._changed.set()

    async def until_changed(self) -> None:
        self._changed.clear()
        await self._changed.wait()


async def _callers_own(value: Value) -> Result:
    """Always a copy, as other nodes of the run may have yet to read the array."""
    if not isinstance(value, np.ndarray):
        return value.content if type(value) is Boxed else value
    if value.size > MAX_INLINE_WORK:
        return await asyncio.to_thread(value.copy)
    return value.copy() if value.ndim else value[()]
