"""The dtypes and shapes at each node of a graph, whether inferred or measured."""

from collections.abc import Mapping, Sequence

from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.spec import UNKNOWN, TensorSpec
from asyncgraph.shapes import as_shape
from asyncgraph.values import read_only


class GraphProperties:
    """The `TensorSpec` of each input and output of each node. An unknown node has none.

    The specs have a `dtype`, a `shape` and, for a constant, a `value`. One equals any
    `TensorSpec` of the same dtype and shape.
    """

    def __init__(self, graph: Graph, outputs: Mapping[str, Sequence[TensorSpec]]) -> None:
        self._graph = graph
        self._outputs = outputs

    def __repr__(self) -> str:
        return f"<GraphProperties of {len(self._outputs)} nodes>"

    def outputs(self, node: str | Node) -> list[TensorSpec]:
        """The spec of each output, or none for a node that is not in the graph."""
        return [_comparable(spec) for spec in self._outputs.get(_name_of(node), ())]

    def inputs(self, node: str | Node) -> list[TensorSpec]:
        """One spec per data input. Control inputs have none."""
        name = _name_of(node)
        if name not in self._outputs or name not in self._graph.nodes:
            return []
        return [_comparable(self._spec_of(port)) for port in self._graph.nodes[name].inputs]

    def _spec_of(self, port: Port) -> TensorSpec:
        specs = self._outputs.get(port.node, ())
        return specs[port.output] if port.output < len(specs) else UNKNOWN


class _ComparableSpec(TensorSpec):
    """A plain spec compares by identity, which the planner needs and a user would not expect."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TensorSpec):
            return NotImplemented
        return self.dtype == other.dtype and self.shape == as_shape(other.shape)

    def __hash__(self) -> int:
        return hash((self.dtype, self.shape))


def _comparable(spec: TensorSpec) -> TensorSpec:
    return _ComparableSpec(spec.dtype, spec.shape, read_only(spec.value), spec.is_ref)


def _name_of(node: str | Node) -> str:
    return node.name if isinstance(node, Node) else node
