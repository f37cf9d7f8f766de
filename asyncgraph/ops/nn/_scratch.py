"""Working memory that a thread keeps from one kernel to the next.

A new array of this size comes from the system, at the price of a fault on each page.
"""

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

_MIN_BYTES = 1 << 16  # The allocator has smaller blocks at hand.
_MAX_BYTES = 1 << 23


class Scratch(threading.local):
    """One buffer for each thread, which grows up to a limit and is freed with the thread."""

    _buffer = np.empty(0, np.uint8)

    def take(self, shape: Sequence[int], dtype: np.dtype[Any]) -> np.ndarray:
        """An array of any content, which is good until this thread takes the next one."""
        size = math.prod(shape) * dtype.itemsize
        if not _MIN_BYTES <= size <= _MAX_BYTES or dtype.hasobject:
            return np.empty(shape, dtype)
        if size > self._buffer.size:
            self._buffer = np.empty(size, np.uint8)
        return np.ndarray(shape, dtype, self._buffer)
