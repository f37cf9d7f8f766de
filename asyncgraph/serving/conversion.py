"""Keeping the conversion of large messages off the event loop."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from asyncgraph.runtime.pool import ThreadPool

T = TypeVar("T")

_MAX_INLINE_BYTES = 1 << 17  # A millisecond or two.
_MAX_CONCURRENT_BYTES = 1 << 21
_BYTES_PER_ELEMENT = 8

# Several at once would be no quicker, and the loop would wait for each to pass the interpreter on.
_one_at_a_time = ThreadPool(1, "asyncgraph-conversion")


async def converted(size: int, convert: Callable[..., T], *arguments: Any) -> T:
    """`convert(*arguments)`, for a message of about `size` bytes."""
    if size <= _MAX_INLINE_BYTES:
        return convert(*arguments)
    if size <= _MAX_CONCURRENT_BYTES:
        return await asyncio.to_thread(convert, *arguments)
    return await _one_at_a_time.call(convert, *arguments)


def size_of(arrays: Iterable[np.ndarray]) -> int:
    return _BYTES_PER_ELEMENT * sum([array.size for array in arrays])
