"""Floats to the quantised dtypes, and back.

The steps are in TensorFlow's order, because a difference in the last bit can pick another level.
"""

from typing import Literal, TypeAlias

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError, UnimplementedError
from asyncgraph.graph.signature import only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._handles import QUANTIZED
from asyncgraph.ops._numerics import rounded_away
from asyncgraph.ops._rules import with_rank_at_least, with_shape
from asyncgraph.shapes import Dims, Shape, element_count
from asyncgraph.values import Value

_Mode: TypeAlias = Literal["MIN_COMBINED", "MIN_FIRST", "SCALED"]

_RANGE = "min_range: float32, max_range: float32"


def _range_shape(
    input: TensorSpec, low: TensorSpec, high: TensorSpec, mode: str, axis: int
) -> Dims:
    if axis < -1:
        raise InvalidArgumentError(f"needs an axis of -1 or more, not {axis}")
    if axis == -1:
        if {element_count(low.shape), element_count(high.shape)} - {None, 1}:
            raise InvalidArgumentError("needs one 'min_range' and one 'max_range', or an axis")
        return ()
    if mode == "MIN_FIRST":
        raise UnimplementedError("cannot have an axis in the mode MIN_FIRST")
    shape = with_rank_at_least(input, axis + 1, "input")
    each = (None if shape is None else shape[axis],)
    return with_shape(high, with_shape(low, each, "min_range"), "max_range")


def _along(bound: Value, input: Value, axis: int) -> Value:
    return bound.reshape(()) if axis == -1 else bound.reshape(-1, *(1,) * (input.ndim - 1 - axis))


def _quantized_shapes(
    input: TensorSpec,
    min_range: TensorSpec,
    max_range: TensorSpec,
    *,
    mode: str,
    round_mode: str,
    axis: int,
) -> list[Shape]:
    if round_mode == "HALF_TO_EVEN" and mode != "SCALED":
        raise InvalidArgumentError("can round halves to even only in the mode SCALED")
    each = _range_shape(input, min_range, max_range, mode, axis)
    return [input.shape, each, each]


@op(
    "QuantizeV2",
    f"input: float32, {_RANGE} -> output: T, output_min: float32, output_max: float32",
    T=QUANTIZED,
    shape=_quantized_shapes,
    cost=3,
)
def quantize(
    input: Value,
    min_range: Value,
    max_range: Value,
    *,
    T: DType,
    mode: _Mode = "MIN_COMBINED",
    round_mode: Literal["HALF_AWAY_FROM_ZERO", "HALF_TO_EVEN"] = "HALF_AWAY_FROM_ZERO",
    narrow_range: bool = False,
    axis: int = -1,
    ensure_minimum_range: float = 0.01,
) -> list[Value]:
    """The nearest of the levels of `T`, and the range that they span, which includes 0."""
    if (max_range < min_range).any():
        raise InvalidArgumentError("needs a 'min_range' that is not above 'max_range'")
    low, high = _along(min_range, input, axis), _along(max_range, input, axis)
    least_width = np.maximum(1, np.maximum(abs(low), abs(high))) * ensure_minimum_range
    low = np.minimum(low, 0)
    high = np.maximum(0, np.maximum(high, low + least_width))
    integer = T.dtype[0]
    first, last = int(np.iinfo(integer).min), int(np.iinfo(integer).max)
    scale = ((last - first) / (high - low).astype(np.float64)).astype(np.float32)
    if mode == "SCALED":
        start, unbounded = first + narrow_range, np.finfo(np.float32).max
        scale = np.minimum(
            np.where(start * low > 0, start / low, unbounded),
            np.where(high > 0, last / high, unbounded),
        )
        low, high = start / scale, last / scale
        scaled = np.clip(input, low, high) * scale
        levels = np.rint(scaled) if round_mode == "HALF_TO_EVEN" else rounded_away(scaled)
    elif mode == "MIN_FIRST":
        levels = rounded_away(np.nan_to_num(input * scale)) - (rounded_away(low * scale) - first)
    else:
        scaled = (np.clip(input, low, high) - low) * scale
        levels = rounded_away(scaled + first) if first else np.floor(scaled + 0.5)
    output = np.asarray(np.clip(levels.astype(np.float64), first, last).astype(integer))
    each = () if axis == -1 else (-1,)
    return [output.view(T.dtype)[()], low.reshape(each)[()], high.reshape(each)[()]]


def _dequantized_shape(
    input: TensorSpec, min_range: TensorSpec, max_range: TensorSpec, *, mode: str, axis: int
) -> Shape:
    _range_shape(input, min_range, max_range, mode, axis)
    return input.shape


@op(
    "Dequantize",
    f"input: T, {_RANGE} -> output: dtype",
    T=QUANTIZED,
    dtype=only(dtypes.float32, dtypes.bfloat16).defaulting_to(dtypes.float32),
    shape=_dequantized_shape,
)
def dequantize(
    input: Value,
    min_range: Value,
    max_range: Value,
    *,
    dtype: DType,
    mode: _Mode = "MIN_COMBINED",
    narrow_range: bool = False,
    axis: int = -1,
) -> Value:
    """Undo `quantize`, given the range that it gave."""
    low, high = _along(min_range, input, axis), _along(max_range, input, axis)
    integer = input.dtype[0]
    first, last = int(np.iinfo(integer).min), int(np.iinfo(integer).max)
    levels = np.asarray(input).view(integer).astype(np.float32)
    step = (high - low) / (last - first)
    if mode == "SCALED":
        step = np.maximum(low / (first + narrow_range), high / last) if first else high / last
        result = levels * step
    elif mode == "MIN_FIRST":
        start = rounded_away(low / step) * step if step else low
        result = (start - first * step) + levels * step
    else:
        result = (levels - first) * step + low
    return result.astype(dtype.dtype, copy=False)
