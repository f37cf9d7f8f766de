"""Constant folding."""

from collections import Counter
from collections.abc import Set

import numpy as np

from asyncgraph.analysis.static import NodeFacts, analyze_node
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import MAX_REPEATED_BYTES, weight_key
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.traversal import topological_order
from asyncgraph.ops._rules import passed_on
from asyncgraph.passes.rewriting import Names, Redirects, constant_node, prune
from asyncgraph.passes.unfeedable import as_unfeedable, unfeedable_in
from asyncgraph.shapes import element_count
from asyncgraph.values import Value, snapshot

MAX_GROWTH_BYTES = 1 << 20  # by which one result may be larger than its inputs
MAX_TOTAL_BYTES = 1 << 28  # of all results together
MAX_TOTAL_COST = 2e9  # nanoseconds, as estimated
_MAX_INHERITED_CONTROLS = 16  # or a long chain would gather them quadratically
_RESHAPES = ("Reshape", "ExpandDims", "Squeeze")


def fold_constants(graph: Graph, *, keep: Set[str], for_file: bool = False) -> Graph:
    """Replace pure nodes that read only constants with their results, within the bounds above.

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
        self._bytes_left = MAX_TOTAL_BYTES
        self._cost_left = MAX_TOTAL_COST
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
        if len(control_inputs) > _MAX_INHERITED_CONTROLS or not self._afford(facts, reads):
            return None
        operands = [each.bound.kernel()() for each in sources]
        try:
            with np.errstate(all="ignore"):
                if _shares_memory(facts):
                    result = operands[0].reshape(facts.outputs[0].shape)
                else:
                    result = facts.bound.flat_kernel()(*operands)
        except Exception:
            return None

        constants = []
        for output, value in enumerate(result if facts.bound.op.returns_sequence else [result]):
            name = self._names.for_output(Port(node.name, output))
            if output:
                self._redirects.tensors[Port(node.name, output)] = Port(name)
            stored = _to_store(np.asarray(value), operands)
            constants.append(constant_node(name, stored, control_inputs, like=node))
        self.has_folded = True
        self.sources.update(port.node for port in node.inputs)
        return constants

    def _afford(self, facts: NodeFacts, reads: tuple[Port, ...]) -> bool:
        """Take the node's cost and size out of the budget, if they fit."""
        if facts.cost is None or facts.cost > self._cost_left or not facts.outputs:
            return False
        for spec in facts.outputs:
            # The shape of a string or a list does not show its size, which may double at each node.
            if np.dtype(spec.dtype).hasobject or element_count(spec.shape) is None:
                return False
        if self._reads is not None:
            inputs = zip(reads, facts.inputs, strict=True)
            freed = sum(_stored_size(spec) for port, spec in inputs if self._reads[port] == 1)
            if sum(map(_byte_size, facts.outputs)) > freed + MAX_REPEATED_BYTES:
                return False
        size = 0 if _shares_memory(facts) else sum(map(_byte_size, facts.outputs))
        if size > min(self._bytes_left, sum(map(_stored_size, facts.inputs)) + MAX_GROWTH_BYTES):
            return False
        self._bytes_left -= size
        self._cost_left -= facts.cost
        return True


def _count_reads(graph: Graph, kept: Set[str]) -> Counter[Port]:
    reads = Counter(port for node in graph.nodes.values() for port in set(node.inputs))
    reads.update(map(Port, kept))
    return reads


def _shares_memory(facts: NodeFacts) -> bool:
    """Weights pass through many such nodes, which would use up the budget for nothing."""
    value = facts.inputs[0].value
    op, is_alone = facts.bound.op, len(facts.inputs) == 1
    is_reshaping = op.name in _RESHAPES or op.shape is passed_on or (op.name == "Pack" and is_alone)
    return is_reshaping and value is not None and value.flags.c_contiguous


def _to_store(result: np.ndarray, operands: list[Value]) -> np.ndarray:
    """A constant in another shape shares its memory. Any other view would keep too much alive."""
    is_reshaped = result.flags.c_contiguous and any(
        each.nbytes == result.nbytes and np.may_share_memory(each, result) for each in operands
    )
    return result if is_reshaped else snapshot(result)


def _byte_size(spec: TensorSpec) -> int:
    return (element_count(spec.shape) or 0) * np.dtype(spec.dtype).itemsize


def _stored_size(constant: TensorSpec) -> int:
    """A constant that repeats one value takes no memory, however large its shape."""
    assert constant.value is not None
    return constant.value.nbytes if any(constant.value.strides) else 0
