"""Reading and replacing the slices of a tensor that a list of coordinates points to.

The last axis of `indices` holds the coordinates, along as many leading axes as it has entries.
"""

import functools
import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import BatchFact, UnprovedError, dims_of, require_plain
from asyncgraph.graph.signature import BOOL, INDEX, NUMBER, REAL, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import Outputs, follow, in_place, rank_of
from asyncgraph.ops._batch.positions import as_numbers, require_positions, row_count
from asyncgraph.ops._define import moving_op, op
from asyncgraph.ops._handles import DATA, zeros
from asyncgraph.ops._indices import (
    ANY_INDEX,
    COMBINING_COST,
    are_inside,
    combine_rows,
    flat_positions,
    labelled_shape,
    require_in_range,
    require_inside,
)
from asyncgraph.ops._rules import shape_from_sizes, with_rank, with_rank_at_least
from asyncgraph.ops.array.gathering import gather_cost
from asyncgraph.shapes import Shape, compatible, format_shape, merge_shapes
from asyncgraph.values import Value

Policy: TypeAlias = Literal["", "DEFAULT", "ERROR", "IGNORE"]

_SCATTER = "tensor: T, indices: Tindices, updates: T -> output: T"
_INPLACE = "x: T, i: int32, v: T -> y: T"


def slices_shape(shape: Shape, indices: TensorSpec) -> Shape:
    """The shape of all the slices that `indices` points to in a tensor of this `shape`."""
    dims = with_rank_at_least(indices, 1, "indices")
    if shape == ():
        raise InvalidArgumentError("cannot index a scalar")
    if shape is None or dims is None or dims[-1] is None:
        return None
    if dims[-1] > len(shape):
        raise InvalidArgumentError(f"has {dims[-1]} coordinates for a tensor of rank {len(shape)}")
    return (*dims[:-1], *shape[dims[-1] :])


def _points(indices: Value) -> Value:
    return indices.reshape(math.prod(indices.shape[:-1]), indices.shape[-1])


def _gather_nd_shape(params: TensorSpec, indices: TensorSpec) -> Shape:
    return slices_shape(params.shape, indices)


def _gather_nd_batch(params: BatchFact, indices: BatchFact, *, outputs: Outputs) -> BatchFact:
    *leading, depth = dims_of(indices)
    if not isinstance(depth, int) or not depth:
        raise UnprovedError("has indices of unknown length", is_final=False)
    if indices.positions is not None:
        require_positions(indices, row_count(params), is_column=True)
        require_plain(params)
        params, indices = BatchFact((None, *dims_of(params)[1:])), as_numbers(indices)
    rest = range(len(leading), len(leading) + rank_of(params) - depth)
    return follow(
        outputs[0].shape, in_place(indices, {len(leading)}), (params, [*[None] * depth, *rest])
    )


@moving_op(
    "GatherNd",
    "params: Tparams, indices: Tindices -> output: Tparams",
    Tindices=ANY_INDEX,
    shape=_gather_nd_shape,
    cost=gather_cost,
    batch=_gather_nd_batch,
)
def gather_nd(params: Value, indices: Value, *, bad_indices_policy: Policy = "") -> Value:
    """The slices of `params` at the coordinates in `indices`. With "IGNORE", bad ones give 0."""
    return gathered_slices(params, indices, bad_indices_policy)


def gathered_slices(params: Value, indices: Value, policy: Policy = "") -> Value:
    points, depth = _points(indices), indices.shape[-1]
    sizes, slice_shape = params.shape[:depth], params.shape[depth:]
    if not depth:
        picked = params[None].repeat(len(points), 0)
    elif policy == "IGNORE":
        is_inside = are_inside(points, sizes)
        picked = zeros((len(points), *slice_shape), params.dtype)
        picked[is_inside] = params[tuple(points[is_inside].T)]
    else:
        require_inside(points, sizes)
        picked = params[tuple(points.T)]
    return picked.reshape((*indices.shape[:-1], *slice_shape))


def _require_updates_fit(shape: Shape, indices: TensorSpec, updates: TensorSpec) -> None:
    wanted = slices_shape(shape, indices)
    if not compatible(with_rank_at_least(updates, 1, "updates"), wanted):
        raise InvalidArgumentError(
            f"needs 'updates' of shape {format_shape(wanted)}, not {format_shape(updates.shape)}"
        )


def placed_updates(
    shape: tuple[int, ...], indices: Value, updates: Value, policy: Policy
) -> tuple[Value, Value]:
    """The flat position of each slice of a tensor of this `shape` that changes, and its update."""
    points, depth = _points(indices), indices.shape[-1]
    updates = updates.reshape(len(points), *shape[depth:])
    if policy == "IGNORE":
        is_inside = are_inside(points, shape[:depth])
        points, updates = points[is_inside], updates[is_inside]
    return flat_positions(points, shape[:depth]), updates


def as_rows(value: Value, depth: int) -> Value:
    """`value` with its first `depth` axes as one."""
    return value.reshape(math.prod(value.shape[:depth]), *value.shape[depth:])


def _scattered(
    ufunc: np.ufunc | None, start: Value, indices: Value, updates: Value, policy: Policy
) -> Value:
    """`start`, a new array, with `updates` combined into it by `ufunc`, or else put in place."""
    positions, updates = placed_updates(start.shape, indices, updates, policy)
    rows = as_rows(start, indices.shape[-1])
    if ufunc is None:
        rows[positions] = updates
        return start
    return combine_rows(ufunc, rows, positions, updates).reshape(start.shape)


def _scatter_nd_shape(indices: TensorSpec, updates: TensorSpec, shape: TensorSpec) -> Shape:
    dims = shape_from_sizes(shape, "shape")
    _require_updates_fit(dims, indices, updates)
    return dims


@op(
    "ScatterNd",
    "indices: Tindices, updates: T, host shape: Tindices -> output: T",
    T=DATA,
    Tindices=ANY_INDEX,
    shape=_scatter_nd_shape,
    cost=COMBINING_COST,
)
def scatter_nd(
    indices: Value, updates: Value, shape: Sequence[int], *, bad_indices_policy: Policy = ""
) -> Value:
    """Zeros of this `shape`, with `updates` added at the coordinates in `indices`."""
    return _scattered(np.add, zeros(shape, updates.dtype), indices, updates, bad_indices_policy)


def _updated_shape(tensor: TensorSpec, indices: TensorSpec, updates: TensorSpec) -> Shape:
    _require_updates_fit(tensor.shape, indices, updates)
    return tensor.shape


@moving_op(
    "TensorScatterUpdate", _SCATTER, Tindices=ANY_INDEX | only(dtypes.uint16), shape=_updated_shape
)
def tensor_scatter_update(
    tensor: Value, indices: Value, updates: Value, *, bad_indices_policy: Policy = ""
) -> Value:
    """`tensor` with `updates` at the coordinates in `indices`. The last of repeats wins."""
    return _scattered(None, tensor.copy(), indices, updates, bad_indices_policy)


_combining_op = functools.partial(
    op, signature=_SCATTER, Tindices=INDEX, shape=_updated_shape, cost=COMBINING_COST
)


@_combining_op("TensorScatterAdd", T=NUMBER | BOOL)
def tensor_scatter_add(
    tensor: Value, indices: Value, updates: Value, *, bad_indices_policy: Policy = ""
) -> Value:
    """`tensor` with `updates` added at the coordinates in `indices`."""
    return _scattered(np.add, tensor.copy(), indices, updates, bad_indices_policy)


@_combining_op(
    "ScatterNdNonAliasingAdd",
    signature="input: T, indices: Tindices, updates: T -> output: T",
    T=NUMBER | BOOL,
)
def _scatter_nd_non_aliasing_add(
    input: Value, indices: Value, updates: Value, *, bad_indices_policy: Policy = ""
) -> Value:
    return _scattered(np.add, input.copy(), indices, updates, bad_indices_policy)


@_combining_op("TensorScatterSub", T=NUMBER)
def tensor_scatter_sub(
    tensor: Value, indices: Value, updates: Value, *, bad_indices_policy: Policy = ""
) -> Value:
    """`tensor` with `updates` subtracted at the coordinates in `indices`."""
    return _scattered(np.subtract, tensor.copy(), indices, updates, bad_indices_policy)


@_combining_op("TensorScatterMin", T=REAL | BOOL)
def tensor_scatter_min(
    tensor: Value, indices: Value, updates: Value, *, bad_indices_policy: Policy = ""
) -> Value:
    """`tensor` lowered to `updates` at the coordinates in `indices`, where those are less."""
    # A NaN in `tensor` stays, but one in `updates` is not less.
    if updates.dtype.kind not in "biu":
        updates = np.fmin(updates, updates.dtype.type(math.inf))
    return _scattered(np.minimum, tensor.copy(), indices, updates, bad_indices_policy)


@_combining_op("TensorScatterMax", T=REAL | BOOL)
def tensor_scatter_max(
    tensor: Value, indices: Value, updates: Value, *, bad_indices_policy: Policy = ""
) -> Value:
    """`tensor` raised to `updates` at the coordinates in `indices`, where those are greater."""
    if updates.dtype.kind not in "biu":
        updates = np.fmax(updates, updates.dtype.type(-math.inf))
    return _scattered(np.maximum, tensor.copy(), indices, updates, bad_indices_policy)


def _inplace_shape(x: TensorSpec, i: TensorSpec, v: TensorSpec) -> Shape:
    with_rank(i, 1, "i")
    shape, row = with_rank_at_least(x, 1, "x"), labelled_shape(v, i, "i")
    return merge_shapes(shape, None if row is None else (None, *row))


def _wrapped_rows(i: Value, x: Value) -> Value:
    """TensorFlow takes these indices modulo the number of rows."""
    rows = i % max(len(x), 1)
    require_in_range(rows, len(x))
    return rows


@moving_op("InplaceUpdate", _INPLACE, shape=_inplace_shape)
def _inplace_update(x: Value, i: Value, v: Value) -> Value:
    """`x` with `v` as its rows `i`. Despite the name, the result is a copy."""
    result = x.copy()
    result[_wrapped_rows(i, x)] = v
    return result


@op("InplaceAdd", _INPLACE, T=NUMBER, shape=_inplace_shape, cost=COMBINING_COST)
def _inplace_add(x: Value, i: Value, v: Value) -> Value:
    """`x` with `v` added to its rows `i`. Despite the name, the result is a copy."""
    return combine_rows(np.add, x.copy(), _wrapped_rows(i, x), v)


@op("InplaceSub", _INPLACE, T=NUMBER, shape=_inplace_shape, cost=COMBINING_COST)
def _inplace_sub(x: Value, i: Value, v: Value) -> Value:
    """`x` with `v` subtracted from its rows `i`. Despite the name, the result is a copy."""
    return combine_rows(np.subtract, x.copy(), _wrapped_rows(i, x), v)
