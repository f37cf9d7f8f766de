"""Leaving out the work of inlined functions whose results nothing reads.

A function lists each read of a variable among its effects, only so that later updates wait for it.
A call also waits for arguments that its function ignores. TensorFlow computes none of these.
"""

from collections.abc import Collection, Iterable

from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import has_trait, role_of
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import OPS, Role, Trait
from asyncgraph.graph.traversal import post_order, topological_order


def without_unused_values(flat: Graph, outer: Collection[str], keep: Iterable[str]) -> Graph:
    """What `keep` depends on. `outer` names the nodes that came from no function.

    A node that has no effect and is only waited for becomes a NoOp, which waits as it did.
    """
    roots = sorted(keep)
    order = topological_order(flat.nodes, roots)
    for node in order:
        if not _can_be_skipped(node, flat, outer):
            roots.append(node.name)
        for name in node.control_inputs:
            if node.name in outer or name in outer or flat.nodes[name].op not in OPS:
                roots.append(name)
    running = set(post_order(roots, lambda name: (port.node for port in flat.nodes[name].inputs)))

    kept = {}
    for node in order:
        if node.op == "Identity" and all(port.node in running for port in node.inputs):
            running.add(node.name)  # It is free, and other passes know how to bypass it.
        kept[node.name] = node if node.name in running else _as_no_op(node)
    return flat.with_nodes(kept[name] for name in flat.nodes if name in kept)


def _can_be_skipped(node: Node, flat: Graph, outer: Collection[str]) -> bool:
    # Only a data edge from a Switch is dead on the side that was not taken.
    if any(role_of(flat.nodes[port.node]) is Role.SWITCH for port in node.inputs):
        return False
    if node.op not in OPS:
        return node.name not in outer  # If it has effects, its function waits for it directly.
    return bool(node.inputs) and (OPS[node.op].is_pure or has_trait(node, Trait.READS_VARIABLE))


def _as_no_op(node: Node) -> Node:
    awaited = tuple(dict.fromkeys(node.dependencies()))
    return Node(node.name, "NoOp", (), awaited, device=node.device)
