"""Saving and restoring a session's variables by their names."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

from asyncgraph.dtypes import as_dtype
from asyncgraph.errors import InvalidArgumentError, NotFoundError
from asyncgraph.formats.checkpoint.reader import Checkpoint
from asyncgraph.graph.binding import bind
from asyncgraph.graph.failures import suggest
from asyncgraph.graph.file_access import PathLike
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node
from asyncgraph.ops._handles import unwrapped
from asyncgraph.ops.variables import Variable
from asyncgraph.runtime.host import Host
from asyncgraph.shapes import compatible, format_shape
from asyncgraph.values import Value

T = TypeVar("T")

VARIABLE_OPS = ("VarHandleOp", "Variable", "VariableV2")


class _Outside:
    """The context of a change that is part of no run."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def resource(self, key: Hashable, create: Callable[[], T]) -> T:
        found: T = self._host.resources.setdefault(key, create())
        return found

    def commit(self, change: Callable[[], T]) -> T:
        return change()


def variable_of(node: Node, host: Host) -> Variable:
    found = bind(node, []).kernel()(context=_Outside(host))
    variable: Variable = getattr(found, "cell", found)
    return variable


def variables_of(graph: Graph, host: Host) -> dict[str, Variable]:
    variables: dict[str, Variable] = {}
    for node in list(graph.nodes.values()):
        if node.op in VARIABLE_OPS:
            variable = variable_of(node, host)
            if variables.setdefault(variable.name, variable) is not variable:
                raise InvalidArgumentError(f"two variables are named {variable.name!r}")
    return variables


def read_values(variables: Mapping[str, Variable], prefix: PathLike) -> dict[Variable, Value]:
    """A value that fits for each variable. What else the checkpoint has is ignored."""
    checkpoint, values = Checkpoint(prefix), {}
    for name, variable in variables.items():
        if name not in checkpoint:
            hint = suggest(name, list(checkpoint))
            raise NotFoundError(f"{checkpoint.prefix} has no value for the variable {name!r}{hint}")
        value = checkpoint[name]
        if value.dtype != variable.dtype or not compatible(value.shape, variable.shape):
            given, held = (f"{as_dtype(v.dtype)}{format_shape(v.shape)}" for v in (value, variable))
            raise InvalidArgumentError(
                f"{checkpoint.prefix} has {given} for {name!r}, which is {held}"
            )
        values[variable] = unwrapped(value)
    return values


def assign_all(values: Mapping[Variable, Value], host: Host) -> None:
    context: Any = _Outside(host)
    for variable, value in values.items():
        variable.assign(value, context)
