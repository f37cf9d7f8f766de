"""Picking the slices of a tensor that a list of indices names."""

import math
from collections.abc import Sequence

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.batch_facts import BatchFact
from asyncgraph.graph.signature import INDEX
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import constant_of, rank_of
from asyncgraph.ops._batch.positions import rows_at, slices_at
from asyncgraph.ops._define import moving_op
from asyncgraph.ops._indices import ANY_INDEX, require_in_range
from asyncgraph.ops._rules import (
    host_value,
    normalized_axis,
    with_rank,
    with_rank_at_least,
)
from asyncgraph.shapes import Shape, compatible, element_count, merge_shapes
from asyncgraph.values import Value

_GATHER_COST_PER_INDEX = 5


def gathered_shape(
    params: TensorSpec, indices: TensorSpec, axis: int | None, batch_dims: int
) -> Shape:
    shape = with_rank_at_least(params, 1, "params")
    if shape is not None and axis is not None:
        axis = normalized_axis(axis, len(shape))
    if shape is None or indices.shape is None:
        return None
    index_rank = len(indices.shape)
    batch_rank = batch_dims + index_rank if batch_dims < 0 else batch_dims
    if not 0 <= batch_rank <= min(index_rank, len(shape) - 1 if axis is None else axis):
        raise InvalidArgumentError(
            f"cannot use {batch_dims} as 'batch_dims': batch axes must be axes of 'indices', "
            "and come before 'axis'"
        )
    if not compatible(shape[:batch_rank], indices.shape[:batch_rank]):
        raise InvalidArgumentError("needs the same batch sizes in 'params' and 'indices'")
    batch = merge_shapes(shape[:batch_rank], indices.shape[:batch_rank]) or ()
    picks = indices.shape[batch_rank:]
    if axis is None:
        return (*batch, *[None] * (len(shape) - batch_rank - 1 + len(picks)))
    return (*batch, *shape[batch_rank:axis], *picks, *shape[axis + 1 :])


def gather_cost(
    params: TensorSpec, indices: TensorSpec, *others: TensorSpec, outputs: Sequence[TensorSpec]
) -> float:
    """Only what is picked counts, as `params` may be a huge table."""
    index_count = element_count(indices.shape) or 0
    return _GATHER_COST_PER_INDEX * index_count + (element_count(outputs[0].shape) or 0)


def gathered(params: Value, indices: Value, axis: int, batch_rank: int) -> Value:
    sizes = params.shape
    shape = (*sizes[:axis], *indices.shape[batch_rank:], *sizes[axis + 1 :])
    if 0 in shape:  # Nothing is read, so no index is out of range.
        return np.empty(shape, params.dtype)
    require_in_range(indices, sizes[axis])
    if not batch_rank:
        if params.flags.c_contiguous:  # `take` is quicker, but copies all of any other array.
            return params.take(indices, axis)
        return params[(*[slice(None)] * axis, indices)]
    batch, between = math.prod(sizes[:batch_rank]), math.prod(sizes[batch_rank:axis])
    picked = params.reshape(batch, between, sizes[axis], -1)[
        np.arange(batch)[:, None, None], np.arange(between)[:, None], indices.reshape(batch, 1, -1)
    ]
    return picked.reshape(shape)


def _gather_shape(
    params: TensorSpec, indices: TensorSpec, axis: TensorSpec, *, batch_dims: int
) -> Shape:
    with_rank(axis, 0, "axis")
    return gathered_shape(params, indices, host_value(axis), batch_dims)


def _gather_batch(
    params: BatchFact, indices: BatchFact, axis: BatchFact, *, batch_dims: int
) -> BatchFact:
    batch_rank = batch_dims + rank_of(indices) if batch_dims < 0 else batch_dims
    return slices_at(params, indices, constant_of(axis) % rank_of(params), batch_rank)


@moving_op(
    "GatherV2",
    "params: Tparams, indices: Tindices, host axis: Taxis -> output: Tparams",
    Tindices=ANY_INDEX,
    Taxis=INDEX,
    shape=_gather_shape,
    cost=gather_cost,
    batch=_gather_batch,
)
def gather(params: Value, indices: Value, axis: int, *, batch_dims: int = 0) -> Value:
    """The slices of `params` at `indices` along `axis`. The two share `batch_dims` leading axes."""
    batch_rank = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    return gathered(params, indices, axis % params.ndim, batch_rank)


def _gather_rows_shape(params: TensorSpec, indices: TensorSpec) -> Shape:
    return gathered_shape(params, indices, axis=0, batch_dims=0)


@moving_op(
    "Gather",
    "params: Tparams, indices: Tindices -> output: Tparams",
    Tindices=INDEX,
    shape=_gather_rows_shape,
    cost=gather_cost,
    batch=rows_at,
)
def _gather_rows(params: Value, indices: Value, *, validate_indices: bool = True) -> Value:
    # As in TensorFlow, indices are checked whatever `validate_indices` says.
    return gathered(params, indices, axis=0, batch_rank=0)
