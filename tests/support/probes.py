"""Ops that let a test see, hold up or break a run from the inside."""

import asyncio
import itertools
import threading
from collections.abc import Callable

from asyncgraph.costs import HEAVY
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import same_shape

PATIENCE = 30  # seconds after which a wait that should have ended fails the test


class Hook:
    def __init__(self, function: Callable):
        self.function = function


def _define(name, cost):
    @op(name, "x: T -> y: T", shape=same_shape, cost=cost, stateful=True)
    def kernel(x, *, hook: Hook):
        return hook.function(x)

    return lambda function, x, **keywords: kernel(x, hook=Hook(function), **keywords)


call_cheap = _define("TestCheapCall", cost=0)
call_heavy = _define("TestHeavyCall", cost=2 * HEAVY)
call_by_size = _define("TestCallBySize", cost=1)


@op("TestAsyncCall", "x: T -> y: T", shape=same_shape, cost=0, stateful=True)
async def _call_async(x, *, hook: Hook):
    return await hook.function(x)


def call_async(function, x, **keywords):
    return _call_async(x, hook=Hook(function), **keywords)


class Signal:
    """Set from any thread, and awaited on the loop that created it."""

    def __init__(self):
        self._loop = asyncio.get_running_loop()
        self._event = asyncio.Event()
        self.is_set = False

    def set(self):
        self.is_set = True
        self._loop.call_soon_threadsafe(self._event.set)

    async def wait(self):
        await asyncio.wait_for(self._event.wait(), PATIENCE)


class Blocker:
    """A thread kernel that ignores cancellation until it is released."""

    def __init__(self):
        self.started = Signal()
        self.release = threading.Event()

    def __call__(self, x):
        self.started.set()
        assert self.release.wait(PATIENCE)
        return x


class Waiter:
    """An async kernel that waits for ever, and whose clean-up itself awaits."""

    def __init__(self):
        self.started = Signal()
        self.cleaning_up = Signal()
        self.may_finish = asyncio.Event()
        self.may_finish.set()
        self.cleaned_up = False

    async def __call__(self, x):
        self.started.set()
        try:
            await asyncio.Event().wait()
        finally:
            self.cleaning_up.set()
            await turns(3)
            await self.may_finish.wait()
            self.cleaned_up = True


async def turns(count=10):
    """Let the event loop go round."""
    for _ in range(count):
        await asyncio.sleep(0)


async def until(condition):
    """For what has no event, such as that a run has come to wait."""
    async with asyncio.timeout(PATIENCE):
        for turn in itertools.count():
            if condition():
                return
            # At first turn by turn. What takes longer needs a thread or a socket, and so the core.
            await asyncio.sleep(0 if turn < 100 else 0.001)


def other_tasks():
    return asyncio.all_tasks() - {asyncio.current_task()}
