"""Saving and restoring a session's variables by their names."""

import contextlib
from collections.abc import Hashable, Mapping
from typing import Any

from asyncgraph.dtypes import as_dtype
from asyncgraph.errors import GraphError, InvalidArgumentError, NotFoundError
from asyncgraph.formats.checkpoint.reader import Checkpoint
from asyncgraph.graph.binding import bind
from asyncgraph.graph.file_access import PathLike
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import has_trait
from asyncgraph.graph.node import Node
from asyncgraph.graph.node_errors import suggest
from asyncgraph.graph.registry import Trait
from asyncgraph.ops._handles import unwrapped
from asyncgraph.ops.state._tables import Table
from asyncgraph.ops.state.variables import Variable, assign_together
from asyncgraph.runtime.session_resources import SessionResources
from asyncgraph.shapes import Shape, compatible, format_shape
from asyncgraph.values import Value


def variable_of(node: Node, resources: SessionResources) -> Variable:
    variable: Variable = _cell_of(bind(node, []).kernel()(context=resources))
    return variable


def variable_nodes(graph: Graph) -> list[Node]:
    nodes = list(graph.nodes.values())  # A copy, as another thread may be adding some.
    return [node for node in nodes if has_trait(node, Trait.VARIABLE)]


def variables_of(graph: Graph, resources: SessionResources) -> dict[str, Variable]:
    variables: dict[str, Variable] = {}
    for node in variable_nodes(graph):
        variable = variable_of(node, resources)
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
        require_fit(value, variable, variable.shape, checkpoint.prefix)
        values[variable] = unwrapped(value)
    return values


def declared_shapes(graph: Graph, resources: SessionResources) -> dict[Variable, Shape]:
    """For a session in which no variable has a value yet."""
    shapes = {}
    for node in variable_nodes(graph):
        with contextlib.suppress(GraphError):  # A run that needs the node will report it.
            variable = variable_of(node, resources)
            shapes[variable] = variable.shape
    return shapes


def require_fit(value: Value, variable: Variable, shape: Shape, prefix: PathLike) -> None:
    if value.dtype != variable.dtype or not compatible(value.shape, shape):
        raise InvalidArgumentError(
            f"{prefix} has {as_dtype(value.dtype)}{format_shape(value.shape)} for "
            f"{variable.name!r}, which is {as_dtype(variable.dtype)}{format_shape(shape)}"
        )


def take_over(state: Mapping[Hashable, Any], resources: SessionResources) -> None:
    """Give `resources` the variables' and tables' `state` from another session of its graph."""
    values = {}
    for key, source in state.items():
        variable = _cell_of(source)
        if isinstance(source, Table):
            resources.state.setdefault(key, source).take_over(source)
        elif isinstance(variable, Variable) and variable.is_initialized:
            target = resources.state.setdefault(key, source)
            values[_cell_of(target)] = variable.read()
    assign_together(values)


def _cell_of(resource: Any) -> Any:
    """A resource variable is a handle to a `Variable`, and a reference variable is one itself."""
    return getattr(resource, "cell", resource)
