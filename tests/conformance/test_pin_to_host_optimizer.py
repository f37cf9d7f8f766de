"""The cases of TensorFlow's pin-to-host tests. Each also runs the rewritten graph."""

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.passes import find_host_device, pin_to_host

pytestmark = pytest.mark.one_loop

CPU, GPU = "/device:CPU:0", "/device:GPU:0"


def ones(shape, name):
    return ops.constant(np.ones(shape, np.int32), name=name)


async def devices_after_pinning(graph, **options):
    before = dict(graph.nodes)
    pinned = pin_to_host(graph, **options)
    assert dict(graph.nodes) == before
    fetches = [f"{name}:0" for name in graph.nodes]
    async with ag.Session(graph) as original, ag.Session(pinned, devices=2) as rewritten:
        for got, want in zip(
            await rewritten.run(fetches), await original.run(fetches), strict=True
        ):
            np.testing.assert_array_equal(got, want, strict=True)
    return {name: node.device for name, node in pinned.nodes.items()}


def product_of_sizes():
    with ag.Graph() as graph:
        sizes = ops.shape(ones((1024, 1024), "a"), name="c")
        ops.reduce_prod(sizes, ops.constant([0], name="d"), name="e")
    return graph


def test_try_find_host_device():
    assert find_host_device([], "ABC") == "ABC"

    devices = [CPU, "/device:XLA_GPU:0"]
    for device in ("", "/device:XLA_GPU:0", "/device:XLA_GPU:*"):
        assert find_host_device(devices, device) == CPU

    devices = ["/device:XLA_CPU:0", "/device:XLA_GPU:0"]
    assert find_host_device(devices, "") == ""
    for device in ("/device:XLA_GPU:0", "/device:XLA_GPU:*"):
        assert find_host_device(devices, device) == "/device:XLA_CPU:0"

    for device in ("", "/device:XLA_GPU:0", "/device:XLA_GPU:*"):
        assert find_host_device(["/device:XLA_GPU:0"], device) == device


async def test_optimize_small_ops_to_host():
    assert await devices_after_pinning(product_of_sizes()) == {"a": "", "c": "", "d": CPU, "e": CPU}


async def test_topological_sort():
    graph = ag.Graph(reversed(list(product_of_sizes().nodes.values())))
    devices = await devices_after_pinning(graph)
    assert devices == {"a": "", "c": "", "d": CPU, "e": CPU}
    order = list(devices)
    assert order.index("a") < order.index("c") < order.index("e") > order.index("d")


async def test_no_swap():
    with ag.Graph() as graph:
        ops.matmul(ones((1, 1), "a"), ones((1, 1024 * 1024), "b"), name="c")
    assert await devices_after_pinning(graph) == {"a": "", "b": "", "c": ""}


@pytest.mark.parametrize("has_gpu_kernels", [False, True])
async def test_identity(has_gpu_kernels):
    with ag.Graph() as graph:
        with graph.device(GPU):
            a = ones((64, 64), "a")
        b = ops.constant([0, 1], name="b")
        with graph.device(GPU):
            c = ops.reduce_prod(a, b, name="c")
        with graph.device(CPU):
            d = ops.identity(c, name="d")
        ops.mul(d, d, name="e")
    devices = await devices_after_pinning(graph, devices=[CPU, GPU] if has_gpu_kernels else [CPU])
    assert devices == {"a": GPU, "b": CPU if has_gpu_kernels else "", "c": GPU, "d": CPU, "e": ""}


async def test_port_id_to_arg_id():
    with ag.Graph() as graph:
        a = ones((1, 2, 3), "a")
        ops.shape_n([a, a, a], name="b")
    assert await devices_after_pinning(graph) == {"a": CPU, "b": CPU}
