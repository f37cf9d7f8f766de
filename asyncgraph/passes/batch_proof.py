"""Whether the calls of a graph may be merged along the first axis of their inputs."""

from collections.abc import Mapping, Sequence, Set

from asyncgraph.analysis.batch_axis import Obstacle, find_obstacle
from asyncgraph.errors import GraphError
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import has_trait, role_of
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import Role, Trait
from asyncgraph.graph.traversal import post_order
from asyncgraph.passes.freezing import changed_variables, without_unused_updates
from asyncgraph.passes.lower.inlining import inline_functions
from asyncgraph.passes.pipeline import require_valid
from asyncgraph.passes.rewriting import Names, prune
from asyncgraph.passes.simplification.common_subexpressions import merge_duplicates
from asyncgraph.passes.simplification.identities import bypass_identities
from asyncgraph.passes.subgraph import extract_subgraph
from asyncgraph.shapes import Dims


def obstacle_to_merging(
    graph: Graph,
    inputs: Mapping[Port, Dims],
    fetches: Sequence[Port],
    targets: Sequence[str] = (),
    *,
    visible: Set[str] | None = None,
) -> Obstacle | None:
    """`None` if it is proved that each call gets the rows that it would alone, with no side effect.

    `inputs` has the sizes after the first of each tensor that is fed, with `None` for any size.
    `visible` names all the tensors that anyone can fetch and the nodes that they can run, if known.
    """
    try:
        cut = extract_subgraph(graph, list(inputs), fetches, targets)
        flat = prune(inline_functions(cut.graph, keep=cut.roots), keep=cut.roots)
        if visible is not None and changed_variables(flat, _variables_of(flat).keys()):
            flat = _without_updates(flat, _unobserved_variables(graph, visible), cut.roots)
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


def _variables_of(graph: Graph) -> dict[str, str]:
    """By node, the name under which nodes share a variable."""
    nodes = (node for node in graph.nodes.values() if has_trait(node, Trait.VARIABLE))
    return {node.name: node.attrs.get("shared_name") or node.name for node in nodes}


def _unobserved_variables(graph: Graph, visible: Set[str]) -> set[str]:
    """Those whose updates can affect nothing `visible`, even by way of other variables.

    Keras advances a layer's seed even where it draws nothing.
    """
    names, keep = Names(graph.nodes), {name for name in visible if ":" not in name}
    # A call that is kept by name would be wanted for its updates too, not just for its results.
    readers = [
        Node(names.claim("visible"), "Identity", (Port.parse(name),)) for name in visible - keep
    ]
    keep.update(reader.name for reader in readers)
    whole = prune(graph.with_nodes([*graph.nodes.values(), *readers]), keep=keep)
    flat = prune(inline_functions(whole, keep=keep), keep=keep)
    variables = _variables_of(flat)
    used = without_unused_updates(flat, variables, keep=keep)
    observed = {variables[name] for name in changed_variables(used, variables.keys())}
    return set(variables.values()) - observed


def _without_updates(flat: Graph, unobserved: Set[str], keep: Set[str]) -> Graph:
    """They all stay if one is computed from the inputs, as it might fail only for a lone call."""
    variables = {node: name for node, name in _variables_of(flat).items() if name in unobserved}
    result = without_unused_updates(flat, variables, keep=keep)
    dropped = (name for name, node in flat.nodes.items() if result.nodes[name].op != node.op)

    def operands_of(name: str) -> list[str]:
        node = flat.nodes[name]
        ports = node.inputs[:1] if role_of(node) is Role.SWITCH else node.inputs
        return [port.node for port in ports]

    if any(flat.nodes[name].op == "Placeholder" for name in post_order(dropped, operands_of)):
        return flat
    return prune(result, keep=keep)
