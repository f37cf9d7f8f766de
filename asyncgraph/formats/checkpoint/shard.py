"""A shard that stays open, and so stays readable after a save has removed it."""

import io
import os
import threading
import weakref
from pathlib import Path
from typing import Any


class Shard:
    """Threads and forked processes may share it. It is closed when the last of them lets go."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        weakref.finalize(self, os.close, self._descriptor).atexit = False
        self._seeking = threading.Lock()

    @property
    def size(self) -> int:
        return os.fstat(self._descriptor).st_size

    def read(self, offset: int, size: int) -> bytes:
        """Fewer bytes only if the file ends first."""
        if hasattr(os, "preadv"):
            # One system call gives at most 2 GiB. The buffered reader repeats it, with no copy.
            return io.BufferedReader(_Cursor(self._descriptor, offset)).read(size)
        with self._seeking, open(self._descriptor, "rb", closefd=False) as file:
            file.seek(offset)
            return file.read(size)


class _Cursor(io.RawIOBase):
    """A position of its own, as the descriptor's is shared with forked processes."""

    def __init__(self, descriptor: int, offset: int) -> None:
        self._descriptor, self._offset = descriptor, offset

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = os.preadv(self._descriptor, [buffer[: 1 << 30]], self._offset)
        self._offset += count
        return count
