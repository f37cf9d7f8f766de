"""Tasks that belong to a session or a connection, rather than to one caller."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class Tasks:
    """Unlike in a task group, one's failure is only for those who await it, if any still do."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(coroutine)
        self._running.add(task)
        task.add_done_callback(self._forget)
        return task

    def cancel(self) -> list[asyncio.Task[Any]]:
        """Gives those that have yet to end."""
        for task in self._running:
            task.cancel()
        return list(self._running)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._running.remove(task)
        if not task.cancelled():
            task.exception()  # or asyncio would log it as never retrieved
