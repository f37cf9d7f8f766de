"""Giving a tensor another dtype: by converting its values, or by reading its bytes anew."""

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType, as_dtype
from asyncgraph.errors import InvalidArgumentError, UnimplementedError
from asyncgraph.graph.batch_facts import BatchFact
from asyncgraph.graph.registry import Elements
from asyncgraph.graph.signature import BOOL, NUMBER
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import Outputs, elementwise, follow, in_place, rank_of
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import FRACTION_BITS
from asyncgraph.shapes import Shape, compatible, format_shape
from asyncgraph.values import Value


def _cast_shape(x: TensorSpec, *, DstT: DType) -> Shape:
    if x.dtype and x.dtype is not DstT and {x.dtype.kind, DstT.kind} & {"string", "handle"}:
        raise UnimplementedError(f"cannot convert {x.dtype} to {DstT}")
    return x.shape


def _cast_inline(x: TensorSpec, *, DstT: DType) -> str | None:
    return "{x}" if x.dtype is DstT else None


def _cast_batch(x: BatchFact, *, outputs: Outputs) -> BatchFact:
    """Sizes and positions stay what they are in any type that can hold them."""
    is_index = x.sizes is not None or x.positions is not None
    if outputs[0].dtype in (dtypes.int32, dtypes.int64) and (is_index or x.is_unknown):
        return x if is_index else BatchFact(x.dims, is_unknown=True)
    return elementwise(x, outputs=outputs)


@op(
    "Cast",
    "x: SrcT -> y: DstT",
    shape=_cast_shape,
    inline=_cast_inline,
    elements=Elements.MAPPED,
    batch=_cast_batch,
)
def cast(x: Value, *, DstT: DType, Truncate: bool = False) -> Value:
    """`x` as `DstT`. With `Truncate`, floats narrow by dropping bits instead of by rounding."""
    if Truncate:
        x = _without_excess_bits(x, DstT)
    if x.dtype.kind == "c" and DstT.kind != "complex":
        x = x.real
    return x.astype(DstT.dtype, copy=False)


def _without_excess_bits(x: Value, target: DType) -> Value:
    """`x` with zeros for the bits of its fraction that `target` has no room for."""
    source = as_dtype(x.dtype)
    if source not in FRACTION_BITS or target not in FRACTION_BITS:
        return x
    excess = FRACTION_BITS[source] - FRACTION_BITS[target]
    # TensorFlow truncates to bfloat16 from float32 alone, and rounds from the others.
    if excess <= 0 or (target is dtypes.bfloat16 and source is not dtypes.float32):
        return x
    parts = np.ravel(x).view(x.real.dtype)
    bits = parts.view(f"u{parts.itemsize}")
    truncated = (bits >> excess << excess).view(parts.dtype)
    # A NaN whose fraction was all dropped would become an infinity.
    return np.where(np.isnan(parts), parts, truncated).view(x.dtype).reshape(x.shape)[()]


def _bitcast_shape(input: TensorSpec, *, type: DType) -> Shape:
    if input.shape is None or input.dtype is None:
        return None
    old_size, new_size = input.dtype.dtype.itemsize, type.dtype.itemsize
    if old_size >= new_size:
        return input.shape if old_size == new_size else (*input.shape, old_size // new_size)
    parts = new_size // old_size
    if not compatible(input.shape[-1:], (parts,)):
        raise InvalidArgumentError(
            f"needs a last axis of size {parts} to make {type} of {input.dtype}, "
            f"not the shape {format_shape(input.shape)}"
        )
    return input.shape[:-1]


def _bitcast_batch(input: BatchFact, *, outputs: Outputs) -> BatchFact:
    shape = outputs[0].shape
    return follow(shape, in_place(input, range(len(shape or ()), rank_of(input))))


@op(
    "Bitcast",
    "input: T -> output: type",
    T=NUMBER | BOOL,
    type=NUMBER,
    shape=_bitcast_shape,
    batch=_bitcast_batch,
    cost=0.5,
)
def bitcast(input: Value, *, type: DType) -> Value:
    """The bytes of `input` as `type`. A narrower one adds a last axis, and a wider one takes it."""
    elements = np.ravel(input).view(type.dtype)
    if input.itemsize > elements.itemsize:
        return elements.reshape(*input.shape, input.itemsize // elements.itemsize)
    shape = input.shape if input.itemsize == elements.itemsize else input.shape[:-1]
    return elements.reshape(shape)[()]
