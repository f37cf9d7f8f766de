"""A GraphDef does not list the nodes that fill its tables, so they are found by what they do."""

import contextlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Set

from asyncgraph.errors import GraphError
from asyncgraph.graph.backend import FUSED_OP
from asyncgraph.graph.function import functions_called
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import has_trait
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS, Trait
from asyncgraph.graph.traversal import topological_order
from asyncgraph.models.freezing import TABLE_INIT_OP
from asyncgraph.models.state import is_filled, nodes_of_run, table_uses
from asyncgraph.runtime.session_resources import SessionResources

# Of the other stateful ops, only these. A saver's restore, for one, fills tables too.
_ALSO_IN_INITIALIZERS = ("ReadFile", "Assert")


def table_initializers(
    graph: Graph,
    wanted: Iterable[str],
    fed: Iterable[str],
    *,
    after: Iterable[str] = (),
    resources: SessionResources | None = None,
) -> list[str]:
    """The nodes to run once, so that the tables which a run reads have their entries.

    Such a node needs no feed, and changes nothing but tables. Left out are the tables that the
    nodes in `after` fill, and those that `resources` has filled.
    """
    fills = _fills_by_node(graph)
    if not fills:
        return []
    try:
        run = nodes_of_run(graph, wanted, fed)
        done = _filled_by(nodes_of_run(graph, [Port.parse(name).node for name in after], ()))
    except GraphError:  # The run itself will report it.
        return []
    candidates = defaultdict(list)
    for name, tables in fills.items():
        if not any(
            table in done or (resources and is_filled(table, resources)) for table in tables
        ):
            for table in tables:
                candidates[table].append(name)

    roots = [TABLE_INIT_OP] if TABLE_INIT_OP in graph.nodes else []
    usual = {node.name for node in topological_order(graph.nodes, roots)}
    chosen = []
    for table, uses in table_uses(run).items():
        names = candidates[table] if uses.readers else []
        if declared := [name for name in names if name in usual]:
            chosen += declared
        elif has_trait(uses.node, Trait.IMMUTABLE):
            chosen += names  # If they disagree, running them says so.
        elif len(others := [name for name in names if name not in run.nodes]) == 1:
            chosen += others  # Of several, some may be updates; and so is one that each run makes.
    return list(dict.fromkeys(chosen))


def _fills_by_node(graph: Graph) -> dict[str, Set[Hashable]]:
    """The tables that each possible initialiser fills."""
    fills = {}
    for node in list(graph.nodes.values()):
        if any(has_trait(each, Trait.FILLS_TABLE) for each in _nodes_within(node, graph)):
            with contextlib.suppress(GraphError):  # It needs a feed, or an op that we lack.
                run = nodes_of_run(graph, [node.name], ())
                if all(map(_may_be_in_initializer, run.nodes.values())):
                    fills[node.name] = _filled_by(run)
    return fills


def _may_be_in_initializer(node: Node) -> bool:
    if (op := OPS.get(node.op)) is None:
        return False
    is_of_table = bool(op.traits & (Trait.TABLE | Trait.FILLS_TABLE))
    return is_of_table or op.name in _ALSO_IN_INITIALIZERS or not (op.stateful or op.waits)


def _nodes_within(node: Node, graph: Graph) -> list[Node]:
    if node.op == FUSED_OP:
        return list(node.attrs["region"].graph.nodes.values())
    functions = functions_called([node], graph.functions).values()
    return [node, *(each.node for function in functions for each in function.body)]


def _filled_by(run: Graph) -> Set[Hashable]:
    return {table for table, uses in table_uses(run).items() if uses.setters}
