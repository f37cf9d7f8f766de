"""Common subexpression elimination."""

from collections.abc import Hashable, Set
from typing import Any

import numpy as np

from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import OPS
from asyncgraph.passes.rewriting import substitute
from asyncgraph.passes.unfeedable import as_unfeedable

_MAX_COMPARED_ELEMENTS = 1024  # Weights are rarely equal, and reading them all takes time.


def merge_duplicates(graph: Graph, *, keep: Set[str], for_file: bool = False) -> Graph:
    """Compute once what several pure nodes compute from the same inputs.

    Nodes named in `keep` stay. `for_file` marks those that now stand for others too.
    """
    seen: dict[Hashable, Node] = {}
    originals: set[str] = set()

    def earlier_equal(node: Node) -> Node | None:
        op = OPS[node.op]
        if not op.is_pure or node.name in keep:
            return None
        if any(OPS[graph.nodes[port.node].op].touches_refs for port in node.inputs):
            return None  # Two reads of a variable may differ.
        # The op's other attributes follow from the inputs, or have no effect.
        attrs = tuple(
            _comparable(node.attrs.get(key, attr.default)) for key, attr in op.attrs.items()
        )
        key = (node.op, node.inputs, frozenset(node.control_inputs), node.device, attrs)
        original = seen.setdefault(key, node)
        if original is node:
            return None
        originals.add(original.name)
        return original

    merged = substitute(graph, earlier_equal)
    return as_unfeedable(merged, originals) if for_file else merged


def _comparable(value: Any) -> Hashable:
    """Equal only where the bits are: 0.0 is not -0.0."""
    if isinstance(value, np.ndarray):
        if value.size > _MAX_COMPARED_ELEMENTS:
            return id(value)
        content = tuple(value.ravel()) if value.dtype == object else value.tobytes()
        return value.dtype, value.shape, content
    if isinstance(value, tuple):
        return tuple(map(_comparable, value))
    return value.hex() if isinstance(value, float) else value
