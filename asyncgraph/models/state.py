"""What a run needs of a session's variables and tables, and whether it changes anything."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from asyncgraph.errors import FailedPreconditionError
from asyncgraph.graph.backend import FUSED_OP
from asyncgraph.graph.binding import bind_alone
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import forwarded_inputs, has_trait
from asyncgraph.graph.model_call import MODEL_OP
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS, Trait
from asyncgraph.graph.traversal import is_back_edge, post_order
from asyncgraph.ops.state.resource_variables import ANONYMOUS
from asyncgraph.ops.state.tables import table_key
from asyncgraph.ops.state.variables import Variable
from asyncgraph.passes.borders import ports_of
from asyncgraph.passes.fusion.unfuse import open_regions
from asyncgraph.passes.lower.inlining import inline_functions
from asyncgraph.passes.rewriting import prune
from asyncgraph.passes.subgraph import extract_subgraph
from asyncgraph.runtime.session_resources import SessionResources
from asyncgraph.session.variables import variable_of


@dataclass
class Uses:
    """Those of one variable or table in one run."""

    node: Node  # one that gives it
    setters: list[Node] = field(default_factory=list)
    askers: list[Node] = field(default_factory=list)  # whether it has a value
    readers: list[Node] = field(default_factory=list)  # and those that update it


def nodes_of_run(graph: Graph, wanted: Iterable[str], fed: Iterable[str]) -> Graph:
    """All that runs for these tensors or nodes, with functions inlined and regions opened."""
    feeds, names = ports_of(graph, fed), list(wanted)
    tensors = ports_of(graph, [name for name in names if ":" in name])
    targets = [graph.node(name).name for name in names if ":" not in name]
    cut = extract_subgraph(graph, feeds, tensors, targets)
    flat = prune(inline_functions(cut.graph, keep=cut.roots), keep=cut.roots)
    regions = {n.name: n.attrs["region"] for n in flat.nodes.values() if n.op == FUSED_OP}
    return open_regions(flat, regions).graph if regions else flat


def has_side_effects(run: Graph) -> bool:
    """Drawing random numbers counts, and so does any call of a user's function."""
    return any(n.op not in OPS or OPS[n.op].has_lasting_effect for n in run.nodes.values())


def state_writer(run: Graph) -> Node | None:
    """A node that changes a variable, table or queue for later runs, if there is one."""
    # An anonymous variable ends with its run, and an immutable table can be filled in only one way.
    variables = (node for node in run.nodes.values() if has_trait(node, Trait.VARIABLE))
    anonymous = _uses(run, [(it.name, it) for it in variables if not _is_lasting_variable(it)])
    tables = (it for it in table_uses(run).values() if has_trait(it.node, Trait.IMMUTABLE))
    harmless = {node.name for uses in tables for node in uses.setters}
    harmless |= {node.name for it in anonymous.values() for node in (*it.setters, *it.readers)}
    for node in run.nodes.values():
        if node.op == MODEL_OP and node.attrs["call"].writes_state():
            return node
        op = OPS.get(node.op)
        if op and op.uses_shared_state and op.has_lasting_effect and node.name not in harmless:
            return node
    return None


def require_values(run: Graph, resources: SessionResources) -> None:
    """Of each variable and table that the run reads, unless it gives that one a value itself."""
    variables = (node for node in run.nodes.values() if _is_lasting_variable(node))
    cells = ((variable_of(node, resources), node) for node in variables)
    for cell, uses in _uses(run, [each for each in cells if not each[0].is_initialized]).items():
        if isinstance(cell, Variable) and _is_read_first(run, uses):
            cell.read()  # which raises
    for key, uses in table_uses(run).items():
        is_unset = has_trait(uses.node, Trait.IMMUTABLE) and not is_filled(key, resources)
        if is_unset and _is_read_first(run, uses):
            raise FailedPreconditionError(
                f"the table {uses.node.name!r} is read, but nothing has filled it"
            )


def table_uses(run: Graph) -> dict[Hashable, Uses]:
    """By the key that a session has each table under."""
    tables = (node for node in run.nodes.values() if has_trait(node, Trait.TABLE))
    return _uses(run, [(_key_of(node), node) for node in tables])


def is_filled(table: Hashable, resources: SessionResources) -> bool:
    return table in resources.state and resources.state[table].is_filled


def _is_lasting_variable(node: Node) -> bool:
    return has_trait(node, Trait.VARIABLE) and bind_alone(node).attrs["shared_name"] != ANONYMOUS


def _key_of(table: Node) -> Hashable:
    attrs = bind_alone(table).attrs
    by_node_name = attrs["use_node_name_sharing"]
    return table_key(attrs["container"], attrs["shared_name"], by_node_name, table)


def _uses(run: Graph, sources: list[tuple[Hashable, Node]]) -> dict[Hashable, Uses]:
    """Several nodes may give one variable or table, and then have equal keys."""
    consumers = defaultdict(list)
    for node in run.nodes.values() if sources else ():
        for position, port in enumerate(node.inputs):
            consumers[port].append((node, position))
    found: dict[Hashable, Uses] = {}
    for key, source in sources:
        uses = found.setdefault(key, Uses(source))
        is_ref = OPS[source.op].touches_refs  # Then a plain Identity reads it.
        ports = [Port(source.name)]
        seen = set(ports)
        for port in ports:  # grows by the tensors that pass it on
            for node, position in consumers[port]:
                forwarded = enumerate(forwarded_inputs(node))
                outputs = {Port(node.name, i) for i, inputs in forwarded if port in inputs}
                traits = OPS[node.op].traits if node.op in OPS else Trait.NONE
                if outputs and OPS[node.op].touches_refs == is_ref:
                    ports += outputs - seen
                    seen |= outputs
                elif traits & (Trait.SETS_VARIABLE | Trait.FILLS_TABLE) and not position:
                    uses.setters.append(node)
                elif Trait.TESTS_VARIABLE in traits:
                    uses.askers.append(node)
                elif Trait.MANAGES_VARIABLE not in traits:
                    uses.readers.append(node)
    return found


def _is_read_first(run: Graph, uses: Uses) -> bool:
    """Whether a read comes before every setter, and does not wait to hear if there is a value."""

    def earlier(name: str) -> Iterator[str]:
        node = run.nodes[name]
        return (each for each in node.dependencies() if not is_back_edge(run.nodes[each], node))

    first = {node.name for node in uses.readers}
    for setter in uses.setters:
        first.intersection_update(post_order([setter.name], earlier))
    askers = {node.name for node in uses.askers}
    return any(askers.isdisjoint(post_order([name], earlier)) for name in first)
