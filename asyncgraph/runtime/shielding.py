"""Waiting that a cancellation does not cut short."""

import asyncio
import math
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

import anyio


async def wait_shielded(
    futures: Iterable[Future[Any] | asyncio.Future[Any]],
    timeout: float | None = None,
    *,
    pass_on: bool = False,
) -> None:
    """Wait for all of `futures` or for `timeout`. A cancellation is raised only after that.

    With `pass_on`, a `Task.cancel()` meanwhile cancels them too. An anyio scope's never does.
    """
    loop = asyncio.get_running_loop()
    deadline = math.inf if timeout is None else loop.time() + timeout
    waiting = {asyncio.wrap_future(future) for future in futures if not future.done()}
    interruption = None
    with anyio.CancelScope(shield=True):
        while waiting and (left := deadline - loop.time()) > 0:
            try:
                _, waiting = await asyncio.wait(waiting, timeout=None if timeout is None else left)
            except asyncio.CancelledError as cancelled:
                interruption = cancelled
                for future in waiting if pass_on else ():
                    future.cancel()
    for future in waiting:
        future.cancel()
    if interruption is not None:
        raise interruption
