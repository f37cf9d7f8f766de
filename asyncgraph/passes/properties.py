"""Static properties: the dtypes and shapes in a graph, without running it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from asyncgraph.analysis.inference import infer_outputs
from asyncgraph.analysis.interface import likely_inputs
from asyncgraph.analysis.properties import GraphProperties
from asyncgraph.analysis.unsupported import dtypes_wanted_by_readers
from asyncgraph.dtypes import DType, as_dtype
from asyncgraph.errors import GraphError, InvalidArgumentError, reworded
from asyncgraph.graph.binding import BoundNode, bind_alone
from asyncgraph.graph.graph import Graph, output_spec, own_node
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.spec import UNKNOWN, TensorSpec
from asyncgraph.graph.tensor import Tensor
from asyncgraph.passes.lower.inlining import inline_where_possible
from asyncgraph.shapes import as_shape, compatible, merge_shapes
from asyncgraph.values import to_value


def infer_properties(
    graph: Graph, feeds: Mapping[Any, Any] | None = None, *, assume_valid_feeds: bool = True
) -> GraphProperties:
    """The dtype and shape of every input and output of every node, as far as they can be told.

    `feeds` maps tensors or their names to values or `TensorSpec`s. A fed tensor takes the shape
    of its feed but never the value; without `assume_valid_feeds` its shape is unknown. What
    cannot be worked out, such as the result of an unsupported op, is unknown and not an error.
    """
    fed = _fed_specs(graph, {} if feeds is None else feeds, assume_valid_feeds)
    flat, results = inline_where_possible(graph)
    calls = dict.fromkeys(port.node for port in results if port.node in graph.nodes)
    # Inlining loses the attributes in which calls give the dtypes of their arguments and results.
    known_dtypes = _dtypes_at_calls(graph, calls) if flat is not graph else {}
    specs = infer_outputs(
        flat,
        {results.get(port, port): spec for port, spec in fed.items()},
        {results.get(port, port): dtype for port, dtype in known_dtypes.items()},
    )
    outputs = {name: specs[name] for name in graph.nodes}
    for name in calls:
        outputs[name] = tuple(specs[port.node][port.output] for port in _results_of(name, results))
    return GraphProperties(graph, outputs)


def _results_of(call: str, results: Mapping[Port, Port]) -> list[Port]:
    ports: list[Port] = []
    while port := results.get(Port(call, len(ports))):
        ports.append(port)
    return ports


def _dtypes_at_calls(graph: Graph, calls: Iterable[str]) -> dict[Port, DType]:
    known = dtypes_wanted_by_readers(graph)
    for name in calls:
        bound = _bound_alone(graph.nodes[name])
        for output, dtype in enumerate(bound.output_dtypes if bound else ()):
            if dtype is not None:
                known[Port(name, output)] = dtype
    return known


def _bound_alone(node: Node) -> BoundNode | None:
    try:
        return bind_alone(node)
    except GraphError:
        return None


def _fed_specs(graph: Graph, feeds: Mapping[Any, Any], are_valid: bool) -> dict[Port, TensorSpec]:
    if not isinstance(feeds, Mapping):
        raise InvalidArgumentError("feeds must map tensors or their names to values or specs")
    placeholders = set(likely_inputs(graph)) if feeds else set()
    specs = {}
    for key, given in feeds.items():
        port = _port_of(key, graph)
        if port in specs:
            raise InvalidArgumentError(f"{str(port)!r} is fed twice", node=port.node)
        declared = _declared_spec(graph.nodes[port.node], port, port in placeholders)
        try:
            spec = _spec_of_feed(given, declared)
        except GraphError as error:
            raise reworded(error, f"cannot feed {str(port)!r}: {error}", node=port.node) from None
        specs[port] = spec if are_valid else TensorSpec(spec.dtype)
    return specs


def _port_of(key: object, graph: Graph) -> Port:
    if isinstance(key, Tensor):
        own_node(graph, key)
        return key.port
    if not isinstance(key, str):
        raise InvalidArgumentError(f"cannot feed {key!r}: it is not a tensor or its name")
    port = Port.parse(key)
    graph.node(port.node)
    return port


def _declared_spec(node: Node, port: Port, is_placeholder: bool) -> TensorSpec:
    """What holds of a tensor whatever it is fed. Only a placeholder's shape binds its feed."""
    bound = _bound_alone(node)
    if bound is None:
        return UNKNOWN
    outputs = (
        bound.infer([UNKNOWN] * len(node.inputs)) if is_placeholder else bound.unknown_outputs()
    )
    return output_spec(node, outputs, port)


def _spec_of_feed(given: Any, declared: TensorSpec) -> TensorSpec:
    if not isinstance(given, TensorSpec):
        if isinstance(given, np.ndarray) and declared.dtype and declared.dtype.kind != "handle":
            return TensorSpec(declared.dtype, given.shape)  # Converting it could take long.
        value = to_value(given, declared.dtype)
        return TensorSpec(declared.dtype or as_dtype(value.dtype), value.shape)
    shape = as_shape(given.shape)
    if compatible(shape, declared.shape):
        shape = merge_shapes(shape, declared.shape)
    return TensorSpec(None if given.dtype is None else as_dtype(given.dtype), shape)
