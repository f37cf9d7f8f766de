"""Turning a model's variables and tables into constants, so that one GraphDef holds all of it."""

import asyncio
import re
from collections.abc import Iterable, Mapping

import numpy as np

from asyncgraph.dtypes import as_dtype
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS
from asyncgraph.passes._rewrite import Names
from asyncgraph.passes.borders import rewrite_between
from asyncgraph.passes.freezing import with_constant_variables
from asyncgraph.passes.inlining import inline_functions
from asyncgraph.passes.prune import prune
from asyncgraph.session import Session
from asyncgraph.session.variables import VARIABLE_OPS, variable_of

TABLE_INIT_OP = "init_all_tables"


async def freeze(
    session: Session, graph: Graph, inputs: Iterable[str], outputs: Mapping[str, str]
) -> Graph:
    """The part of `graph` that gives `outputs`, each from a node named by its key where it can be.

    The state is the session's. If there are tables, `TABLE_INIT_OP` fills them.
    """
    frozen = await asyncio.to_thread(_with_variables_frozen, session, graph, list(inputs), outputs)
    tables = [node for node in frozen.nodes.values() if _is_table(node)]
    names, added = Names(frozen.nodes), []
    for table in tables:
        version = "" if OPS[table.op].touches_refs else "V2"
        entries = await _entries_of(table, version, session)
        constants = [_constant(names.claim(f"{table.name}/entries"), each) for each in entries]
        ports = tuple(Port(node.name) for node in (table, *constants))
        attrs = {"Tin": table.attrs["key_dtype"], "Tout": table.attrs["value_dtype"]}
        added += [
            *constants,
            Node(
                names.claim(f"{table.name}/fill"), f"LookupTableImport{version}", ports, (), attrs
            ),
        ]
    if tables:
        fills = tuple(node.name for node in added if node.inputs)
        added.append(Node(names.claim(TABLE_INIT_OP), "NoOp", control_inputs=fills))
    return frozen.with_nodes([*frozen.nodes.values(), *added])


def _with_variables_frozen(
    session: Session, graph: Graph, inputs: list[str], outputs: Mapping[str, str]
) -> Graph:
    needed = rewrite_between(graph, inputs, outputs.values(), lambda graph, _: graph)
    names, ends, nodes = Names(needed.nodes), [], list(needed.nodes.values())
    for key, tensor in outputs.items():
        port = Port.parse(tensor)
        if port == Port(key) or key == tensor:
            ends.append(tensor)
        else:
            ends.append(
                names.claim(re.sub(r"^[^A-Za-z0-9.]|[^\w./-]", ".", key, flags=re.A) or "output")
            )
            nodes.append(Node(ends[-1], "Identity", (port,)))

    def value_of(node: Node) -> np.ndarray:
        return np.asarray(variable_of(node, session.host).read())

    def rewrite(graph: Graph, keep: Iterable[str]) -> Graph:
        flat = prune(inline_functions(graph), keep=keep)
        variables = (node for node in flat.nodes.values() if node.op in VARIABLE_OPS)
        return with_constant_variables(flat, {node.name: value_of(node) for node in variables})

    return rewrite_between(needed.with_nodes(nodes), inputs, [*outputs.values(), *ends], rewrite)


def _is_table(node: Node) -> bool:
    return node.op in OPS and "HashTable" in node.op and not node.op.startswith("Anonymous")


async def _entries_of(table: Node, version: str, session: Session) -> list[np.ndarray]:
    graph = session.graph
    # A function's table is in no graph but the inlined one. Its shared name makes this the same.
    if table.name not in graph.nodes:
        graph.add(table.rewired(table.inputs, ()))
    attrs = {"Tkeys": table.attrs["key_dtype"], "Tvalues": table.attrs["value_dtype"]}
    name = graph.unique_name(f"{table.name}/export")
    graph.add(Node(name, f"LookupTableExport{version}", (Port(table.name),), (), attrs))
    entries: list[np.ndarray] = await session.run([f"{name}:0", f"{name}:1"])
    return entries


def _constant(name: str, value: np.ndarray) -> Node:
    value.setflags(write=False)
    return Node(name, "Const", attrs={"dtype": as_dtype(value.dtype), "value": value})
