"""Apply our shape rules before ONNX Runtime sees a new combination of inputs, as it accepts more.

Unlike a `Guard`, this cannot wait for a size that the region computes. It works those out from the
shapes of the inputs, and from the values of the small ones that they depend on.
"""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from asyncgraph.analysis.evaluation import MAX_ELEMENTS, Evaluator
from asyncgraph.analysis.static import NodeFacts, is_settled
from asyncgraph.errors import GraphError
from asyncgraph.graph.node import Port
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.passes.shape_folding import SIZE_OPS
from asyncgraph.values import Value


class UnfitError(Exception):
    """Inputs that are left to NumPy. There is a message if the user would want to know."""


class InputCheck:
    def __init__(
        self,
        facts: Mapping[str, NodeFacts],
        inputs: Sequence[str],
        assumed_sizes: Sequence[tuple[Port, int, int]],
    ) -> None:
        self._inputs = [facts[name] for name in inputs]
        self._nodes = [each for each in facts.values() if each.node.op != "Placeholder"]
        self._assumed_sizes = assumed_sizes
        self._by_value = _sources_of_sizes(self._nodes)
        self._keyed = [i for i, name in enumerate(inputs) if name in self._by_value]

    def key(self, inputs: Sequence[Value]) -> Hashable:
        """All that `cost` depends on."""
        small = [inputs[i].tobytes() for i in self._keyed if inputs[i].size <= MAX_ELEMENTS]
        return (*[each.shape for each in inputs], *small)

    def cost(self, inputs: Sequence[Value]) -> float:
        """The nanoseconds that NumPy would take, if the model is right for these inputs."""
        specs: dict[Port, TensorSpec] = {}
        for facts, given in zip(self._inputs, inputs, strict=True):
            is_keyed = facts.node.name in self._by_value and given.size <= MAX_ELEMENTS
            value = np.asarray(given) if is_keyed else None
            specs[Port(facts.node.name)] = TensorSpec(facts.outputs[0].dtype, given.shape, value)
        evaluator = Evaluator()
        total = sum(self._apply_rules(facts, specs, evaluator) for facts in self._nodes)
        for port, axis, size in self._assumed_sizes:
            if (actual := (specs[port].shape or ())[axis]) != size:
                raise UnfitError(f"{str(port)!r} has a size of {actual}, where {size} was expected")
        return total

    def _apply_rules(
        self, facts: NodeFacts, specs: dict[Port, TensorSpec], evaluator: Evaluator
    ) -> float:
        bound, node = facts.bound, facts.node
        inputs = [specs[port] for port in node.inputs]
        for spec, known, arg in zip(inputs, facts.inputs, bound.input_args, strict=True):
            if not is_settled(spec, arg.is_host):
                raise UnfitError(f"{node.label} has sizes that depend on a large tensor's values")
            if known.value is None and not arg.is_host and 0 in (spec.shape or ()):
                raise UnfitError
        try:
            outputs = bound.infer(inputs)
        except GraphError:
            raise UnfitError from None  # NumPy's program reports it, or an earlier error.
        if inputs and any(0 in (spec.shape or ()) for spec in outputs):
            raise UnfitError
        if node.name in self._by_value:
            outputs = evaluator.with_values(bound, inputs, outputs)
        specs.update((Port(node.name, index), spec) for index, spec in enumerate(outputs))
        return bound.cost(inputs, outputs)


def _sources_of_sizes(nodes: Sequence[NodeFacts]) -> set[str]:
    """The nodes whose values reach a `host` argument."""
    sources: set[str] = set()
    for facts in reversed(nodes):
        passes_on = facts.node.name in sources and facts.node.op not in SIZE_OPS
        for port, arg in zip(facts.node.inputs, facts.bound.input_args, strict=True):
            if passes_on or arg.is_host:
                sources.add(port.node)
    return sources
