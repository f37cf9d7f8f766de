"""The most that can be said of each tensor of a graph, taking its declarations on trust.

`analysis.static` gives the planner what holds for every run. This goes further, for people and
for passes: it believes variables' and queues' shapes, and follows partly known values.

Information flows backwards in two places: round a loop, and from the writers of a *store* (a queue
or tensor array that declares too little) to its readers. Both start from what is seen first and
are only ever widened. After each sweep through the graph, the next visits only what has changed.
A reader waits for its store's first writer, and whatever depends on that reader waits too.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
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
from asyncgraph.graph.spec import UNKNOWN, TensorSpec, common_spec
from asyncgraph.graph.traversal import is_back_edge, topological_order
from asyncgraph.shapes import MAX_RANK, Shape
from asyncgraph.values import is_same

MAX_SWEEPS = 16  # worth of visits, after which nothing flows backwards, to keep the work linear
MAX_UNREAD_OUTPUTS = 1_000_000  # A few bytes can declare that many, or read the last of them.
_MAX_SIZE = 2**63 - 1

Outputs = tuple[TensorSpec, ...]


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
        self._nodes = graph.nodes
        self._order = topological_order(graph.nodes)
        self._fed = fed
        self._dtypes = {**dtypes_wanted_by_readers(graph), **known_dtypes}
        self._output_counts = output_counts(self._order, fed)
        self._placeholders = {port.node for port in likely_inputs(graph)}
        self._readers: defaultdict[str, list[int]] = defaultdict(list)
        for position, node in enumerate(self._order):
            for name in {port.node for port in node.inputs}:
                self._readers[name].append(position)
        edge_count = sum(len(node.inputs) for node in self._order)
        self._work_left = MAX_SWEEPS * (len(self._order) + edge_count)
        self._outputs_left = MAX_UNREAD_OUTPUTS + len(self._order) + edge_count

        self._outputs: dict[str, Outputs] = {}
        self._evaluator = Evaluator()
        self._stores = Stores()
        self._has_given_up = False

    def run(self) -> dict[str, Outputs]:
        everything = range(len(self._order))
        due: Iterable[int] = everything
        while due := self._sweep(due) or self._stores.release_readers():
            if self._work_left < 0:
                self._has_given_up = True
                self._sweep(everything)
                break
        return self._outputs

    def _sweep(self, positions: Iterable[int]) -> set[int]:
        """Visit these nodes, and the later ones that they change. Gives the earlier ones."""
        ahead = sorted(positions)
        scheduled, behind = set(ahead), set()
        while ahead:
            position = heapq.heappop(ahead)
            node = self._order[position]
            readers = self._readers[node.name] if self._visit(node, position) else []
            for other in (*readers, *self._stores.take_affected_readers()):
                if other <= position:
                    behind.add(other)
                elif other not in scheduled:
                    scheduled.add(other)
                    heapq.heappush(ahead, other)
        return behind

    def _visit(self, node: Node, position: int) -> bool:
        """Infer the node's outputs if it is ready, and say whether they changed."""
        previous = self._outputs.get(node.name)
        self._work_left -= 1 + len(node.inputs) + len(previous or ())
        inputs = self._inputs_of(node)
        if inputs is None:
            return False
        bound = _bound_if_valid(node, inputs)
        if bound is None:
            outputs = self._unknown_outputs(node)
        else:
            inputs = self._with_stored_shapes(bound, inputs, position)
            if inputs is None:
                return False
            outputs = self._apply_rules(bound, inputs)
        if previous is None:
            self._count_outputs(node, len(outputs))
        if outputs and any(is_back_edge(self._nodes[port.node], node) for port in node.inputs):
            carried = UNKNOWN if self._has_given_up else (previous or outputs)[0]
            outputs = (common_spec(outputs[0], carried), *outputs[1:])
        outputs = tuple(self._finished(spec, Port(node.name, i)) for i, spec in enumerate(outputs))
        self._stores.note_uses(bound, inputs, outputs)
        self._outputs[node.name] = outputs
        return previous is None or not all(map(_says_the_same, previous, outputs))

    def _inputs_of(self, node: Node) -> list[TensorSpec] | None:
        """`None` if one is still to come. A back edge is first assumed to bring nothing new."""
        inputs: list[TensorSpec | None] = []
        for name, output in node.inputs:
            specs = self._outputs.get(name)
            if specs is not None:
                inputs.append(specs[output] if output < len(specs) else UNKNOWN)
            elif is_back_edge(self._nodes[name], node):
                inputs.append(None)
            else:
                return None
        assumed = next(filter(None, inputs), UNKNOWN)
        return [spec or assumed for spec in inputs]

    def _with_stored_shapes(
        self, bound: BoundNode, inputs: list[TensorSpec], position: int
    ) -> list[TensorSpec] | None:
        """For the reader of a store, add what was written to it. `None` if that is nothing yet."""
        content = inputs[0].content if inputs else None
        if content is None or content.store is None or self._has_given_up:
            return inputs
        if bound.op.refined is None or bound.input_args[0].dtype is not dtypes.resource:
            return inputs
        written = self._stores.read(content.store, position)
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


def _says_the_same(a: TensorSpec, b: TensorSpec) -> bool:
    if (a.dtype, a.shape, a.content) != (b.dtype, b.shape, b.content):
        return False
    if a.partial is None or b.partial is None:
        return a.partial is b.partial and is_same(a.value, b.value)
    return all(map(is_same, a.partial, b.partial))
