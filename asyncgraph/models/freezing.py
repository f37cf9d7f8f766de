"""Turning a model's variables and tables into constants, so that one GraphDef holds all of it."""

import asyncio
import re
import warnings
from collections.abc import Iterable, Mapping, Set

import numpy as np

from asyncgraph.dtypes import as_dtype
from asyncgraph.graph.binding import bind_alone
from asyncgraph.graph.graph import Graph, add_node, unique_name
from asyncgraph.graph.kinds import has_trait
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS, Trait
from asyncgraph.passes.borders import rewrite_between
from asyncgraph.passes.freezing import with_constant_variables, without_unused_updates
from asyncgraph.passes.lower.inlining import inline_functions
from asyncgraph.passes.rewriting import Names, Redirects, prune
from asyncgraph.passes.tensorflow_form import portable
from asyncgraph.session import Session
from asyncgraph.session.session import resources_of
from asyncgraph.session.variables import variable_of

TABLE_INIT_OP = "init_all_tables"


async def freeze(
    session: Session, graph: Graph, inputs: Iterable[str], outputs: Mapping[str, str]
) -> Graph:
    """The part of `graph` that gives `outputs`, each from a node named by its key.

    The state is the session's. If there are tables, `TABLE_INIT_OP` fills them. It warns of a key
    that is the name of an input or of another output.
    """
    fed, wanted = list(inputs), list(outputs.values())
    frozen = await asyncio.to_thread(_with_variables_frozen, session, graph, fed, wanted)
    fixed = {Port.parse(tensor).node for tensor in (*fed, *wanted)}
    names, added = Names(frozen.nodes), []
    for table in (node for node in frozen.nodes.values() if has_trait(node, Trait.TABLE)):
        added += await _filling(table, names, session)
    if added:
        fills = tuple(node.name for node in added if node.inputs)
        added.append(Node(names.claim(TABLE_INIT_OP), "NoOp", control_inputs=fills))
        fixed.add(added[-1].name)
    # Last, as variables and tables are found in the session by the names of their nodes.
    ends = _nodes_for_keys(outputs, fixed)
    return await asyncio.to_thread(_with_ends, frozen, [*frozen.nodes.values(), *added], ends)


def is_named_by(key: str, tensor: str) -> bool:
    return key == tensor or Port.parse(tensor) == Port(key)


def _nodes_for_keys(outputs: Mapping[str, str], fixed: Set[str]) -> list[Node]:
    """The nodes that are named in `fixed` must keep their names."""
    wanted = {
        key: re.sub(r"^[^A-Za-z0-9.]|[^\w./-]", ".", key, flags=re.A) or "output"
        for key, tensor in outputs.items()
        if not is_named_by(key, tensor)
    }
    taken, spare, ends = set(fixed), Names([*fixed, *wanted.values()]), []
    for key in sorted(wanted, key=lambda key: wanted[key] != key):  # Exact names choose first.
        name = spare.claim(wanted[key]) if wanted[key] in taken else wanted[key]
        if name != wanted[key]:
            warnings.warn(
                f"the output {key!r} is the node {name!r} of the frozen graph, "
                f"as {wanted[key]!r} is an input or another output",
                stacklevel=4,
            )
        taken.add(name)
        ends.append(Node(name, "Identity", (Port.parse(outputs[key]),)))
    return ends


def _with_ends(graph: Graph, nodes: list[Node], ends: list[Node]) -> Graph:
    """A node that has the name of one of `ends` gives way."""
    names, renames = Names(node.name for node in (*nodes, *ends)), Redirects()
    clashes = {node.name for node in nodes} & {end.name for end in ends}
    renames.nodes = {name: names.claim(name) for name in sorted(clashes)}
    return portable(graph.with_nodes([*map(renames.renamed, nodes), *ends]))


def _with_variables_frozen(
    session: Session, graph: Graph, inputs: list[str], outputs: list[str]
) -> Graph:
    def rewrite(graph: Graph, keep: Set[str]) -> Graph:
        flat = prune(inline_functions(graph, keep=keep), keep=keep)
        nodes = (node for node in flat.nodes.values() if has_trait(node, Trait.VARIABLE))
        variables = {node.name: variable_of(node, resources_of(session)) for node in nodes}
        values = {name: np.asarray(variable.read()) for name, variable in variables.items()}
        return with_constant_variables(without_unused_updates(flat, variables, keep=keep), values)

    return rewrite_between(graph, inputs, outputs, rewrite)


async def _filling(table: Node, names: Names, session: Session) -> list[Node]:
    """The nodes that give a new session's table the entries that it has in this one."""
    version = "" if OPS[table.op].touches_refs else "V2"
    entries = await _entries_of(table, version, session)
    op = "LookupTableImport"
    if "Dense" in table.op:  # TensorFlow's shape rule for an import refuses buckets.
        empty_key = np.asarray(await session.run(str(table.inputs[0])), entries[0].dtype)
        op, entries = "LookupTableInsert", _in_buckets(table, empty_key, *entries)
    constants = [_constant(names.claim(f"{table.name}/entries"), each) for each in entries]
    ports = tuple(Port(node.name) for node in (table, *constants))
    attrs = {"Tin": table.attrs["key_dtype"], "Tout": table.attrs["value_dtype"]}
    return [*constants, Node(names.claim(f"{table.name}/fill"), op + version, ports, (), attrs)]


def _in_buckets(
    table: Node, empty_key: np.ndarray, keys: np.ndarray, values: np.ndarray
) -> list[np.ndarray]:
    (used,) = (keys != empty_key).any(1).nonzero()
    value_shape = bind_alone(table).attrs["value_shape"].dims
    return [
        keys[used].reshape(len(used), *empty_key.shape),
        values[used].reshape(len(used), *value_shape),
    ]


async def _entries_of(table: Node, version: str, session: Session) -> list[np.ndarray]:
    graph = session.graph
    # A function's table is in no graph but the inlined one. Its shared name makes this the same.
    if table.name not in graph.nodes:
        add_node(graph, table.rewired(table.inputs, ()))
    attrs = {"Tkeys": table.attrs["key_dtype"], "Tvalues": table.attrs["value_dtype"]}
    name = unique_name(graph, f"{table.name}/export")
    add_node(graph, Node(name, f"LookupTableExport{version}", (Port(table.name),), (), attrs))
    entries: list[np.ndarray] = await session.run([f"{name}:0", f"{name}:1"])
    return entries


def _constant(name: str, value: np.ndarray) -> Node:
    value.setflags(write=False)
    return Node(name, "Const", attrs={"dtype": as_dtype(value.dtype), "value": value})
