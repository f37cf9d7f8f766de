"""Dtypes, shapes and costs of the nodes of a graph that is about to run.

These facts decide which checks a run may skip, so they must hold for every run, not just for
well-behaved ones.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn

from asyncgraph import dtypes
from asyncgraph.analysis.evaluation import Evaluator
from asyncgraph.analysis.unsupported import require_supported_ops
from asyncgraph.dtypes import DType
from asyncgraph.errors import GraphError, InvalidArgumentError
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.backend import CALL_REGION_OP, FUSED_OP, CheckedRegion, Region
from asyncgraph.graph.binding import BoundNode, bind
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.node_errors import node_error
from asyncgraph.graph.propagation import FixedPoint, Memo, Outputs
from asyncgraph.graph.registry import Elements
from asyncgraph.graph.signature import Arg
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.traversal import topological_order
from asyncgraph.shapes import is_known

_SIZE_DTYPES = frozenset([dtypes.int32, dtypes.int64, dtypes.bool_])
_COMPARABLE_ATTRS = frozenset({DType, bool, int, str})
_EXPORTED_SHAPES = "_output_shapes"  # Every node of a SavedModel has it, and no rule reads it.


@dataclass(slots=True, eq=False)
class NodeFacts:
    bound: BoundNode
    inputs: list[TensorSpec]
    outputs: Outputs
    # Known only if the shape rule has already accepted the very inputs that every run will bring.
    cost: float | None

    @property
    def node(self) -> Node:
        return self.bound.node

    def operands(self) -> Iterator[tuple[Port, TensorSpec, Arg]]:
        """Each input, with what is known of it and the argument that it belongs to."""
        return zip(self.bound.node.inputs, self.inputs, self.bound.input_args, strict=True)

    @property
    def output_ports(self) -> list[Port]:
        name = self.bound.node.name
        return [Port(name, index) for index in range(len(self.outputs))]

    @property
    def variable_reads(self) -> list[int]:
        """The positions of the inputs that are variables, of which only the value is wanted."""
        args = self.bound.input_args
        return [i for i, spec in enumerate(self.inputs) if spec.is_ref and not args[i].is_ref]


def analyze(graph: Graph) -> dict[str, NodeFacts]:
    """Facts for every node, in topological order.

    Unsupported ops and wrong dtypes are errors. Shapes that do not fit are left for the run to
    report, as the node may be on a branch that is never taken.
    """
    require_supported_ops(graph.nodes.values(), graph.functions)
    facts: dict[str, NodeFacts] = {}
    memo, evaluator = Memo[NodeFacts](), Evaluator()

    def with_sizes(node: Node, inputs: list[TensorSpec]) -> NodeFacts:
        found = analyze_node(node, inputs)
        if _may_compute_sizes(found, graph.nodes):
            found.outputs = evaluator.with_values(found.bound, inputs, found.outputs)
        return found

    def rule(node: Node, inputs: list[TensorSpec]) -> Outputs:
        found = memo.apply(with_sizes, _form_of(node), node, inputs)
        if found.bound.node is not node:
            found = NodeFacts(found.bound.for_node(node), inputs, found.outputs, found.cost)
        facts[node.name] = found
        return found.outputs

    def no_such_output(node: Node, port: Port) -> NoReturn:
        producer = graph.nodes[port.node]
        raise node_error(node, f"reads {str(port)!r}, but {producer.label} has no such output")

    FixedPoint(graph.nodes, no_such_output).run(rule)
    return facts


def _may_compute_sizes(found: NodeFacts, nodes: Mapping[str, Node]) -> bool:
    """Whether it gives integers from what is known of a shape. Constants are left to folding."""
    if found.cost is None or not found.outputs or found.outputs[0].dtype not in _SIZE_DTYPES:
        return False
    is_joining = found.bound.op.elements is Elements.MOVED and found.bound.op.takes_lists
    if is_joining and any(spec.value is None for spec in found.inputs):
        return True  # as in `[batch, 128]`
    return any(
        spec.partial is not None or (spec.value is not None and nodes[port.node].op != "Const")
        for port, spec in zip(found.node.inputs, found.inputs, strict=True)
    )


def _form_of(node: Node) -> Hashable:
    """Its op and attributes, or `None` if those are costly or unsafe to compare."""
    attrs = node.attrs
    if _EXPORTED_SHAPES in attrs:
        attrs = {key: value for key, value in attrs.items() if key != _EXPORTED_SHAPES}
    if not _COMPARABLE_ATTRS.issuperset(map(type, attrs.values())):
        return None
    return node.op, tuple(attrs.items())


def analyze_node(node: Node, inputs: list[TensorSpec]) -> NodeFacts:
    bound = bind(node, inputs)
    if node.op == FUSED_OP:
        return NodeFacts(bound, inputs, _region_outputs(bound, inputs), 0.0)
    if node.op == CALL_REGION_OP:
        return NodeFacts(bound, inputs, bound.attrs["call"].region.typical_outputs, 0.0)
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


def _region_outputs(fused: BoundNode, inputs: list[TensorSpec]) -> Outputs:
    """A region's program checks its own shapes, so a fault in one is not for here to report."""
    region: Region = fused.attrs["region"]
    if isinstance(region, CheckedRegion):
        return region.typical_outputs
    if any(node.op == FUSED_OP for node in region.graph.nodes.values()):
        return fused.unknown_outputs()
    try:
        facts = analyze(with_placeholders(region, inputs))
        shapes = [facts[port.node].outputs[port.output].shape for port in region.outputs]
        return fused.as_outputs(shapes)
    except (GraphError, LookupError, ValueError):
        return fused.unknown_outputs()


def with_placeholders(region: Region, inputs: Sequence[TensorSpec]) -> Graph:
    """The region's graph, with placeholders that are true to `inputs`."""
    if len(inputs) != len(region.inputs):
        raise InvalidArgumentError(f"it takes {len(region.inputs)} inputs, not {len(inputs)}")
    nodes = dict(region.graph.nodes)
    read = {name for node in nodes.values() for name in node.dependencies()}
    for name, spec in zip(region.inputs, inputs, strict=True):
        attrs = {"dtype": spec.dtype, "shape": ShapeAttr(spec.shape)}
        nodes[name] = Node(name, "Placeholder", attrs=attrs)
    # Only what led to an input goes.
    keep = [*region.inputs, *(port.node for port in region.outputs), *(nodes.keys() - read)]
    return region.graph.with_nodes(topological_order(nodes, sorted(keep)))


def is_settled(spec: TensorSpec, is_host: bool) -> bool:
    """Whether a shape rule would learn nothing more from the tensor itself."""
    return spec.value is not None if is_host else is_known(spec.shape)
