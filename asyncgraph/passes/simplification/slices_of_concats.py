"""Read a part itself, rather than slice it out of what it was joined into.

A decoder appends each step to its cache, and then cuts the two apart to write the one into the
other. Without that copy in between, the cache can be updated in place.
"""

import itertools
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace

from asyncgraph.analysis.static import NodeFacts, analyze
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.ops.array.slicing import slice_entries
from asyncgraph.passes.rewriting import prune
from asyncgraph.shapes import Dim


def bypass_joins(graph: Graph, *, keep: Set[str]) -> Graph:
    """What replaces a slice still waits for the concats, so it is live and fails as before."""
    nodes = graph.nodes
    slices = [
        name
        for name, node in nodes.items()
        if node.op == "StridedSlice" and nodes[node.inputs[0].node].op in ("ConcatV2", "Pack")
    ]
    if not slices:
        return graph
    facts = analyze(graph)
    changed = {name: node for name in slices if (node := _replacement(facts[name], facts))}
    return prune(graph.with_nodes({**nodes, **changed}.values()), keep=keep) if changed else graph


def _replacement(known: NodeFacts, facts: Mapping[str, NodeFacts]) -> Node | None:
    if (found := _only_span(known)) is None:
        return None
    axis, span = found
    node, source = known.node, facts[known.node.inputs[0].node]
    joins, stacking = [source], None
    if source.node.op == "Pack":
        stacking = source.bound.attrs["axis"] % len(known.inputs[0].shape or ())
        joins = [facts[port.node] for port in source.node.inputs]
        if axis == stacking:
            return None
        axis -= axis > stacking
    parts = tuple(port for join in joins if (port := _part(join, axis, span)))
    if len(parts) < len(joins):
        return None
    awaited = [*node.control_inputs, *source.node.control_inputs]
    awaited += [each.node.name for each in joins] + [port.node for port in node.inputs[1:]]
    controls = tuple(dict.fromkeys(awaited))
    if stacking is not None:
        if (whole := _unpacked(parts, stacking, facts)) is None:
            return replace(source.node, name=node.name, inputs=parts, control_inputs=controls)
        parts = (whole,)
    return replace(node, op="Identity", inputs=parts, control_inputs=controls, attrs={})


def _only_span(known: NodeFacts) -> tuple[int, slice] | None:
    """For a slice that takes a range along one axis, and all of the others."""
    shape, bounds = known.inputs[0].shape, [spec.value for spec in known.inputs[1:]]
    spelt = [each.tolist() for each in bounds if each is not None]
    if shape is None or known.outputs[0].shape is None or len(spelt) < len(bounds):
        return None
    entries = slice_entries(spelt, known.bound.attrs, len(shape))
    spans = [each for each in entries if isinstance(each, slice) and each.step in (1, None)]
    if len(spans) < len(entries):
        return None
    cut = [(axis, s) for axis, s in enumerate(spans) if s.start or s.stop is not None]
    return cut[0] if len(cut) == 1 else None


def _part(join: NodeFacts, axis: int, span: slice) -> Port | None:
    if join.node.op != "ConcatV2" or join.variable_reads or not join.outputs[0].shape:
        return None
    *parts, along = join.inputs
    if along.value is None or along.value.item() % len(join.outputs[0].shape) != axis:
        return None
    sizes = [spec.shape[axis] if spec.shape else None for spec in parts]
    start = _boundary(sizes, span.start or 0)
    stop = len(sizes) if span.stop is None else _boundary(sizes, span.stop)
    return join.node.inputs[start] if start is not None and stop == start + 1 else None


def _boundary(sizes: Sequence[Dim], position: int) -> int | None:
    """How many parts lie before a position, if it is known to fall between two."""
    known = itertools.takewhile(lambda size: size is not None, sizes[:: -1 if position < 0 else 1])
    for count, total in enumerate(itertools.accumulate((size or 0 for size in known), initial=0)):
        if total == abs(position):
            return len(sizes) - count if position < 0 else count
    return None


def _unpacked(parts: Sequence[Port], axis: int, facts: Mapping[str, NodeFacts]) -> Port | None:
    """The tensor that stacking these would give back."""
    source = facts[parts[0].node]
    if source.node.op != "Unpack" or source.variable_reads or list(parts) != source.output_ports:
        return None
    rank = len(source.inputs[0].shape or ())
    return source.node.inputs[0] if rank and source.bound.attrs["axis"] % rank == axis else None
