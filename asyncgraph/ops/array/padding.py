"""Padding a tensor with a value or with its own mirror images.

Borders are given as a row of `[before, after]` for each axis.
"""

import functools
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import BatchFact, entries_of, require_shared
from asyncgraph.graph.signature import INDEX32, NUMBER
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import Outputs, follow, in_place
from asyncgraph.ops._define import moving_op, op
from asyncgraph.ops._handles import zeros
from asyncgraph.ops._rules import host_entries, host_value, with_rank
from asyncgraph.shapes import MAX_RANK, Shape, format_shape
from asyncgraph.values import Value

_Mirror: TypeAlias = Literal["REFLECT", "SYMMETRIC"]
_MIRROR = "input: T, host paddings: Tpaddings -> output: T"


def border_widths(borders: TensorSpec, name: str) -> Shape:
    """For each row of a `host` argument, its two sides together; `None` if the rows are unknown."""
    rows, columns = with_rank(borders, 2, name)
    if columns not in (2, None) or (rows or 0) > MAX_RANK:
        raise InvalidArgumentError(
            f"needs two numbers per axis in {name!r}, not the shape {format_shape(borders.shape)}"
        )
    pairs = host_entries(borders)
    if pairs is None:
        return None if rows is None else (None,) * rows
    if any((side or 0) < 0 for pair in pairs for side in pair):
        raise InvalidArgumentError(f"needs {name!r} of 0 or more, not {pairs}")
    return tuple(None if None in pair else sum(pair) for pair in pairs)


def bordered(input: Value, borders: Sequence[Sequence[int]], filler: Value = None) -> Value:
    """`input` surrounded by `filler`, or by zeros. On small arrays `np.pad` is far slower."""
    shape, inside = [], []
    for size, (before, after) in zip(input.shape, borders, strict=True):
        shape.append(before + size + after)
        inside.append(slice(before, before + size))
    if tuple(shape) == input.shape:
        return input
    if filler is None:
        output = zeros(shape, input.dtype)
    else:
        output = np.empty(shape, input.dtype)
        output[...] = filler
    output[tuple(inside)] = input
    return output


def _pad_shape(input: TensorSpec, paddings: TensorSpec, sign: int = 1) -> Shape:
    """With a `sign` of -1, the borders are taken off."""
    widths = border_widths(paddings, "paddings")
    if widths is None:
        return None if input.shape is None else (None,) * len(input.shape)
    return tuple(
        None if size is None or width is None else size + sign * width
        for size, width in zip(with_rank(input, len(widths), "input"), widths, strict=True)
    )


def _pad_batch(
    input: BatchFact, paddings: BatchFact, *value: BatchFact, outputs: Outputs
) -> BatchFact:
    require_shared(paddings, *value)
    padded = {axis for axis, pair in enumerate(entries_of(paddings).tolist()) if pair != [0, 0]}
    return follow(outputs[0].shape, in_place(input, padded))


_padding_op = functools.partial(moving_op, Tpaddings=INDEX32, batch=_pad_batch)


@_padding_op("Pad", "input: T, host paddings: Tpaddings -> output: T", shape=_pad_shape)
def _pad_with_zeros(input: Value, paddings: list[list[int]]) -> Value:
    return bordered(input, paddings)


def _pad_with_value_shape(
    input: TensorSpec, paddings: TensorSpec, constant_values: TensorSpec
) -> Shape:
    with_rank(constant_values, 0, "constant_values")
    return _pad_shape(input, paddings)


@_padding_op(
    "PadV2",
    "input: T, host paddings: Tpaddings, constant_values: T -> output: T",
    shape=_pad_with_value_shape,
)
def pad(input: Value, paddings: list[list[int]], constant_values: Value) -> Value:
    """`input` with a scalar all around it. `paddings` has a row of `[before, after]` per axis."""
    return bordered(input, paddings, constant_values)


def _require_mirrorable(shape: Shape, paddings: TensorSpec, mode: _Mirror) -> None:
    for size, pair in zip(shape or (), host_value(paddings) or (), strict=False):
        if size is not None and max(pair) > max(size - (mode == "REFLECT"), 0):
            raise InvalidArgumentError(f"cannot pad a size of {size} by {pair} in {mode} mode")


def _mirrored(size: int, before: int, after: int, mode: _Mirror) -> tuple[slice, slice]:
    """The parts of an axis whose mirror images go before and after it."""
    skipped = int(mode == "REFLECT")
    return slice(skipped, skipped + before), slice(size - skipped - after, size - skipped)


def _mirror_pad_shape(input: TensorSpec, paddings: TensorSpec, *, mode: _Mirror) -> Shape:
    shape = _pad_shape(input, paddings)
    _require_mirrorable(input.shape, paddings, mode)
    return shape


@_padding_op("MirrorPad", _MIRROR, shape=_mirror_pad_shape)
def mirror_pad(input: Value, paddings: list[list[int]], *, mode: _Mirror) -> Value:
    """`input` with its mirror images around it. "SYMMETRIC" repeats the edge; "REFLECT" not."""
    output = bordered(input, paddings)
    for axis, (before, after) in enumerate(paddings):
        if before or after:
            size, rows = input.shape[axis], output.swapaxes(0, axis)
            head, tail = _mirrored(size, before, after, mode)
            inside = rows[before : before + size]
            rows[:before], rows[before + size :] = inside[head][::-1], inside[tail][::-1]
    return output


def _mirror_pad_grad_shape(input: TensorSpec, paddings: TensorSpec, *, mode: _Mirror) -> Shape:
    shape = _pad_shape(input, paddings, sign=-1)
    if any((size or 0) < 0 for size in shape or ()):
        raise InvalidArgumentError(f"has paddings that are wider than {input}")
    _require_mirrorable(shape, paddings, mode)
    return shape


@op("MirrorPadGrad", _MIRROR, T=NUMBER, Tpaddings=INDEX32, shape=_mirror_pad_grad_shape, cost=2)
def _mirror_pad_grad(input: Value, paddings: list[list[int]], *, mode: _Mirror) -> Value:
    """The gradient of `mirror_pad`: the borders of `input`, folded back and added to the rest."""
    for axis, (before, after) in enumerate(paddings):
        if before or after:
            size, rows = input.shape[axis] - before - after, input.swapaxes(0, axis)
            head, tail = _mirrored(size, before, after, mode)
            inside = rows[before : before + size].copy("K")
            inside[head] += rows[:before][::-1]
            inside[tail] += rows[before + size :][::-1]
            input = inside.swapaxes(0, axis)
    return input
