"""The nodes that order a graph, and that its branches and loops are made of.

`cond` and `while_loop` build them, and the executor gives them their meaning.
"""

import functools

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import InternalError
from asyncgraph.graph.batch_facts import BatchFact, require_shared
from asyncgraph.graph.context import DEAD
from asyncgraph.graph.registry import Role, Trait
from asyncgraph.graph.spec import TensorSpec, common_spec
from asyncgraph.ops._batch.axes import unchanged
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import passed_on, same_shape, scalar, with_rank
from asyncgraph.shapes import Shape, common_shape
from asyncgraph.values import Value

_passing_op = functools.partial(
    op,
    signature="input: T -> output: T",
    shape=passed_on,
    cost=0,
    inline="{input}",
    batch=unchanged,
)


@_passing_op("Identity", aliases=("PreventGradient",), traits=Trait.IDENTITY)
def identity(input: Value) -> Value:
    """`input` under a new name. Of a variable, it shows each reader the updates before it."""
    return input


# It lacks `Trait.IDENTITY`, as it keeps a variable's later updates from its readers.
@_passing_op("Snapshot")
def snapshot(input: Value) -> Value:
    """The value that a variable has now, whatever updates follow."""
    return input


@_passing_op("StopGradient", traits=Trait.IDENTITY)
def stop_gradient(input: Value) -> Value:
    """`input`, unchanged. It matters only to tools that derive gradients from the saved graph."""
    return input


def _all_passed_on(input: list[TensorSpec]) -> list[TensorSpec]:
    return [passed_on(each) for each in input]


@op(
    "IdentityN",
    "input: *T -> output: *T",
    shape=_all_passed_on,
    cost=0,
    batch=unchanged,
    traits=Trait.IDENTITY,
)
def identity_n(input: list[Value]) -> list[Value]:
    """All of `input`, once all of it is ready."""
    return input


@op("NoOp", "->", shape=None, cost=0, inline="", traits=Trait.NO_WORK)
def no_op() -> None:
    """A node that only waits for its control dependencies."""


@op("ControlTrigger", "->", shape=None, cost=0, role=Role.TRIGGER)
def control_trigger() -> None:
    """Like `no_op`, but live even if its control dependencies are dead."""


def _switch_shape(data: TensorSpec, pred: TensorSpec) -> Shape:
    with_rank(pred, 0, "pred")
    return data.shape


def _switched(data: TensorSpec, pred: TensorSpec) -> TensorSpec:
    return passed_on(data)


_switch_op = functools.partial(op, shape=_switch_shape, cost=0, role=Role.SWITCH)


@_switch_op("Switch", "data: T, pred: bool -> output_false: T, output_true: T", refined=_switched)
def switch(data: Value, pred: Value) -> tuple[Value, Value]:
    """Pass `data` to output 1 if `pred` is true, else to output 0. The other output is dead."""
    return (DEAD, data) if pred else (data, DEAD)


@_switch_op("RefSwitch", "ref data: T, pred: bool -> ref output_false: T, ref output_true: T")
def _switch_variable(data: Value, pred: Value) -> tuple[Value, Value]:
    return (DEAD, data) if pred else (data, DEAD)


def _to_bool_inline(input: TensorSpec) -> str | None:
    return "{input}" if input.shape == () and input.dtype is dtypes.bool_ else None


def _to_bool_batch(input: BatchFact) -> BatchFact:
    if not (input.is_conjunction and input.dims == ()):
        require_shared(input)
    return BatchFact((), is_conjunction=input.is_conjunction)


@op(
    "ToBool",
    "input: T -> output: bool",
    shape=scalar,
    cost=0,
    inline=_to_bool_inline,
    batch=_to_bool_batch,
)
def _to_bool(input: Value) -> Value:
    """How If and While read a condition: any tensor but a scalar is true unless it is empty."""
    return np.bool_(input.size > 0 if input.ndim else bool(input))


def _merge_shapes(inputs: list[TensorSpec]) -> list[Shape]:
    return [functools.reduce(common_shape, (each.shape for each in inputs)), ()]


def _merged(inputs: list[TensorSpec]) -> list[TensorSpec | Shape]:
    return [functools.reduce(common_spec, inputs, inputs[0]), ()]


_merge_op = functools.partial(op, shape=_merge_shapes, cost=0, role=Role.MERGE)


@_merge_op("Merge", "inputs: N * T -> output: T, value_index: int32", refined=_merged)
def merge(inputs: list[Value]) -> tuple[Value, Value]:
    """The first of `inputs` to arrive live, and its position."""
    return _first_live(inputs)


def _first_live(inputs: list[Value]) -> tuple[Value, Value]:
    for position, value in enumerate(inputs):
        if value is not None:
            return value, np.int32(position)
    raise InternalError("ran without a live input")


@_merge_op("RefMerge", "ref inputs: N * T -> ref output: T, value_index: int32")
def _merge_variables(inputs: list[Value]) -> tuple[Value, Value]:
    return _first_live(inputs)


PASSES_DEAD = "_passes_dead"
"""The attribute by which a NextIteration passes a dead value on, if the loop goes on without it."""


# Only `while_loop` builds these.
_loop_op = functools.partial(
    op, signature="data: T -> output: T", shape=passed_on, cost=0, export=False
)


@_loop_op("Enter", role=Role.ENTER)
def enter(
    data: Value, *, frame_name: str, is_constant: bool = False, parallel_iterations: int = 10
) -> Value:
    """Bring `data` into a loop's first iteration or, if `is_constant`, into all of them."""
    return data


_ref_loop_op = functools.partial(
    _loop_op, signature="ref data: T -> ref output: T", shape=same_shape
)


@_ref_loop_op("RefEnter", role=Role.ENTER)
def _enter_variable(
    data: Value, *, frame_name: str, is_constant: bool = False, parallel_iterations: int = 10
) -> Value:
    return data


@_loop_op("NextIteration", role=Role.NEXT_ITERATION)
def next_iteration(data: Value) -> Value:
    """Pass `data` to the loop's next iteration."""
    return data


@_ref_loop_op("RefNextIteration", role=Role.NEXT_ITERATION)
def _carry_variable(data: Value) -> Value:
    return data


@_loop_op("Exit", role=Role.EXIT)
def exit(data: Value) -> Value:
    """Pass `data` out of its loop."""
    return data


@_ref_loop_op("RefExit", role=Role.EXIT)
def _exit_variable(data: Value) -> Value:
    return data


def _predicate_shape(input: TensorSpec) -> Shape:
    return with_rank(input, 0, "input")


@_loop_op(
    "LoopCond", signature="input: bool -> output: bool", shape=_predicate_shape, role=Role.LOOP_COND
)
def loop_cond(input: Value) -> Value:
    """Mark `input` as what decides whether the loop goes on."""
    return input
