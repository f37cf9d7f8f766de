"""Replace variables with constants."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Set
from dataclasses import replace

import numpy as np

from asyncgraph import dtypes
from asyncgraph.errors import FailedPreconditionError
from asyncgraph.graph.binding import bind_alone
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import (
    FORWARDING_ROLES,
    forwarded_inputs,
    has_trait,
    is_identity,
    role_of,
)
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.node_errors import node_error
from asyncgraph.graph.registry import OPS, Role, Trait
from asyncgraph.graph.traversal import post_order, topological_order
from asyncgraph.passes.rewriting import Names, constant_node

# The ops that read a variable, and those that do the same with its value.
_READERS = {
    "ReadVariableOp": "Identity",
    "VariableShape": "Shape",
    "ResourceGather": "GatherV2",
    "ResourceGatherNd": "GatherNd",
}
_STALE_ATTRS = ("T", "dtype", "_output_shapes", "_class")


def with_constant_variables(graph: Graph, values: Mapping[str, np.ndarray]) -> Graph:
    """`values` is by the variables' nodes. The graph must have no calls, and only read them."""
    names, nodes = Names(graph.nodes), []
    for node, variables in _variables_taken(graph, values.keys()):
        if node.name in values:
            nodes.append(
                constant_node(node.name, values[node.name], node.control_inputs, like=node)
            )
        elif not variables:
            nodes.append(node)
        elif _carrying_outputs(node):
            nodes.append(_as_op(node, node.op.removeprefix("Ref")))
        else:
            nodes += _as_reader(node, names)
    return graph.with_nodes(nodes)


def changed_variables(graph: Graph, names: Set[str]) -> set[str]:
    """Those of these variables' nodes that reach an op which may do more than read them."""
    taken = _variables_taken(graph, names)
    return {name for node, variables in taken for name in variables if not _only_reads(node)}


def _variables_taken(graph: Graph, names: Set[str]) -> Iterator[tuple[Node, Set[str]]]:
    """Each node in order, with those of these variables that it takes other than as values."""
    origins: dict[Port, set[str]] = {}
    handles: set[Port] = set()  # the tensors that are resource variables, not reference ones
    for node in topological_order(graph.nodes):
        if node.name in names:
            origins[Port(node.name)] = {node.name}
            if node.op == "VarHandleOp":
                handles.add(Port(node.name))
        takes_handle, variables = not handles.isdisjoint(node.inputs), set()
        if takes_handle or _takes_as_variable(node, origins.keys()):
            variables = {name for port in node.inputs for name in origins.get(port, ())}
            outputs = _carrying_outputs(node)
            origins.update(dict.fromkeys(outputs, variables))
            handles.update(outputs if takes_handle else ())
        yield node, variables


def without_unused_updates(
    graph: Graph, variables: Mapping[str, Hashable], *, keep: Set[str]
) -> Graph:
    """Drop the updates of variables whose values reach no output, effect or branch condition.

    Keras advances the seed of a dropout layer even where it draws nothing. `variables` is by node,
    and has equal values for nodes that share a variable. The graph must have no calls.
    """
    nodes = graph.nodes
    targets = {name: _updated_by(node, graph, variables) for name, node in nodes.items()}
    updates: defaultdict[Hashable, list[str]] = defaultdict(list)
    # A kept node that gives no value, such as a training step, is wanted for all that it runs.
    steps = [name for name in keep if not nodes[name].inputs]
    roots = [*keep, *(node.name for node in topological_order(nodes, steps))]
    for name, node in nodes.items():
        for variable in targets[name]:
            updates[variable].append(name)
        if role_of(node) is Role.SWITCH:  # Its condition also acts through control edges.
            roots.append(node.inputs[1].node)
        is_harmless = _only_reads(node) or (node.op in OPS and OPS[node.op].is_pure)
        if not (is_harmless or targets[name] or name in variables):
            roots.append(name)

    def sources_of(name: str) -> list[str]:
        is_variable = name in variables
        return updates[variables[name]] if is_variable else [it.node for it in nodes[name].inputs]

    used, names = set(post_order(roots, sources_of)), Names(nodes)
    kept: list[Node] = []
    for name, node in nodes.items():
        kept += _as_wait(node, names) if targets[name] and name not in used else [node]
    return graph.with_nodes(kept)


def _carrying_outputs(node: Node) -> list[Port]:
    """Of a node that passes one variable on, and so can pass its value instead."""
    role = role_of(node)
    if not (is_identity(node) or role in FORWARDING_ROLES):
        return []
    if role is Role.NEXT_ITERATION and OPS[node.op].touches_refs:
        return []  # The walks here follow no back edge, so it may be changed in a later turn.
    return [Port(node.name, output) for output in range(len(forwarded_inputs(node)))]


def _only_reads(node: Node) -> bool:
    """Whether it can do with a constant what it does with a variable."""
    is_reader = node.op in _READERS or has_trait(node, Trait.TESTS_VARIABLE)
    return is_reader or bool(_carrying_outputs(node))


def _updated_by(node: Node, graph: Graph, variables: Mapping[str, Hashable]) -> set[Hashable]:
    """The variables that it updates, provided that it does nothing else."""
    op = OPS.get(node.op)
    if not (op and op.uses_shared_state) or any(not arg.is_ref for arg in op.outputs):
        return set()

    def carried_by(name: str) -> list[str]:
        carrier = graph.nodes[name]
        ports = forwarded_inputs(carrier)[0] if _carrying_outputs(carrier) else ()
        return [port.node for port in ports]

    pairs = zip(node.inputs, bind_alone(node).input_args, strict=True)
    taken = [port.node for port, arg in pairs if arg.is_ref or arg.dtype is dtypes.resource]
    ends = [name for name in post_order(taken, carried_by) if not carried_by(name)]
    return {variables[name] for name in ends} if variables.keys() >= set(ends) else set()


def _as_wait(update: Node, names: Names) -> list[Node]:
    """Nodes that pass its variable on, and are ready or dead just when it would have been."""
    # A control edge straight from a Switch would be live on the side that was not taken.
    operands = [
        Node(names.claim(f"{update.name}/operand"), "Identity", (port,), device=update.device)
        for port in update.inputs[1:]
    ]
    after = (*update.control_inputs, *(node.name for node in operands))
    op = "RefIdentity" if OPS[update.op].touches_refs else "Identity"
    return [*operands, Node(update.name, op, update.inputs[:1], after, device=update.device)]


def _takes_as_variable(node: Node, refs: Set[Port]) -> bool:
    if refs.isdisjoint(node.inputs) or node.op not in OPS:
        return False
    pairs = zip(node.inputs, bind_alone(node).input_args, strict=True)
    return any(arg.is_ref and port in refs for port, arg in pairs)


def _as_reader(node: Node, names: Names) -> Iterator[Node]:
    after = (*node.control_inputs, node.inputs[0].node)  # which keeps a constant in its frame
    if has_trait(node, Trait.TESTS_VARIABLE):
        yield constant_node(node.name, np.array(True), after, like=node)
    elif node.op == "ResourceGather":
        batch_dims = bind_alone(node).attrs["batch_dims"]
        axis = names.claim(f"{node.name}/axis")
        yield constant_node(axis, np.array(batch_dims, np.int32), after, like=node)
        inputs = (*node.inputs, Port(axis))
        yield replace(node, op=_READERS[node.op], inputs=inputs, attrs={"batch_dims": batch_dims})
    elif node.op in _READERS:
        yield _as_op(node, _READERS[node.op])
    else:
        complaint = "may change a variable, so the graph cannot be frozen"
        raise node_error(node, complaint, kind=FailedPreconditionError)


def _as_op(node: Node, op: str) -> Node:
    attrs = {key: value for key, value in node.attrs.items() if key not in _STALE_ATTRS}
    return replace(node, op=op, attrs=attrs, passthrough=b"")  # That may say that it is a resource.
