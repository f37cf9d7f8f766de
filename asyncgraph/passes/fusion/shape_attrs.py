"""Noting the dtypes and shapes of nodes' outputs in their attributes, for fusion to pass on."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from asyncgraph.analysis.properties import GraphProperties
from asyncgraph.dtypes import DType
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.node_errors import node_error
from asyncgraph.graph.spec import UNKNOWN, TensorSpec
from asyncgraph.passes.properties import infer_properties

_DTYPES_ATTR = "_default_remote_graph_output_data_types"
_SHAPES_ATTR = "_default_remote_output_shapes"


def add_shape_attrs(graph: Graph, properties: GraphProperties, *, strict: bool = True) -> Graph:
    """A graph whose nodes record the dtypes and shapes of their outputs in attributes.

    `properties` may be inferred, or come from a dry run.
    An unknown dtype or rank is an error if `strict`, and otherwise leaves its node as it is.
    """

    def noted(node: Node) -> Node:
        specs = properties.outputs(node)
        for index, spec in enumerate(specs):
            if spec.dtype is None or spec.shape is None:
                if strict:
                    raise node_error(node, f"gives {spec} as output {index}, which is too vague")
                return node
        attrs = {
            _DTYPES_ATTR: tuple(spec.dtype for spec in specs),
            _SHAPES_ATTR: tuple(ShapeAttr(spec.shape) for spec in specs),
        }
        return replace(node, attrs={**node.attrs, **attrs}) if specs else node

    return graph.with_nodes(map(noted, graph.nodes.values()))


def noted_spec(graph: Graph, port: Port) -> TensorSpec | None:
    attrs = graph.nodes[port.node].attrs
    dtypes, shapes = attrs.get(_DTYPES_ATTR), attrs.get(_SHAPES_ATTR)
    if (
        type(dtypes) is tuple
        and type(shapes) is tuple
        and port.output < min(len(dtypes), len(shapes))
    ):
        dtype, shape = dtypes[port.output], shapes[port.output]
        if isinstance(dtype, DType) and isinstance(shape, ShapeAttr):
            return TensorSpec(dtype, shape.dims)
    return None


def require_shape_attrs(graph: Graph, ports: Iterable[Port]) -> None:
    for port in ports:
        if noted_spec(graph, port) is None:
            raise node_error(graph.nodes[port.node], "has no shape attributes; see add_shape_attrs")


def typical_specs(
    graph: Graph, inferred_already: GraphProperties | None = None
) -> Callable[[Port], TensorSpec]:
    """For each tensor, its noted shape where it has one, and otherwise what can be inferred."""
    properties = inferred_already or infer_properties(graph)

    def spec_of(port: Port) -> TensorSpec:
        specs = properties.outputs(port.node)
        inferred = specs[port.output] if port.output < len(specs) else UNKNOWN
        noted = noted_spec(graph, port) or inferred
        return TensorSpec(inferred.dtype or noted.dtype, noted.shape, is_ref=inferred.is_ref)

    return spec_of
