"""Apply our shape rules before ONNX Runtime sees a new combination of inputs, as it accepts more.

Unlike a `Guard`, this cannot wait for a size that the region computes. It works those out from the
shapes of the inputs, and from the values of the small ones that they depend on.
"""

import functools
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from asyncgraph import costs
from asyncgraph.analysis.engine_savings import work
from asyncgraph.analysis.evaluation import MAX_ELEMENTS, Evaluator
from asyncgraph.analysis.peak_memory import Allocation, Lifetimes, Peak, bytes_of
from asyncgraph.analysis.static import NodeFacts, is_settled
from asyncgraph.backends.onnx.half_precision import HALVES
from asyncgraph.errors import GraphError
from asyncgraph.graph.binding import BoundNode
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.propagation import Memo, Outputs, propagate
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops.nn.recurrent_layers import RECURRENCE_OP
from asyncgraph.passes.simplification.shape_folding import sizing_inputs
from asyncgraph.shapes import element_count
from asyncgraph.values import Value

_MAX_REMEMBERED = 20_000
# These ops' images may be copied into another layout, and their results back.
_CHANGING_LAYOUT = ("Conv", "DepthwiseConv", "MaxPool", "AvgPool", "Resize", "Concat")


class UnfitError(Exception):
    """Inputs that are left to NumPy. There is a message if the user would want to know."""


class Checked(NamedTuple):
    outputs: Mapping[str, Outputs]  # of every node
    work: float  # NumPy's nanoseconds, of which ONNX Runtime can save some
    cost: float  # those of all the kernels
    largest: int  # the elements of the largest tensor that is computed
    peak: Peak  # of ONNX Runtime's memory

    def shape_of(self, port: Port) -> tuple[int, ...]:
        return tuple(size or 0 for size in self.outputs[port.node][port.output].shape or ())


@dataclass(slots=True)
class _Outcome:
    outputs: Outputs
    work: float
    cost: float
    largest: int
    allocation: Allocation


class InputCheck:
    """A model's layers are alike, and a loop's turns differ little, so rules are rarely applied."""

    def __init__(
        self, facts: Mapping[str, NodeFacts], inputs: Sequence[str], outputs: Sequence[Port]
    ) -> None:
        self._facts = facts
        self._inputs = inputs
        self._outputs = outputs
        nodes = [each for each in facts.values() if each.node.op != "Placeholder"]
        self._by_value = sources_of_sizes(nodes)
        self._keyed = [i for i, name in enumerate(inputs) if name in self._by_value]
        self._memo = Memo[_Outcome](compares_values=True)
        self._constants: dict[str, Outputs] = {
            each.node.name: (self._memo.shared(_without_large_value(each.outputs[0])),)
            for each in nodes
            if each.node.op == "Const"
        }
        computed = [each for each in nodes if each.node.op != "Const"]
        self._nodes = [each.node for each in computed]
        numbers: dict[Hashable, int] = {}  # which are quicker to look up than the forms themselves
        self._forms = {
            each.node.name: numbers.setdefault(self._form_of(each), len(numbers))
            for each in computed
        }
        self._lifetimes = Lifetimes(computed, set(outputs), has_strides=False)
        self.cost = costs.ONNX_CHECKING * len(self._nodes)  # of `apply`, at worst

    def key(self, inputs: Sequence[Value]) -> Hashable:
        """All that `apply` depends on."""
        key = [each.shape for each in inputs]
        for position in self._keyed:
            if inputs[position].size <= MAX_ELEMENTS:
                key.append(inputs[position].tobytes())
        return tuple(key)

    def apply(self, inputs: Sequence[Value]) -> Checked:
        if len(self._memo) > _MAX_REMEMBERED:
            self._memo = Memo(compares_values=True)
        memo, known, found = self._memo, dict(self._constants), []
        for name, given in zip(self._inputs, inputs, strict=True):
            is_keyed = name in self._by_value and given.size <= MAX_ELEMENTS
            dtype, value = self._facts[name].outputs[0].dtype, np.array(given) if is_keyed else None
            known[name] = (memo.shared(TensorSpec(dtype, given.shape, value)),)
        apply_rules = functools.partial(self._apply_rules, Evaluator())

        def rule(node: Node, operands: list[TensorSpec]) -> Outputs:
            outcome = memo.apply(apply_rules, self._forms[node.name], node, operands)
            found.append(outcome)
            return outcome.outputs

        propagate(self._nodes, known, rule)
        most, node = self._lifetimes.peak([each.allocation for each in found])
        # The results are copied out of its working memory.
        copies = sum(bytes_of(known[name][index]) for name, index in self._outputs)
        return Checked(
            known,
            sum([each.work for each in found]),
            sum([each.cost for each in found]),
            max([each.largest for each in found]),
            Peak(most + copies, node),
        )

    def _apply_rules(self, evaluator: Evaluator, node: Node, inputs: list[TensorSpec]) -> _Outcome:
        facts = self._facts[node.name]
        bound = facts.bound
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
        memory = _allocation(bound, inputs, outputs)
        return _Outcome(outputs, work(bound, inputs, outputs), cost, largest, memory)

    def _form_of(self, facts: NodeFacts) -> Hashable:
        """All that a node's outcome depends on, other than its inputs."""
        constants = tuple(spec.value is None for spec in facts.inputs)
        attrs = tuple(facts.bound.attrs.items())
        return facts.node.op, attrs, constants, facts.node.name in self._by_value


def _allocation(
    bound: BoundNode, inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec]
) -> Allocation:
    """The memory that ONNX Runtime takes for one of our nodes."""
    results = sum(bytes_of(spec) * (2 if spec.dtype in HALVES else 1) for spec in outputs)
    if bound.node.op == RECURRENCE_OP:
        # It works out every step's gates at once, and keeps every step's output and input.
        cell, steps = bound.attrs["layer"].cell, (inputs[1].shape or ())[0] or 0
        for_each_step = (len(cell.gates) + 2) * bytes_of(outputs[1])
        return Allocation(results, steps * for_each_step + bytes_of(inputs[1]))
    if bound.node.op.startswith(_CHANGING_LAYOUT) and len(outputs[0].shape or ()) > 2:
        return Allocation(results, results + max(map(bytes_of, inputs)))
    return Allocation(results)


def _without_large_value(constant: TensorSpec) -> TensorSpec:
    """So that layers are alike, whatever their weights."""
    is_large = constant.value is not None and constant.value.size > MAX_ELEMENTS
    return TensorSpec(constant.dtype, constant.shape) if is_large else constant


def sources_of_sizes(nodes: Sequence[NodeFacts]) -> set[str]:
    """The nodes whose values reach a `host` argument."""
    sources: set[str] = set()
    for facts in reversed(nodes):
        sources.update(sizing_inputs(facts, facts.node.name in sources))
    return sources
