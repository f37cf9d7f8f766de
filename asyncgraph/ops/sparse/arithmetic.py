"""Arithmetic between a sparse tensor and a dense or another sparse one."""

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import INDEX, INDEX64, NUMBER, REAL
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import Decorator, op
from asyncgraph.ops._indices import (
    COMBINING_COST,
    SORTING_COST,
    combine_rows,
    common_count,
    flat_positions,
    require_inside,
)
from asyncgraph.ops._numerics import widened
from asyncgraph.ops._rules import shape_from_sizes, with_rank
from asyncgraph.ops.math.arithmetic import truncated_quotient
from asyncgraph.ops.sparse._sparse import (
    Sparse,
    SparseShapes,
    checked_shapes,
    checked_sizes,
    distinct_places,
    sizes_of,
)
from asyncgraph.shapes import Shape, broadcast_shapes, element_count, merge_shapes
from asyncgraph.values import Value

_PAIR = (
    "a_indices: int64, a_values: T, a_shape: int64, b_indices: int64, b_values: T, b_shape: int64"
)
_PRODUCTS_AT_ONCE = 1 << 20


def _union_shapes(*parts: TensorSpec) -> list[Shape]:
    rank = common_count(
        a_shape=checked_shapes(*parts[:3]).rank, b_shape=checked_shapes(*parts[3:]).rank
    )
    return SparseShapes(None, rank).shapes()[:2]


def _aligned(a: Sparse, b: Sparse) -> tuple[Value, Value, Value, Value]:
    """The places where either has an entry, the value of each there, and where both have one."""
    (a_indices, a_values, a_shape), (b_indices, b_values, b_shape) = a, b
    if sizes_of(a_shape) != sizes_of(b_shape):
        raise InvalidArgumentError(
            f"needs equal shapes, not {a_shape.tolist()} and {b_shape.tolist()}"
        )
    places, groups = distinct_places(np.concatenate([a_indices, b_indices]))
    x, y = np.zeros((2, len(places)), a_values.dtype)
    x[groups[: len(a_values)]], y[groups[len(a_values) :]] = a_values, b_values
    return places, x, y, np.bincount(groups) > 1


def _sum_shapes(*parts: TensorSpec) -> list[Shape]:
    *operands, thresh = parts
    with_rank(thresh, 0, "thresh")
    shapes = _union_shapes(*operands)
    return [*shapes, (shapes[0] or ())[1:]]


@op(
    "SparseAdd",
    f"{_PAIR}, thresh: Treal -> sum_indices: int64, sum_values: T, sum_shape: int64",
    T=NUMBER,
    Treal=REAL,
    shape=_sum_shapes,
    cost=SORTING_COST,
    sized_by_data=True,
)
def sparse_add(
    a_indices: Value,
    a_values: Value,
    a_shape: Value,
    b_indices: Value,
    b_values: Value,
    b_shape: Value,
    thresh: Value,
) -> tuple[Value, Value, Value]:
    """The sum of two sparse tensors, less pairs of entries that add up to under `thresh`."""
    places, x, y, is_shared = _aligned(
        (a_indices, a_values, a_shape), (b_indices, b_values, b_shape)
    )
    sums = x + y
    is_kept = ~is_shared | (abs(sums) >= thresh)
    return places[is_kept], sums[is_kept], a_shape


def _extremum_op(name: str) -> Decorator:
    return op(
        name,
        f"{_PAIR} -> output_indices: int64, output_values: T",
        T=REAL,
        shape=_union_shapes,
        cost=SORTING_COST,
        sized_by_data=True,
    )


def _extremum(ufunc: np.ufunc, a: Sparse, b: Sparse) -> tuple[Value, Value]:
    places, x, y, _ = _aligned(a, b)
    checked_sizes(places, a[2])
    return places, ufunc(x, y)


@_extremum_op("SparseSparseMaximum")
def sparse_sparse_maximum(
    a_indices: Value,
    a_values: Value,
    a_shape: Value,
    b_indices: Value,
    b_values: Value,
    b_shape: Value,
) -> tuple[Value, Value]:
    """The indices and values of the greater of two sparse tensors, where a missing entry is 0."""
    return _extremum(np.maximum, (a_indices, a_values, a_shape), (b_indices, b_values, b_shape))


@_extremum_op("SparseSparseMinimum")
def sparse_sparse_minimum(
    a_indices: Value,
    a_values: Value,
    a_shape: Value,
    b_indices: Value,
    b_values: Value,
    b_shape: Value,
) -> tuple[Value, Value]:
    """The indices and values of the lesser of two sparse tensors, where a missing entry is 0."""
    return _extremum(np.minimum, (a_indices, a_values, a_shape), (b_indices, b_values, b_shape))


def _dense_sum_shape(
    a_indices: TensorSpec, a_values: TensorSpec, a_shape: TensorSpec, b: TensorSpec
) -> Shape:
    checked_shapes(a_indices, a_values, a_shape)
    return merge_shapes(shape_from_sizes(a_shape, "a_shape"), b.shape)


@op(
    "SparseTensorDenseAdd",
    "a_indices: Tindices, a_values: T, host a_shape: Tindices, b: T -> output: T",
    T=NUMBER,
    Tindices=INDEX,
    shape=_dense_sum_shape,
    cost=2,
)
def sparse_tensor_dense_add(
    a_indices: Value, a_values: Value, a_shape: list[int], b: Value
) -> Value:
    """The dense sum of a sparse tensor and a dense one of the same shape."""
    positions = flat_positions(a_indices, a_shape)
    return combine_rows(np.add, b.flatten(), positions, a_values).reshape(a_shape)


def _product_shape(
    a_indices: TensorSpec,
    a_values: TensorSpec,
    a_shape: TensorSpec,
    b: TensorSpec,
    *,
    adjoint_a: bool,
    adjoint_b: bool,
) -> Shape:
    common_count(a_shape=checked_shapes(a_indices, a_values, a_shape).rank, matrix=2)
    a = shape_from_sizes(a_shape, "a_shape") or (None, None)
    rows, inner = a[::-1] if adjoint_a else a
    b_inner, columns = with_rank(b, 2, "b")[:: -1 if adjoint_b else 1]
    if None not in (inner, b_inner) and inner != b_inner:
        raise InvalidArgumentError(f"cannot multiply {inner} columns by {b_inner} rows")
    return (rows, columns)


def _product_cost(
    a_indices: TensorSpec, a_values: TensorSpec, *others: TensorSpec, outputs: list[TensorSpec]
) -> float:
    rows, columns = outputs[0].shape or ()
    entries = element_count(a_values.shape) or 0
    return (COMBINING_COST * entries + (rows or 0)) * (columns or 0)


@op(
    "SparseTensorDenseMatMul",
    "a_indices: Tindices, a_values: T, host a_shape: int64, b: T -> product: T",
    T=NUMBER,
    Tindices=INDEX64,
    shape=_product_shape,
    cost=_product_cost,
)
def sparse_tensor_dense_matmul(
    a_indices: Value,
    a_values: Value,
    a_shape: list[int],
    b: Value,
    *,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
) -> Value:
    """The dense product of a sparse matrix and a dense one."""
    require_inside(a_indices, a_shape)
    if adjoint_a:
        a_indices, a_values, a_shape = a_indices[:, ::-1], a_values.conj(), a_shape[::-1]
    if adjoint_b:
        b = b.T
    factors = a_values if b.dtype.kind in "iu" else widened(a_values)
    product = np.zeros((a_shape[0], b.shape[1]), factors.dtype)
    step = max(_PRODUCTS_AT_ONCE // max(b.shape[1], 1), 1)
    for first in range(0, len(factors), step):
        rows, inner = a_indices[first : first + step].T
        picked = b[inner].conj() if adjoint_b else b[inner]
        product = combine_rows(np.add, product, rows, factors[first : first + step, None] * picked)
    return product.astype(b.dtype, copy=False)


def _entries_shape(
    sp_indices: TensorSpec, sp_values: TensorSpec, sp_shape: TensorSpec, dense: TensorSpec
) -> Shape:
    return (checked_shapes(sp_indices, sp_values, sp_shape).entries,)


def _entries_cost(sp_indices: TensorSpec, *others: TensorSpec) -> float:
    return COMBINING_COST * (element_count(sp_indices.shape) or 0)


def _entrywise_op(name: str) -> Decorator:
    return op(
        name,
        "sp_indices: int64, sp_values: T, sp_shape: int64, dense: T -> output: T",
        T=NUMBER,
        shape=_entries_shape,
        cost=_entries_cost,
    )


def _at_entries(indices: Value, shape: Value, dense: Value) -> Value:
    """The elements of `dense`, broadcast to `shape`, where the sparse tensor has its entries."""
    sizes = tuple(checked_sizes(indices, shape))
    if broadcast_shapes(sizes, dense.shape) != sizes:
        raise InvalidArgumentError(f"cannot broadcast {list(dense.shape)} to {list(sizes)}")
    points = indices[:, len(sizes) - dense.ndim :] * (np.array(dense.shape) != 1)
    return dense[tuple(points.T)]


@_entrywise_op("SparseDenseCwiseAdd")
def sparse_dense_cwise_add(
    sp_indices: Value, sp_values: Value, sp_shape: Value, dense: Value
) -> Value:
    """The values of a sparse tensor, each plus the element of `dense` in its place."""
    return sp_values + _at_entries(sp_indices, sp_shape, dense)


@_entrywise_op("SparseDenseCwiseMul")
def sparse_dense_cwise_mul(
    sp_indices: Value, sp_values: Value, sp_shape: Value, dense: Value
) -> Value:
    """The values of a sparse tensor, each times the element of `dense` in its place."""
    return sp_values * _at_entries(sp_indices, sp_shape, dense)


@_entrywise_op("SparseDenseCwiseDiv")
def sparse_dense_cwise_div(
    sp_indices: Value, sp_values: Value, sp_shape: Value, dense: Value
) -> Value:
    """The values of a sparse tensor, each divided by the element of `dense` in its place."""
    if not dense.all():  # TensorFlow refuses even a float, and even where there is no entry.
        raise InvalidArgumentError("divides by zero")
    divisors = _at_entries(sp_indices, sp_shape, dense)
    if dense.dtype.kind not in "iu":
        return sp_values / divisors
    return truncated_quotient(sp_values, divisors)
