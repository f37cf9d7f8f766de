"""Reading and changing parts of a variable. A change is atomic, and copies the whole value."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.registry import Trait
from asyncgraph.graph.signature import ANY, INDEX, NUMBER, REAL, Types
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import Builder, op
from asyncgraph.ops._handles import DATA, unwrapped
from asyncgraph.ops._indices import require_in_range
from asyncgraph.ops._rules import held_shape, with_rank, with_rank_at_least
from asyncgraph.ops.array.scattering import (
    Policy,
    as_rows,
    gathered_slices,
    placed_updates,
    slices_shape,
)
from asyncgraph.ops.array.slice_updates import updated_shape, with_slice_assigned
from asyncgraph.ops.array.slicing import Masks
from asyncgraph.ops.state._updates import define_update
from asyncgraph.ops.state.resource_variables import assigned_cell_of
from asyncgraph.shapes import Shape, compatible, format_shape, merge_shapes
from asyncgraph.values import Handle, Value

_Combine = Callable[[Any, Any, Any], None]  # like a ufunc's `at`

_OPERANDS = "indices: Tindices, updates: T"


def _scattered(value: Value, depth: int, rows: Value, updates: Value, combine: _Combine) -> Value:
    changed = np.array(value, order="C")
    combine(as_rows(changed, depth), rows, updates)
    return changed


def _replace_at(target: Value, rows: Value, updates: Value) -> None:
    target[rows] = updates


def _divide_at(target: Value, rows: Value, updates: Value) -> None:
    if not updates.all():
        raise InvalidArgumentError("divides by zero")
    if target.dtype.kind not in "iu":
        np.divide.at(target, rows, updates)
        return
    signs, sizes = np.sign(target), abs(target).astype(f"u{target.itemsize}")  # to round towards 0
    np.multiply.at(signs, rows, np.sign(updates))
    np.floor_divide.at(sizes, rows, abs(updates).astype(sizes.dtype))
    target[...] = signs * sizes.astype(target.dtype)


def _require_updates(updates: TensorSpec, needed: Shape) -> None:
    if not compatible(updates.shape, needed):
        raise InvalidArgumentError(
            f"needs updates of shape {format_shape(needed)}, not {format_shape(updates.shape)}"
        )


def _scatter_shape(ref: TensorSpec, indices: TensorSpec, updates: TensorSpec) -> Shape:
    shape = with_rank_at_least(ref, 1, "the variable")
    if shape is not None and indices.shape is not None and updates.shape != ():
        _require_updates(updates, (*indices.shape, *shape[1:]))
    return shape


def _scatter_op(name: str, combine: _Combine, types: Types, action: str) -> Builder:
    def change(value: Value, indices: Value, updates: Value) -> list[Value]:
        require_in_range(indices, len(value))
        updates = as_rows(updates, indices.ndim) if updates.ndim else updates
        return [_scattered(value, 1, indices.reshape(-1), updates, combine)]

    change.__name__ = f"resource_scatter_{name.lower()}"
    change.__doc__ = f"{action.format('rows')} A scalar serves for all of them."
    return define_update(
        f"Scatter{name}",
        ["ref"],
        _OPERANDS,
        change,
        check=_scatter_shape,
        cost=None,
        ref_output="output_ref",
        handle_names=["resource"],
        handle_type_attr="dtype",
        T=types,
        Tindices=INDEX,
    )


def _scatter_nd_shape(ref: TensorSpec, indices: TensorSpec, updates: TensorSpec) -> Shape:
    _require_updates(updates, slices_shape(ref.shape, indices))
    return ref.shape


def _scatter_nd_op(name: str, combine: _Combine, types: Types, action: str) -> Builder:
    def change(
        value: Value, indices: Value, updates: Value, *, bad_indices_policy: Policy = ""
    ) -> list[Value]:
        rows, updates = placed_updates(value.shape, indices, updates, bad_indices_policy)
        return [_scattered(value, indices.shape[-1], rows, updates, combine)]

    change.__name__ = f"resource_scatter_nd_{name.lower()}"
    change.__doc__ = f"{action.format('slices')} An index is a vector."
    return define_update(
        f"ScatterNd{name}",
        ["ref"],
        _OPERANDS,
        change,
        check=_scatter_nd_shape,
        cost=None,
        ref_output="output_ref",
        T=types,
        Tindices=INDEX,
    )


_REPLACE = "Replace the {} at `indices` with `updates`."
_ADD = ("Add", np.add.at, NUMBER, "Add `updates` to the {} at `indices`.")
_SUB = ("Sub", np.subtract.at, NUMBER, "Subtract `updates` from the {} at `indices`.")
_MUL = ("Mul", np.multiply.at, NUMBER, "Multiply the {} at `indices` by `updates`.")
_DIV = ("Div", _divide_at, NUMBER, "Divide the {} at `indices` by `updates`.")
_MIN = ("Min", np.minimum.at, REAL, "Lower the {} at `indices` to at most `updates`.")
_MAX = ("Max", np.maximum.at, REAL, "Raise the {} at `indices` to at least `updates`.")

resource_scatter_update = _scatter_op("Update", _replace_at, ANY, _REPLACE)
resource_scatter_add = _scatter_op(*_ADD)
resource_scatter_sub = _scatter_op(*_SUB)
resource_scatter_mul = _scatter_op(*_MUL)
resource_scatter_div = _scatter_op(*_DIV)
resource_scatter_min = _scatter_op(*_MIN)
resource_scatter_max = _scatter_op(*_MAX)
resource_scatter_nd_update = _scatter_nd_op("Update", _replace_at, DATA, _REPLACE)
resource_scatter_nd_add = _scatter_nd_op(*_ADD)
resource_scatter_nd_sub = _scatter_nd_op(*_SUB)
resource_scatter_nd_min = _scatter_nd_op(*_MIN)
resource_scatter_nd_max = _scatter_nd_op(*_MAX)


def _gather_nd_shape(resource: TensorSpec, indices: TensorSpec) -> Shape:
    return slices_shape(None, indices)


def _held_slices_shape(resource: TensorSpec, indices: TensorSpec) -> Shape:
    return slices_shape(held_shape(resource), indices)


@op(
    "ResourceGatherNd",
    "resource: resource, indices: Tindices -> output: dtype",
    Tindices=INDEX,
    shape=_gather_nd_shape,
    sized_by_data=True,
    stateful=True,
    refined=_held_slices_shape,
    traits=Trait.READS_VARIABLE,
)
def resource_gather_nd(resource: Handle, indices: Value, *, dtype: DType) -> Value:
    """The slices of the variable at the vectors along the last axis of `indices`."""
    value = assigned_cell_of(resource, dtype).read()
    slices_shape(value.shape, TensorSpec(None, indices.shape))  # The shape rule saw only a handle.
    return unwrapped(gathered_slices(value, indices))


def _slice_assign_shape(
    ref: TensorSpec, begin: TensorSpec, end: TensorSpec, strides: TensorSpec, value: TensorSpec
) -> Shape:
    bounds = merge_shapes(with_rank(begin, 1, "begin"), with_rank(end, 1, "end"))
    merge_shapes(bounds, with_rank(strides, 1, "strides"))
    return ref.shape


@functools.partial(
    define_update,
    "StridedSliceAssign",
    ["ref"],
    "begin: Index, end: Index, strides: Index, value: T",
    check=_slice_assign_shape,
    cost=None,
    ref_output="output_ref",
    T=ANY,
    Index=INDEX,
)
def resource_strided_slice_assign(
    old: Value,
    begin: Value,
    end: Value,
    strides: Value,
    value: Value,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> list[Value]:
    """Put `value`, broadcast, in the part of the variable that `strided_slice` would read."""
    masks = Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    specs = (TensorSpec(None, each.shape, each) for each in (old, begin, end, strides, value))
    updated_shape(*specs, masks=masks)  # The op's own rule may not know the variable's shape.
    spans = begin.tolist(), end.tolist(), strides.tolist()
    return [with_slice_assigned(np.array(old), value, *spans, *masks)]
