"""Keeping the conversion of large messages off the event loop."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

_MAX_INLINE_BYTES = 1 << 17  # A millisecond or two.
_BYTES_PER_ELEMENT = 8


async def converted(size: int, convert: Callable[..., T], *arguments: Any) -> T:
    """`convert(*arguments)`, for a message of about `size` bytes."""
    if size <= _MAX_INLINE_BYTES:
        return convert(*arguments)
    return await asyncio.to_thread(convert, *arguments)


def size_of(arrays: Iterable[np.ndarray]) -> int:
    return _BYTES_PER_ELEMENT * sum([array.size for array in arrays])
