"""Apply our shape rules before ONNX Runtime sees a new combination of inputs, as it accepts more.

Unlike a `Guard`, this cannot wait for a size that the region computes. It works those out from the
shapes of the inputs, and from the values of the small ones that they depend on.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from asyncgraph.analysis.engine_savings import work
from asyncgraph.analysis.evaluation import MAX_ELEMENTS, Evaluator
from asyncgraph.analysis.peak_memory import Allocation, Lifetimes, Peak, bytes_of
from asyncgraph.analysis.static import NodeFacts, is_settled
from asyncgraph.backends.onnx.node_costs import allocation
from asyncgraph.errors import GraphError
from asyncgraph.graph.node import Port
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.passes.simplification.shape_folding import sizing_inputs
from asyncgraph.shapes import element_count
from asyncgraph.values import Value

_MAX_REMEMBERED = 20_000
_NODE_COST = 20_000.0  # nanoseconds, to apply one's rules


class UnfitError(Exception):
    """Inputs that are left to NumPy. There is a message if the user would want to know."""


class Checked(NamedTuple):
    specs: Mapping[Port, TensorSpec]  # of every tensor
    work: float  # NumPy's nanoseconds, of which ONNX Runtime can save some
    cost: float  # those of all the kernels
    largest: int  # the elements of the largest tensor that is computed
    peak: Peak  # of ONNX Runtime's memory


class _Outcome(NamedTuple):
    outputs: tuple[TensorSpec, ...]
    work: float
    cost: float
    largest: int
    allocation: Allocation


class InputCheck:
    """A model's layers are alike, and a loop's turns differ little, so rules are rarely applied."""

    def __init__(
        self, facts: Mapping[str, NodeFacts], inputs: Sequence[str], outputs: Sequence[Port]
    ) -> None:
        self._outputs = outputs
        self._inputs = [facts[name] for name in inputs]
        nodes = [each for each in facts.values() if each.node.op != "Placeholder"]
        self._by_value = sources_of_sizes(nodes)
        self._keyed = [i for i, name in enumerate(inputs) if name in self._by_value]
        self._specs: dict[Hashable, TensorSpec] = {}  # one object for each that is different
        self._outcomes: dict[Hashable, _Outcome] = {}
        self._constants = {
            Port(each.node.name): self._shared(each.outputs[0])
            for each in nodes
            if each.node.op == "Const"
        }
        forms: dict[Hashable, int] = {}
        self._nodes = [
            (each, forms.setdefault(self._form_of(each), len(forms)), each.output_ports)
            for each in nodes
            if each.node.op != "Const"
        ]
        computed = [each for each, _, _ in self._nodes]
        self._lifetimes = Lifetimes(computed, set(outputs), has_strides=False)
        self.cost = _NODE_COST * len(self._nodes)  # of `apply`, at worst

    def key(self, inputs: Sequence[Value]) -> Hashable:
        """All that `apply` depends on."""
        key = [each.shape for each in inputs]
        for position in self._keyed:
            if inputs[position].size <= MAX_ELEMENTS:
                key.append(inputs[position].tobytes())
        return tuple(key)

    def apply(self, inputs: Sequence[Value]) -> Checked:
        if len(self._outcomes) + len(self._specs) > _MAX_REMEMBERED:
            self._outcomes, self._specs = {}, {}
        specs, outcomes = dict(self._constants), self._outcomes
        for facts, given in zip(self._inputs, inputs, strict=True):
            is_keyed = facts.node.name in self._by_value and given.size <= MAX_ELEMENTS
            value = np.array(given) if is_keyed else None
            spec = TensorSpec(facts.outputs[0].dtype, given.shape, value)
            specs[Port(facts.node.name)] = self._shared(spec)
        evaluator, found = Evaluator(), []
        for facts, form, ports in self._nodes:
            key = (form, *map(specs.__getitem__, facts.node.inputs))
            if (outcome := outcomes.get(key)) is None:
                operands = [specs[port] for port in facts.node.inputs]
                outcome = outcomes[key] = self._apply_rules(facts, operands, evaluator)
            specs.update(zip(ports, outcome.outputs, strict=True))
            found.append(outcome)
        _, works, costs, sizes, allocations = zip(*found, strict=True)
        most, node = self._lifetimes.peak(allocations)
        copies = sum(bytes_of(specs[port]) for port in self._outputs)  # out of its working memory
        return Checked(specs, sum(works), sum(costs), max(sizes), Peak(most + copies, node))

    def _apply_rules(
        self, facts: NodeFacts, inputs: list[TensorSpec], evaluator: Evaluator
    ) -> _Outcome:
        bound, node = facts.bound, facts.node
        for spec, known, arg in zip(inputs, facts.inputs, bound.input_args, strict=True):
            if not is_settled(spec, arg.is_host):
                raise UnfitError(f"{node.label} has sizes that cannot be worked out ahead")
            if known.value is None and not arg.is_host and 0 in (spec.shape or ()):
                raise UnfitError
        try:
            outputs = bound.infer(inputs)
        except GraphError:
            raise UnfitError from None  # NumPy's program reports it, or an earlier error.
        counts = [element_count(spec.shape) for spec in outputs]
        if not all(counts):
            raise UnfitError
        if node.name in self._by_value:
            outputs = evaluator.with_values(bound, inputs, outputs)
            if any(spec.value is None for spec in outputs):
                raise UnfitError(f"{node.label} gives sizes that cannot be worked out ahead")
        cost, largest = bound.cost(inputs, outputs), max(filter(None, counts), default=0)
        shared = tuple(map(self._shared, outputs))
        memory = allocation(bound, inputs, outputs)
        return _Outcome(shared, work(bound, inputs, outputs), cost, largest, memory)

    def _shared(self, spec: TensorSpec) -> TensorSpec:
        value = spec.value if spec.value is not None and spec.value.size <= MAX_ELEMENTS else None
        key = spec.dtype, spec.shape, None if value is None else value.tobytes()
        return self._specs.setdefault(key, TensorSpec(spec.dtype, spec.shape, value))

    def _form_of(self, facts: NodeFacts) -> Hashable:
        """All that a node's outcome depends on, other than its inputs."""
        constants = tuple(spec.value is None for spec in facts.inputs)
        attrs = tuple(facts.bound.attrs.items())
        return facts.node.op, attrs, constants, facts.node.name in self._by_value


def sources_of_sizes(nodes: Sequence[NodeFacts]) -> set[str]:
    """The nodes whose values reach a `host` argument."""
    sources: set[str] = set()
    for facts in reversed(nodes):
        sources.update(sizing_inputs(facts, facts.node.name in sources))
    return sources
