"""Constant folding."""

from collections import Counter
from collections.abc import Set
from contextlib import suppress
from typing import cast

import numpy as np

from asyncgraph.analysis.evaluation import EvaluationBudget, Evaluator, has_known_size
from asyncgraph.analysis.peak_memory import bytes_of
from asyncgraph.analysis.static import NodeFacts, analyze_node
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import MAX_REPEATED_BYTES, weight_key
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS, Trait
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.traversal import topological_order
from asyncgraph.ops._rules import passed_on
from asyncgraph.passes.rewriting import Names, Redirects, constant_node, prune
from asyncgraph.passes.unfeedable import as_unfeedable, unfeedable_in
from asyncgraph.values import snapshot

# `max_size` is what a node's results may take beyond its inputs.
BUDGET = EvaluationBudget(
    bytes_of, max_size=1 << 20, total_size=1 << 28, max_cost=2e9, total_cost=2e9
)
_MAX_INHERITED_CONTROLS = 16  # or a long chain would gather them quadratically


def fold_constants(graph: Graph, *, keep: Set[str], for_file: bool = False) -> Graph:
    """Replace pure nodes that read only constants with their results, within `BUDGET`.

    A node that fails is left for the run to report. Nodes named in `keep` keep their names, and
    whatever they no longer depend on is dropped. `for_file` leaves those as they are, since they
    may be fed, and also any node whose results would make the file larger.
    """
    folder = _Folder(graph, keep if for_file else frozenset(), for_file)
    nodes = [folded for node in topological_order(graph.nodes) for folded in folder.visit(node)]
    if not folder.has_folded:
        return graph
    folded = prune(graph.with_nodes(nodes), keep=keep)
    return as_unfeedable(folded, folder.sources | unfeedable_in(graph)) if for_file else folded


class _Folder:
    def __init__(self, graph: Graph, spare: Set[str], for_file: bool) -> None:
        self._spare = spare
        self._reads = _count_reads(graph, spare) if for_file else None
        self._names = Names(graph.nodes)
        self._constants: dict[Port, NodeFacts] = {}
        self._waits_for: dict[str, tuple[str, ...]] = {}  # in the place of these constants
        self._redirects = Redirects()
        self._evaluator = Evaluator(BUDGET)
        self.has_folded = False
        self.sources: set[str] = set()  # whose values went into other constants

    def visit(self, node: Node) -> list[Node]:
        """The nodes that take the place of `node`."""
        reads, node = node.inputs, self._redirects.apply(node)
        awaited = (
            each for name in node.control_inputs for each in self._waits_for.get(name, [name])
        )
        controls = tuple(dict.fromkeys(awaited))
        self.has_folded |= controls != node.control_inputs
        node = node.rewired(node.inputs, controls)
        replacements = self._fold(node, reads) or [node]
        for each in replacements:
            if each.op == "Const" and each.name not in self._spare:
                facts = analyze_node(each, [])
                if facts.cost is not None:
                    self._constants[Port(each.name)] = facts
                    # It is ready and live when they are. Waiting for a weight would keep it.
                    if not each.control_inputs or weight_key(each):
                        self._waits_for[each.name] = each.control_inputs
        return replacements

    def _fold(self, node: Node, reads: tuple[Port, ...]) -> list[Node] | None:
        if not (node.inputs and OPS[node.op].is_pure) or node.name in self._spare:
            return None
        if not all(port in self._constants for port in node.inputs):
            return None
        sources = [self._constants[port] for port in node.inputs]
        # These keep the result in its branch, and after whatever its inputs came after.
        controls = [name for source in sources for name in source.node.control_inputs]
        control_inputs = tuple(dict.fromkeys([*node.control_inputs, *controls]))
        facts = analyze_node(node, [source.outputs[0] for source in sources])
        if len(control_inputs) > _MAX_INHERITED_CONTROLS or self._enlarges_file(facts, reads):
            return None
        if not (results := self._results_of(facts)):
            return None

        constants = []
        for output, value in enumerate(results):
            name = self._names.for_output(Port(node.name, output))
            if output:
                self._redirects.tensors[Port(node.name, output)] = Port(name)
            stored = _to_store(value, facts.inputs)
            constants.append(constant_node(name, stored, control_inputs, like=node))
        self.has_folded = True
        self.sources.update(port.node for port in node.inputs)
        return constants

    def _results_of(self, facts: NodeFacts) -> list[np.ndarray]:
        if facts.cost is None or not facts.outputs:
            return []
        if (reshaped := _reshaped(facts)) is not None:
            return [reshaped]
        stored = sum(map(_stored_size, facts.inputs))
        results = self._evaluator.evaluate(facts.bound, facts.inputs, facts.outputs, stored)
        return [np.asarray(spec.value) for spec in results]

    def _enlarges_file(self, facts: NodeFacts, reads: tuple[Port, ...]) -> bool:
        if self._reads is None:
            return False
        inputs = zip(reads, facts.inputs, strict=True)
        freed = sum(_stored_size(spec) for port, spec in inputs if self._reads[port] == 1)
        return sum(map(bytes_of, facts.outputs)) > freed + MAX_REPEATED_BYTES


def _count_reads(graph: Graph, kept: Set[str]) -> Counter[Port]:
    reads = Counter(port for node in graph.nodes.values() for port in set(node.inputs))
    reads.update(map(Port, kept))
    return reads


def _reshaped(facts: NodeFacts) -> np.ndarray | None:
    """The result, if it can share its input's memory.

    Weights pass through many such nodes, which would use up the budget for nothing.
    """
    value, result = facts.inputs[0].value, facts.outputs[0]
    op, is_alone = facts.bound.op, len(facts.inputs) == 1
    is_reshaping = (
        Trait.RESHAPE in op.traits or op.shape is passed_on or (op.name == "Pack" and is_alone)
    )
    if is_reshaping and value is not None and value.flags.c_contiguous and has_known_size(result):
        with suppress(ValueError):  # NumPy has a limit on the rank.
            return value.reshape(cast(tuple[int, ...], result.shape))
    return None


def _to_store(result: np.ndarray, inputs: list[TensorSpec]) -> np.ndarray:
    """A constant in another shape shares its memory. Any other view would keep too much alive."""
    operands = (spec.value for spec in inputs if spec.value is not None)
    is_reshaped = result.flags.c_contiguous and any(
        each.nbytes == result.nbytes and np.may_share_memory(each, result) for each in operands
    )
    return result if is_reshaped else snapshot(result)


def _stored_size(constant: TensorSpec) -> int:
    """A constant that repeats one value takes no memory, however large its shape."""
    assert constant.value is not None
    return constant.value.nbytes if any(constant.value.strides) else 0
