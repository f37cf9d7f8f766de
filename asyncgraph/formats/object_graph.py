"""The objects of a TensorFlow 2 SavedModel, which say what variable each function works on.

The graph alone can be wrong about that. Keras 3 gives each weight one handle for the saver and
another for the functions. Only the objects join them: a function lists those that it is bound to,
and the checkpoint's own list of objects has the key of each, as the saver has for its handles.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from google.protobuf.message import DecodeError

from asyncgraph._protos.object_graph_pb2 import SavedObjectGraph, TrackableObjectGraph
from asyncgraph.errors import DataLossError
from asyncgraph.graph.function import BodyNode, Function, called_by
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port

_OBJECTS_KEY = b"_CHECKPOINTABLE_OBJECT_GRAPH"
_VALUE_ATTRIBUTE = "VARIABLE_VALUE"


def with_bound_variables(graph: Graph, objects: SavedObjectGraph, save_op: str) -> Graph:
    """The graph with one handle for each variable that a function is bound to."""
    saved = dict(_saved_nodes(graph, save_op.partition(":")[0])) if objects.nodes else {}
    if _OBJECTS_KEY not in saved:
        return graph
    keys = _checkpoint_keys(objects, _checkpoint_objects(saved[_OBJECTS_KEY]))
    chosen: dict[str, Node] = {}  # The function's handle stays, as it has the variable's own name.
    for number, handle in _bound_handles(graph, objects):
        twin = saved.get(keys.get(number, b""))
        if twin is not None and twin is not handle and twin.op == handle.op:
            chosen.setdefault(twin.name, handle)
    if not chosen:
        return graph
    kept = {node.name for node in chosen.values()}  # Only a damaged file also replaces one.
    renames = {old: new.name for old, new in chosen.items() if old not in kept}
    return graph.with_nodes(
        node.rewired(
            tuple(Port(renames.get(name, name), output) for name, output in node.inputs),
            tuple(renames.get(name, name) for name in node.control_inputs),
        )
        for node in graph.nodes.values()
        if node.name not in renames
    )


def _calls(graph: Graph, callers: Iterable[str]) -> Iterator[tuple[Function, list[Node]]]:
    """Each function that these nodes call, with the nodes that give it its arguments."""
    for node in filter(None, map(graph.nodes.get, callers)):
        for name in called_by(node):
            function = graph.functions.get(name)
            if function is not None and len(function.arguments) == len(node.inputs):
                yield function, [graph.nodes[port.node] for port in node.inputs]


def _bound_handles(graph: Graph, objects: SavedObjectGraph) -> Iterator[tuple[int, Node]]:
    """The number of a variable's object, and a handle that a function is given for it."""
    for function, arguments in _calls(graph, graph.nodes):
        if function.name in objects.concrete_functions:
            numbers = objects.concrete_functions[function.name].bound_inputs
            pairs = zip(reversed(numbers), reversed(arguments), strict=False)
            yield from ((number, node) for number, node in pairs if node.op == "VarHandleOp")


def _saved_nodes(graph: Graph, save_op: str) -> Iterator[tuple[bytes, Node]]:
    """Each key of the checkpoint, with the handle or constant whose value the saver puts there."""
    for function, arguments in _calls(graph, [save_op]):
        given = dict(zip(function.arguments, arguments, strict=True))
        body = {each.node.name: each for each in function.body}
        for node, reads in function.body:
            if node.op == "SaveV2" and len(reads) > 3:
                names, slices, *values = (_origin(text, body, given) for text in reads[1:])
                entries = zip(_strings_of(names), _strings_of(slices), values, strict=False)
                yield from ((key, value) for key, part, value in entries if value and not part)


def _origin(text: str, body: Mapping[str, BodyNode], given: Mapping[str, Node]) -> Node | None:
    """The node, of the body or outside it, whose value or variable this tensor is."""
    for _ in body:  # A damaged body may have a cycle.
        if text in given or (name := text.partition(":")[0]) not in body:
            break
        node, reads = body[name]
        if node.op not in ("Identity", "ReadVariableOp") or not reads:
            return node if node.op == "Const" else None
        text = reads[0]
    return given.get(text)


def _strings_of(node: Node | None) -> Iterator[bytes]:
    value = node.attrs.get("value") if node else None
    if isinstance(value, np.ndarray) and value.dtype.hasobject and value.ndim < 2:
        yield from value.flat


def _checkpoint_objects(constant: Node) -> TrackableObjectGraph:
    """The saver writes this constant to each checkpoint, so no file has to be read for it."""
    try:
        return TrackableObjectGraph.FromString(next(_strings_of(constant), b""))
    except DecodeError:
        raise DataLossError("the saver's list of objects is corrupt") from None


def _checkpoint_keys(objects: SavedObjectGraph, stored: TrackableObjectGraph) -> dict[int, bytes]:
    """The key of each variable, by its number in `objects`."""
    return {
        number: attribute.checkpoint_key.encode()
        for number, match in _matches(objects, stored).items()
        for attribute in match.attributes
        if attribute.name == _VALUE_ATTRIBUTE
    }


def _matches(
    objects: SavedObjectGraph, stored: TrackableObjectGraph
) -> dict[int, TrackableObjectGraph.Object]:
    """Two objects are the same if the same names lead to them from the roots."""
    numbers: dict[int, int] = {}
    waiting = [(0, 0)]
    for ours, theirs in waiting:  # grows by the children
        exist = 0 <= ours < len(objects.nodes) and 0 <= theirs < len(stored.nodes)
        if ours in numbers or not exist:
            continue
        numbers[ours] = theirs
        named = {child.local_name: child.node_id for child in stored.nodes[theirs].children}
        children = (child for child in objects.nodes[ours].children if child.local_name in named)
        waiting += ((child.node_id, named[child.local_name]) for child in children)
    return {ours: stored.nodes[theirs] for ours, theirs in numbers.items()}
