"""The walk that carries dtypes and shapes from each node's inputs to its outputs.

`propagate` is the walk. Its callers differ in the nodes and specs that they start it with, and in
their rule, which says what one node gives. `FixedPoint` walks again wherever a loop brings
something new, and `Memo` applies a rule once for nodes that are alike.
"""

import functools
import heapq
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Generic, Protocol, TypeAlias, TypeVar

from asyncgraph.graph.kinds import role_of
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import Role
from asyncgraph.graph.spec import UNKNOWN, TensorSpec
from asyncgraph.graph.traversal import is_back_edge, topological_order
from asyncgraph.shapes import common_shape
from asyncgraph.values import is_same

MAX_SWEEPS = 16  # worth of repeated visits, after which loops are given up, to keep the work linear

Outputs: TypeAlias = tuple[TensorSpec, ...]

NodeRule: TypeAlias = Callable[[Node, list[TensorSpec]], Outputs | None]
"""A node's outputs, given its inputs. `None` leaves the node out."""

Missing: TypeAlias = Callable[[Node, Port], TensorSpec | None]
"""What a node reads from a port that the walk has no spec for. `None` leaves the node out."""


def _unknown(reader: Node, port: Port) -> TensorSpec:
    return UNKNOWN


def propagate(
    nodes: Iterable[Node], known: dict[str, Outputs], rule: NodeRule, missing: Missing = _unknown
) -> None:
    """Add the outputs of `nodes`, which come producers first, to those that are `known`."""
    for node in nodes:
        inputs = []
        for port in node.inputs:
            name, index = port
            specs = known.get(name, ())
            if index < len(specs):
                inputs.append(specs[index])
            elif (spec := missing(node, port)) is not None:
                inputs.append(spec)
            else:
                break
        else:
            if (outputs := rule(node, inputs)) is not None:
                known[node.name] = outputs


class FixedPoint:
    """Propagates through a whole graph, until every node's outputs follow from its inputs.

    A loop variable is first assumed to keep the shape that it enters with. Where the back edge
    proves that wrong, the shape is widened, and only the nodes that this changes are visited again.

    A node that the rule leaves out waits for `revisit`, and so do those that depend on it.
    `missing` is asked only for an output that its producer does not have.
    """

    def __init__(self, nodes: Mapping[str, Node], missing: Missing = _unknown) -> None:
        self.outputs: dict[str, Outputs] = {}
        self.has_given_up = False  # If so, a back edge may bring any shape.
        self._nodes = nodes
        self._missing = missing
        self._order = topological_order(nodes)
        self._is_first_sweep = True  # which visits every node, so needs no queue
        self._queue: list[tuple[int, int]] = []  # a heap of (sweep, position in the order)
        self._queued: set[str] = set()
        self._now = (0, len(nodes))
        self._work = 0

    def run(self, rule: NodeRule) -> None:
        """Visit all nodes on the first call, and then those that are due."""

        def apply(node: Node, inputs: list[TensorSpec]) -> Outputs | None:
            is_merge = role_of(node) is Role.MERGE
            return rule(node, self._widened(node, inputs) if is_merge else inputs)

        def apply_again(node: Node, inputs: list[TensorSpec]) -> Outputs | None:
            outputs = apply(node, inputs)
            if not _say_the_same(self.outputs.get(node.name), outputs):
                for reader in self._readers[node.name]:
                    self.revisit(reader)
            return outputs

        if self._is_first_sweep:
            propagate(self._order, self.outputs, apply, self._input_to_come)
            self._is_first_sweep = False
        propagate(self._due_nodes(), self.outputs, apply_again, self._input_to_come)
        if self._queue:
            self.has_given_up = True
            propagate(self._order, self.outputs, apply, self._input_to_come)

    def revisit(self, name: str) -> None:
        """Have the rule applied to this node again, as something that it depends on has changed."""
        if name not in self._queued:
            self._queued.add(name)
            (sweep, current), position = self._now, self._positions[name]
            heapq.heappush(self._queue, (sweep if position > current else sweep + 1, position))

    def _due_nodes(self) -> Iterator[Node]:
        while self._queue and self._work < self._max_work:
            self._now = heapq.heappop(self._queue)
            node = self._order[self._now[1]]
            self._queued.remove(node.name)
            self._work += 1 + len(node.inputs) + len(self.outputs.get(node.name, ()))
            yield node

    def _input_to_come(self, node: Node, port: Port) -> TensorSpec | None:
        if port.node in self.outputs:
            return self._missing(node, port)
        if not is_back_edge(self._nodes[port.node], node):
            return None
        if self._is_first_sweep:
            self.revisit(node.name)
        return self._entering(node)

    def _entering(self, merge: Node) -> TensorSpec:
        for name, index in merge.inputs:
            if index < len(self.outputs.get(name, ())):
                return self.outputs[name][index]
        return UNKNOWN

    def _widened(self, merge: Node, inputs: list[TensorSpec]) -> list[TensorSpec]:
        """What a back edge brings never narrows a shape, or that might alternate for ever."""
        assumed = (self.outputs.get(merge.name) or [self._entering(merge)])[0]

        def widened(port: Port, spec: TensorSpec) -> TensorSpec:
            if not is_back_edge(self._nodes[port.node], merge):
                return spec
            if self.has_given_up:
                return TensorSpec(spec.dtype, is_ref=spec.is_ref)
            shape = common_shape(spec.shape, assumed.shape)
            return TensorSpec(spec.dtype, shape, is_ref=spec.is_ref, content=spec.content)

        return list(map(widened, merge.inputs, inputs))

    # Most graphs have no loop, and need none of these.

    @functools.cached_property
    def _positions(self) -> dict[str, int]:
        return {node.name: position for position, node in enumerate(self._order)}

    @functools.cached_property
    def _readers(self) -> Mapping[str, list[str]]:
        readers = defaultdict(list)
        for node in self._order:
            for port in node.inputs:
                readers[port.node].append(node.name)
        return readers

    @functools.cached_property
    def _max_work(self) -> int:
        return MAX_SWEEPS * sum(1 + len(node.inputs) for node in self._order)


def _say_the_same(a: Outputs | None, b: Outputs | None) -> bool:
    return a is b if a is None or b is None else all(map(_says_the_same, a, b))


def _says_the_same(a: TensorSpec, b: TensorSpec) -> bool:
    if (a.dtype, a.shape, a.is_ref, a.content) != (b.dtype, b.shape, b.is_ref, b.content):
        return False
    if a.partial is None or b.partial is None:
        return a.partial is b.partial and is_same(a.value, b.value)
    return all(map(is_same, a.partial, b.partial))


class _HasOutputs(Protocol):
    outputs: Outputs


Answer = TypeVar("Answer", bound=_HasOutputs)


class Memo(Generic[Answer]):
    """A rule's answers, by a node's form and inputs. Large graphs are mostly nodes of a few forms.

    Specs are compared by identity, which is quick, so the memo has equal ones be one object. Those
    with values are made one only if `compares_values`, as a value may be large.
    """

    def __init__(self, *, compares_values: bool = False) -> None:
        self._compares_values = compares_values
        self._answers: dict[Hashable, Answer] = {}
        self._specs: dict[Hashable, TensorSpec] = {}

    def __len__(self) -> int:
        return len(self._answers) + len(self._specs)

    def apply(
        self,
        rule: Callable[[Node, list[TensorSpec]], Answer],
        form: Hashable,
        node: Node,
        inputs: list[TensorSpec],
    ) -> Answer:
        """`form` is all that the answer depends on beside `inputs`, or `None` not to keep it."""
        key = (form, *inputs)
        if form is None or (answer := self._answers.get(key)) is None:
            answer = rule(node, inputs)
            answer.outputs = tuple(map(self.shared, answer.outputs))
            if form is not None:
                self._answers[key] = answer
        return answer

    def shared(self, spec: TensorSpec) -> TensorSpec:
        """The one object for all specs like this."""
        value = spec.value
        if spec.partial or spec.content or not (value is None or self._compares_values):
            return spec
        key = spec.dtype, spec.shape, spec.is_ref, None if value is None else value.tobytes()
        return self._specs.setdefault(key, spec)
