"""Resource variables: a handle flows through the graph, and explicit ops read and write it."""

import functools
import operator
from collections.abc import Iterable
from typing import Any

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError, NotFoundError
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.batch_facts import BatchFact, require_shared
from asyncgraph.graph.context import KernelContext
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import Trait
from asyncgraph.graph.signature import INDEX, INDEX32, NUMBER
from asyncgraph.graph.spec import Content, TensorSpec
from asyncgraph.ops._batch.axes import Outputs, follow, in_place, shared_only
from asyncgraph.ops._define import op, state_op
from asyncgraph.ops._handles import unwrapped, wrong_dtype, wrong_kind
from asyncgraph.ops._rules import held_shape, scalar, sizes_spec
from asyncgraph.ops.array.gathering import gathered, gathered_shape
from asyncgraph.ops.state.variables import Variable, counted_up, require_assignable
from asyncgraph.shapes import Shape
from asyncgraph.values import Handle, Value

# The `shared_name` by which TensorFlow asks for a new variable each time that the node runs.
ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

_UPDATE = "resource: resource, value: dtype ->"


class ResourceVariable(Handle):
    def __init__(self, name: str, value_dtype: DType, shape: Shape) -> None:
        self.cell = Variable(name, value_dtype, shape)
        self.value_dtype = value_dtype

    def holdings(self) -> Iterable[Any]:
        return self.cell.holdings()


def _cell_of(handle: Handle, dtype: DType | None = None) -> Variable:
    if not isinstance(handle, ResourceVariable):
        raise wrong_kind(handle, ResourceVariable)
    if dtype is not handle.value_dtype and dtype is not None:
        raise wrong_dtype("variable", handle.value_dtype, dtype)
    return handle.cell


def assigned_cell_of(handle: Handle, dtype: DType | None = None) -> Variable:
    """To all of TensorFlow's ops but the plain read, a variable with no value does not exist."""
    cell = _cell_of(handle, dtype)
    if not cell.is_initialized:
        raise NotFoundError(f"needs the variable {cell.name!r}, to which nothing was assigned")
    return cell


def _declared_variable(*, shape: ShapeAttr) -> TensorSpec:
    return TensorSpec(dtypes.resource, (), content=Content((shape.dims,)))


@state_op(
    "VarHandleOp",
    "-> resource: resource",
    shape=scalar,
    refined=_declared_variable,
    batch=shared_only,
    traits=Trait.VARIABLE,
)
def var_handle_op(
    *,
    dtype: DType,
    shape: ShapeAttr,
    container: str = "",
    shared_name: str = "",
    debug_name: str = "",
    allowed_devices: tuple[str, ...] = (),
    node: Node,
    context: KernelContext,
) -> ResourceVariable:
    """A handle to the session's variable of this name, which has no value until it is assigned."""
    if shared_name == ANONYMOUS:
        return ResourceVariable(debug_name or node.name, dtype, shape.dims)
    name = shared_name or node.name
    return context.resource(
        ("resource variable", container, name), lambda: ResourceVariable(name, dtype, shape.dims)
    )


@state_op(
    "ReadVariableOp",
    "resource: resource -> value: dtype",
    shape=None,
    refined=held_shape,
    batch=shared_only,
    traits=Trait.NO_WORK | Trait.READS_VARIABLE,
)
def read_variable_op(resource: Handle, *, dtype: DType) -> Value:
    """The variable's value, which later assignments leave as it is."""
    return _cell_of(resource, dtype).read()


@op("AssignVariableOp", _UPDATE, shape=scalar, stateful=True, traits=Trait.SETS_VARIABLE)
def assign_variable_op(
    resource: Handle,
    value: Value,
    *,
    dtype: DType,
    validate_shape: bool = False,
    context: KernelContext,
) -> None:
    """Store `value` in the variable."""
    cell = _cell_of(resource, dtype)
    if validate_shape and cell.is_initialized:
        require_assignable(cell.shape, value.shape)
    cell.assign(value, context)


@op("AssignAddVariableOp", _UPDATE, dtype=NUMBER, shape=scalar, stateful=True)
def assign_add_variable_op(
    resource: Handle, value: Value, *, dtype: DType, context: KernelContext
) -> None:
    """Add `value` to the variable atomically."""
    assigned_cell_of(resource, dtype).update(operator.add, value, context)


@op("AssignSubVariableOp", _UPDATE, dtype=NUMBER, shape=scalar, stateful=True)
def assign_sub_variable_op(
    resource: Handle, value: Value, *, dtype: DType, context: KernelContext
) -> None:
    """Subtract `value` from the variable atomically."""
    assigned_cell_of(resource, dtype).update(operator.sub, value, context)


@state_op(
    "VarIsInitializedOp",
    "resource: resource -> is_initialized: bool",
    shape=scalar,
    batch=shared_only,
    traits=Trait.TESTS_VARIABLE,
)
def var_is_initialized_op(resource: Handle) -> Value:
    """Whether the handle is that of a variable that has a value."""
    return np.bool_(isinstance(resource, ResourceVariable) and resource.cell.is_initialized)


def _vector(input: TensorSpec) -> Shape:
    return (None,)


def _known_sizes(input: TensorSpec, *, out_type: DType) -> TensorSpec:
    return sizes_spec(held_shape(input), out_type)


@state_op(
    "VariableShape",
    "input: resource -> output: out_type",
    out_type=INDEX32,
    shape=_vector,
    sized_by_data=True,
    refined=_known_sizes,
    batch=shared_only,
    traits=Trait.READ_ONLY,
)
def variable_shape(input: Handle, *, out_type: DType) -> Value:
    """The shape of the variable's value."""
    return np.array(assigned_cell_of(input).read().shape, out_type.dtype)


def _gather_shape(resource: TensorSpec, indices: TensorSpec, *, batch_dims: int) -> Shape:
    if batch_dims < 0:
        raise InvalidArgumentError(f"needs 'batch_dims' of 0 or more, not {batch_dims}")
    return None


def _slices_shape(resource: TensorSpec, indices: TensorSpec, *, batch_dims: int) -> Shape:
    params = TensorSpec(None, held_shape(resource))
    return gathered_shape(params, indices, axis=batch_dims, batch_dims=batch_dims)


def _slices_batch(
    resource: BatchFact, indices: BatchFact, *, batch_dims: int, outputs: Outputs
) -> BatchFact:
    require_shared(resource)
    if indices.is_shared:
        return BatchFact(outputs[0].shape)
    return follow(outputs[0].shape, in_place(indices), mixed=range(batch_dims))


@op(
    "ResourceGather",
    "resource: resource, indices: Tindices -> output: dtype",
    Tindices=INDEX,
    shape=_gather_shape,
    sized_by_data=True,
    stateful=True,
    refined=_slices_shape,
    batch=_slices_batch,
    traits=Trait.READS_VARIABLE,
)
def resource_gather(
    resource: Handle,
    indices: Value,
    *,
    dtype: DType,
    batch_dims: int = 0,
    validate_indices: bool = True,
) -> Value:
    """The slices of the variable at `indices`, along the first axis after `batch_dims`."""
    params = assigned_cell_of(resource, dtype).read()
    # The shape rule saw only the handle, so the checks of a plain gather are made here.
    specs = TensorSpec(dtype, params.shape), TensorSpec(None, indices.shape)
    gathered_shape(*specs, axis=batch_dims, batch_dims=batch_dims)
    return unwrapped(gathered(params, indices, axis=batch_dims, batch_rank=batch_dims))


_managing_op = functools.partial(
    state_op, signature="resource: resource ->", shape=scalar, traits=Trait.MANAGES_VARIABLE
)


@_managing_op("DestroyResourceOp")
def destroy_resource_op(
    resource: Handle, *, ignore_lookup_error: bool = True, context: KernelContext
) -> None:
    """Free the variable's value. It can be assigned again."""
    cell = _cell_of(resource) if ignore_lookup_error else assigned_cell_of(resource)
    cell.clear(context)


@state_op(
    "ResourceCountUpTo",
    "resource: resource -> output: T",
    T=INDEX,
    shape=scalar,
    traits=Trait.EXHAUSTIBLE,
)
def resource_count_up_to(
    resource: Handle, *, limit: int, T: DType, context: KernelContext
) -> Value:
    """The variable's value, to which 1 is added atomically. At `limit`, `OutOfRangeError`."""
    return counted_up(assigned_cell_of(resource, T), limit, context)


@_managing_op("DisableCopyOnRead")
def _disable_copy_on_read(resource: Handle) -> None:
    """Only check that the variable has a value, as no read copies one anyway."""
    _cell_of(resource).read()
