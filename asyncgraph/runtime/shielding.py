"""Waiting that a cancellation does not cut short."""

import asyncio
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any

import anyio


async def wait_shielded(
    futures: Iterable[Future[Any] | asyncio.Future[Any]], timeout: float
) -> None:
    """Wait for all of `futures` or for `timeout`. A cancellation is raised only after that."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + timeout
    waiting = {asyncio.wrap_future(future) for future in futures if not future.done()}
    interruption = None
    with anyio.CancelScope(shield=True):
        while waiting and loop.time() < deadline:
            try:
                _, waiting = await asyncio.wait(waiting, timeout=deadline - loop.time())
            except asyncio.CancelledError as cancelled:
                interruption = cancelled
    for future in waiting:
        future.cancel()
    if interruption is not None:
        raise interruption
