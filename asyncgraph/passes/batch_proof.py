"""Whether the calls of a graph may be merged along the first axis of their inputs."""

from collections.abc import Mapping, Sequence

from asyncgraph.analysis.batch_axis import Obstacle, find_obstacle
from asyncgraph.errors import GraphError
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.passes.duplicates import merge_duplicates
from asyncgraph.passes.freezing import without_unused_updates
from asyncgraph.passes.identities import bypass_identities
from asyncgraph.passes.inlining import inline_functions
from asyncgraph.passes.pipeline import require_valid
from asyncgraph.passes.prune import prune
from asyncgraph.passes.subgraph import extract_subgraph
from asyncgraph.shapes import Dims


def obstacle_to_merging(
    graph: Graph, inputs: Mapping[Port, Dims], fetches: Sequence[Port], targets: Sequence[str] = ()
) -> Obstacle | None:
    """`None` if it is proved that each call gets the rows that it would alone, with no side effect.

    `inputs` has the sizes after the first of each tensor that is fed, with `None` for any size.
    """
    try:
        cut = extract_subgraph(graph, list(inputs), fetches, targets)
        flat = prune(inline_functions(cut.graph, keep=cut.roots), keep=cut.roots)
        seeds = {
            name: node.attrs["shared_name"] for name, node in flat.nodes.items() if _is_seed(node)
        }
        if seeds:
            flat = prune(without_unused_updates(flat, seeds, keep=cut.roots), keep=cut.roots)
        require_valid(flat)
        # Two sizes that depend on the data are known to be equal only if one node gives both.
        flat = merge_duplicates(bypass_identities(flat, keep=cut.roots), keep=cut.roots)
    except GraphError as error:
        return Obstacle(str(error).partition("\n")[0], error.node)
    for port, spec in zip(inputs, cut.feed_specs, strict=True):
        if spec.shape is not None and spec.shape[:1] != (None,):
            return Obstacle(f"{graph.nodes[port.node].label} has no open first axis", port.node)
    sizes = list(inputs.values())
    return find_obstacle(flat, {name: sizes[index] for name, index in cut.arguments.items()})


def _is_seed(node: Node) -> bool:
    """Keras advances a layer's seed even where it draws nothing.

    Any other update counts although no output shows it, as a counter is read elsewhere.
    """
    name = node.attrs.get("shared_name")
    return node.op == "VarHandleOp" and isinstance(name, str) and "seed_generator_state" in name
