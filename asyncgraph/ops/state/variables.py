"""Reference variables. A node that takes one as a plain value reads it when that node runs."""

import contextlib
import functools
import operator
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType, DTypeLike, as_dtype
from asyncgraph.errors import FailedPreconditionError, InvalidArgumentError, OutOfRangeError
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.context import KernelContext
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import Rule, Trait
from asyncgraph.graph.signature import INDEX, NUMBER
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.tensor import Tensor
from asyncgraph.ops._batch.axes import shared_only
from asyncgraph.ops._define import exported, op
from asyncgraph.ops._rules import equal_shapes, same_shape, scalar, with_rank
from asyncgraph.shapes import Shape, common_shape, compatible, format_shape, merge_shapes
from asyncgraph.values import Handle, Value, read_only, snapshot

T = TypeVar("T")


class Lease:
    """Plans' reliance on the values of some variables. It holds while `changed` is empty."""

    def __init__(self) -> None:
        self.changed: set[int] = set()  # Ids: a cycle would keep the values after a close.


class Variable:
    """A cell whose value is replaced, never edited, so that what was read from it stays as read."""

    def __init__(self, name: str, dtype: DType, declared_shape: Shape) -> None:
        self.name = name
        self.dtype = dtype.dtype
        self._declared_shape = declared_shape
        self._value: Value | None = None
        self._lease: Lease | None = None
        self._buffer: Variable | None = None
        self._lock = threading.Lock()  # held only to swap values

    @property
    def shape(self) -> Shape:
        value = self._value
        return self._declared_shape if value is None else value.shape

    @property
    def is_initialized(self) -> bool:
        return self._value is not None

    def holdings(self) -> Iterable[Any]:
        value = self._value
        return () if value is None else (value,)

    def read(self) -> Value:
        value = self._value
        if value is None:
            raise FailedPreconditionError(
                f"the variable {self.name!r} is read before anything was assigned to it",
                node=self.name,
            )
        return value

    def assign(self, value: Value, context: KernelContext) -> None:
        self._replace(snapshot(value), context)

    def clear(self, context: KernelContext) -> None:
        self._replace(None, context)

    def update(
        self, combine: Callable[[Any, Any], Any], operand: Value, context: KernelContext
    ) -> None:
        """Combine the value with `operand`, which has its shape, losing no concurrent update."""

        def combined(old: Value) -> list[Value]:
            merge_shapes(old.shape, operand.shape)
            return [combine(old, operand)]

        update_together([self], combined, context)

    def lend(self, value: Value, lease: Lease) -> None:
        """Tell `lease` once the variable no longer holds `value`, which may be so already."""
        self._lease = lease
        if self._value is not value:
            lease.changed.add(id(self))

    def buffer(self) -> "Variable":
        """Follows this variable until its shape changes, when TensorFlow would allocate anew."""
        self.read()
        return self._buffer or self

    def _replace(self, new: Value, context: KernelContext) -> None:
        def replace() -> None:
            with self._lock:
                self._set(new)

        context.commit(replace)

    def _set(self, new: Value) -> None:
        buffer, old = self._buffer, self._value
        if buffer is None or old is None or new is None or old.shape != new.shape:
            buffer = Variable(self.name, as_dtype(self.dtype), None)
        buffer._value = new
        self._buffer, self._value = buffer, new
        if self._lease is not None:
            self._lease.changed.add(id(self))


def update_together(
    variables: Sequence[Variable], compute: Callable[..., Sequence[Value]], context: KernelContext
) -> list[Value]:
    """Replace the variables' values, all at once, by what `compute` makes of them. Gives the old.

    The event loop may be waiting for one of their locks. So the arithmetic is done before the
    commit, and is done again if another change came first.
    """

    def swap() -> bool:
        for variable, value in zip(variables, old, strict=True):
            if variable._value is not value:
                return False
        for variable, value in zip(variables, new, strict=True):
            variable._set(value)
        return True

    while True:
        old = [variable.read() for variable in variables]
        new = compute(*old)
        for value in new:
            if isinstance(value, np.ndarray):
                value.setflags(write=False)
        if context.commit(lambda: _with_locks(variables, swap)):
            return old


def read_together(variables: Sequence[Variable]) -> list[Value]:
    """The values of one moment, so that no update of several is seen in part."""
    return _with_locks(variables, lambda: [variable.read() for variable in variables])


def assign_together(values: Mapping[Variable, Value]) -> None:
    """For a change that is part of no run, such as a restore."""
    copies = {variable: snapshot(value) for variable, value in values.items()}

    def assign() -> None:
        for variable, value in copies.items():
            variable._set(value)

    _with_locks(list(copies), assign)


def _with_locks(variables: Sequence[Variable], action: Callable[[], T]) -> T:
    if len(variables) == 1:
        with variables[0]._lock:
            return action()
    with contextlib.ExitStack() as held:
        for variable in sorted(set(variables), key=id):  # in one order, or two could deadlock
            held.enter_context(variable._lock)
        return action()


class _View(Variable):
    """Can only be read."""

    def __init__(self, like: Value, read: Callable[[], Value]) -> None:
        super().__init__("view", as_dtype(like.dtype), like.shape)
        self._read = read

    def read(self) -> Value:
        return self._read()


class ResourceName(Variable):
    """How the first versions of ops pass a resource: as a variable that holds its two names."""

    def __init__(self, container: str, name: str, resource: Handle) -> None:
        super().__init__(name, dtypes.string, (2,))
        names = [each.encode(errors="surrogateescape") for each in (container or "localhost", name)]
        self._value = read_only(np.array(names, object))
        self.resource = resource

    def holdings(self) -> Iterable[Any]:
        return self.resource.holdings()


def giving_two_strings(rule: Rule | None) -> Rule:
    """The shape rule of an op's first version, from that of the one that gives a handle."""
    assert rule is not None

    @functools.wraps(rule)
    def shape(*inputs: TensorSpec, **attrs: Any) -> Shape:
        rule(*inputs, **attrs)
        return (2,)

    return shape


def named_resource(variable: Variable) -> Handle:
    if not isinstance(variable, ResourceName):
        raise InvalidArgumentError(f"needs a resource, not the variable {variable.name!r}")
    return variable.resource


@exported
def variable(
    dtype: DTypeLike, shape: Iterable[int | None] | None, *, name: str | None = None
) -> Tensor:
    """A variable, which keeps its value from run to run. It has none until `assign` runs."""
    tensor: Tensor = _variable(dtype=dtype, shape=shape, name=name)
    return tensor


def _variable_shape(*, shape: ShapeAttr, node: Node) -> Shape:
    # The first version of the op could not tell a scalar from an unknown shape.
    return None if node.op == "Variable" and shape.dims == () else shape.dims


@op(
    "VariableV2",
    "-> ref ref: dtype",
    shape=_variable_shape,
    cost=0,
    aliases=("Variable",),
    batch=shared_only,
    traits=Trait.VARIABLE,
)
def _variable(
    *,
    shape: ShapeAttr,
    dtype: DType,
    container: str = "",
    shared_name: str = "",
    node: Node,
    context: KernelContext,
) -> Variable:
    name = shared_name or node.name
    return context.resource(
        ("variable", container, name),
        lambda: Variable(name, dtype, _variable_shape(shape=shape, node=node)),
    )


def require_assignable(held: Shape, given: Shape) -> None:
    if not compatible(held, given):
        raise InvalidArgumentError(
            f"cannot put a value of shape {format_shape(given)} "
            f"in a variable of shape {format_shape(held)}"
        )


def _assign_shape(ref: TensorSpec, value: TensorSpec, *, validate_shape: bool) -> Shape:
    if validate_shape:
        require_assignable(ref.shape, value.shape)
    return value.shape


def _assigned_shape(ref: TensorSpec, value: TensorSpec, *, validate_shape: bool) -> Shape:
    return merge_shapes(ref.shape, value.shape) if validate_shape else value.shape


@op(
    "Assign",
    "ref ref: T, value: T -> ref output_ref: T",
    shape=_assign_shape,
    refined=_assigned_shape,
    traits=Trait.SETS_VARIABLE,
)
def assign(
    ref: Variable, value: Value, *, validate_shape: bool = True, context: KernelContext
) -> Variable:
    """Store `value` in the variable, and give the variable."""
    ref.assign(value, context)
    return ref


@op("AssignAdd", "ref ref: T, value: T -> ref output_ref: T", T=NUMBER, shape=equal_shapes)
def assign_add(ref: Variable, value: Value, *, context: KernelContext) -> Variable:
    """Add `value` to the variable atomically, and give the variable."""
    ref.update(operator.add, value, context)
    return ref


@op("AssignSub", "ref ref: T, value: T -> ref output_ref: T", T=NUMBER, shape=equal_shapes)
def assign_sub(ref: Variable, value: Value, *, context: KernelContext) -> Variable:
    """Subtract `value` from the variable atomically, and give the variable."""
    ref.update(operator.sub, value, context)
    return ref


@op(
    "IsVariableInitialized",
    "ref ref: dtype -> is_initialized: bool",
    shape=scalar,
    cost=0,
    batch=shared_only,
    traits=Trait.TESTS_VARIABLE,
)
def is_variable_initialized(ref: Variable) -> Value:
    """Whether anything has been assigned to the variable."""
    return np.bool_(ref.is_initialized)


def counted_up(counter: Variable, limit: int, context: KernelContext) -> Value:
    def following(count: Value) -> list[Value]:
        if count.ndim:
            raise InvalidArgumentError(f"needs a scalar, not {format_shape(count.shape)}, to count")
        if int(count) >= limit:
            raise OutOfRangeError(f"has reached its limit of {limit}")
        return [count + 1]

    return update_together([counter], following, context)[0]


@op("CountUpTo", "ref ref: T -> output: T", T=INDEX, shape=scalar, cost=0, traits=Trait.EXHAUSTIBLE)
def count_up_to(ref: Variable, *, limit: int, context: KernelContext) -> Value:
    """The variable's value, to which 1 is added atomically. At `limit`, `OutOfRangeError`."""
    return counted_up(ref, limit, context)


@op(
    "RefIdentity",
    "ref input: T -> ref output: T",
    shape=same_shape,
    cost=0,
    batch=shared_only,
    traits=Trait.IDENTITY,
)
def _same_variable(input: Variable) -> Variable:
    return input


_alias_op = functools.partial(op, cost=0, traits=Trait.READ_ONLY)


@_alias_op("_VariableBuffer", "ref input: T -> ref output: T", shape=same_shape)
def _variable_buffer(input: Variable) -> Variable:
    return input.buffer()


@_alias_op("_ValueAsVariable", "input: T -> ref output: T", shape=same_shape)
def _value_as_variable(input: Value) -> Variable:
    return _View(input, lambda: input)


@_alias_op("_ReshapedVariable", "ref input: T, like: T -> ref output: T", shape=None)
def _reshaped_variable(input: Variable, like: Value) -> Variable:
    shape = like.shape
    return _View(like, lambda: input.read().reshape(shape))


def _selected_shape(index: TensorSpec, inputs: list[TensorSpec]) -> Shape:
    with_rank(index, 0, "index")
    return functools.reduce(common_shape, (each.shape for each in inputs))


@_alias_op("RefSelect", "index: int32, ref inputs: N * T -> ref output: T", shape=_selected_shape)
def _select_variable(index: Value, inputs: list[Variable]) -> Variable:
    if not 0 <= index < len(inputs):
        raise InvalidArgumentError(f"has no variable {index} among its {len(inputs)}")
    return inputs[index]
