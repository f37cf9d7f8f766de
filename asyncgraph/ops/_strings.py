"""What the ops on strings share. A string is `bytes`, so they work on one at a time."""

import reprlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from asyncgraph.errors import ResourceExhaustedError
from asyncgraph.ops._handles import unwrapped
from asyncgraph.values import Value

CALL_COST = 5
"""Of an op that calls one built-in function for each string."""

_MAX_BYTES = 2**31

shown = reprlib.repr


def require_room(size: float) -> None:
    """For results that a few numbers, such as a width, can make as large as they like."""
    if size > _MAX_BYTES:
        raise ResourceExhaustedError(f"would need more than {_MAX_BYTES:,} bytes for its result")


def as_bytes(attr: str) -> bytes:
    return attr.encode(errors="surrogateescape")


def listed(tensor: Value) -> list[Any]:
    """The elements as Python objects."""
    items: list[Any] = tensor.ravel().tolist()
    return items


def tensor_of(items: Iterable[Any], shape: Sequence[int] = (-1,), dtype: Any = object) -> Value:
    return unwrapped(np.fromiter(items, dtype).reshape(shape))


def mapped(function: Callable[[Any], Any], tensor: Value, dtype: Any = object) -> Value:
    return tensor_of(map(function, listed(tensor)), tensor.shape, dtype)
