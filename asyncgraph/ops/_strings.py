"""What the ops on strings share. A string is `bytes`, so they work on one at a time."""

import reprlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from asyncgraph.errors import InvalidArgumentError, ResourceExhaustedError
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


def splits_of(lengths: Any, dtype: Any = np.int64) -> Value:
    """Where each row starts, and then where the last one ends."""
    splits = np.zeros(len(lengths) + 1, dtype)
    np.cumsum(lengths, out=splits[1:], dtype=dtype)
    return splits


def lengths_of(splits: Value, total: int, name: str) -> Value:
    """The lengths of rows, from splits that must cover `total` values."""
    splits = splits.astype(np.int64)
    if not len(splits) or splits[0] or splits[-1] != total or (splits[1:] < splits[:-1]).any():
        raise InvalidArgumentError(f"needs {name!r} that rise from 0 to {total}, not {splits}")
    return np.diff(splits)


def places_in_rows(lengths: Value) -> tuple[Value, Value]:
    """The row and the column of each value, if rows of these lengths follow one another."""
    rows = np.repeat(np.arange(len(lengths), dtype=np.int64), lengths)
    return rows, np.arange(len(rows), dtype=np.int64) - splits_of(lengths)[rows]


def sparse_rows(values: Value, lengths: Value) -> tuple[Value, Value, Value]:
    """Rows of these lengths as a sparse matrix: its indices, values and shape."""
    shape = np.array([len(lengths), lengths.max(initial=0)], np.int64)
    return np.stack(places_in_rows(lengths), axis=1), values, shape
