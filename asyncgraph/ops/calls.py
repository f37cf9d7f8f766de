"""Ops that call functions of the graph's library.

These definitions give their signatures and attributes. Their nodes are replaced by those of the
functions before anything runs (see `passes.inlining`), so the kernels have nothing to do.
"""

import functools

from asyncgraph.graph.attrs import FunctionAttr
from asyncgraph.graph.registry import Role
from asyncgraph.ops._define import op
from asyncgraph.values import Value

_call = functools.partial(op, shape=None, cost=0, role=Role.CALL, stateful=True)


@_call("PartitionedCall", "args: *Tin -> output: *Tout", aliases=("StatefulPartitionedCall",))
def _partitioned_call(args: list[Value], *, f: FunctionAttr) -> None:
    """The results of `f`."""


@_call("If", "cond: Tcond, input: *Tin -> output: *Tout", aliases=("StatelessIf",))
def _if(
    cond: Value, input: list[Value], *, then_branch: FunctionAttr, else_branch: FunctionAttr
) -> None:
    """The results of one branch or the other."""


@_call("Case", "branch_index: int32, input: *Tin -> output: *Tout", aliases=("StatelessCase",))
def _case(branch_index: Value, input: list[Value], *, branches: tuple[FunctionAttr, ...]) -> None:
    """The results of the numbered branch, or of the last if there is no such branch."""


@_call("While", "input: *T -> output: *T", aliases=("StatelessWhile",))
def _while(
    input: list[Value], *, cond: FunctionAttr, body: FunctionAttr, parallel_iterations: int = 10
) -> None:
    """`input`, put through `body` for as long as `cond` holds."""
