"""Noting a fusion in a graph's attributes, so that it can be carried out later, by another program.

Each node's attribute lists its roles, joined by colons. A role is a number and its fields, joined
by commas.
"""

import enum
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.backend import PYTHON_BACKEND, is_registered
from asyncgraph.graph.graph import Graph, checked_name
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.node_errors import node_error
from asyncgraph.passes.borders import Ref, named_ports, node_names, ports_of
from asyncgraph.passes.fusion.border_fusion import fuse_by_border
from asyncgraph.passes.fusion.manual_fusion import fuse_nodes
from asyncgraph.passes.fusion.shape_attrs import noted_spec
from asyncgraph.values import to_value

_ROLES_ATTR = "_remote_fused_graph_node_type"


class _Role(enum.StrEnum):
    NONE = "0"
    GRAPH_INPUT = "1"  # output, position, backend, name of the fused node
    GRAPH_OUTPUT = "2"  # output, position
    FUSED = "3"
    BORDER_INPUT = "4"  # output, position
    BORDER_OUTPUT = "5"  # output, position


_FIELD_COUNTS: dict[str, int] = dict(zip(_Role, (0, 4, 2, 0, 2, 2), strict=True))
_NUMBER = re.compile("[0-9]{1,9}")


def place_fusion(
    graph: Graph,
    *,
    inputs: Iterable[Ref],
    outputs: Iterable[Ref],
    names: Iterable[Ref] = (),
    op_types: Iterable[str] = (),
    border_inputs: Iterable[Ref] = (),
    border_outputs: Iterable[Ref] = (),
    backend: str = PYTHON_BACKEND,
    name: str = "fused",
) -> Graph:
    """Record a fusion in the nodes' attributes, for `fuse_placed` to carry out later.

    Choose the nodes by `names` and `op_types`, or by a border. `backend` need not be registered.
    """
    if not backend or set(backend) & set(",:"):
        raise InvalidArgumentError(f"the backend's name {backend!r} cannot be noted in a graph")
    roles = defaultdict(list)

    def note(role: _Role, refs: Iterable[Ref], *fields: str) -> None:
        for position, (node, output) in enumerate(ports_of(graph, refs)):
            roles[node].append(",".join([role, str(output), str(position), *fields]))

    note(_Role.GRAPH_INPUT, inputs, backend, checked_name(name))
    if not roles:
        raise InvalidArgumentError("a fusion is noted on the graph's inputs, so it needs one")
    note(_Role.GRAPH_OUTPUT, outputs)
    ops = {op_types} if isinstance(op_types, str) else set(op_types)
    for each in {*node_names(graph, names), *(n.name for n in graph.nodes.values() if n.op in ops)}:
        roles[each].append(_Role.FUSED)
    note(_Role.BORDER_INPUT, border_inputs)
    note(_Role.BORDER_OUTPUT, border_outputs)
    return graph.with_nodes(
        replace(node, attrs={**node.attrs, _ROLES_ATTR: ":".join(roles[node.name] or [_Role.NONE])})
        for node in graph.nodes.values()
    )


def is_fuse_ready(graph: Graph, inputs: Iterable[Ref]) -> bool:
    """Whether each of `inputs` is in the graph, and has the attribute that `place_fusion` adds."""
    names = (port.node for port in named_ports(inputs))
    return all(name in graph.nodes and graph.nodes[name].attrs.get(_ROLES_ATTR) for name in names)


def fuse_placed(graph: Graph, feeds: Mapping[Any, Any]) -> Graph:
    """Carry out the fusion that `place_fusion` recorded: of its nodes, or else of its border.

    Nothing changes if the backend is not registered, if nothing was chosen, or if `feeds` are not
    the recorded inputs with their recorded shapes.
    """
    ports: dict[_Role, dict[int, Port]] = {role: {} for role in _Role}
    names, backend, name = [], "", ""
    for node in graph.nodes.values():
        for role, fields in _roles_of(node):
            if role is _Role.FUSED:
                names.append(node.name)
            elif fields:
                ports[role][int(fields[1])] = Port(node.name, int(fields[0]))
            if role is _Role.GRAPH_INPUT:
                backend, name = fields[2:]
    inputs, outputs, border_inputs, border_outputs = (
        [str(port) for _, port in sorted(ports[role].items())]
        for role in (_Role.GRAPH_INPUT, _Role.GRAPH_OUTPUT, _Role.BORDER_INPUT, _Role.BORDER_OUTPUT)
    )
    if not (is_registered(backend) and (names or border_outputs) and _match(graph, feeds, inputs)):
        return graph.with_nodes(graph.nodes.values())
    ends: dict[str, Any] = {"inputs": inputs, "outputs": outputs or None, "backend": backend}
    if names:
        return fuse_nodes(graph, names, prefix=name, **ends)
    return fuse_by_border(graph, border_inputs, border_outputs, name=name, **ends)


def _roles_of(node: Node) -> list[tuple[_Role, list[str]]]:
    text = node.attrs.get(_ROLES_ATTR)
    if not isinstance(text, str):
        raise node_error(node, f"lacks the attribute {_ROLES_ATTR!r}; see place_fusion")
    roles = []
    for number, *fields in (each.split(",") for each in text.split(":")):
        has_numbers = all(map(_NUMBER.fullmatch, fields[:2]))
        if _FIELD_COUNTS.get(number) != len(fields) or not has_numbers:
            raise node_error(node, f"has roles that cannot be read: {text!r}")
        roles.append((_Role(number), fields))
    return roles


def _match(graph: Graph, feeds: Mapping[Any, Any], inputs: list[str]) -> bool:
    if not is_fuse_ready(graph, feeds) or {*map(str, ports_of(graph, feeds))} != {*inputs}:
        return False
    for key, given in feeds.items():
        noted, value = noted_spec(graph, ports_of(graph, [key])[0]), to_value(given)
        if noted is not None and (noted.dtype != value.dtype or noted.shape != value.shape):
            return False
    return True
