"""A plan: everything about a run that depends only on which tensors are fed and fetched."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from asyncgraph.errors import GraphError, InvalidArgumentError
from asyncgraph.graph.backend import FUSED_OP
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.passes.pipeline import optimize
from asyncgraph.passes.prune import extract_subgraph
from asyncgraph.runtime.steps import Layout
from asyncgraph.session.fetches import Key
from asyncgraph.shapes import compatible, format_shape
from asyncgraph.values import Value, read_only, to_value


class Request(NamedTuple):
    fetches: tuple[Key, ...]
    feeds: frozenset[Key]


class _Feed(NamedTuple):
    key: Key
    port: Port
    spec: TensorSpec


class Plan:
    """`backend` is `None` for a plan that is not optimised. Making a plan can take seconds."""

    def __init__(self, graph: Graph, request: Request, backend: str | None) -> None:
        fed = _resolve_feeds(graph, request.feeds)
        self._fetches = [_resolve_fetch(graph, key) for key in request.fetches]
        tensors = [each for each in self._fetches if isinstance(each, Port)]
        targets = [each.name for each in self._fetches if isinstance(each, Node)]
        pruned, specs, roots = extract_subgraph(graph, list(fed), tensors, targets)
        self._feeds = [
            _Feed(key, port, spec) for (port, key), spec in zip(fed.items(), specs, strict=True)
        ]
        self.graph = pruned if backend is None else optimize(pruned, keep=roots, backend=backend)
        self.programs = {
            node.name: node.attrs["region"].program
            for node in self.graph.nodes.values()
            if node.op == FUSED_OP and "region" in node.attrs
        }
        self.layout = Layout(self.graph)

    def conversion_size(self, feeds: Mapping[Key, Any]) -> int:
        """How many array elements `arguments` would have to convert."""
        size = 0
        for key, _, spec in self._feeds:
            given = feeds[key]
            if type(given) is np.ndarray and spec.dtype and given.dtype != spec.dtype.dtype:
                size += given.size
        return size

    def arguments(self, feeds: Mapping[Key, Any]) -> list[Value]:
        """The fed values, converted and checked, in the order of the plan's `_Arg` nodes."""
        values = []
        for key, port, spec in self._feeds:
            try:
                value = to_value(feeds[key], spec.dtype)
                if value.shape != spec.shape and not compatible(value.shape, spec.shape):
                    raise InvalidArgumentError(f"the value has shape {format_shape(value.shape)}")
            except GraphError as error:
                message = f"cannot feed {str(port)!r}, which is {spec}: {error}"
                raise type(error)(message, node=port.node) from None
            values.append(read_only(value))
        return values

    def values(self, results: dict[int, Value]) -> list[Value]:
        """One value per fetch, from what the plan's `_Retval` nodes gave."""
        values: list[Value] = []
        index = 0
        for fetch in self._fetches:
            if isinstance(fetch, Node):
                values.append(None)
                continue
            if index not in results:
                message = f"{str(fetch)!r} has no value: it is on a branch that was not taken"
                raise InvalidArgumentError(message, node=fetch.node)
            values.append(results[index])
            index += 1
        return values


def _resolve_fetch(graph: Graph, key: Key) -> Port | Node:
    if isinstance(key, Node):
        return graph.own(key)
    if isinstance(key, str) and ":" not in key:
        return graph.node(key)
    return _resolve_tensor(graph, key)


def _resolve_feeds(graph: Graph, keys: frozenset[Key]) -> dict[Port, Key]:
    fed: dict[Port, Key] = {}
    for key in sorted(keys, key=str):
        if not isinstance(key, str | Port):
            raise InvalidArgumentError(f"cannot feed {key!r}: it is not a tensor or its name")
        port = _resolve_tensor(graph, key)
        if fed.setdefault(port, key) is not key:
            raise InvalidArgumentError(f"{str(port)!r} is fed twice", node=port.node)
    return fed


def _resolve_tensor(graph: Graph, key: str | Port) -> Port:
    port = Port.parse(key) if isinstance(key, str) else key
    graph.node(port.node)
    return port
