"""Products of matrices, and of batches of them, and the cross product of vectors."""

import functools

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import FailedPreconditionError, InvalidArgumentError
from asyncgraph.graph.batch_facts import BatchFact
from asyncgraph.graph.registry import Memory, Trait
from asyncgraph.graph.signature import COMPLEX, FLOAT, NUMBER, REAL, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import Outputs, follow, rank_of
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import widened
from asyncgraph.ops._rules import with_rank, with_rank_at_least
from asyncgraph.ops.math._matrices import adjoint_of, multiplied, product_cost
from asyncgraph.shapes import Dims, Shape, broadcast_shapes, element_count, merge_shapes
from asyncgraph.values import Value

_TYPES = FLOAT | COMPLEX | only(dtypes.int32, dtypes.int64)
_BLAS_DTYPES = (dtypes.float32, dtypes.float64, dtypes.complex64, dtypes.complex128)

_MAX_DOT_ROWS = 8


def _product_dims(a: Dims, b: Dims, transpose_a: bool, transpose_b: bool) -> Dims:
    rows, inner_a = a[::-1] if transpose_a else a
    inner_b, columns = b[::-1] if transpose_b else b
    if inner_a is not None and inner_b is not None and inner_a != inner_b:
        raise InvalidArgumentError(f"cannot multiply {inner_a} columns by {inner_b} rows")
    return rows, columns


def _product_cost(a: TensorSpec, b: TensorSpec, product: TensorSpec, transpose_a: bool) -> float:
    assert a.shape is not None
    assert product.shape is not None
    inner = a.shape[-2 if transpose_a else -1] or 0
    multiply_adds = inner * (element_count(product.shape) or 0)
    elements = sum(element_count(spec.shape) or 0 for spec in (a, b, product))
    matrices = element_count(product.shape[:-2]) or 0
    return product_cost(product.dtype, multiply_adds, elements, matrices)


def _matmul_shape(a: TensorSpec, b: TensorSpec, *, transpose_a: bool, transpose_b: bool) -> Shape:
    return _product_dims(with_rank(a, 2, "a"), with_rank(b, 2, "b"), transpose_a, transpose_b)


def _matmul_cost(
    a: TensorSpec, b: TensorSpec, *, transpose_a: bool, outputs: list[TensorSpec]
) -> float:
    return _product_cost(a, b, outputs[0], transpose_a)


def _matmul_inline(
    a: TensorSpec, b: TensorSpec, *, transpose_a: bool, transpose_b: bool
) -> str | None:
    a_dims, b_dims = with_rank(a, 2, "a"), with_rank(b, 2, "b")
    rows, inner = a_dims[::-1] if transpose_a else a_dims
    inner = inner or b_dims[1 if transpose_b else 0]
    # `dot` has half the overhead of `@`, but it scales by a 1x1 matrix, making 0 of 0 * inf.
    if a.dtype not in _BLAS_DTYPES or inner in (None, 1):
        return None
    left = "{a}.T" if transpose_a else "{a}"
    right = "{b}.T" if transpose_b else "{b}"
    # And it clears its result with the interpreter's lock held, which for many rows takes long.
    if rows is None:
        return f"{left}.dot({right}) if len({left}) <= {_MAX_DOT_ROWS} else {left} @ {right}"
    return f"{left}.dot({right})" if rows <= _MAX_DOT_ROWS else f"{left} @ {right}"


def _product_batch(
    a: BatchFact, b: BatchFact, is_a_transposed: bool, is_b_transposed: bool, shape: Shape
) -> BatchFact:
    rank = max(rank_of(a), rank_of(b))
    rows = (None, rank - 2) if is_a_transposed else (rank - 2, None)
    columns = (rank - 1, None) if is_b_transposed else (None, rank - 1)
    operands = (
        (x, [*range(rank - rank_of(x), rank - 2), *last]) for x, last in ((a, rows), (b, columns))
    )
    return follow(shape, *operands, broadcasts=True)


def _matmul_batch(
    a: BatchFact, b: BatchFact, *, transpose_a: bool, transpose_b: bool, outputs: Outputs
) -> BatchFact:
    return _product_batch(a, b, transpose_a, transpose_b, outputs[0].shape)


@op(
    "MatMul",
    "a: T, b: T -> product: T",
    T=_TYPES,
    shape=_matmul_shape,
    memory=Memory.NEW,
    cost=_matmul_cost,
    inline=_matmul_inline,
    batch=_matmul_batch,
    traits=Trait.NEVER_FAILS,
)
def matmul(a: Value, b: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    """The product of two matrices, either of which may be transposed first."""
    return multiplied(a.T if transpose_a else a, b.T if transpose_b else b)


def _batch_shape(x: TensorSpec, y: TensorSpec, *, adj_x: bool, adj_y: bool) -> Shape:
    x_dims, y_dims = with_rank_at_least(x, 2, "x"), with_rank_at_least(y, 2, "y")
    if x_dims is None or y_dims is None:
        return None
    batch = broadcast_shapes(x_dims[:-2], y_dims[:-2]) or ()
    return (*batch, *_product_dims(x_dims[-2:], y_dims[-2:], adj_x, adj_y))


def _equal_batch_shape(x: TensorSpec, y: TensorSpec, *, adj_x: bool, adj_y: bool) -> Shape:
    shape = _batch_shape(x, y, adj_x=adj_x, adj_y=adj_y)
    if x.shape is not None and y.shape is not None:
        merge_shapes(x.shape[:-2], y.shape[:-2])
    return shape


def _batch_cost(x: TensorSpec, y: TensorSpec, *, adj_x: bool, outputs: list[TensorSpec]) -> float:
    return _product_cost(x, y, outputs[0], adj_x)


def _batch_inline(x: TensorSpec, y: TensorSpec, *, adj_x: bool, adj_y: bool) -> str | None:
    is_outer_product = x.shape is not None and x.shape[-1:] == (1,)
    has_one_matrix = len(y.shape or ()) == 2
    if x.dtype not in _BLAS_DTYPES or adj_x or adj_y or is_outer_product or has_one_matrix:
        return None
    return "{x} @ {y}"


def _batch_matmul_batch(
    x: BatchFact, y: BatchFact, *, adj_x: bool, adj_y: bool, outputs: Outputs
) -> BatchFact:
    return _product_batch(x, y, adj_x, adj_y, outputs[0].shape)


_batched_op = functools.partial(
    op,
    signature="x: T, y: T -> output: T",
    memory=Memory.NEW,
    cost=_batch_cost,
    inline=_batch_inline,
    batch=_batch_matmul_batch,
    traits=Trait.NEVER_FAILS,
)


@_batched_op("BatchMatMulV2", T=_TYPES | only(dtypes.int16), shape=_batch_shape)
def batch_matmul(x: Value, y: Value, *, adj_x: bool = False, adj_y: bool = False) -> Value:
    """Matrix products over the last two axes; the rest broadcast. `adj` is conjugate transpose."""
    return multiplied(adjoint_of(x) if adj_x else x, adjoint_of(y) if adj_y else y)


@_batched_op("BatchMatMul", T=_TYPES, shape=_equal_batch_shape)
def _batch_matmul_v1(x: Value, y: Value, *, adj_x: bool = False, adj_y: bool = False) -> Value:
    return multiplied(adjoint_of(x) if adj_x else x, adjoint_of(y) if adj_y else y)


@op(
    "BatchMatMulV3",
    "x: Ta, y: Tb -> output: Tout",
    Ta=NUMBER,
    Tb=NUMBER,
    Tout=_TYPES | only(dtypes.int16),
    shape=_batch_shape,
    cost=_batch_cost,
    batch=_batch_matmul_batch,
)
def _batch_matmul_v3(
    x: Value, y: Value, *, Tout: DType, adj_x: bool = False, adj_y: bool = False
) -> Value:
    """`batch_matmul` of `x` and `y` as `Tout`, such as int32 for the products of 8-bit integers."""
    if Tout.kind != "complex" and "c" in (x.dtype.kind, y.dtype.kind):
        raise InvalidArgumentError(f"cannot give a product of complex numbers as {Tout}")
    # Sums of 8-bit products are exact in float64, for which there is BLAS.
    is_8_bit = x.itemsize == y.itemsize == 1 and Tout.kind == "int"
    x, y = (each.astype(np.float64 if is_8_bit else Tout.dtype, copy=False) for each in (x, y))
    product = multiplied(adjoint_of(x) if adj_x else x, adjoint_of(y) if adj_y else y)
    return product.astype(np.int64).astype(Tout.dtype) if is_8_bit else product


@op(
    "SparseMatMul",
    "a: Ta, b: Tb -> product: float32",
    Ta=only(dtypes.float32, dtypes.bfloat16),
    Tb=only(dtypes.float32, dtypes.bfloat16),
    shape=_matmul_shape,
    cost=_matmul_cost,
)
def _matmul_with_many_zeros(
    a: Value,
    b: Value,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
) -> Value:
    return multiplied(widened(a.T if transpose_a else a), widened(b.T if transpose_b else b))


def _cross_shape(a: TensorSpec, b: TensorSpec) -> Shape:
    shape = merge_shapes(with_rank_at_least(a, 1, "a"), with_rank_at_least(b, 1, "b"))
    if shape is not None and shape[-1] not in (3, None):
        raise FailedPreconditionError(f"needs vectors of 3 elements, not {shape[-1]}")
    return None if shape is None else (*shape[:-1], 3)


@op("Cross", "a: T, b: T -> product: T", T=REAL, shape=_cross_shape, cost=3)
def cross(a: Value, b: Value) -> Value:
    """The cross products of the vectors of 3 elements along the last axis."""
    return np.cross(a, b)
