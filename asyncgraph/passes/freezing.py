"""Replace variables with constants."""

from collections.abc import Iterator, Mapping, Set
from dataclasses import replace

import numpy as np

from asyncgraph.errors import FailedPreconditionError
from asyncgraph.graph.binding import bind_alone
from asyncgraph.graph.failures import node_error
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS
from asyncgraph.graph.traversal import topological_order
from asyncgraph.passes._rewrite import Names, constant_node

# What carried a variable now carries its value: through which outputs, and as which op.
_CARRIERS = {
    **dict.fromkeys(["Identity", "Enter", "Exit", "NextIteration", "Merge"], (0,)),
    **dict.fromkeys(["RefIdentity", "RefEnter", "RefMerge"], (0,)),
    **dict.fromkeys(["Switch", "RefSwitch"], (0, 1)),
}
_READERS = {"ReadVariableOp": "Identity", "VariableShape": "Shape", "ResourceGatherNd": "GatherNd"}
_INITIALIZED_CHECKS = ("VarIsInitializedOp", "IsVariableInitialized")
_STALE_ATTRS = ("T", "dtype", "_output_shapes", "_class")


def with_constant_variables(graph: Graph, values: Mapping[str, np.ndarray]) -> Graph:
    """`values` is by the variables' nodes. The graph must have no calls, and only read them."""
    names = Names(graph.nodes)
    handles: set[Port] = set()  # the tensors that were resource variables
    refs: set[Port] = set()  # and those that were reference variables
    nodes = []
    for node in topological_order(graph.nodes):
        takes_handle = not handles.isdisjoint(node.inputs)
        if node.name in values:
            (handles if node.op == "VarHandleOp" else refs).add(Port(node.name))
            value = values[node.name]
            nodes.append(constant_node(node.name, value, node.control_inputs, like=node))
        elif not (takes_handle or _takes_as_variable(node, refs)):
            nodes.append(node)
        elif node.op in _CARRIERS:
            outputs = (Port(node.name, output) for output in _CARRIERS[node.op])
            (handles if takes_handle else refs).update(outputs)
            nodes.append(_as_op(node, node.op.removeprefix("Ref")))
        else:
            nodes += _as_reader(node, names)
    return graph.with_nodes(nodes)


def changed_variables(graph: Graph, names: Set[str]) -> set[str]:
    """Those of these variables' nodes that reach an op which may do more than read them."""
    origins: dict[Port, frozenset[str]] = {}
    handles: set[Port] = set()
    changed: set[str] = set()
    for node in topological_order(graph.nodes):
        if node.name in names:
            origins[Port(node.name)] = frozenset([node.name])
            handles.update([Port(node.name)] * (node.op == "VarHandleOp"))
        carried = {port for port in node.inputs if port in origins}
        if carried & handles or _takes_as_variable(node, carried):
            reached = frozenset().union(*map(origins.__getitem__, carried))
            outputs = [Port(node.name, output) for output in _CARRIERS.get(node.op, ())]
            origins.update(dict.fromkeys(outputs, reached))
            handles.update(outputs if carried & handles else ())
            if node.op not in (*_CARRIERS, *_READERS, *_INITIALIZED_CHECKS, "ResourceGather"):
                changed |= reached
    return changed


def _takes_as_variable(node: Node, refs: set[Port]) -> bool:
    if refs.isdisjoint(node.inputs) or node.op not in OPS:
        return False
    pairs = zip(node.inputs, bind_alone(node).input_args, strict=True)
    return any(arg.is_ref and port in refs for port, arg in pairs)


def _as_reader(node: Node, names: Names) -> Iterator[Node]:
    after = (*node.control_inputs, node.inputs[0].node)  # which keeps a constant in its frame
    if node.op in _READERS:
        yield _as_op(node, _READERS[node.op])
    elif node.op in _INITIALIZED_CHECKS:
        yield constant_node(node.name, np.array(True), after, like=node)
    elif node.op == "ResourceGather":
        batch_dims = bind_alone(node).attrs["batch_dims"]
        axis = names.claim(f"{node.name}/axis")
        yield constant_node(axis, np.array(batch_dims, np.int32), after, like=node)
        inputs = (*node.inputs, Port(axis))
        yield replace(node, op="GatherV2", inputs=inputs, attrs={"batch_dims": batch_dims})
    else:
        complaint = "may change a variable, so the graph cannot be frozen"
        raise node_error(node, complaint, kind=FailedPreconditionError)


def _as_op(node: Node, op: str) -> Node:
    attrs = {key: value for key, value in node.attrs.items() if key not in _STALE_ATTRS}
    return replace(node, op=op, attrs=attrs, passthrough=b"")  # That may say that it is a resource.
