"""The lifetime of one run.

A run has no task of its own: its caller's task drives it, and sleeps in `wait` when there is
nothing to do. Nodes that wait become tasks that the run owns.

Every way of stopping ends in `fail`: a node's error, the deadline, a closing session, and the
caller's cancellation. The first call wins. It cancels the run's tasks, aborts its rendezvous and
wakes the caller, who then awaits those tasks in `unwind` before anything is raised. The caller's
task is never cancelled from here, so a `CancelledError` that reaches it is always its own.
"""

import asyncio
import contextlib
import threading
from collections.abc import Awaitable, Callable, Hashable
from time import perf_counter
from typing import Any, TypeVar

import anyio

from asyncgraph import errors
from asyncgraph.errors import GraphError
from asyncgraph.graph.context import DEAD
from asyncgraph.graph.keys import RendezvousKey
from asyncgraph.runtime.pool import ThreadPool
from asyncgraph.runtime.rendezvous import Rendezvous
from asyncgraph.runtime.time_slice import TimeSlice
from asyncgraph.values import Value

T = TypeVar("T")

_MAX_ACTIVITIES_SHOWN = 10

# Makes "check that the run is going, then change state" atomic against stopping it. It is held
# only to swap a reference, so one lock can serve all runs.
_commit_lock = threading.Lock()


class Run:
    """Also the `KernelContext` that the run's kernels get."""

    __slots__ = (
        "_deadline",
        "_error",
        "_pool",
        "_rendezvous",
        "_resources",
        "_timeout",
        "_timer",
        "_wakeup",
        "activities",
        "max_iterations",
        "pending",
        "stopped",
        "time_slice",
    )

    def __init__(
        self,
        pool: ThreadPool,
        resources: dict[Hashable, Any],
        timeout: float | None,
        rendezvous: Rendezvous | None,
        max_iterations: int | None = None,
    ) -> None:
        self._pool = pool
        self._resources = resources
        self._rendezvous = rendezvous
        self._timeout = timeout
        self._deadline = None if timeout is None else perf_counter() + timeout
        self._timer: asyncio.TimerHandle | None = None
        self._wakeup: asyncio.Future[None] | None = None
        self._error: GraphError | None = None
        self.time_slice = TimeSlice.of_running_loop()
        self.pending: set[asyncio.Future[Any]] = set()
        self.activities: dict[Hashable, object] = {}
        self.max_iterations = max_iterations
        self.stopped = False
        if timeout is not None and not timeout > 0:
            if timeout != timeout:
                raise errors.InvalidArgumentError("the timeout is NaN")
            self._expire()

    # For the task that drives the run

    def raise_if_failed(self) -> None:
        if self._error is not None:
            raise self._error

    def own(self, future: asyncio.Future[T], on_done: Callable[[asyncio.Future[T]], None]) -> None:
        """Make a task or future part of the run. `on_done` is skipped if the run has stopped."""

        def finish(future: asyncio.Future[T]) -> None:
            self.pending.discard(future)
            if not self.stopped:
                on_done(future)
            elif not future.cancelled():
                future.exception()  # The first error won; tell asyncio that this one was seen.
            self._wake()

        self.pending.add(future)
        future.add_done_callback(finish)
        if self.stopped:
            future.cancel()

    async def wait(self, wakeup: asyncio.Future[None] | None = None) -> None:
        """Sleep until something that the run owns is done, or until `wakeup` is."""
        self.raise_if_failed()
        # A run that never waits never pays for a timer.
        if self._timer is None and self._deadline is not None:
            self._check_deadline()
            self.raise_if_failed()
        await self._sleep(wakeup)
        self.raise_if_failed()

    async def wait_for(self, future: asyncio.Future[T]) -> T:
        """The result of `future`, which is cancelled if the run stops first."""
        self.own(future, lambda _: None)
        while future in self.pending:
            await self.wait()
        return future.result()

    def fail(self, error: GraphError) -> None:
        """Stop the run, unless it has stopped already. Call this on the run's event loop."""
        if self.stopped:
            return
        with _commit_lock:
            self.stopped = True
        self._error = error
        if self._rendezvous is not None:
            self._rendezvous.abort(error)
        for future in self.pending:
            future.cancel()
        self._wake()

    def fail_from_any_thread(self, error: GraphError) -> None:
        if self.time_slice.loop is asyncio.get_running_loop():
            self.fail(error)
        else:
            with contextlib.suppress(RuntimeError):  # A closed loop runs nothing any more.
                self.time_slice.loop.call_soon_threadsafe(self.fail, error)

    async def unwind(self, cause: BaseException) -> None:
        """Stop the run because of `cause`, and wait until its tasks have cleaned up.

        An anyio scope would cancel this wait again on every turn, so it is shielded from those.
        A further `Task.cancel()` is deliberate: it is passed on to the tasks, and raised after.
        """
        if isinstance(cause, GeneratorExit):  # The loop is gone, and awaiting is not allowed.
            self.stopped = True
            return
        self.fail(
            cause
            if isinstance(cause, GraphError)
            else errors.CancelledError("the run was cancelled")
        )
        if not self.pending:
            return
        interruption = None
        with anyio.CancelScope(shield=True):
            while self.pending:
                try:
                    await self._sleep(None)
                except asyncio.CancelledError as cancelled:
                    interruption = cancelled
                    for future in self.pending:
                        future.cancel()
        if interruption is not None:
            raise interruption

    def finish(self) -> None:
        """Let go of what the run holds. Nothing can fail it after this."""
        self.stopped = True
        self._error = None  # Its traceback refers to this run, and so to all of its tensors.
        self.activities.clear()
        if self._timer is not None:
            self._timer.cancel()

    async def _sleep(self, wakeup: asyncio.Future[None] | None) -> None:
        self._wakeup = wakeup or self.time_slice.loop.create_future()
        await self._wakeup

    def _wake(self) -> None:
        if self._wakeup is not None and not self._wakeup.done():
            self._wakeup.set_result(None)

    def _check_deadline(self) -> None:
        # uvloop's timers can fire up to a millisecond early, so the clock has the last word.
        assert self._deadline is not None
        remaining = self._deadline - perf_counter()
        if remaining > 0:
            delay = min(max(remaining, 0.001), 86400.0)
            self._timer = self.time_slice.loop.call_later(delay, self._check_deadline)
        else:
            self._expire()

    def _expire(self) -> None:
        activities = list(self.activities.values())  # A loop on a thread may be changing them.
        lines = [f"the run did not end within {self._timeout} s"]
        lines += [f"  {activity}" for activity in activities[:_MAX_ACTIVITIES_SHOWN]]
        if len(activities) > _MAX_ACTIVITIES_SHOWN:
            lines.append(f"  and {len(activities) - _MAX_ACTIVITIES_SHOWN} more")
        self.fail(errors.DeadlineExceededError("\n".join(lines)))

    # For kernels: see `KernelContext`

    def resource(self, key: Hashable, create: Callable[[], T]) -> T:
        found: T | None = self._resources.get(key)
        return self._resources.setdefault(key, create()) if found is None else found

    def commit(self, change: Callable[[], T]) -> T:
        with _commit_lock:
            if self.stopped:
                raise errors.CancelledError("came too late: the run has stopped")
            return change()

    def send(self, key: RendezvousKey, value: Value) -> None:
        self._own_rendezvous().send(key, value, is_dead=value is DEAD)

    async def receive(self, key: RendezvousKey) -> Value:
        value, is_dead = await self._own_rendezvous().recv(key)
        return DEAD if is_dead else value

    def offload(self, function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        return asyncio.wrap_future(self._pool.submit(function, *arguments))

    def should_yield(self) -> bool:
        return perf_counter() > self.time_slice.ends_at()

    def next_turn(self) -> Awaitable[None]:
        return self.time_slice.join_line()

    def _own_rendezvous(self) -> Rendezvous:
        if self._rendezvous is None:
            with _commit_lock:  # A large send runs on a thread.
                self._rendezvous = self._rendezvous or Rendezvous()
        return self._rendezvous
