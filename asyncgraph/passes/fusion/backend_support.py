"""Which nodes a backend may be given: the rules for all backends, and then its own."""

from collections.abc import Mapping, Sequence

from asyncgraph.analysis.static import NodeFacts
from asyncgraph.errors import InternalError
from asyncgraph.graph.backend import Backend
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import is_stateful
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.node_errors import node_error
from asyncgraph.graph.registry import OPS, Role
from asyncgraph.graph.spec import TensorSpec

_NEVER_IN_REGIONS = (Role.TRANSFER, Role.TRIGGER, Role.BORDER, Role.CALL)


def takes_node(
    backend: Backend, node: Node, inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec]
) -> bool:
    """An op that asyncgraph lacks may well be one that the backend has."""
    op = OPS.get(node.op)
    if op is not None and (op.role is not Role.PLAIN or op.waits or op.touches_refs):
        return False
    if not backend.shares_state and has_state(node, inputs, outputs):
        return False
    try:
        return backend.accepts(node, inputs)
    except Exception as error:
        complaint = f"made {type(backend).__name__}.accepts fail: {error!r}"
        raise node_error(node, complaint, kind=InternalError) from error


def inputs_in_region(facts: NodeFacts, graph: Graph) -> list[TensorSpec]:
    """What a region is sure to know of the node's inputs: a value only if it is a constant's."""
    return [
        spec
        if (spec.value is None and spec.partial is None) or graph.nodes[port.node].op == "Const"
        else TensorSpec(spec.dtype, spec.shape)
        for port, spec in zip(facts.node.inputs, facts.inputs, strict=True)
    ]


def takes_control_flow(backend: Backend, members: Sequence[NodeFacts], depth: int) -> bool:
    """Whether it takes well-formed conds and loops with all that is in them."""
    for facts in members:
        if facts.bound.op.waits or facts.bound.op.role in _NEVER_IN_REGIONS:
            return False
        if not backend.shares_state and has_state(facts.node, facts.inputs, facts.outputs):
            return False
    return backend.accepts_control_flow([facts.node for facts in members], depth)


def _variable_inputs(facts: NodeFacts) -> list[Port]:
    """The inputs that a node takes as variables rather than as values."""
    pairs = zip(facts.node.inputs, facts.bound.input_args, strict=True)
    return [port for port, arg in pairs if arg.is_ref]


def variables_of(members: Sequence[Node], facts: Mapping[str, NodeFacts]) -> set[str]:
    """A variable's node only looks the variable up, so like a constant's it can be copied."""
    ports = (port for node in members for port in _variable_inputs(facts[node.name]))
    return {port.node for port in ports} - {node.name for node in members}


def has_state(node: Node, inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec]) -> bool:
    if is_stateful(node):
        return True
    return any(spec.dtype and spec.dtype.kind == "handle" for spec in (*inputs, *outputs))
