"""Queue runners, which keep queues filled in the background."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import TypeAlias

import anyio

from asyncgraph.errors import CancelledError, InvalidArgumentError, OutOfRangeError
from asyncgraph.graph.node import Node
from asyncgraph.graph.node_errors import is_bad_index
from asyncgraph.graph.tensor import Tensor
from asyncgraph.runtime.event_loop import wait_shielded

Op: TypeAlias = Node | Tensor | str
RunOp: TypeAlias = Callable[[Op], Awaitable[object]]


class QueueRunner:
    """Fills a queue by running each of `enqueue_ops` repeatedly, without feeds.

    An op is finished when it raises one of `closed_errors`, and `close_op` is run once all are.
    A built-in kernel's `OutOfRangeError` for a bad index is always a failure. `cancel_op` is run
    when the runner is stopped.
    """

    def __init__(
        self,
        enqueue_ops: Op | Iterable[Op],
        close_op: Op | None = None,
        cancel_op: Op | None = None,
        closed_errors: Iterable[type[Exception]] = (OutOfRangeError,),
    ) -> None:
        self.enqueue_ops = (enqueue_ops,) if isinstance(enqueue_ops, Op) else tuple(enqueue_ops)
        if not self.enqueue_ops:
            raise InvalidArgumentError("a queue runner needs at least one enqueue op")
        self.close_op = close_op
        self.cancel_op = cancel_op
        self.closed_errors = tuple(closed_errors)


@contextlib.asynccontextmanager
async def running(
    run: RunOp,
    runners: Iterable[QueueRunner],
    on_failure: Callable[[Exception], None] = lambda error: None,
) -> AsyncIterator[None]:
    """Keep `runners` going during the block. The first error cancels the block, and is raised.

    Leaving stops them and then runs their cancel ops, even in a cancelled anyio scope.
    `on_failure` hears of the error before that.
    """
    runners = list(runners)
    block = anyio.CancelScope()
    tasks: list[asyncio.Task[None]] = []
    failures: list[Exception] = []

    def fail(error: Exception) -> None:
        if not failures:
            failures.append(error)
            on_failure(error)
            block.cancel()
            cancel_tasks()

    def cancel_tasks() -> None:
        for task in tasks:
            # Cancelling one twice would interrupt its clean-up.
            if not task.cancelling() and task is not asyncio.current_task():
                task.cancel()

    try:
        with block:
            for runner in runners:
                tasks += _start(run, runner, fail)
            try:
                yield
            except Exception as error:
                fail(error)
    finally:
        cancel_tasks()
        with anyio.CancelScope(shield=True):
            try:
                await wait_shielded(tasks, pass_on=True)
            finally:
                failures += await _run_cancel_ops(run, runners)
    if failures:
        raise failures[0]


def _start(
    run: RunOp, runner: QueueRunner, fail: Callable[[Exception], None]
) -> list[asyncio.Task[None]]:
    still_going = len(runner.enqueue_ops)

    async def work(enqueue_op: Op) -> None:
        nonlocal still_going
        try:
            await _run_until_exhausted(run, enqueue_op, runner.closed_errors)
            still_going -= 1
            if not still_going and runner.close_op is not None:
                with contextlib.suppress(CancelledError):  # Someone else has closed the queue.
                    await run(runner.close_op)
        except Exception as error:
            fail(error)

    return [asyncio.create_task(work(enqueue_op)) for enqueue_op in runner.enqueue_ops]


async def _run_until_exhausted(
    run: RunOp, op: Op, closed_errors: tuple[type[Exception], ...]
) -> None:
    try:
        while True:
            await run(op)
            await asyncio.sleep(0)  # An unbounded queue never makes it wait.
    except closed_errors as error:
        if is_bad_index(error):
            raise


async def _run_cancel_ops(run: RunOp, runners: Iterable[QueueRunner]) -> list[Exception]:
    """Each in a run of its own, so that one that fails does not leave the other queues open."""
    failures = []
    for runner in runners:
        if runner.cancel_op is not None:
            try:
                await run(runner.cancel_op)
            except Exception as error:
                failures.append(error)
    return failures
