"""What the workers of one server share. It is made before they are forked."""

import asyncio
import contextlib
import ctypes
import math
import mmap
import os
import pickle
import shutil
import socket
from pathlib import Path
from typing import Any

_GIVING_WAY_SECONDS = 0.002
_UNREADY_SECONDS = 0.02
_EVEN_ENOUGH = 1.125


class Slot(ctypes.Structure):
    """One worker's, and then its replacement's. No field has two writers at once."""

    _fields_ = (
        ("is_started", ctypes.c_int64),
        ("is_ready", ctypes.c_int64),
        ("connections", ctypes.c_int64),  # over REST
        ("reloads_done", ctypes.c_int64),  # of those that were asked for
        ("scrapes_asked", ctypes.c_int64),  # by this worker
        ("scrapes_answered", ctypes.c_int64),  # of those that all have asked
    )


class _Common(ctypes.Structure):
    _fields_ = (
        ("has_served", ctypes.c_int64),
        ("has_announced", ctypes.c_int64),  # its addresses, in the log
        ("reloads_asked", ctypes.c_int64),
    )


class WorkerGroup:
    def __init__(self, count: int, listener: socket.socket | None, folder: Path) -> None:
        """`folder` must be private, as the workers trust what is in it."""
        self.listener = listener
        self.supervisor = os.getpid()
        self.index = 0  # of this process's slot
        self._folder = folder
        self.slots = [Slot.from_buffer(mmap.mmap(-1, ctypes.sizeof(Slot))) for _ in range(count)]
        self.common = _Common.from_buffer(mmap.mmap(-1, ctypes.sizeof(_Common)))

    @property
    def own(self) -> Slot:
        return self.slots[self.index]

    @property
    def is_first(self) -> bool:
        return self.index == 0

    @property
    def has_served(self) -> bool:
        """Whether all have been started at some time, so that a new one is a replacement."""
        return bool(self.common.has_served)

    @property
    def are_others_ready(self) -> bool:
        return len(self._ready_others()) == len(self.slots) - 1

    @property
    def is_another_ready(self) -> bool:
        return bool(self._ready_others())

    async def until_turn_to_accept(self, listener: socket.socket) -> None:
        """Until a connection has come, and a worker with fewer has had the chance to take it.

        Left to themselves, the first to wake would take all of a client's pool, and keep it.
        """
        loop, has_come = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(descriptor := listener.fileno(), has_come.set)
        try:
            await has_come.wait()
        finally:
            loop.remove_reader(descriptor)
        while self.is_another_ready and not self.own.is_ready:  # noqa: ASYNC110 (Memory has no event.)
            await asyncio.sleep(_UNREADY_SECONDS)
        if self._lead() > 0:
            await asyncio.sleep(_GIVING_WAY_SECONDS)

    def room(self, most: int) -> int:
        """How many connections it should take in one turn."""
        return int(max(min(-self._lead(), most), 1))

    def store(self, name: str, value: object) -> None:
        """For the other workers. On a full disk they keep what was stored before."""
        draft = self._folder / f"draft-{self.index}"
        with contextlib.suppress(OSError):
            draft.write_bytes(pickle.dumps(value))
            draft.replace(self._folder / name)

    def stored(self, name: str) -> Any:
        """None if there is nothing."""
        try:
            return pickle.loads((self._folder / name).read_bytes())
        except OSError:
            return None

    def remove_folder(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _lead(self) -> float:
        """By how many connections it has more than its share."""
        fewest = min((slot.connections for slot in self._ready_others()), default=math.inf)
        return float(self.own.connections - _EVEN_ENOUGH * fewest)

    def _ready_others(self) -> list[Slot]:
        return [slot for slot in self.slots if slot.is_ready and slot is not self.own]
