"""Moving the elements of a tensor along its axes: reversing, rolling and permuting."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import BatchFact, require_shared
from asyncgraph.graph.signature import INDEX, INDEX32, INDEX64
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import Outputs, along_axes, follow, in_place
from asyncgraph.ops._define import moving_op, op
from asyncgraph.ops._indices import common_count, require_in_range
from asyncgraph.ops._rules import (
    host_value,
    normalized_axis,
    with_rank,
    with_rank_at_least,
    with_size,
)
from asyncgraph.shapes import Shape, merge_shapes
from asyncgraph.values import Value

_WHOLE, _BACKWARDS = slice(None), slice(None, None, -1)


def _reversed(tensor: Value, axes: Iterable[int]) -> Value:
    index = [_WHOLE] * tensor.ndim
    for axis in axes:
        index[axis] = _BACKWARDS
    return tensor[tuple(index)]


def _reverse_shape(tensor: TensorSpec, axis: TensorSpec) -> Shape:
    with_rank(axis, 1, "axis")
    axes = host_value(axis)
    if tensor.shape is not None and axes is not None:
        distinct = {normalized_axis(each, len(tensor.shape)) for each in axes}
        if len(distinct) != len(axes):
            raise InvalidArgumentError(f"names an axis twice in {axes}")
    return tensor.shape


@moving_op(
    "ReverseV2",
    "tensor: T, host axis: Tidx -> output: T",
    Tidx=INDEX32,
    shape=_reverse_shape,
    cost=0,
    batch=along_axes,
)
def reverse(tensor: Value, axis: list[int]) -> Value:
    """`tensor` in reverse order along each axis in the vector `axis`."""
    return _reversed(tensor, axis)


def _reverse_flagged_shape(tensor: TensorSpec, dims: TensorSpec) -> Shape:
    (flags,) = with_rank(dims, 1, "dims")
    if tensor.shape is not None and flags not in (len(tensor.shape), None):
        raise InvalidArgumentError(f"has {flags} flags for a tensor of rank {len(tensor.shape)}")
    return tensor.shape


@moving_op("Reverse", "tensor: T, dims: bool -> output: T", shape=_reverse_flagged_shape, cost=0)
def _reverse_flagged(tensor: Value, dims: Value) -> Value:
    return _reversed(tensor, np.flatnonzero(dims))


def _reverse_sequence_shape(
    input: TensorSpec, seq_lengths: TensorSpec, *, seq_dim: int, batch_dim: int
) -> Shape:
    (count,) = with_rank(seq_lengths, 1, "seq_lengths")
    if seq_dim == batch_dim or min(seq_dim, batch_dim) < 0:
        raise InvalidArgumentError(f"needs two axes of 0 or more, not {seq_dim} and {batch_dim}")
    shape = with_rank_at_least(input, max(seq_dim, batch_dim) + 1, "input")
    if shape is None:
        return None
    batch = common_count(input=shape[batch_dim], seq_lengths=count)
    return with_size(shape, batch_dim, batch)


def _reverse_sequence_batch(
    input: BatchFact, seq_lengths: BatchFact, *, seq_dim: int, batch_dim: int, outputs: Outputs
) -> BatchFact:
    return follow(outputs[0].shape, in_place(input), (seq_lengths, [batch_dim]), mixed={seq_dim})


@moving_op(
    "ReverseSequence",
    "input: T, seq_lengths: Tlen -> output: T",
    Tlen=INDEX64,
    shape=_reverse_sequence_shape,
    cost=2,
    batch=_reverse_sequence_batch,
)
def reverse_sequence(
    input: Value, seq_lengths: Value, *, seq_dim: int, batch_dim: int = 0
) -> Value:
    """`input` with the first `seq_lengths[i]` steps of each sequence `i` in reverse order."""
    longest = input.shape[seq_dim]
    if ((seq_lengths < 0) | (seq_lengths > longest)).any():
        raise InvalidArgumentError(f"needs lengths from 0 to {longest}, not {seq_lengths}")
    if not input.size:
        return input
    steps, lengths = np.arange(longest), seq_lengths[:, None]
    sources = np.where(steps < lengths, lengths - 1 - steps, steps)
    sequences = np.moveaxis(input, (batch_dim, seq_dim), (0, 1))
    turned = sequences[np.arange(len(lengths))[:, None], sources]
    return np.moveaxis(turned, (0, 1), (batch_dim, seq_dim))


def _roll_shape(input: TensorSpec, shift: TensorSpec, axis: TensorSpec) -> Shape:
    if len(merge_shapes(shift.shape, axis.shape) or ()) > 1:
        raise InvalidArgumentError("needs scalars or vectors as 'shift' and 'axis'")
    shape = with_rank_at_least(input, 1, "input")
    if host_value(axis) is not None and shape is not None:
        for each in np.unique(host_value(axis)).tolist():
            normalized_axis(each, len(shape))
    return shape


def _roll_batch(
    input: BatchFact, shift: BatchFact, axis: BatchFact, *, outputs: Outputs
) -> BatchFact:
    require_shared(shift)
    return along_axes(input, axis, outputs=outputs)


@moving_op(
    "Roll",
    "input: T, shift: Tshift, host axis: Taxis -> output: T",
    Tshift=INDEX,
    Taxis=INDEX,
    shape=_roll_shape,
    batch=_roll_batch,
)
def roll(input: Value, shift: Value, axis: Any) -> Value:
    """`input` moved on by `shift` along `axis`; what leaves at the end comes in at the start."""
    totals: Counter[int] = Counter()
    for each, places in zip(np.ravel(axis).tolist(), shift.reshape(-1).tolist(), strict=True):
        totals[each % input.ndim] += places
    # One axis at a time: given several, NumPy copies a block for each subset of them.
    for each, places in totals.items():
        input = np.roll(input, places % max(input.shape[each], 1), each)
    return input


def _permutation_shape(x: TensorSpec) -> Shape:
    return with_rank(x, 1, "x")


@op("InvertPermutation", "x: T -> y: T", T=INDEX32, shape=_permutation_shape, cost=3)
def invert_permutation(x: Value) -> Value:
    """For each number from 0 up, its position in `x`, which must hold each of them once."""
    require_in_range(x, len(x))
    inverse = np.full(len(x), -1, x.dtype)
    inverse[x] = np.arange(len(x))
    if (inverse < 0).any():
        raise InvalidArgumentError(f"needs a permutation, but {inverse.argmin()} is missing")
    return inverse
