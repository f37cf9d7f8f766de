"""Checking tensors of indices, and combining or sorting the rows that they point to."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import INDEX, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._numerics import MAX_TERMS_IN_ORDER, widened
from asyncgraph.shapes import Dim, Shape, compatible, element_count, format_shape
from asyncgraph.values import Value

ANY_INDEX = only(dtypes.int16) | INDEX

COMBINING_COST = 5
SORTING_COST = 30

_ELEMENTS_AT_ONCE = 1 << 18  # Each takes a position of 8 bytes while it is combined.


def common_count(**counts: Dim) -> Dim:
    """For a rule: the number of entries of arguments that must have equally many."""
    known = {name: count for name, count in counts.items() if count is not None}
    if len(set(known.values())) > 1:
        listed = " and ".join(f"{count} in {name!r}" for name, count in known.items())
        raise InvalidArgumentError(f"needs equally many entries, not {listed}")
    return next(iter(known.values()), None)


def require_weight_for_each(values: TensorSpec, weights: TensorSpec) -> None:
    """For a rule: `weights` has the shape of `values`, or else no elements."""
    if element_count(weights.shape) and not compatible(values.shape, weights.shape):
        raise InvalidArgumentError(
            f"needs no weights, or weights of shape {format_shape(values.shape)}, "
            f"not {format_shape(weights.shape)}"
        )


def labelled_shape(data: TensorSpec, labels: TensorSpec, name: str) -> Shape:
    """For a rule: the shape of the slices of `data`, for each of which `labels` has a number."""
    if data.shape is None or labels.shape is None:
        return None
    rank = len(labels.shape)
    if not compatible(data.shape[:rank], labels.shape):
        raise InvalidArgumentError(
            f"needs data whose shape starts with that of {name!r}, {format_shape(labels.shape)}, "
            f"not {format_shape(data.shape)}"
        )
    return data.shape[rank:]


def labelled_rows(data: Value, labels: Value) -> Value:
    """`data` with a row for each of `labels`."""
    return data.reshape(labels.size, *data.shape[labels.ndim :])


def require_in_range(indices: Value, size: int) -> None:
    if not indices.size:
        return
    if indices.ndim:
        # Negative indices turn into the largest of all, so one pass checks both ends.
        indices = indices.ravel()[indices.astype(np.uint64).argmax()]
    if not 0 <= indices < size:
        raise InvalidArgumentError(f"has no index {indices} in an axis of size {size}")


def are_inside(points: Value, sizes: Sequence[int]) -> Value:
    """For each row of coordinates, whether a tensor of these sizes has that place."""
    return ((points >= 0) & (points < np.array(sizes, np.int64))).all(1)


def require_inside(points: Value, sizes: Sequence[int]) -> None:
    # Column by column, as NumPy is slow to reduce along a short axis.
    for column, size in zip(points.T, sizes, strict=True):
        require_in_range(column, size)


def flat_positions(points: Value, sizes: Sequence[int]) -> Value:
    """For each row of coordinates, which must be inside, how many places come before it."""
    require_inside(points, sizes)
    positions = np.zeros(len(points), np.int64)
    for column, size in zip(points.T, sizes, strict=True):
        positions *= size
        positions += column
    return positions


def combine_rows(ufunc: np.ufunc, start: Value, rows: Value, updates: Value) -> Value:
    """`start` with each of `updates` combined into its row, in order. Rows may repeat.

    `start` is a new array in C order, and is used up. The caller has checked `rows`.
    """
    if not updates.size:
        return start
    result = start
    if start.dtype.kind not in "iu":
        result, updates = widened(start), widened(updates)
    # `ufunc.at` is many times quicker on a vector than on the rows of a matrix.
    flat, width = result.reshape(-1), math.prod(start.shape[1:])
    if width == 1:
        ufunc.at(flat, rows, updates.reshape(-1))
    else:
        columns, step = np.arange(width), max(_ELEMENTS_AT_ONCE // width, 1)
        for first in range(0, len(rows), step):
            positions = rows[first : first + step, None] * np.int64(width) + columns
            ufunc.at(flat, positions.reshape(-1), updates[first : first + step].reshape(-1))
    return result.astype(start.dtype, copy=False)


def reduce_groups(ufunc: np.ufunc, data: Value, groups: Value, count: int) -> Value:
    """For each of `count` groups, its rows of `data` reduced to one.

    A group with no rows gets the identity of `ufunc`, or 0 if it has none.
    """
    if ufunc is np.add and data.dtype.char in "fF" and _has_long_group(groups):
        precise = data.astype(np.result_type(data, np.float64))
        return reduce_groups(ufunc, precise, groups, count).astype(data.dtype)
    start = np.full((count, *data.shape[1:]), ufunc.identity or 0, data.dtype)
    if ufunc.identity is None:  # The least or greatest may start from any member of the group.
        start[groups] = data
    return combine_rows(ufunc, start, groups, data)


def _has_long_group(groups: Value) -> bool:
    """Whether one has so many rows that their running total would drift in float32."""
    return len(groups) > MAX_TERMS_IN_ORDER and np.bincount(groups).max() > MAX_TERMS_IN_ORDER


def partitioned(data: Value, parts: Value, count: int) -> list[Value]:
    """For each of `count` parts, its rows of `data` in their order."""
    require_in_range(parts, count)
    ends = np.bincount(parts, minlength=count).cumsum()
    return np.split(data[parts.argsort(kind="stable")], ends[:-1])


def counts_before(rows: Value, values: Value, comes_before: Callable[[Value], Value]) -> Value:
    """How many elements of its sorted row come before each of a matrix of values.

    This is a binary search of all rows at once, where `np.searchsorted` takes only one.
    """
    length = rows.shape[1]
    counts = np.zeros(values.shape, np.int64)
    if counts.size:
        row = np.arange(len(rows))[:, None]
        for bit in reversed(range(length.bit_length())):
            tried = np.minimum(counts + (1 << bit), length)
            counts = np.where(comes_before(rows[row, tried - 1]), tried, counts)
    return counts
