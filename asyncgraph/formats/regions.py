"""RemoteFusedGraphExecuteInfo, the form in which a file holds a fused node's region."""

from collections.abc import Callable, Iterable
from typing import Final

from google.protobuf.message import DecodeError

from asyncgraph import dtypes
from asyncgraph._protos.fused_pb2 import RemoteFusedGraphExecuteInfo as Info
from asyncgraph._protos.graph_pb2 import GraphDef
from asyncgraph.errors import GraphError, InvalidArgumentError, ResourceExhaustedError, reworded
from asyncgraph.formats.tensors import decode_shape, encode_shape
from asyncgraph.graph.backend import FUSED_OP, Region
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Port
from asyncgraph.graph.spec import TensorSpec

INFO_ATTR: Final = "serialized_remote_fused_graph_execute_info"


def decode_region(data: bytes, decode_graph: Callable[[GraphDef], Graph]) -> Region:
    try:
        return _decode(Info.FromString(data), decode_graph)
    except ResourceExhaustedError as error:
        raise reworded(error, f"has a region in which {error}") from None
    except (DecodeError, GraphError) as error:
        raise InvalidArgumentError(f"has corrupt execute info: {error}") from None


def encode_region(region: Region, encode_graph: Callable[[Graph], GraphDef]) -> bytes:
    info = Info(
        remote_graph=encode_graph(region.graph),
        graph_input_node_name=region.inputs,
        graph_output_node_name=map(str, region.outputs),
        executor_name=region.backend,
        serialized_executor_parameters=region.parameters,
        default_graph_input_tensor_shape=map(_encode_spec, region.typical_inputs),
        default_graph_output_tensor_shape=map(_encode_spec, region.typical_outputs),
    )
    return info.SerializeToString(deterministic=True)


def _decode(info: Info, decode_graph: Callable[[GraphDef], Graph]) -> Region:
    proto = info.remote_graph
    if not (info.executor_name and proto.node):
        raise InvalidArgumentError("it lacks a backend or a graph")
    bodies = (node for function in proto.library.function for node in function.node_def)
    if any(node.op == FUSED_OP for node in (*proto.node, *bodies)):
        raise InvalidArgumentError("it has another fused node inside")
    graph = decode_graph(proto)
    inputs = list(map(Port.parse, info.graph_input_node_name))
    outputs = tuple(map(Port.parse, info.graph_output_node_name))
    for port in (*inputs, *outputs):
        graph.node(port.node)
    if any(port.output for port in inputs) or len(set(inputs)) < len(inputs):
        raise InvalidArgumentError("its inputs must be distinct nodes")
    return Region(
        graph,
        tuple(port.node for port in inputs),
        outputs,
        info.executor_name,
        info.serialized_executor_parameters,
        _decode_specs(info.default_graph_input_tensor_shape),
        _decode_specs(info.default_graph_output_tensor_shape),
    )


def _decode_specs(protos: Iterable[Info.TensorShapeTypeProto]) -> tuple[TensorSpec, ...]:
    return tuple(TensorSpec(dtypes.from_number(p.dtype), decode_shape(p.shape)) for p in protos)


def _encode_spec(spec: TensorSpec) -> Info.TensorShapeTypeProto:
    number = spec.dtype.number if spec.dtype else 0
    return Info.TensorShapeTypeProto(dtype=number, shape=encode_shape(spec.shape))  # type: ignore[arg-type]
