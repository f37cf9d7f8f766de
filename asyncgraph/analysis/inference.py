"""The most that can be said of each tensor of a graph, taking its declarations on trust.

`analysis.static` gives the planner what holds for every run. This goes further, for people and
for passes: it believes variables' and queues' shapes, and follows partly known values.

Information flows backwards round a loop, and also from the writers of a *store* (a queue or tensor
array that declares too little) to its readers. A reader waits for its store's first writer, and is
visited again whenever another widens what the store holds.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from asyncgraph import dtypes
from asyncgraph.analysis.evaluation import MAX_ELEMENTS, Evaluator
from asyncgraph.analysis.interface import likely_inputs
from asyncgraph.analysis.stores import Stores
from asyncgraph.analysis.unsupported import dtypes_wanted_by_readers, output_counts
from asyncgraph.dtypes import DType
from asyncgraph.errors import GraphError, ResourceExhaustedError
from asyncgraph.graph.binding import BoundNode, bind, bind_alone
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.node_errors import node_error
from asyncgraph.graph.propagation import FixedPoint, Outputs
from asyncgraph.graph.spec import UNKNOWN, TensorSpec
from asyncgraph.shapes import MAX_RANK, Shape

MAX_UNREAD_OUTPUTS = 1_000_000  # A few bytes can declare that many, or read the last of them.
_MAX_SIZE = 2**63 - 1


def infer_outputs(
    graph: Graph, fed: Mapping[Port, TensorSpec], known_dtypes: Mapping[Port, DType]
) -> dict[str, Outputs]:
    """The specs of every node's outputs. Calls are not followed.

    `fed` replaces what the graph would compute. `known_dtypes` fills in what no op says.
    """
    return _Inference(graph, fed, known_dtypes).run()


class _Inference:
    def __init__(
        self, graph: Graph, fed: Mapping[Port, TensorSpec], known_dtypes: Mapping[Port, DType]
    ) -> None:
        nodes = graph.nodes.values()
        self._walk = FixedPoint(graph.nodes)
        self._stores = Stores(self._walk.revisit)
        self._evaluator = Evaluator()
        self._fed = fed
        self._dtypes = {**dtypes_wanted_by_readers(graph), **known_dtypes}
        self._placeholders = {port.node for port in likely_inputs(graph)}
        self._output_counts = output_counts(nodes, fed)
        self._outputs_left = MAX_UNREAD_OUTPUTS + sum(1 + len(node.inputs) for node in nodes)

    def run(self) -> dict[str, Outputs]:
        self._walk.run(self._outputs_of)
        while not self._walk.has_given_up and self._stores.release_readers():
            self._walk.run(self._outputs_of)
        return self._walk.outputs

    def _outputs_of(self, node: Node, inputs: list[TensorSpec]) -> Outputs | None:
        bound = _bound_if_valid(node, inputs)
        if bound is None:
            outputs = self._unknown_outputs(node)
        elif (with_stored := self._with_stored_shapes(bound, inputs)) is None:
            return None
        else:
            inputs = with_stored
            outputs = self._apply_rules(bound, inputs)
        if node.name not in self._walk.outputs:
            self._count_outputs(node, len(outputs))
        outputs = tuple(self._finished(spec, Port(node.name, i)) for i, spec in enumerate(outputs))
        self._stores.note_uses(bound, inputs, outputs)
        return outputs

    def _with_stored_shapes(
        self, bound: BoundNode, inputs: list[TensorSpec]
    ) -> list[TensorSpec] | None:
        """For the reader of a store, add what was written to it. `None` if that is nothing yet."""
        content = inputs[0].content if inputs else None
        if content is None or content.store is None or self._walk.has_given_up:
            return inputs
        if bound.op.refined is None or bound.input_args[0].dtype is not dtypes.resource:
            return inputs
        written = self._stores.read(content.store, bound.node.name)
        if written is None:
            return None
        return [replace(inputs[0], content=content._replace(written=written)), *inputs[1:]]

    def _apply_rules(self, bound: BoundNode, inputs: list[TensorSpec]) -> Outputs:
        inputs = [
            # A rule turns these into Python lists, again for each node that shares the constant.
            replace(spec, value=None) if arg.is_host and _has_large_value(spec) else spec
            for spec, arg in zip(inputs, bound.input_args, strict=True)
        ]
        try:
            outputs = bound.infer(inputs)
        except GraphError:
            return bound.unknown_outputs()
        if bound.op.refined is not None:
            with suppress(GraphError, OverflowError):  # Declarations may disagree, or be absurd.
                outputs = bound.as_outputs(bound.apply(bound.op.refined, inputs))
        if bound.node.name in self._placeholders:  # A default is not a constant.
            return outputs
        outputs = tuple(
            spec if spec.dtype else replace(spec, dtype=dtype)
            for spec, dtype in zip(outputs, bound.output_dtypes, strict=True)
        )
        return self._evaluator.with_values(bound, inputs, outputs)

    def _unknown_outputs(self, node: Node) -> Outputs:
        with suppress(GraphError):
            return bind_alone(node).unknown_outputs()
        return (UNKNOWN,) * min(self._output_counts.get(node.name, 0), self._outputs_left + 1)

    def _count_outputs(self, node: Node, count: int) -> None:
        self._outputs_left -= count
        if self._outputs_left < 0:
            complaint = f"brings the graph to over {MAX_UNREAD_OUTPUTS:,} outputs that are not read"
            raise node_error(node, complaint, kind=ResourceExhaustedError)

    def _finished(self, spec: TensorSpec, port: Port) -> TensorSpec:
        if spec.dtype is None and port in self._dtypes:
            spec = replace(spec, dtype=self._dtypes[port])
        if port in self._fed:
            spec = TensorSpec(spec.dtype or self._fed[port].dtype, self._fed[port].shape)
        return spec if _is_possible(spec.shape) else TensorSpec(spec.dtype, is_ref=spec.is_ref)


def _bound_if_valid(node: Node, inputs: Sequence[TensorSpec]) -> BoundNode | None:
    try:
        return bind(node, inputs)
    except GraphError:
        return None


def _has_large_value(spec: TensorSpec) -> bool:
    return spec.value is not None and spec.value.size > MAX_ELEMENTS


def _is_possible(shape: Shape) -> bool:
    """No array is larger, and ranks and sizes that grew without bound would take ever longer."""
    return not shape or (len(shape) <= MAX_RANK and all((n or 0) <= _MAX_SIZE for n in shape))
