"""The greatest or least elements along the last axis. A NaN ranks above every number."""

import functools
import math

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import FLOAT, INDEX32, REAL
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import along_first_axis, over_last_axes
from asyncgraph.ops._define import op
from asyncgraph.ops._indices import ANY_INDEX, SORTING_COST, common_count
from asyncgraph.ops._numerics import widened
from asyncgraph.ops._rules import (
    host_size,
    normalized_axis,
    with_rank,
    with_rank_at_least,
    with_size,
)
from asyncgraph.shapes import Dim, Shape
from asyncgraph.values import Value

_ANY_INDEX32 = ANY_INDEX.defaulting_to(dtypes.int32)
_MIN_SIZE_TO_SIFT = 512  # Fewer elements are sorted before sifting has got started.


def _sortable(x: Value) -> Value:
    """NumPy is slow to sort 16-bit floats, and misplaces the NaNs of bfloat16."""
    return x if x.dtype.kind in "iu" else widened(x)


def _descending_order(rows: Value) -> Value:
    """Of equal elements the first comes first. Negating them would fail for integers."""
    return rows.shape[1] - 1 - rows[:, ::-1].argsort(kind="stable")[:, ::-1]


def _top_columns(rows: Value, k: int) -> Value:
    count, length = rows.shape
    if k == 1:
        return rows.argmax(1, keepdims=True)
    if rows.size >= _MIN_SIZE_TO_SIFT and 2 * k <= length:
        lowest_kept = np.partition(rows, length - k)[:, length - k, None]
        (sifted,) = np.nonzero(~(rows < lowest_kept).reshape(-1))
        if len(sifted) == count * k:  # There are more if elements tie for the last place.
            columns = sifted.reshape(count, k) % length
            order = _descending_order(np.take_along_axis(rows, columns, 1))
            return np.take_along_axis(columns, order, 1)
    return _descending_order(rows)[:, :k]


def _top(input: Value, k: int, index_type: DType) -> tuple[Value, Value]:
    shape = (*input.shape[:-1], k)
    if 0 in shape:
        return np.empty(shape, input.dtype), np.empty(shape, index_type.dtype)
    rows = input.reshape(math.prod(shape[:-1]), -1)
    columns = _top_columns(_sortable(rows), k)
    values = rows[np.arange(len(rows))[:, None], columns]
    return values.reshape(shape), columns.astype(index_type.dtype).reshape(shape)


def _top_shape(input: TensorSpec, *, k: Dim) -> Shape:
    shape = with_rank_at_least(input, 1, "input")
    if k is not None and k < 0:
        raise InvalidArgumentError(f"needs 'k' of 0 or more, not {k}")
    if shape is None:
        return None
    if k is not None and shape[-1] is not None and k > shape[-1]:
        raise InvalidArgumentError(f"cannot take the top {k} of {shape[-1]} elements")
    return (*shape[:-1], k)


def _top_k_shape(input: TensorSpec, k: TensorSpec) -> Shape:
    return _top_shape(input, k=host_size(k, "k"))


_top_k_op = functools.partial(op, T=REAL, cost=SORTING_COST, batch=over_last_axes(1))


@_top_k_op(
    "TopKV2",
    "input: T, host k: Tk -> values: T, indices: index_type",
    Tk=_ANY_INDEX32,
    index_type=_ANY_INDEX32,
    shape=_top_k_shape,
    temporaries=2,
)
def top_k(input: Value, k: int, *, index_type: DType, sorted: bool = True) -> tuple[Value, Value]:
    """The `k` greatest elements of each row, greatest first, and their positions."""
    return _top(input, k, index_type)


@_top_k_op("TopK", "input: T -> values: T, indices: int32", shape=_top_shape)
def _top_fixed_k(input: Value, *, k: int, sorted: bool = True) -> tuple[Value, Value]:
    return _top(input, k, dtypes.int32)


def _approx_shape(input: TensorSpec, *, k: int, reduction_dimension: int) -> Shape:
    if input.shape is None:
        return None
    shape, axis = input.shape, normalized_axis(reduction_dimension, len(input.shape))
    _top_shape(TensorSpec(None, (shape[axis],)), k=k)
    return with_size(shape, axis, k)


@op(
    "ApproxTopK",
    "input: T -> values: T, indices: int32",
    T=FLOAT,
    shape=_approx_shape,
    cost=SORTING_COST,
)
def _approx_top_k(
    input: Value,
    *,
    k: int,
    reduction_dimension: int = -1,
    recall_target: float = 0.95,
    is_max_k: bool = True,
    reduction_input_size_override: int = -1,
    aggregate_to_topk: bool = True,
) -> tuple[Value, Value]:
    """`top_k` along any axis, or the least `k`. It is exact, whatever recall is asked for."""
    rows = np.moveaxis(input, reduction_dimension, -1)
    values, indices = _top(rows if is_max_k else -rows, k, dtypes.int32)
    return (
        np.moveaxis(values if is_max_k else -values, -1, reduction_dimension),
        np.moveaxis(indices, -1, reduction_dimension),
    )


def _nth_shape(input: TensorSpec, n: TensorSpec) -> Shape:
    shape, place = with_rank_at_least(input, 1, "input"), host_size(n, "n")
    if shape is None:
        return None
    if place is not None and shape[-1] is not None and place >= shape[-1]:
        raise InvalidArgumentError(f"has no element {place} in rows of {shape[-1]}")
    return shape[:-1]


@_top_k_op("NthElement", "input: T, host n: int32 -> values: T", shape=_nth_shape, cost=10)
def nth_element(input: Value, n: int, *, reverse: bool = False) -> Value:
    """What would be element `n` of each row if it were sorted; with `reverse`, from the end."""
    place = input.shape[-1] - 1 - n if reverse else n
    return np.partition(_sortable(input), place)[..., place].astype(input.dtype)


def _targets_shape(predictions: TensorSpec, targets: TensorSpec) -> Shape:
    rows, _ = with_rank(predictions, 2, "predictions")
    return (common_count(predictions=rows, targets=with_rank(targets, 1, "targets")[0]),)


def _in_top_k_shape(predictions: TensorSpec, targets: TensorSpec, k: TensorSpec) -> Shape:
    with_rank(k, 0, "k")
    return _targets_shape(predictions, targets)


def _are_in_top(predictions: Value, targets: Value, k: Value) -> Value:
    is_class = (targets >= 0) & (targets < predictions.shape[1])
    if not is_class.any():
        return is_class
    scores = predictions[np.arange(len(targets)), targets * is_class]
    better = np.count_nonzero(predictions > scores[:, None], 1)
    return is_class & np.isfinite(predictions).all(1) & (better < k)


_in_top_k_op = functools.partial(op, T=INDEX32, cost=2, batch=along_first_axis(2))


@_in_top_k_op(
    "InTopKV2", "predictions: float32, targets: T, k: T -> precision: bool", shape=_in_top_k_shape
)
def in_top_k(predictions: Value, targets: Value, k: Value) -> Value:
    """For each row, whether all its scores are finite and fewer than `k` beat its target's."""
    return _are_in_top(predictions, targets, k)


@_in_top_k_op("InTopK", "predictions: float32, targets: T -> precision: bool", shape=_targets_shape)
def _in_top_fixed_k(predictions: Value, targets: Value, *, k: int) -> Value:
    return _are_in_top(predictions, targets, k)
