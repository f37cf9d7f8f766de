"""Counting the memory that a run's tensors and its session's resources keep alive.

A buffer is counted from when it is first seen until it is really freed, which a weak reference
reports. So views of it count once, and so does whatever holds it: a slot, a variable or a list.
Numeric scalars are too small to be worth following.
"""

import sys
import weakref
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from asyncgraph.values import Value

_ARRAY, _SCALAR = np.ndarray, np.generic  # Looking anything up in NumPy's namespace is slow.


class _Entry(weakref.ref[Any]):
    __slots__ = ("device", "key", "size", "strings")

    device: str
    key: int
    size: int
    strings: Collection[int]  # the ids of those that it points to


@dataclass(slots=True)
class _String:
    device: str
    size: int
    holders: int = 0


class MemoryTracker:
    """Its owner must let only one thread at a time use it. Buffers may be freed on any."""

    def __init__(self) -> None:
        self.peaks: dict[str, int] = {}
        self._live: Counter[str] = Counter()
        self._entries: dict[int, _Entry] = {}
        self._freed: list[_Entry] = []
        self._strings: dict[int, _String] = {}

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
        entry.size, entry.strings = buffer.nbytes if size is None else size, ()
        gained = entry.size + (self._add_strings(entry, buffer) if _has_objects(buffer) else 0)
        self._live[device] += gained
        return gained

    def add_feeds(self, feeds: Iterable[tuple[Value, str]]) -> None:
        """Fed arrays may be a few rows of the caller's whole data set, so only they count."""
        arrays = [(value, device) for value, device in feeds if isinstance(value, _ARRAY)]
        fed_bytes: Counter[int] = Counter()
        for value, _ in arrays:
            fed_bytes[id(buffer_of(value))] += value.nbytes
        for value, device in arrays:
            buffer = buffer_of(value)
            self.add(buffer, device, min(fed_bytes[id(buffer)], buffer.nbytes))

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

    def _add_strings(self, entry: _Entry, array: np.ndarray) -> int:
        """Tensors of strings share the strings themselves, even where they share no buffer."""
        items = {id(item): item for item in array.ravel()}
        entry.strings, gained = list(items), 0
        for key, item in items.items():
            if key not in self._strings:
                self._strings[key] = _String(entry.device, sys.getsizeof(item))
                gained += self._strings[key].size
            self._strings[key].holders += 1
        return gained

    def _forget_freed(self) -> None:
        while self._freed:
            entry = self._freed.pop()
            del self._entries[entry.key]
            self._live[entry.device] -= entry.size
            for key in entry.strings:
                string = self._strings[key]
                string.holders -= 1
                if not string.holders:
                    self._live[string.device] -= self._strings.pop(key).size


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
    if _has_objects(value) and size:
        if not any(value.strides):  # One string, repeated perhaps a billion times.
            return size + sys.getsizeof(value.item(0))
        return size + sum(map(sys.getsizeof, value.ravel()))
    return size


def _has_objects(value: Any) -> bool:
    return type(value) is _ARRAY and value.dtype.hasobject
