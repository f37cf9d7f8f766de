"""Floats rounded to the levels that a quantised model would have, but kept as floats.

The steps are in TensorFlow's order, because a difference in the last bit can pick another level.
"""

import functools
from typing import Literal

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.registry import OPS
from asyncgraph.graph.signature import FLOAT
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import over_last_axes
from asyncgraph.ops._define import op
from asyncgraph.ops._numerics import highest_finite, rounded_away, summed
from asyncgraph.ops._rules import require_scalars, with_rank, with_rank_at_least, with_shape
from asyncgraph.shapes import Shape, merge_shapes
from asyncgraph.values import Value

_WITH_VARS = "inputs: float32, min: float32, max: float32 -> outputs: float32"
_VARS_GRADIENT = (
    "gradients: float32, inputs: float32, min: float32, max: float32"
    " -> backprops_wrt_input: float32, backprop_wrt_min: float32, backprop_wrt_max: float32"
)
_WITH_RANGE = "input: T, input_min: T, input_max: T"


def _check_bits(num_bits: int, least: int, most: int) -> None:
    if not least <= num_bits <= most:
        raise InvalidArgumentError(f"needs from {least} to {most} bits, not {num_bits}")


def _nudged(low: Value, high: Value, num_bits: int, narrow_range: bool) -> tuple[Value, ...]:
    """The lowest level and the highest, the step between levels, and its inverse."""
    first, last = int(narrow_range), 2**num_bits - 1
    step, per_unit = (high - low) / (last - first), (last - first) / (high - low)
    # The range is moved a little, so that 0 is exactly one of the levels.
    zero_level = rounded_away(np.clip(first - low / step, first, last))
    return (first - zero_level) * step, (last - zero_level) * step, step, per_unit


def _fake_quant(x: Value, low: Value, high: Value, num_bits: int, narrow_range: bool) -> Value:
    start, stop, step, per_unit = _nudged(low, high, num_bits, narrow_range)
    below_zero = np.floor(-start * per_unit + 0.5)
    result = np.floor((np.clip(x, start, stop) - start) * per_unit - below_zero + 0.5) * step
    is_unset = (low == 0) & (high == 0)  # as variables are before any training
    return np.where(is_unset, 0, result)[()] if is_unset.any() else result


def _args_shape(inputs: TensorSpec, *, min: float, max: float, num_bits: int) -> Shape:
    _check_bits(num_bits, 2, 16)
    if not min < max:
        raise InvalidArgumentError(f"needs 'min' below 'max', not {min} and {max}")
    return inputs.shape


@op(
    "FakeQuantWithMinMaxArgs",
    "inputs: float32 -> outputs: float32",
    shape=_args_shape,
    cost=2,
    batch=over_last_axes(0),
)
def fake_quant_with_min_max_args(
    inputs: Value,
    *,
    min: float = -6.0,
    max: float = 6.0,
    num_bits: int = 8,
    narrow_range: bool = False,
) -> Value:
    """Round to `2 ** num_bits` even levels from about `min` to `max`, or one fewer if narrow."""
    return _fake_quant(inputs, np.float32(min), np.float32(max), num_bits, narrow_range)


def _vars_shape(inputs: TensorSpec, min: TensorSpec, max: TensorSpec, *, num_bits: int) -> Shape:
    _check_bits(num_bits, 2, 16)
    require_scalars(min=min, max=max)
    return inputs.shape


@op("FakeQuantWithMinMaxVars", _WITH_VARS, shape=_vars_shape, cost=2, batch=over_last_axes(0))
def fake_quant_with_min_max_vars(
    inputs: Value, min: Value, max: Value, *, num_bits: int = 8, narrow_range: bool = False
) -> Value:
    """`fake_quant_with_min_max_args` with a range that the graph computes."""
    return _fake_quant(inputs, min, max, num_bits, narrow_range)


def _per_channel_shape(
    inputs: TensorSpec, min: TensorSpec, max: TensorSpec, *, num_bits: int
) -> Shape:
    _check_bits(num_bits, 2, 16)
    shape = with_rank_at_least(inputs, 1, "inputs")
    channels = with_shape(max, with_shape(min, (shape or (None,))[-1:], "min"), "max")
    return None if shape is None else shape[:-1] + channels


@op(
    "FakeQuantWithMinMaxVarsPerChannel",
    _WITH_VARS,
    shape=_per_channel_shape,
    cost=3,
    batch=over_last_axes(1, keeps_shape=True),
)
def fake_quant_with_min_max_vars_per_channel(
    inputs: Value, min: Value, max: Value, *, num_bits: int = 8, narrow_range: bool = False
) -> Value:
    """`fake_quant_with_min_max_vars` with a range for each index of the last axis."""
    return _fake_quant(inputs, min, max, num_bits, narrow_range)


def _args_gradient_shape(
    gradients: TensorSpec, inputs: TensorSpec, *, min: float, max: float, num_bits: int
) -> Shape:
    return merge_shapes(gradients.shape, _args_shape(inputs, min=min, max=max, num_bits=num_bits))


@op(
    "FakeQuantWithMinMaxArgsGradient",
    "gradients: float32, inputs: float32 -> backprops: float32",
    shape=_args_gradient_shape,
    cost=2,
)
def _fake_quant_args_gradient(
    gradients: Value,
    inputs: Value,
    *,
    min: float = -6.0,
    max: float = 6.0,
    num_bits: int = 8,
    narrow_range: bool = False,
) -> Value:
    start, stop, *_ = _nudged(np.float32(min), np.float32(max), num_bits, narrow_range)
    return gradients * ((inputs >= start) & (inputs <= stop))


def _vars_gradient_shapes(
    gradients: TensorSpec, inputs: TensorSpec, min: TensorSpec, max: TensorSpec, *, num_bits: int
) -> list[Shape]:
    return [merge_shapes(gradients.shape, _vars_shape(inputs, min, max, num_bits=num_bits)), (), ()]


def _per_channel_gradient_shapes(
    gradients: TensorSpec, inputs: TensorSpec, min: TensorSpec, max: TensorSpec, *, num_bits: int
) -> list[Shape]:
    shape = merge_shapes(gradients.shape, _per_channel_shape(inputs, min, max, num_bits=num_bits))
    channels = (shape or (None,))[-1:]
    return [shape, channels, channels]


@op("FakeQuantWithMinMaxVarsGradient", _VARS_GRADIENT, shape=_vars_gradient_shapes, cost=2)
def _fake_quant_vars_gradient(
    gradients: Value,
    inputs: Value,
    min: Value,
    max: Value,
    *,
    num_bits: int = 8,
    narrow_range: bool = False,
) -> list[Value]:
    start, stop, *_ = _nudged(min, max, num_bits, narrow_range)
    is_unset, others = (min == 0) & (max == 0), tuple(range(inputs.ndim - min.ndim))
    # Each goes to its input if that was in the range, and else to the end that replaced it.
    ends = (gradients * (beyond & ~is_unset) for beyond in (inputs < start, inputs > stop))
    is_kept = ((inputs >= start) & (inputs <= stop)) | is_unset
    return [gradients * is_kept, *(summed(end, others) for end in ends)]


op(
    "FakeQuantWithMinMaxVarsPerChannelGradient",
    _VARS_GRADIENT,
    shape=_per_channel_gradient_shapes,
    cost=3,
)(OPS["FakeQuantWithMinMaxVarsGradient"].kernel)


def _ranged_shape(
    input: TensorSpec,
    input_min: TensorSpec,
    input_max: TensorSpec,
    *num_bits: TensorSpec,
    range_given: bool,
    axis: int,
) -> Shape:
    if axis < -1:
        raise InvalidArgumentError(f"needs an axis of -1 or more, not {axis}")
    shape = with_rank_at_least(input, axis + 1, "input")
    if range_given:
        each = () if axis == -1 else (None if shape is None else shape[axis],)
        with_shape(input_max, with_shape(input_min, each, "input_min"), "input_max")
    for spec in num_bits:
        with_rank(spec, 0, "num_bits")
    return shape


_ranged_op = functools.partial(op, T=FLOAT, shape=_ranged_shape, cost=2)


@_ranged_op(
    "QuantizeAndDequantizeV4", f"{_WITH_RANGE} -> output: T", aliases=("QuantizeAndDequantizeV2",)
)
def quantize_and_dequantize(
    input: Value,
    input_min: Value,
    input_max: Value,
    *,
    signed_input: bool = True,
    num_bits: int = 8,
    range_given: bool = False,
    round_mode: Literal["HALF_TO_EVEN", "HALF_UP"] = "HALF_TO_EVEN",
    narrow_range: bool = False,
    axis: int = -1,
) -> Value:
    """Round to multiples of the least step with which `num_bits` cover the range.

    That is the input's own unless `range_given`. With an `axis`, each index of it has a range.
    """
    _check_bits(num_bits, 1, 61 if signed_input else 62)
    if range_given and (input_min > input_max).any():
        raise InvalidArgumentError("needs an 'input_min' that is not above 'input_max'")
    if not input.size:
        return input
    others = tuple(each for each in range(input.ndim) if each != axis)
    if range_given:
        low, high = np.expand_dims(input_min, others), np.expand_dims(input_max, others)
    else:
        low, high = input.min(others, keepdims=True), input.max(others, keepdims=True)
    number = input.dtype.type
    first = number(float(narrow_range - 2 ** (num_bits - 1)) if signed_input else 0)
    last = number(float(2 ** (num_bits - signed_input) - 1))
    unbounded = highest_finite(input.dtype)
    scale_for_low = np.where(first * low > 0, first / low, unbounded)
    scale_for_high = np.where(last * high > 0, last / high, unbounded)
    low_decides = scale_for_low < scale_for_high
    step = np.where(low_decides, low / first, high / last)
    if range_given:
        input = np.minimum(input, np.where(low_decides, last * step, high))
        input = np.maximum(input, np.where(low_decides, low, first * step))
    scaled = input * np.minimum(scale_for_low, scale_for_high)
    if round_mode == "HALF_TO_EVEN":
        return np.rint(scaled) * step
    whole = np.floor(scaled)
    return (whole + (scaled - whole >= 0.5).astype(number)) * step


@_ranged_op("QuantizeAndDequantizeV3", f"{_WITH_RANGE}, num_bits: int32 -> output: T")
def _quantize_and_dequantize_v3(
    input: Value,
    input_min: Value,
    input_max: Value,
    num_bits: Value,
    *,
    signed_input: bool = True,
    range_given: bool = True,
    narrow_range: bool = False,
    axis: int = -1,
) -> Value:
    return OPS["QuantizeAndDequantizeV4"].kernel(
        input,
        input_min,
        input_max,
        signed_input=signed_input,
        num_bits=int(num_bits),
        range_given=range_given,
        narrow_range=narrow_range,
        axis=axis,
    )
