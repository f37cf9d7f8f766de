"""Whole models on the `onnxruntime` backend, and the kernels that we choose for them."""

import math
from collections import Counter

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.backends.onnx import loaded_region
from asyncgraph.backends.onnx.rewrites.blocked import block_size
from asyncgraph.graph.builder import build
from tests.ops.cases import sample
from tests.support.onnx.runs import Watched, registered, run_watched
from tests.support.onnx.subjects import run_both
from tests.support.random_graphs import RandomGraph
from tests.support.shared_models import case_names, load_case, needs_shared_models
from tests.support.sweeps import sampled

pytestmark = pytest.mark.one_loop

GAMMA, BETA = sample((8,)), sample((8,), seed=1)
WINDOW = {"strides": (1, 1, 1, 1), "padding": "SAME"}


@needs_shared_models
@pytest.mark.parametrize(
    ("name", "backend"),
    [
        (name, backend)
        for turn, name in enumerate(case_names())
        for backend in sampled([Watched, ag.OnnxRuntime], 1, turn)  # The first takes tiny work too.
    ],
)
@pytest.mark.sample(12)
async def test_model_matches(name, backend, caplog):
    model = load_case(name)
    with registered(backend()):
        if model.signature is not None:
            async with ag.SavedModel(model.path, model.tags, backend="onnxruntime") as saved:
                model.check(await saved.run(model.feeds, signature=model.signature))
        else:
            async with ag.Session(ag.load_graph(model.path), backend="onnxruntime") as session:
                for each in model.init or ():
                    await session.run(each)
                model.check(await session.run({key: key for key in model.expected}, model.feeds))
    assert "ONNXRuntimeError" not in caplog.text


@pytest.mark.usefixtures("checked_passes")
@pytest.mark.parametrize("seed", sampled(range(30), 4))
async def test_random_graphs_give_what_they_do_node_for_node(seed, caplog):
    subject = RandomGraph(seed, size=40)
    fetches = [subject.tensors[-1], *subject.random.sample(subject.tensors, 4)]
    feeds = subject.feeds()
    async with ag.Session(subject.graph, optimize=False) as plain:
        expected = await plain.run(fetches, feeds)
    results, _ = await run_watched(subject.graph, fetches, feeds)
    for got, want in zip(results, expected, strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5, strict=True)
    assert not caplog.records


async def kernels_of(function, given):
    """Runs a function as one region, checks its result, and counts the kernels that it took."""
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [None, *given.shape[1:]])
        y = function(x)
    async with ag.Session(graph, optimize=False) as session:
        want = await session.run(y, {x: given})
    got, backend = await run_watched(graph, y, {x: given})
    np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)
    assert backend.ran_all
    assert len(backend.callees) == 1
    return Counter(backend.kernels)


def mean(x, axis=-1):
    return ops.reduce_mean(x, [axis], keep_dims=True)


def variance(x, axis=-1):
    return mean(ops.squared_difference(x, ops.stop_gradient(mean(x, axis))), axis)


def corrected_variance(x):
    centred = x - ops.stop_gradient(mean(x))
    return ops.maximum(mean(ops.square(centred)) - ops.square(mean(centred)), 0.0)


def multiplied_out(x, shift):
    inverse = ops.rsqrt(variance(x) + 1e-3) * GAMMA
    return x * inverse + shift(mean(x), inverse)


def cubic(x, factor=0.044715):
    return math.sqrt(2 / math.pi) * (x + factor * ops.pow(x, 3.0))


LAYER_NORMS = [
    lambda x: (x - mean(x)) * (ops.rsqrt(corrected_variance(x) + 1e-3) * GAMMA) + BETA,
    lambda x: BETA + GAMMA * ((x - mean(x)) / ops.sqrt(variance(x) + 1e-5)),
    lambda x: (x - mean(x)) * ops.rsqrt(mean(ops.square(x - mean(x))) + 0.5),
    lambda x: multiplied_out(x, lambda centre, inverse: BETA - centre * inverse),
    lambda x: multiplied_out(x, lambda centre, inverse: -centre * inverse + BETA),
]
GELUS = [
    lambda x: 0.5 * x * ops.erfc(-x * 0.5**0.5),
    lambda x: 0.5 * x * (1.0 + ops.erf(x / 2**0.5)),
    lambda x: x * (0.5 * (ops.erf(x * 0.5**0.5) + 1.0)),
    lambda x: 0.5 * x * (1.0 + ops.tanh(cubic(x))),
]
LOOKALIKES = [
    lambda x: (x - mean(x, 1)) * ops.rsqrt(variance(x, 1) + 1e-3) * GAMMA,
    lambda x: (x - mean(x)) * ops.rsqrt(variance(x * 2.0) + 1e-3),
    lambda x: ops.sqrt(variance(x) + 1e-3) / (x - mean(x) + 9.0),
    lambda x: (mean(x) - x) * ops.rsqrt(variance(x) + 1e-3),
    lambda x: multiplied_out(x, lambda centre, inverse: BETA + centre * inverse),
    lambda x: multiplied_out(x, lambda centre, inverse: centre * inverse - BETA),
    lambda x: 0.5 * x * ops.erfc(x * 0.5**0.5),
    lambda x: 0.4 * x * ops.erfc(-x * 0.5**0.5),
    lambda x: 0.5 * x * (2.0 + ops.erf(x / 2**0.5)),
    lambda x: 0.5 * x * (1.0 + ops.tanh(cubic(x, 0.05))),
]


@pytest.mark.parametrize("function", LAYER_NORMS)
async def test_layer_normalization_is_one_kernel(function):
    assert await kernels_of(function, sample((2, 8, 8))) == {"LayerNormalization": 1}


@pytest.mark.parametrize("function", GELUS)
async def test_gelu_is_one_kernel(function):
    assert await kernels_of(function, sample((2, 8, 8))) == {"Gelu": 1}


async def test_hard_sigmoid_is_one_kernel_and_keeps_nan():
    given = np.resize(np.float32([np.nan, np.inf, -np.inf, -3, 3, 0, 1]), (2, 70))
    assert await kernels_of(lambda x: ops.relu6(x + 3.0) / 6.0, given) == {"HardSigmoid": 1}


async def test_colours_are_scaled_a_row_at_a_time():
    def scaled(x):
        return sample((1, 1, 1, 3)) - 1.0 * (x / np.float32([1, 2, 4]))

    assert await kernels_of(scaled, sample((2, 4, 5, 3))) == {"Div": 1, "Sub": 1}


@pytest.mark.parametrize("function", LOOKALIKES)
async def test_what_only_looks_like_those_is_computed_as_written(function):
    assert "Gelu" not in await kernels_of(function, sample((2, 8, 8)))


async def test_images_are_reordered_only_on_their_way_in_and_out():
    def network(x):
        x = ops.conv2d(x, sample((3, 3, 3, 32)) / 9, **WINDOW)
        x = ops.relu(ops.bias_add(x, sample((32,))))
        x = ops.max_pool(x, ksize=(1, 2, 2, 1), strides=(1, 2, 2, 1), padding="VALID")
        y = ops.relu6(ops.depthwise_conv2d(x, sample((3, 3, 32, 1)) / 9, **WINDOW) + sample((32,)))
        x = ops.relu(x + ops.conv2d(y, sample((1, 1, 32, 32)) / 32, **WINDOW))
        return ops.reduce_mean(x, [1, 2])

    kernels = await kernels_of(network, sample((2, 12, 12, 3)))
    assert (kernels["Conv"], kernels["Transpose"], kernels["ReorderInput"]) == (3, 1, 0)
    assert not kernels["Clip"]


def convolved(x, seed=0):
    return ops.conv2d(x, sample((1, 1, x.shape[-1], 16), seed=seed) / 16, **WINDOW)


def padded_and_pooled(x):
    padded = build("Pad", [ops.relu(x), np.int32([[0, 0], [1, 1], [1, 1], [0, 0]])], {})
    return ops.max_pool(padded, ksize=(1, 3, 3, 1), strides=(1, 2, 2, 1), padding="VALID")


@pytest.mark.parametrize(
    ("layer", "absent"),
    [
        (padded_and_pooled, "Pad"),
        (lambda x: x * ops.sigmoid(convolved(x)), "Exp"),
        (lambda x: ops.relu(x) * sample((16,)) + sample((16,)), "Mul"),
        (lambda x: ops.concat([x, convolved(x)], 3), "ReorderInput"),
        (lambda x: ops.resize_nearest_neighbor(x, [8, 12]), "Resize"),
    ],
)
async def test_layers_between_convolutions_stay_in_the_blocked_layout(layer, absent):
    if block_size() == 1:
        pytest.skip("this CPU has no blocked layout")
    kernels = await kernels_of(lambda x: convolved(layer(convolved(x))), sample((2, 4, 6, 3)))
    assert (kernels["Transpose"], kernels["ReorderInput"], kernels[absent]) == (1, 0, 0)


async def test_without_the_blocked_layout_a_residual_layer_is_one_kernel(monkeypatch):
    def residual(x):
        return ops.relu(x + ops.bias_add(convolved(x), sample((16,))))

    monkeypatch.setattr(loaded_region, "block_size", lambda: 1)
    assert await kernels_of(residual, sample((2, 4, 6, 16))) == {"Transpose": 2, "FusedConv": 1}


async def test_attention_whose_bias_adds_queries_is_not_fused():
    def attention(*parts):
        q, k, v = (ops.transpose(each, [0, 2, 1, 3]) for each in parts)
        return ops.softmax(ops.batch_matmul(q, k, adj_y=True) + sample((3, 5))) @ v

    keys = sample((1, 5, 2, 4))
    got, want, backend = await run_both(attention, sample((1, 1, 2, 4)), keys, -keys)
    assert backend.ran_all
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)


async def test_pixels_that_a_later_stride_skips_are_not_computed():
    def convolved(x, size, stride=1):
        weights = sample((size, size, 16, 16), seed=size + stride) / 30
        return ops.conv2d(x, weights, strides=(1, stride, stride, 1), padding="SAME")

    def network(x):
        x = ops.relu(convolved(x, 3))
        return convolved(ops.relu(x + convolved(ops.relu(convolved(x, 3)), 1)), 1, stride=2)

    kernels = await kernels_of(network, sample((2, 9, 12, 16)))
    assert (kernels["Conv"], kernels["AveragePool"]) == (4, 1)  # which thins the shortcut out
