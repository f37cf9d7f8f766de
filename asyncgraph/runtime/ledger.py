"""Counting the memory that a run's tensors and its session's resources keep alive.

A buffer is counted from when it is first seen until it is really freed, which a weak reference
reports. So views of it count once, and so does whatever holds it: a slot, a variable or a list.
Numeric scalars are too small to be worth following.
"""

import sys
import weakref
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from asyncgraph.values import Value

_ARRAY, _SCALAR = np.ndarray, np.generic  # Looking anything up in NumPy's namespace is slow.


class _Entry(weakref.ref[Any]):
    __slots__ = ("device", "key", "size")

    device: str
    key: int
    size: int


class Ledger:
    """Its owner must let only one thread at a time use it. Buffers may be freed on any."""

    def __init__(self) -> None:
        self.peaks: dict[str, int] = {}
        self._live: Counter[str] = Counter()
        self._entries: dict[int, _Entry] = {}
        self._freed: list[_Entry] = []

    def add(self, value: Any, device: str, size: int | None = None) -> int:
        """Count the buffer behind `value` unless it is known, and give the bytes that were new."""
        buffer = buffer_of(value)
        if buffer is None:
            return 0
        self._forget_freed()  # first, as one of their ids may have been given to this buffer
        if id(buffer) in self._entries:
            return 0
        entry = self._entries[id(buffer)] = _Entry(buffer, self._freed.append)
        entry.device, entry.key = device, id(buffer)
        entry.size = size_of(buffer) if size is None else size
        self._live[device] += entry.size
        return entry.size

    def add_borrowed(self, value: Value, device: str) -> None:
        """A fed array may be a few rows of the caller's whole data set, so only it counts."""
        if isinstance(value, _ARRAY):
            self.add(value, device, min(size_of(value), size_of(buffer_of(value))))

    def add_newest(self, holdings: Iterable[Any], device: str) -> int:
        """Count what a resource has gained since it was last looked at."""
        gained = 0
        for each in holdings:
            new = self.add(each, device)
            if not new and each.nbytes:
                break
            gained += new
        return gained

    def sample(self, device: str, extra: int = 0) -> int:
        """The bytes that are live now. The peak also counts `extra`, which were a moment ago."""
        self._forget_freed()
        self.peaks[device] = max(self.peaks.get(device, 0), self._live[device] + extra)
        return self._live[device]

    def _forget_freed(self) -> None:
        while self._freed:
            entry = self._freed.pop()
            del self._entries[entry.key]
            self._live[entry.device] -= entry.size


def buffer_of(value: Any) -> Any:
    """The array that owns the memory of `value`; `None` for a scalar or a handle."""
    if type(value) is _ARRAY and value.base is None:
        return value
    if isinstance(value, _SCALAR) or not hasattr(value, "nbytes"):
        return None
    buffer = value
    while (value := getattr(value, "base", None)) is not None:
        if isinstance(value, _ARRAY):  # Stride tricks put other objects in between.
            buffer = value
    return buffer


def size_of(value: Any) -> int:
    """The bytes of its elements, with the objects that a tensor of strings points to."""
    size: int = getattr(value, "nbytes", 0)
    if isinstance(value, _ARRAY) and value.dtype.hasobject and size:
        if not any(value.strides):  # One string, repeated perhaps a billion times.
            return size + sys.getsizeof(value.flat[0])
        return size + sum(map(sys.getsizeof, value.flat))
    return size
