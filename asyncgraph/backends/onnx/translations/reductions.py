"""Reducing and scanning along axes."""

import numpy as np

from asyncgraph import dtypes
from asyncgraph.backends.onnx.emitter import Emitter, Operand, Tensor, integers
from asyncgraph.backends.onnx.table import BOOL, FLOATS, NUMBERS, translates
from asyncgraph.dtypes import DType
from asyncgraph.graph.node import Node
from asyncgraph.shapes import element_count

_MAX_NARROW_TERMS = 1 << 14
_ONNX_OPS = {
    "Sum": "ReduceSum",
    "Prod": "ReduceProd",
    "Max": "ReduceMax",
    "Min": "ReduceMin",
    "Any": "ReduceMax",
    "All": "ReduceMin",
}


def _axes(x: Operand, axes: Operand) -> list[int]:
    return sorted(int(axis) % x.rank for axis in np.ravel(axes.known("axes")))


def _is_long(x: Operand, axes: list[int]) -> bool:
    """Whether a running sum in float32, which is what ONNX Runtime keeps, could drift."""
    count = element_count(tuple(x.shape[axis] for axis in axes))
    return x.dtype is dtypes.float32 and (count is None or count > _MAX_NARROW_TERMS)


def _summed(
    emit: Emitter, op: str, terms: Tensor, x: Operand, axes: list[int], keep_dims: bool
) -> Tensor:
    """`terms` have the dtype and the shape of `x`."""
    if not _is_long(x, axes):
        return _reduced(emit, op, terms, axes, keep_dims)
    wide = emit.cast(terms, dtypes.float64)
    return emit.cast(_reduced(emit, op, wide, axes, keep_dims), x.dtype)


def _reduced(emit: Emitter, op: str, x: Tensor, axes: list[int], keep_dims: bool) -> Tensor:
    return emit(op, x, integers(axes), keepdims=keep_dims) if axes else x


@translates("Sum", "Prod", dtypes=NUMBERS)
def _accumulate(x: Operand, axes: Operand, *, emit: Emitter, node: Node, keep_dims: bool) -> Tensor:
    op, along = _ONNX_OPS[node.op], _axes(x, axes)
    if x.dtype.kind == "int":  # ONNX Runtime goes through float64, and does not wrap around.
        bound = _reduced(emit, op, emit("Abs", emit.cast(x, dtypes.float64)), along, False)
        emit.require(emit("Less", bound, np.array(min(np.iinfo(x.dtype).max, 2**53), np.float64)))
    if node.op == "Sum":
        return _summed(emit, op, x, x, along, keep_dims)
    return _reduced(emit, op, x, along, keep_dims)


@translates("Mean", dtypes=FLOATS)
def _mean(x: Operand, axes: Operand, *, emit: Emitter, keep_dims: bool) -> Tensor:
    along = _axes(x, axes)
    is_of_planes = x.dtype is dtypes.float32 and x.rank == 4 and along in ([1, 2], [2, 3])
    if is_of_planes and not _is_long(x, along):
        # As a pool, it reads what a convolution gives without reordering it.
        layout = "NHWC" if along == [1, 2] else "NCHW"
        means = emit("GlobalAveragePool", emit.channels_first(x, layout))
        return emit.in_layout(means, layout) if keep_dims else emit("Flatten", means)
    return _summed(emit, "ReduceMean", x, x, along, keep_dims)


@translates("EuclideanNorm", dtypes=FLOATS)
def _norm(x: Operand, axes: Operand, *, emit: Emitter, keep_dims: bool) -> Tensor:
    return emit("Sqrt", _summed(emit, "ReduceSum", emit("Mul", x, x), x, _axes(x, axes), keep_dims))


@translates("Max", "Min", dtypes=NUMBERS)
@translates("Any", "All", dtypes=BOOL)
def _extreme(x: Operand, axes: Operand, *, emit: Emitter, node: Node, keep_dims: bool) -> Tensor:
    along = _axes(x, axes)
    if x.dtype.kind == "float":
        require_no_nan(emit, x, along)
    return _reduced(emit, _ONNX_OPS[node.op], x, along, keep_dims)


def require_no_nan(emit: Emitter, x: Operand, axes: list[int]) -> None:
    """Whether ONNX Runtime notices one depends on where it is."""
    total = _reduced(emit, "ReduceSum", x, axes, False)
    emit.require(emit("Equal", total, total))


@translates("ArgMax", "ArgMin", dtypes=NUMBERS)
def _search(x: Operand, axis: Operand, *, emit: Emitter, node: Node, output_type: DType) -> Tensor:
    (along,) = _axes(x, axis)
    candidates: Tensor = x
    if x.dtype.kind == "float":  # Neither NaN nor an infinity wins against the worst finite number.
        is_max, highest = node.op == "ArgMax", np.finfo(x.dtype).max
        worst = x.number(-highest if is_max else highest)
        candidates = emit("Where", emit("Greater" if is_max else "Less", x, worst), x, worst)
    return emit.cast(emit(node.op, candidates, axis=along, keepdims=0), output_type)


@translates("Cumsum", dtypes=NUMBERS)
def _cumsum(x: Operand, axis: Operand, *, emit: Emitter, exclusive: bool, reverse: bool) -> Tensor:
    return emit("CumSum", x, emit.indices(axis), exclusive=exclusive, reverse=reverse)
