"""MetaGraphs: a graph, with the lists that say how to initialise, feed and run it."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

from google.protobuf.message import DecodeError, Message

from asyncgraph._protos import meta_graph_pb2 as protos
from asyncgraph.errors import DataLossError, NotFoundError, prefixed
from asyncgraph.formats.files import decode_text
from asyncgraph.formats.graph_def import decode_graph
from asyncgraph.formats.graph_files import read_graph_file
from asyncgraph.formats.messages import is_text, parse_message
from asyncgraph.formats.object_graph import with_bound_variables
from asyncgraph.formats.signatures import Signature, decode_signature
from asyncgraph.formats.tensors import TensorDecoder
from asyncgraph.graph.graph import Graph
from asyncgraph.limits import Limits

M = TypeVar("M", bound=Message)

_VARIABLE_COLLECTIONS = ("variables", "local_variables", "model_variables", "trainable_variables")
_ASSET_COLLECTION = "saved_model_assets"
_SPELLED_OUT_MESSAGE = re.compile(rb"^ *\[type\.googleapis\.com/([\w.]+)\](?= *:? *[{<])", re.M)


class Saver(NamedTuple):
    prefix_tensor: str
    save_op: str
    restore_op: str


class RunnerOps(NamedTuple):
    enqueue: list[str]
    close: str | None
    cancel: str | None
    closed_codes: list[int]


class MetaGraph(NamedTuple):
    graph: Graph
    tags: tuple[str, ...] = ()
    signatures: Mapping[str, Signature] = {}
    saver: Saver | None = None
    assets: Mapping[str, str] = {}  # the name of a file, by the tensor that takes its path
    node_lists: Mapping[str, list[str]] = {}  # the collections that name nodes or tensors
    message_lists: Mapping[str, list[bytes]] = {}  # the others, parsed only if they are used

    @property
    def initializers(self) -> list[str]:
        """Those of the variables, in the order of their creation."""
        names = (
            variable.initializer_name
            for collection in _VARIABLE_COLLECTIONS
            for variable in self._messages_in(collection, protos.VariableDef)
        )
        return list(dict.fromkeys(filter(None, names)))

    @property
    def queue_runners(self) -> list[RunnerOps]:
        return [
            RunnerOps(
                list(each.enqueue_op_name),
                each.close_op_name or None,
                each.cancel_op_name or None,
                list(each.queue_closed_exception_types),
            )
            for each in self._messages_in("queue_runners", protos.QueueRunnerDef)
        ]

    def _messages_in(self, collection: str, kind: type[M]) -> Iterator[M]:
        return _decoded(self.message_lists.get(collection, ()), collection, kind)


def load_meta_graph(path: Path, limits: Limits) -> MetaGraph:
    """Load a MetaGraphDef file, binary or text."""
    data = read_graph_file(path, limits)
    with prefixed(f"{path}: "):
        return _decode(_parse(data, protos.MetaGraphDef()), limits)


def load_tagged_graph(path: Path, tags: set[str] | None, limits: Limits) -> MetaGraph:
    """Load a SavedModel's graph that has just these tags: by default the only one, or `serve`."""
    data = read_graph_file(path, limits)
    with prefixed(f"{path}: "):
        graphs = _parse(data, protos.SavedModel()).meta_graphs
        del data
        if not graphs:
            raise DataLossError("no graphs found: the file is corrupt, or not a SavedModel")
        tag_sets = [set(each.meta_info_def.tags) for each in graphs]
        default = tag_sets[0] if len(graphs) == 1 else {"serve"}
        wanted = default if tags is None else tags
        if wanted not in tag_sets:
            choices = " or ".join(str(sorted(each)) for each in tag_sets)
            raise NotFoundError(f"no graph has the tags {sorted(wanted)}; choose {choices}")
        return _decode(graphs[tag_sets.index(wanted)], limits)


def load_asset_names(path: Path, limits: Limits) -> frozenset[str]:
    """The files that any of a SavedModel's graphs lists. The graphs themselves are not decoded."""
    graphs = _parse(read_graph_file(path, limits), protos.SavedModel()).meta_graphs
    return frozenset(each.filename for graph in graphs for each in _assets_of(graph))


def _parse(data: bytes, proto: M) -> M:
    if is_text(data):  # The parser would want to know each such type under TensorFlow's own name.
        data = _SPELLED_OUT_MESSAGE.sub(
            lambda match: b"asset" if match[1].endswith(b".AssetFileDef") else b"skipped",
            decode_text(data).encode(errors="surrogateescape"),
        )
    return parse_message(data, proto, skip_unknown=True)


def _decode(proto: protos.MetaGraphDef, limits: Limits) -> MetaGraph:
    if not proto.graph_def.node:
        raise DataLossError("no nodes found: the file is corrupt, or not a MetaGraphDef")
    graph, tensors = decode_graph(proto.graph_def, limits), TensorDecoder(limits)
    return MetaGraph(
        graph=with_bound_variables(graph, proto.object_graph_def, proto.saver_def.save_tensor_name),
        tags=tuple(proto.meta_info_def.tags),
        signatures={
            key: decode_signature(each, tensors)
            for key, each in sorted(proto.signature_def.items())
        },
        saver=_saver_of(proto),
        assets={each.tensor_info.name: each.filename for each in _assets_of(proto)},
        node_lists={key: list(each.node_list.value) for key, each in proto.collection_def.items()},
        message_lists={
            key: list(each.bytes_list.value) for key, each in proto.collection_def.items()
        },
    )


def _saver_of(proto: protos.MetaGraphDef) -> Saver | None:
    saver = proto.saver_def
    if not saver.restore_op_name:
        return None
    return Saver(saver.filename_tensor_name, saver.save_tensor_name, saver.restore_op_name)


def _assets_of(proto: protos.MetaGraphDef) -> Iterable[protos.AssetFileDef]:
    if proto.asset_file_def:
        return proto.asset_file_def
    packed = proto.collection_def[_ASSET_COLLECTION].any_list.value
    items = (each.value or each.asset.SerializeToString() for each in packed)
    return _decoded(items, _ASSET_COLLECTION, protos.AssetFileDef)


def _decoded(items: Iterable[bytes], collection: str, kind: type[M]) -> Iterator[M]:
    try:
        yield from map(kind.FromString, items)
    except DecodeError as error:
        raise DataLossError(f"the collection {collection!r} is corrupt") from error
