"""For kernels whose values decide their sizes, which no guard can know: claim, then allocate.

A kernel cannot wait, so a claim that does not fit at once is an error.
"""

import math
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np

from asyncgraph.costs import SMALL_BYTES
from asyncgraph.graph.context import RegionContext

# Pure kernels have no `context`, as planning calls them too.
BOUNDED_RUN: ContextVar[RegionContext | None] = ContextVar("bounded_run", default=None)


def claim_bytes(size: int) -> None:
    if size >= SMALL_BYTES and (run := BOUNDED_RUN.get()) and (memory := run.count_memory()):
        memory.claim(size)


def claim_array(shape: Sequence[int], dtype: np.dtype[Any]) -> None:
    claim_bytes(math.prod(map(int, shape)) * dtype.itemsize)
