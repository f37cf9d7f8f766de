"""Dtypes, shapes and costs of the nodes of a graph that is about to run.

These facts decide which checks a run may skip, so they must hold for every run, not just for
well-behaved ones.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from asyncgraph.dtypes import DType
from asyncgraph.errors import GraphError, UnimplementedError
from asyncgraph.graph.binding import BoundNode, bind
from asyncgraph.graph.failures import node_error
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import OPS
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.traversal import topological_order
from asyncgraph.shapes import is_known

_COMPARABLE_ATTRS = frozenset({DType, bool, int, str})


@dataclass(slots=True, eq=False)
class NodeFacts:
    bound: BoundNode
    inputs: list[TensorSpec]
    outputs: tuple[TensorSpec, ...]
    # Known only if the shape rule has already accepted the very inputs that every run will bring.
    cost: float | None

    @property
    def node(self) -> Node:
        return self.bound.node


def analyze(graph: Graph) -> dict[str, NodeFacts]:
    """Facts for every node, in topological order.

    Unsupported ops and wrong dtypes are errors. Shapes that do not fit are left for the run to
    report, as the node may be on a branch that is never taken.
    """
    require_supported_ops(graph.nodes.values())
    facts: dict[str, NodeFacts] = {}
    precedents: dict[Hashable, NodeFacts] = {}  # Large graphs are mostly nodes of a few forms.
    for node in topological_order(graph.nodes):
        try:
            inputs = [facts[name].outputs[output] for name, output in node.inputs]
        except IndexError:
            port = next(
                port for port in node.inputs if port.output >= len(facts[port.node].outputs)
            )
            producer = facts[port.node].node.label
            raise node_error(
                node, f"reads {str(port)!r}, but {producer} has no such output"
            ) from None
        form = _form_of(node, inputs)
        if (twin := precedents.get(form)) is not None:
            facts[node.name] = NodeFacts(twin.bound.for_twin(node), inputs, twin.outputs, twin.cost)
        else:
            facts[node.name] = analyze_node(node, inputs)
            if form is not None:
                precedents[form] = facts[node.name]
    return facts


def _form_of(node: Node, inputs: list[TensorSpec]) -> Hashable | None:
    """All that a node's facts depend on, unless that is costly or unsafe to compare."""
    if not _COMPARABLE_ATTRS.issuperset(map(type, node.attrs.values())):
        return None
    form: list[Hashable] = [node.op, tuple(node.attrs.items())]
    for spec in inputs:
        form.append((spec.dtype, spec.shape, spec.is_ref) if spec.value is None else spec)
    return tuple(form)


def analyze_node(node: Node, inputs: list[TensorSpec]) -> NodeFacts:
    bound = bind(node, inputs)
    if bound.op.shape is None and not bound.op.cost:
        return NodeFacts(bound, inputs, bound.unknown_outputs(), 0.0)
    try:
        outputs = bound.infer(inputs)
    except GraphError:
        return NodeFacts(bound, inputs, bound.unknown_outputs(), None)
    settled = all(
        is_settled(spec, arg.is_host) for spec, arg in zip(inputs, bound.input_args, strict=True)
    )
    cost = bound.cost(inputs, outputs) if settled else None
    if bound.op.touches_refs:  # An assignment can change a variable's shape at any time.
        outputs = tuple(
            TensorSpec(spec.dtype, is_ref=True) if spec.is_ref else spec for spec in outputs
        )
    return NodeFacts(bound, inputs, outputs, cost)


def is_settled(spec: TensorSpec, is_host: bool) -> bool:
    """Whether a shape rule would learn nothing more from the tensor itself."""
    return spec.value is not None if is_host else is_known(spec.shape)


def unsupported_ops(nodes: Iterable[Node]) -> dict[str, list[str]]:
    """Each op that asyncgraph lacks, with the names of the nodes that use it."""
    users = defaultdict(list)
    for node in nodes:
        if node.op not in OPS:
            users[node.op].append(node.name)
    return dict(sorted(users.items()))


def require_supported_ops(nodes: Iterable[Node]) -> None:
    missing = unsupported_ops(nodes)
    if missing:
        lines = [
            f"  {op}: {names[0]!r}" + (f" and {len(names) - 1} more" if names[1:] else "")
            for op, names in missing.items()
        ]
        raise UnimplementedError("\n".join(["this run needs unsupported ops:", *lines]))
