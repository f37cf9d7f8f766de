"""The passes for models. Each case is also run with and without them."""

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.analysis.frames import find_frames
from asyncgraph.graph.traversal import topological_order
from asyncgraph.passes.lower.inlining import inline_functions
from asyncgraph.passes.pipeline import simplify_for_backend
from tests.ops.cases import sample

pytestmark = pytest.mark.one_loop

IMAGES = sample((2, 7, 6, 4))
ONES = (1, 1, 1, 1)


async def simplified(build, value, shape=None):
    """The graph of `build(x)` after the passes, whose answers are checked to be the same."""
    with ag.Graph() as graph:
        x = ops.placeholder(value.dtype, shape or (None, *value.shape[1:]), name="x")
        ops.identity_n(list(np.atleast_1d(np.array(build(x), object))), name="y")
    fetches = [f"y:{index}" for index in range(len(graph.nodes["y"].inputs))]
    results = []
    for optimize in (True, False):
        async with ag.Session(graph, optimize=optimize) as session:
            results.append(await session.run(fetches, {x: value}))
    for got, want in zip(*results, strict=True):
        np.testing.assert_allclose(got, want, 1e-4, 1e-4, strict=True)
    return simplify_for_backend(inline_functions(graph), keep={"y"})


def work(nodes):
    return [n.op for n in nodes if n.op not in ("Const", "Placeholder", "Identity", "IdentityN")]


async def work_after(build, value, shape=None):
    return work((await simplified(build, value, shape)).nodes.values())


def conv(x, padding="SAME", **attrs):
    return ops.conv2d(x, sample((3, 3, 4, 5)), strides=ONES, padding=padding, **attrs)


def batch_norm(x, channels, is_training=False, **attrs):
    vectors = [sample((channels,), low=0.5, seed=seed) for seed in range(4)]
    return ops.fused_batch_norm(x, *vectors, is_training=is_training, **attrs)


def depthwise(x):
    return ops.depthwise_conv2d(x, sample((3, 3, 4, 2)), strides=ONES, padding="VALID")


FOLDED = {
    "batch norm": (lambda x: batch_norm(ops.bias_add(conv(x), sample((5,))), 5)[0], "Conv2D"),
    "scale and shift": (lambda x: conv(x) * sample((1, 1, 5)) + sample((5,)), "Conv2D"),
    "subtraction and division": (lambda x: (1.5 - (conv(x) - 2.0)) / 4.0, "Conv2D"),
    "depthwise": (lambda x: sample((8,)) * depthwise(x), "DepthwiseConv2dNative"),
    "batched product": (
        lambda x: ops.batch_matmul(x, sample((4, 3))) * sample((3,)),
        "BatchMatMulV2",
    ),
    "transposed weights": (
        lambda x: ops.batch_matmul(x, sample((4, 4)), adj_y=True) * sample((4,)),
        "BatchMatMulV2",
    ),
}


@pytest.mark.parametrize(("build", "layer"), FOLDED.values(), ids=FOLDED)
async def test_scales_and_shifts_become_weights_and_one_bias(build, layer):
    assert await work_after(build, IMAGES) == [layer, "BiasAdd"]


async def test_scales_are_folded_with_channels_first_and_through_a_squeeze():
    def channels_first(x):
        y = conv(x, data_format="NCHW") * sample((5, 1, 1))
        return batch_norm(y, 5, data_format="NCHW")[0]

    def squeezed(x):
        return ops.squeeze(conv(x), squeeze_dims=[1]) * sample((5,))

    assert await work_after(channels_first, sample((2, 4, 5, 5))) == ["Conv2D", "BiasAdd"]
    assert await work_after(squeezed, sample((2, 1, 6, 4))) == ["Conv2D", "Squeeze", "BiasAdd"]


KEPT = {
    "a scale for each column": (lambda x: conv(x) * sample((6, 1)), "Mul"),
    "a scale that adds an axis": (lambda x: conv(x) * sample((1, 1, 1, 1, 5)), "Mul"),
    "a second reader": (lambda x: [(y := conv(x)) * 2.0, -y], "Mul"),
    "an infinite scale": (lambda x: conv(x) * np.float32("inf"), "Mul"),
    "a divisor that is the layer": (lambda x: 2.0 / conv(x), "RealDiv"),
    "training": (lambda x: batch_norm(conv(x), 5, is_training=True)[0], "FusedBatchNormV3"),
    "statistics that are read": (lambda x: batch_norm(conv(x), 5)[1], "FusedBatchNormV3"),
    "a reshape of the channels": (lambda x: ops.reshape(conv(x), [-1, 6]) * sample((6,)), "Mul"),
    "padded channels": (
        lambda x: conv(ops.pad(x[..., 1:], [[0, 0]] * 3 + [[1, 0]], 0.0), "VALID"),
        "PadV2",
    ),
    "padding with ones": (
        lambda x: conv(ops.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], 1.0), "VALID"),
        "PadV2",
    ),
    "padding before more": (
        lambda x: conv(ops.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]], 0.0)),
        "PadV2",
    ),
}


@pytest.mark.parametrize(("build", "op"), KEPT.values(), ids=KEPT)
async def test_what_cannot_be_folded_stays(build, op):
    assert op in await work_after(build, IMAGES)


async def test_padding_becomes_the_convolutions_own():
    def build(x):
        return conv(ops.pad(x, [[0, 0], [1, 4], [0, 1], [0, 0]], 0.0), "VALID")

    assert await work_after(build, IMAGES) == ["Conv2D"]


async def test_a_folded_layer_stays_in_its_branch_and_its_loop():
    def build(x):
        def step(i, x):
            square = lambda: ops.batch_matmul(x, sample((4, 4))) * 0.25 + 1.0  # noqa: E731
            return i + 1, ops.cond(i > 0, square, lambda: x)

        return ops.while_loop(lambda i, x: i < 3, step, [0, x])[1]

    await simplified(build, IMAGES)


async def test_a_scale_that_would_wipe_the_weights_out_is_not_folded():
    weights = sample((4, 4), low=0.5) * np.float32(1e-20)
    assert await work_after(lambda x: (x @ weights) * 1e-27, sample((2, 4))) == ["MatMul", "Mul"]


def test_plans_share_their_scaled_weights():
    with ag.Graph() as graph:
        ops.mul(conv(ops.placeholder("float32", [None, 7, 6, 4])), 3.0, name="y")
    first, second = (
        simplify_for_backend(graph, keep={"y"}).nodes["Conv2D/weights"] for _ in range(2)
    )
    assert first.attrs["value"] is second.attrs["value"]


async def test_known_sizes_are_folded_beside_an_unknown_batch():
    def build(x):
        sizes = ops.shape(x)
        flat = ops.reshape(x, ops.pack([sizes[0], sizes[1] * sizes[2], sizes[3]]))
        return flat / ops.cast(ops.shape(flat)[1], DstT="float32")

    left = set(await work_after(build, IMAGES))
    assert left == {"Shape", "StridedSlice", "Pack", "Reshape", "RealDiv"}
    assert await work_after(build, IMAGES, IMAGES.shape) == ["Reshape", "RealDiv"]


async def test_a_folded_size_is_dead_or_fails_with_its_tensor(optimize):
    with ag.Graph() as graph:
        x, taken = ops.placeholder("float32", [3]), ops.placeholder("bool", [])
        in_branch = ops.size(ops.switch(x, taken)[1]) + 1
        index = ops.placeholder("int32", [2])
        of_gathered = ops.size(ops.gather(x, index, 0))
    async with ag.Session(graph, optimize=optimize) as session:
        assert await session.run(in_branch, {x: [1, 2, 3], taken: True}) == 4
        with pytest.raises(errors.InvalidArgumentError, match="not taken"):
            await session.run(in_branch, {x: [1, 2, 3], taken: False})
        with pytest.raises(errors.InvalidArgumentError, match="Gather"):
            await session.run(of_gathered, {x: [1, 2, 3], index: [0, 7]})


async def work_in_loop(body, turns):
    def build(x):
        step = lambda i, total: (i + 1, total + body(x, total))  # noqa: E731
        return ops.while_loop(lambda i, total: i < turns, step, [0, x])[1]

    graph = await simplified(build, sample((4, 4)), (4, 4))
    (loop,) = find_frames(topological_order(graph.nodes)).children
    return work(loop.nodes)


@pytest.mark.parametrize("turns", [0, 3])
async def test_invariants_leave_their_loop(turns):
    def body(x, total):
        left, right = ops.split(1, ops.tanh(x @ ops.transpose(x, [1, 0])), num_split=2)
        return ops.sigmoid(total) * ops.concat([right * 0.5, left], 1)

    inside = await work_in_loop(body, turns)
    assert "Sigmoid" in inside
    assert not {"MatMul", "Transpose", "Tanh", "Split", "ConcatV2"} & set(inside)


def recurrence(x, turns=5, **attrs):
    """It reads its input a step at a time from a list, as Keras's recurrent layers do."""
    steps, weights = ops.tensor_list_from_tensor(x, -1), sample((4, 4))

    def step(i, state):
        row = ops.tensor_list_get_item(steps, i, [2, 4], element_dtype="float32")
        projected = ops.matmul(row, weights, **attrs)
        return i + 1, ops.reshape(ops.tanh(projected + state @ weights), [2, 4])

    return ops.while_loop(lambda i, _: i < turns, step, [0, np.zeros((2, 4), "float32")])[1]


@pytest.mark.parametrize("turns", [0, 3, 5])
@pytest.mark.parametrize(
    ("shape", "attrs", "products"),
    [((5, 2, 4), {}, 1), ((None, 2, 4), {}, 2), ((5, 2, 4), {"transpose_b": True}, 2)],
)
async def test_all_steps_are_projected_at_once(turns, shape, attrs, products):
    graph = await simplified(lambda x: recurrence(x, turns, **attrs), sample((5, 2, 4)), shape)
    (loop,) = find_frames(topological_order(graph.nodes)).children
    assert work(loop.nodes).count("MatMul") == products


async def test_a_projected_step_past_the_end_is_refused():
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [5, 2, 4])
        y = recurrence(x, turns=6)
    async with ag.Session(graph) as session:
        with pytest.raises(errors.InvalidArgumentError, match=r"TensorListGetItem.* no index 5"):
            await session.run(y, {x: sample((5, 2, 4))})


@pytest.mark.parametrize("sign", [1, -1])
async def test_what_is_hoisted_in_a_branch_is_dead_with_it(sign):
    def build(x):
        def looped():
            def step(i, total):
                return i + 1, total + ops.tanh(x[0])

            return recurrence(x) + ops.while_loop(lambda i, _: i < 2, step, [0, x[1]])[1]

        return ops.cond(x[0, 0, 0] > 0, looped, lambda: x[0])

    await simplified(build, sign * sample((5, 2, 4), low=0.5), (5, 2, 4))


async def test_an_invariant_that_may_fail_stays_in_its_loop():
    assert "MatrixInverse" in await work_in_loop(lambda x, _: ops.matrix_inverse(x - x), turns=0)


async def test_a_cells_gates_share_one_sigmoid():
    def build(x):
        i, f, c, o = ops.split(3, x, num_split=4)
        return ops.sigmoid(o) * (ops.sigmoid(f) + ops.sigmoid(i) * ops.tanh(c))

    assert (await work_after(build, IMAGES)).count("Sigmoid") == 1
