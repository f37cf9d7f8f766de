"""Apply an activation once to the whole of a tensor, rather than to most of its parts in turn.

Recurrent cells compute their gates part by part. Where those are small enough to stay in NumPy,
each call costs more than its arithmetic.
"""

from collections import defaultdict
from collections.abc import Set
from dataclasses import replace

from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS
from asyncgraph.passes.rewriting import Names, Redirects, prune


def merge_gates(graph: Graph, *, keep: Set[str]) -> Graph:
    """Where over half of a Split's parts go into a Sigmoid each, split one Sigmoid instead."""
    gates: defaultdict[str, list[Node]] = defaultdict(list)  # by the name of the Split
    for node in graph.nodes.values():
        if node.op == "Sigmoid" and not node.control_inputs and node.name not in keep:
            gates[node.inputs[0].node].append(node)

    names, redirects, added = Names(graph.nodes), Redirects(), []
    for name, sigmoids in gates.items():
        split = graph.nodes[name]
        parts = len({node.inputs[0] for node in sigmoids})
        if split.op != "Split" or parts < 2 or 2 * parts <= split.attrs["num_split"]:
            continue
        axis, whole = split.inputs
        if OPS[graph.nodes[whole.node].op].touches_refs:
            continue  # Two reads of a variable may differ.
        merged = replace(sigmoids[0], name=names.claim(f"{name}/sigmoid"), inputs=(whole,))
        parted = replace(split, name=names.claim(f"{name}/gates"), inputs=(axis, Port(merged.name)))
        added += [merged, parted]
        for node in sigmoids:
            redirects.bypass(node.name, Port(parted.name, node.inputs[0].output))
    if not added:
        return graph
    return prune(graph.with_nodes(map(redirects.apply, [*graph.nodes.values(), *added])), keep=keep)
