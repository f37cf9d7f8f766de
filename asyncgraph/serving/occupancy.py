"""Counting requests, so that their end can be awaited."""

import asyncio


class Occupancy:
    def __init__(self) -> None:
        self.count = 0
        self._emptied: asyncio.Event | None = None  # only while somebody waits

    def enter(self) -> None:
        self.count += 1

    def leave(self) -> None:
        self.count -= 1
        if self._emptied is not None and not self.count:
            self._emptied.set()
            self._emptied = None

    async def until_empty(self) -> None:
        if self.count:
            self._emptied = self._emptied or asyncio.Event()
            await self._emptied.wait()
