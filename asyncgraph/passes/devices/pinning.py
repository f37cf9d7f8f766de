"""Move small integer work, such as arithmetic on shapes, from accelerators to the host."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from asyncgraph import dtypes
from asyncgraph.devices import DeviceName, parse_device
from asyncgraph.errors import GraphError
from asyncgraph.graph.binding import BoundNode, bind
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import Role
from asyncgraph.graph.signature import Arg
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.traversal import topological_order
from asyncgraph.passes.borders import Ref, ports_of
from asyncgraph.passes.devices.placement import requested_device
from asyncgraph.passes.properties import infer_properties
from asyncgraph.shapes import element_count

_HOST = "/device:CPU:0"
_MAX_SMALL_ELEMENTS = 64

_TPU_OPS = frozenset({"TPUCompile", "TPUExecute", "TPUPartitionedCall"})
_MOVABLE_ROLES = (Role.PLAIN, Role.BORDER)


def find_host_device(devices: Collection[str], device: str) -> str:
    """The CPU among `devices` in the same task as the GPU `device`, or else `device` itself."""
    try:
        wanted = parse_device(device)
    except GraphError:
        return device
    if device and not (wanted.type or "").endswith("GPU"):
        return device
    # An XLA_GPU's host is an XLA_CPU where there is one.
    for kind in dict.fromkeys([(wanted.type or "GPU").removesuffix("GPU") + "CPU", "CPU"]):
        host = wanted._replace(type=kind, number=0)
        for name in sorted(devices):
            if host.is_compatible(parse_device(name)) and parse_device(name).type == kind:
                full = parse_device(name).completed_by(host)  # so that it keeps its job and task
                return name if full[:3] == parse_device(name)[:3] else str(full)
    return device


def pin_to_host(
    graph: Graph, devices: Iterable[str] = (_HOST,), *, inputs: Iterable[Ref] = ()
) -> Graph:
    """A graph, in topological order, in which small integer work is placed on the CPU.

    A node moves if its inputs and outputs are all int32 or int64 of at most 64 elements, and its
    inputs are in host memory already. Every op is taken to have a kernel for each type of device
    in `devices`. The tensors `inputs` are taken to have any shape.
    """
    if any(node.op in _TPU_OPS for node in graph.nodes.values()):
        return graph.with_nodes(graph.nodes.values())
    devices = [devices] if isinstance(devices, str) else list(devices)
    kinds = {"CPU", *(parse_device(name).type or "CPU" for name in devices)}
    fed = dict.fromkeys(map(str, ports_of(graph, inputs)), TensorSpec(None))
    properties = infer_properties(graph, fed, assume_valid_feeds=False)

    nodes: dict[str, Node] = {}
    bindings: dict[str, BoundNode] = {}
    on_host: set[Port] = set()  # the small tensors that the host can read for nothing
    for node in topological_order(graph.nodes):
        nodes[node.name] = node
        with suppress(GraphError):  # An op that is unsupported has no CPU kernel.
            bindings[node.name] = bind(node, properties.inputs(node))
        bound, device = bindings.get(node.name), requested_device(node)
        if bound is None or bound.op.role not in _MOVABLE_ROLES or node.op == "NoOp":
            continue
        are_small = list(map(_is_small, properties.outputs(node)))
        reads_host = on_host.issuperset(node.inputs)
        if reads_host and all(are_small):
            nodes[node.name] = replace(node, device=find_host_device(devices, node.device))
            device = requested_device(nodes[node.name])
        for index, (is_small, arg) in enumerate(zip(are_small, bound.output_args, strict=True)):
            # An Identity leaves its value wherever it was, whatever device it names.
            is_there = (
                reads_host
                if node.op == "Identity"
                else _is_in_host_memory(bound, arg, device, kinds)
            )
            if is_small and is_there:
                on_host.add(Port(node.name, index))

    # A constant that a device needs would have to be copied there in every run.
    for reader in list(nodes.values()):
        bound, device = bindings.get(reader.name), requested_device(reader)
        args: Sequence[Arg | None] = bound.input_args if bound else [None] * len(reader.inputs)
        for port, use in zip(reader.inputs, args, strict=True):
            if nodes[port.node].op == "Const" and not _is_in_host_memory(bound, use, device, kinds):
                nodes[port.node] = graph.nodes[port.node]
    return graph.with_nodes(nodes.values())


def _is_small(spec: TensorSpec) -> bool:
    count = element_count(spec.shape)
    is_index = spec.dtype is dtypes.int32 or spec.dtype is dtypes.int64
    return is_index and count is not None and count <= _MAX_SMALL_ELEMENTS


def _is_in_host_memory(
    bound: BoundNode | None, arg: Arg | None, device: DeviceName, kinds: Collection[str]
) -> bool:
    """By the kernel for the node's own device or, failing that, for a GPU or a CPU."""
    if (device.type or "").endswith("CPU"):
        return True
    kind = next(each for each in (device.type, "GPU", "CPU") if each is not None and each in kinds)
    return bound is not None and arg is not None and bound.op.keeps_on_host(arg, kind)
