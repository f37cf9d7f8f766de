"""Reducing a tensor along some of its axes. An empty list of axes reduces nothing."""

import dataclasses
import functools
import math
from typing import Any, Literal, TypeAlias

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import (
    BatchFact,
    dims_of,
    holding_sizes,
    require_plain,
    require_shared,
)
from asyncgraph.graph.registry import Memory, Rule, Trait
from asyncgraph.graph.signature import BOOL, INDEX, INDEX32, INDEX64, NUMBER, REAL, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.symbolic_sizes import varying_symbols
from asyncgraph.ops._batch.axes import (
    Outputs,
    constant_axes,
    follow,
    rank_of,
    reducing,
    without_axes,
)
from asyncgraph.ops._batch.sizes import sizes_in, total_of
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import highest_finite, lowest_finite, narrowed, summed, widened
from asyncgraph.ops._rules import (
    host_value,
    normalized_axis,
    reduced_dims,
    with_rank,
    with_rank_at_least,
)
from asyncgraph.ops.math.arithmetic import truncated_quotient
from asyncgraph.shapes import Shape, element_count
from asyncgraph.values import Value

Axes: TypeAlias = int | list[int]

_LOGICAL = "input: bool, host reduction_indices: Tidx -> output: bool"

# NumPy takes about 0.3 ns per element along a long axis, and over 10 along one of size 2.
_COST = 2


def _as_tuple(axes: Axes) -> tuple[int, ...]:
    return (axes,) if isinstance(axes, int) else tuple(axes)


def _reduced_shape(
    input: TensorSpec, reduction_indices: TensorSpec, *, keep_dims: bool = False
) -> Shape:
    if reduction_indices.shape is not None and len(reduction_indices.shape) > 1:
        raise InvalidArgumentError(f"needs an axis or a vector of axes, not {reduction_indices}")
    if input.shape is None:
        return None
    rank = len(input.shape)
    given = host_value(reduction_indices)
    if given is None:
        if keep_dims:
            return tuple(1 if size == 1 else None for size in input.shape)
        count = element_count(reduction_indices.shape)
        return None if count is None or count > rank else (None,) * (rank - count)

    axes = [normalized_axis(axis, rank) for axis in _as_tuple(given)]
    if len(set(axes)) < len(axes):
        raise InvalidArgumentError(f"names an axis twice in {given}")
    return reduced_dims(input.shape, axes, keep_dims)


def _reduce(ufunc: np.ufunc, input: Value, axes: Axes, keep_dims: bool, **options: Any) -> Value:
    return ufunc.reduce(input, _as_tuple(axes), keepdims=keep_dims, **options)


def _float_sum(input: Value, axes: Axes, keep_dims: bool) -> Value:
    return summed(widened(input), _as_tuple(axes), keep_dims)


def _accumulate(ufunc: np.ufunc, input: Value, axes: Axes, keep_dims: bool) -> Value:
    if input.dtype.kind in "iu":  # Unless it is told the dtype, NumPy widens integers.
        return _reduce(ufunc, input, axes, keep_dims, dtype=input.dtype)
    if ufunc is np.add:
        return narrowed(_float_sum(input, axes, keep_dims), input)
    return narrowed(_reduce(ufunc, widened(input), axes, keep_dims), input)


def _sum_batch(
    input: BatchFact, axes: BatchFact, *, keep_dims: bool, outputs: Outputs
) -> BatchFact:
    if input.padding == 0:  # Zeros add nothing, as in an indicator column.
        dims, gone = dims_of(input), constant_axes(axes, rank_of(input))
        if all(axis in gone for axis in range(1, len(dims)) if varying_symbols(dims[axis])):
            input = BatchFact((dims[0], *(None if varying_symbols(n) else n for n in dims[1:])))
    return reducing(input, axes, keep_dims=keep_dims, outputs=outputs)


_numeric_op = functools.partial(
    op,
    signature="input: T, host reduction_indices: Tidx -> output: T",
    T=NUMBER,
    Tidx=INDEX32,
    shape=_reduced_shape,
    cost=_COST,
)


@_numeric_op("Sum", memory=Memory.NEW, batch=_sum_batch, traits=Trait.NEVER_FAILS)
def reduce_sum(input: Value, reduction_indices: Axes, *, keep_dims: bool = False) -> Value:
    """The sum along the given axes. Integers wrap around."""
    return _accumulate(np.add, input, reduction_indices, keep_dims)


def _prod_batch(
    input: BatchFact, axes: BatchFact, *, keep_dims: bool, outputs: Outputs
) -> BatchFact:
    if input.sizes is None or input.sizes.ndim != 1 or not constant_axes(axes, 1):
        return reducing(input, axes, keep_dims=keep_dims, outputs=outputs)
    size = total_of(sizes_in(input))
    return holding_sizes([size] if keep_dims else size)


@_numeric_op("Prod", batch=_prod_batch)
def reduce_prod(input: Value, reduction_indices: Axes, *, keep_dims: bool = False) -> Value:
    """The product along the given axes. Integers wrap around."""
    return _accumulate(np.multiply, input, reduction_indices, keep_dims)


@_numeric_op("Mean", memory=Memory.NEW, batch=reducing, traits=Trait.NEVER_FAILS)
def reduce_mean(input: Value, reduction_indices: Axes, *, keep_dims: bool = False) -> Value:
    """The mean along the given axes. Integers round towards zero."""
    kind = input.dtype.kind
    count = math.prod([input.shape[axis] for axis in _as_tuple(reduction_indices)])
    if kind in "iuc":
        count = max(count, 1)  # The mean of nothing is NaN for floats alone, and otherwise 0.
    if kind in "iu":
        total = _reduce(np.add, input, reduction_indices, keep_dims, dtype=f"{kind}8")
        return truncated_quotient(total, count).astype(input.dtype)
    return narrowed(_float_sum(input, reduction_indices, keep_dims) / count, input)


@_numeric_op("EuclideanNorm", batch=reducing)
def reduce_euclidean_norm(
    input: Value, reduction_indices: Axes, *, keep_dims: bool = False
) -> Value:
    """The square root of the sum of `abs(input) ** 2` along the given axes. Integers round down."""
    if input.dtype.kind in "iu":
        total = _accumulate(np.add, input * input, reduction_indices, keep_dims).astype(np.float64)
    else:
        x = widened(input)
        total = summed((x * x.conjugate()).real, _as_tuple(reduction_indices), keep_dims)
    return np.sqrt(total).astype(input.dtype, copy=False)


@functools.cache
def _bounds(dtype: np.dtype[Any]) -> tuple[Value, Value]:
    """The lowest and the highest value of a real dtype, infinities included."""
    if dtype.kind in "iu":
        return dtype.type(np.iinfo(dtype).min), dtype.type(np.iinfo(dtype).max)
    return dtype.type(-math.inf), dtype.type(math.inf)


def _extreme_batch(extreme: Literal["max", "min"]) -> Rule:
    def rule(input: BatchFact, axes: BatchFact, *, keep_dims: bool, outputs: Outputs) -> BatchFact:
        result = reducing(input, axes, keep_dims=keep_dims, outputs=outputs)
        is_of_rows = result.is_unknown and input.peculiarity is None
        return dataclasses.replace(result, extreme=extreme) if is_of_rows else result

    return rule


@_numeric_op(
    "Max", T=REAL, memory=Memory.NEW, batch=_extreme_batch("max"), traits=Trait.NEVER_FAILS
)
def reduce_max(input: Value, reduction_indices: Axes, *, keep_dims: bool = False) -> Value:
    """The greatest element along the given axes, or the dtype's lowest value if there is none."""
    lowest, _ = _bounds(input.dtype)
    return _reduce(np.maximum, input, reduction_indices, keep_dims, initial=lowest)


@_numeric_op(
    "Min", T=REAL, memory=Memory.NEW, batch=_extreme_batch("min"), traits=Trait.NEVER_FAILS
)
def reduce_min(input: Value, reduction_indices: Axes, *, keep_dims: bool = False) -> Value:
    """The least element along the given axes, or the dtype's highest value if there is none."""
    _, highest = _bounds(input.dtype)
    return _reduce(np.minimum, input, reduction_indices, keep_dims, initial=highest)


def _all_batch(
    input: BatchFact, axes: BatchFact, *, keep_dims: bool, outputs: Outputs
) -> BatchFact:
    if not input.is_conjunction:
        if input.axis not in constant_axes(axes, rank_of(input)):
            return reducing(input, axes, keep_dims=keep_dims, outputs=outputs)
        require_plain(input)
    require_shared(axes)
    return BatchFact(outputs[0].shape, is_conjunction=True)


@op("All", _LOGICAL, Tidx=INDEX32, shape=_reduced_shape, batch=_all_batch)
def reduce_all(input: Value, reduction_indices: Axes, *, keep_dims: bool = False) -> Value:
    """Whether every element along the given axes is true."""
    return _reduce(np.logical_and, input, reduction_indices, keep_dims)


@op("Any", _LOGICAL, Tidx=INDEX32, shape=_reduced_shape, batch=reducing)
def reduce_any(input: Value, reduction_indices: Axes, *, keep_dims: bool = False) -> Value:
    """Whether some element along the given axes is true."""
    return _reduce(np.logical_or, input, reduction_indices, keep_dims)


def _search_shape(input: TensorSpec, dimension: TensorSpec) -> Shape:
    with_rank(dimension, 0, "dimension")
    shape = with_rank_at_least(input, 1, "input")
    axis = host_value(dimension)
    if shape is not None and axis is not None and shape[normalized_axis(axis, len(shape))] == 0:
        raise InvalidArgumentError(f"cannot search axis {axis}, which is empty")
    return _reduced_shape(input, dimension)


def _arg_batch(input: BatchFact, dimension: BatchFact, *, outputs: Outputs) -> BatchFact:
    """Across the rows it is refused even if nothing uses it, as it fails on an empty axis."""
    return follow(outputs[0].shape, without_axes(input, constant_axes(dimension, rank_of(input))))


_search_op = functools.partial(
    op,
    signature="input: T, host dimension: Tidx -> output: output_type",
    T=REAL | BOOL,
    shape=_search_shape,
    cost=_COST,
    batch=_arg_batch,
)


@_search_op(
    "ArgMax",
    Tidx=(INDEX | only(dtypes.int16)).defaulting_to(dtypes.int32),
    output_type=(INDEX | only(dtypes.int16, dtypes.uint16)).defaulting_to(dtypes.int64),
)
def argmax(input: Value, dimension: int, *, output_type: DType) -> Value:
    """The position of the first greatest element along an axis. NaNs are passed over."""
    if input.dtype.kind not in "biu":
        input = np.fmax(input, lowest_finite(input.dtype))  # NumPy would stop at a NaN.
    return input.argmax(dimension).astype(output_type.dtype, copy=False)


@_search_op("ArgMin", Tidx=INDEX32, output_type=INDEX64)
def argmin(input: Value, dimension: int, *, output_type: DType) -> Value:
    """The position of the first least element along an axis. NaNs are passed over."""
    if input.dtype.kind not in "biu":
        input = np.fmin(input, highest_finite(input.dtype))  # NumPy would stop at a NaN.
    return input.argmin(dimension).astype(output_type.dtype, copy=False)
