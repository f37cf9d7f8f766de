"""A ragged tensor is its values and, for each ragged axis, the `splits` at which its rows start."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._memory_claims import claim_bytes
from asyncgraph.ops._rules import with_rank
from asyncgraph.shapes import Dim
from asyncgraph.values import Value

_MAX_ITEMS = 2**62  # far enough below the end of int64 to allow for rounding
_BYTES_PER_ITEM = 32  # for its value, and the indices that it is made from


def row_count(splits: TensorSpec) -> Dim:
    (length,) = with_rank(splits, 1, "splits")
    if length == 0:
        raise InvalidArgumentError("needs row splits that start with 0, not empty ones")
    return None if length is None else length - 1


def row_lengths(splits: Value, total: int) -> Value:
    """The lengths of the rows into which `splits` must cut all of `total` items."""
    if not len(splits) or splits[0] != 0 or splits[-1] != total or (splits[1:] < splits[:-1]).any():
        raise InvalidArgumentError(f"needs row splits that rise from 0 to {total}, not {splits}")
    return (splits[1:] - splits[:-1]).astype(np.int64, copy=False)


def nested_row_lengths(nested_splits: Sequence[Value], values: Value) -> list[Value]:
    """`row_lengths` for each ragged axis, outermost first."""
    totals = [*(len(splits) - 1 for splits in nested_splits[1:]), len(values)]
    return list(map(row_lengths, nested_splits, totals))


def splits_of(lengths: Any, dtype: Any = np.int64) -> Value:
    """Where each row starts, and then where the last one ends."""
    splits = np.zeros(len(lengths) + 1, dtype)
    np.add.accumulate(lengths, dtype=dtype, out=splits[1:])
    return splits


def checked_splits_of(lengths: Value, dtype: np.dtype[Any]) -> Value:
    """`splits_of`, for lengths that may add up to more than `dtype` holds."""
    total = lengths.sum(dtype=np.float64)  # which cannot wrap around
    if not total <= min(np.iinfo(dtype).max, _MAX_ITEMS):
        raise InvalidArgumentError(f"cannot count {total:.0f} items in row splits of {dtype}")
    claim_bytes(int(total) * _BYTES_PER_ITEM)
    return splits_of(lengths.astype(np.int64, copy=False), dtype)


def row_ids(lengths: Value) -> Value:
    """For each item of rows of these lengths, which row it is in."""
    return np.arange(len(lengths), dtype=np.int64).repeat(lengths)


def columns(lengths: Value) -> Value:
    """For each item of rows of these lengths, its position in its row."""
    starts = (lengths.cumsum() - lengths).repeat(lengths)
    return np.arange(len(starts)) - starts


def places_in_rows(lengths: Value) -> tuple[Value, Value]:
    return row_ids(lengths), columns(lengths)
