"""Products of matrices, and of batches of them."""

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import COMPLEX, FLOAT, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._half_precision import narrowed, widened
from asyncgraph.ops._rules import with_rank, with_rank_at_least
from asyncgraph.shapes import Dims, Shape, broadcast_shapes, element_count, merge_shapes
from asyncgraph.values import Value

__all__ = ["batch_matmul", "matmul"]

_BATCHED = "x: T, y: T -> output: T"
_TYPES = FLOAT | COMPLEX | only(dtypes.int32, dtypes.int64)
_BLAS_DTYPES = (dtypes.float32, dtypes.float64, dtypes.complex64, dtypes.complex128)

_NS_PER_MULTIPLY_ADD: dict[DType | None, float] = {
    dtypes.float32: 0.03,
    dtypes.float64: 0.06,
    dtypes.complex64: 0.12,
    dtypes.complex128: 0.24,
    # These run as float32. Only converting them deserves the factor of 20 that their costs get.
    dtypes.float16: 0.03 / 20,
    dtypes.bfloat16: 0.03 / 20,
}
_NS_PER_INTEGER_MULTIPLY_ADD = 1.0  # BLAS has no integer routines
_NS_PER_ELEMENT_MOVED = 0.2
_MAX_DOT_ROWS = 8
_NS_PER_MATRIX = 50  # each of a batch is a call of its own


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
    return (
        multiply_adds * _NS_PER_MULTIPLY_ADD.get(a.dtype, _NS_PER_INTEGER_MULTIPLY_ADD)
        + elements * _NS_PER_ELEMENT_MOVED
        + matrices * _NS_PER_MATRIX
    )


def _multiply(a: Value, b: Value) -> Value:
    if a.shape[-1] == 1:  # An outer product, for which `@` falls back on a slow loop.
        return a * b
    if a.dtype.kind == "i":
        return a @ b
    return narrowed(widened(a) @ widened(b), a)


def _matmul_shape(a: TensorSpec, b: TensorSpec, *, transpose_a: bool, transpose_b: bool) -> Shape:
    return _product_dims(with_rank(a, 2, "a"), with_rank(b, 2, "b"), transpose_a, transpose_b)


def _matmul_cost(
    a: TensorSpec, b: TensorSpec, *, transpose_a: bool, outputs: list[TensorSpec]
) -> float:
    return _product_cost(a, b, outputs[0], transpose_a)


def _matmul_inline(
    a: TensorSpec, b: TensorSpec, *, transpose_a: bool, transpose_b: bool
) -> str | None:
    inner = (
        with_rank(a, 2, "a")[0 if transpose_a else 1]
        or with_rank(b, 2, "b")[1 if transpose_b else 0]
    )
    # `dot` has half the overhead of `@`, but it scales by a 1x1 matrix, making 0 of 0 * inf.
    if a.dtype not in _BLAS_DTYPES or inner in (None, 1):
        return None
    left = "{a}.T" if transpose_a else "{a}"
    right = "{b}.T" if transpose_b else "{b}"
    # And it clears its result with the interpreter's lock held, which for many rows takes long.
    rows = with_rank(a, 2, "a")[1 if transpose_a else 0]
    if rows is None:
        return f"{left}.dot({right}) if len({left}) <= {_MAX_DOT_ROWS} else {left} @ {right}"
    return f"{left}.dot({right})" if rows <= _MAX_DOT_ROWS else f"{left} @ {right}"


@op(
    "MatMul",
    "a: T, b: T -> product: T",
    T=_TYPES,
    shape=_matmul_shape,
    cost=_matmul_cost,
    inline=_matmul_inline,
)
def matmul(a: Value, b: Value, *, transpose_a: bool = False, transpose_b: bool = False) -> Value:
    """The product of two matrices, either of which may be transposed first."""
    return _multiply(a.T if transpose_a else a, b.T if transpose_b else b)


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
    if x.dtype not in _BLAS_DTYPES or adj_x or adj_y or is_outer_product:
        return None
    return "{x} @ {y}"


def _adjoint(matrices: Value) -> Value:
    return matrices.mT.conj() if matrices.dtype.kind == "c" else matrices.mT


@op(
    "BatchMatMulV2",
    _BATCHED,
    T=_TYPES | only(dtypes.int16),
    shape=_batch_shape,
    cost=_batch_cost,
    inline=_batch_inline,
)
def batch_matmul(x: Value, y: Value, *, adj_x: bool = False, adj_y: bool = False) -> Value:
    """Matrix products over the last two axes; the rest broadcast. `adj` is conjugate transpose."""
    return _multiply(_adjoint(x) if adj_x else x, _adjoint(y) if adj_y else y)


@op(
    "BatchMatMul",
    _BATCHED,
    T=_TYPES,
    shape=_equal_batch_shape,
    cost=_batch_cost,
    inline=_batch_inline,
)
def _batch_matmul_v1(x: Value, y: Value, *, adj_x: bool = False, adj_y: bool = False) -> Value:
    return _multiply(_adjoint(x) if adj_x else x, _adjoint(y) if adj_y else y)
