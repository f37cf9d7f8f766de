"""MetaGraph files: a graph, with the lists that say how to initialise, feed and run it."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

from google.protobuf.message import DecodeError, Message

from asyncgraph._protos.meta_graph_pb2 import (
    MetaGraphDef,
    QueueRunnerDef,
    TensorInfo,
    VariableDef,
)
from asyncgraph.errors import DataLossError
from asyncgraph.formats.files import errors_naming, parse_message, read_file
from asyncgraph.formats.graph_def import decode_graph
from asyncgraph.graph.graph import Graph
from asyncgraph.limits import Limits

M = TypeVar("M", bound=Message)

_VARIABLE_COLLECTIONS = ("variables", "local_variables", "model_variables", "trainable_variables")


class Signature(NamedTuple):
    """The name of the tensor for each key."""

    inputs: dict[str, str]
    outputs: dict[str, str]


class RunnerOps(NamedTuple):
    enqueue: list[str]
    close: str | None
    cancel: str | None
    closed_codes: list[int]


class MetaGraph(NamedTuple):
    graph: Graph
    signatures: dict[str, Signature]
    node_lists: dict[str, list[str]]  # the collections that name nodes or tensors
    initializers: list[str]  # of the variables, in the order of their creation
    queue_runners: list[RunnerOps]
    saver_nodes: set[str]  # those that save and restore its variables


def load_meta_graph(path: str | os.PathLike[str], limits: Limits) -> MetaGraph:
    """Load a file, binary or text."""
    path = Path(path)
    data = read_file(path)
    with errors_naming(path):
        proto = parse_message(data, MetaGraphDef(), skip_unknown=True)
        if not proto.graph_def.node:
            raise DataLossError("no nodes found: the file is corrupt, or not a MetaGraphDef")
        return _decode(proto, limits)


def _decode(proto: MetaGraphDef, limits: Limits) -> MetaGraph:
    initializers = [
        variable.initializer_name
        for collection in _VARIABLE_COLLECTIONS
        for variable in _messages_in(proto, collection, VariableDef)
    ]
    return MetaGraph(
        graph=decode_graph(proto.graph_def, limits),
        signatures={
            key: Signature(_tensor_names(each.inputs), _tensor_names(each.outputs))
            for key, each in sorted(proto.signature_def.items())
        },
        node_lists={key: list(each.node_list.value) for key, each in proto.collection_def.items()},
        initializers=list(dict.fromkeys(filter(None, initializers))),
        saver_nodes={
            name.partition(":")[0]
            for name in (proto.saver_def.save_tensor_name, proto.saver_def.restore_op_name)
        },
        queue_runners=[
            RunnerOps(
                list(each.enqueue_op_name),
                each.close_op_name or None,
                each.cancel_op_name or None,
                list(each.queue_closed_exception_types),
            )
            for each in _messages_in(proto, "queue_runners", QueueRunnerDef)
        ],
    )


def _tensor_names(tensors: Mapping[str, TensorInfo]) -> dict[str, str]:
    return {key: tensors[key].name for key in sorted(tensors) if tensors[key].name}


def _messages_in(proto: MetaGraphDef, collection: str, kind: type[M]) -> Iterator[M]:
    try:
        yield from map(kind.FromString, proto.collection_def[collection].bytes_list.value)
    except DecodeError as error:
        raise DataLossError(f"the collection {collection!r} is corrupt") from error
