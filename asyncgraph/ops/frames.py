"""The nodes that loops are made of. `while_loop` builds them; the executor gives them meaning."""

from asyncgraph.graph.registry import Role
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import passed_on, same_shape, with_rank
from asyncgraph.shapes import Shape
from asyncgraph.values import Value

PASSES_DEAD = "_passes_dead"
"""The attribute by which a NextIteration passes a dead value on, if the loop goes on without it."""


@op("Enter", "data: T -> output: T", shape=passed_on, cost=0, role=Role.ENTER)
def enter(
    data: Value, *, frame_name: str, is_constant: bool = False, parallel_iterations: int = 10
) -> Value:
    """Bring `data` into a loop's first iteration or, if `is_constant`, into all of them."""
    return data


@op("RefEnter", "ref data: T -> ref output: T", shape=same_shape, cost=0, role=Role.ENTER)
def _enter_variable(
    data: Value, *, frame_name: str, is_constant: bool = False, parallel_iterations: int = 10
) -> Value:
    return data


@op("NextIteration", "data: T -> output: T", shape=passed_on, cost=0, role=Role.NEXT_ITERATION)
def next_iteration(data: Value) -> Value:
    """Pass `data` to the loop's next iteration."""
    return data


@op(
    "RefNextIteration",
    "ref data: T -> ref output: T",
    shape=same_shape,
    cost=0,
    role=Role.NEXT_ITERATION,
)
def _carry_variable(data: Value) -> Value:
    return data


@op("Exit", "data: T -> output: T", shape=passed_on, cost=0, role=Role.EXIT)
def exit(data: Value) -> Value:
    """Pass `data` out of its loop."""
    return data


@op("RefExit", "ref data: T -> ref output: T", shape=same_shape, cost=0, role=Role.EXIT)
def _exit_variable(data: Value) -> Value:
    return data


def _predicate_shape(input: TensorSpec) -> Shape:
    return with_rank(input, 0, "input")


@op("LoopCond", "input: bool -> output: bool", shape=_predicate_shape, cost=0, role=Role.LOOP_COND)
def loop_cond(input: Value) -> Value:
    """Mark `input` as what decides whether the loop goes on."""
    return input
