"""Working in place, and kernels on arrays large enough to be cut into blocks."""

import random

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.analysis.static import analyze
from asyncgraph.graph.registry import OPS, Memory
from asyncgraph.passes.rewriting import prune
from tests.ops.cases import all_cases, assert_same, build_case, sample
from tests.support.sweeps import scaled

pytestmark = pytest.mark.one_loop

SIDE = 187  # A square of it is large, and no multiple of a long row.


def kernel_call(row):
    graph, (tensor, *_), _ = build_case(row, "values")
    facts = analyze(prune(graph, keep=[tensor.node.name]))[tensor.node.name]
    return facts.bound, [np.array(spec.value)[()] for spec in facts.inputs]


def test_ops_keep_their_word_on_memory():
    checked = set()
    for row in all_cases():
        op = OPS[row.op]
        if row.fails or op.memory is not Memory.NEW:
            continue
        if any(each.dtype.hasobject for each in row.inputs if not isinstance(each, list)):
            continue
        bound, inputs = kernel_call(row)
        with np.errstate(all="ignore"):
            result = bound.flat_kernel()(*inputs)
            result = result[0] if op.returns_sequence else result
            if not np.ndim(result):
                continue
            assert result.flags.writeable, row
            assert not any(np.shares_memory(result, each) for each in inputs), row
            if op.takes_out and result.dtype.char in "fd":
                for position in (i for i, v in enumerate(inputs) if v.shape == result.shape):
                    copies = [each.copy() for each in inputs]
                    assert_same(bound.kernel()(*copies, out=copies[position]), result)
        checked.add(op.name)
    assert checked >= {name for name, op in OPS.items() if op.takes_out}


def random_work(choose, tensors, count):
    row = sample((SIDE,))
    for _ in range(count):
        a, b = choose(tensors[-3:]), choose(tensors)
        makers = [
            lambda a, b: a + b,
            lambda a, b: ops.tanh(b - a),
            lambda a, b: ops.sigmoid(a * b),
            lambda a, b: ops.relu6(row - a),
            lambda a, b: ops.relu(ops.bias_add(row * a, row)),
            lambda a, b: -ops.transpose(a, [1, 0]),
            lambda a, b: a + ops.transpose(a, [1, 0]),
            lambda a, b: ops.transpose(a, [1, 0]),
            lambda a, b: ops.reshape(ops.reshape(a, [-1]), ops.shape(b)),
            lambda a, b: ops.cast(a, DstT="float32"),
            lambda a, b: a[::-1],
            lambda a, b: ops.broadcast_to(a[:1], [SIDE, SIDE]),
            lambda a, b: ops.reduce_mean(a, [1], keep_dims=True) - b,
            lambda a, b: ops.reduce_max(a, [0], keep_dims=True) + b,
            lambda a, b: ops.tanh(a @ b / 64.0),
            lambda a, b: ops.identity_n([a, b])[0],
        ]
        tensors.append(choose(makers)(a, b))
    return tensors[-1]


async def test_writing_in_place_changes_no_answer_and_no_feed():
    written, seeds = 0, range(scaled(12, 40))
    value = sample((SIDE, SIDE))
    for seed in seeds:
        choose = random.Random(seed).choice
        with ag.Graph() as graph:
            x = ops.placeholder("float32", [choose([SIDE, None]), SIDE])
            tensors = [x]
            random_work(choose, tensors, 10)

            def step(i, a, b, choose=choose, tensors=tensors):
                inner = [choose(tensors), b, a]
                return i + 1, random_work(choose, inner, 5), choose(inner)

            state = [0, tensors[-1], choose(tensors)]
            shapes = [(), (None, SIDE), (None, SIDE)]
            state[1:] = [ops.ensure_shape(each, shape=shapes[1]) for each in state[1:]]
            ends = ops.while_loop(
                lambda i, *_: i < 2, step, state, shape_invariants=[(), (None, None), (None, None)]
            )
        fetches = [*ends[1:], choose(tensors), choose(tensors)]
        results = []
        for optimize in (True, False):
            async with ag.Session(graph, optimize=optimize) as session:
                results.append(await session.run(fetches, {x: value}))
                written += (await session.source(fetches, [x])).count("out=")
        np.testing.assert_allclose(*results, 1e-3, 1e-3, err_msg=f"seed {seed}")
        np.testing.assert_array_equal(value, sample((SIDE, SIDE)))
    assert written > 2.5 * len(seeds)


async def test_an_operand_that_broadcasting_may_enlarge_is_not_written_over():
    with ag.Graph() as graph:
        x, y = (ops.placeholder("float32", [None, 4096]) for _ in range(2))
        total = -x + y
    async with ag.Session(graph) as session:
        result = await session.run(total, {x: np.ones((1, 4096)), y: np.zeros((3, 4096))})
    np.testing.assert_array_equal(result, np.full((3, 4096), -1, np.float32), strict=True)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


@pytest.mark.parametrize("offset", [0, -30, -200, 80, 200])
async def test_large_arrays_give_what_plain_numpy_does(offset, optimize):
    value, row = sample((SIDE, 3, 67), low=-9, high=9), sample((67,))
    value[0] += offset
    value[1, 1, 1] = np.nan if offset == 200 else -np.inf
    with ag.Graph() as graph:
        x = ops.placeholder("float32", value.shape)
        fetches = [ops.relu6(-x * row), ops.relu(x), ops.softmax(x), ops.reduce_mean(x, [-1])]
    wide = value.astype(np.float64)
    expected = [(-wide * row).clip(0, 6), np.maximum(wide, 0), softmax(wide), wide.mean(-1)]
    async with ag.Session(graph, optimize=optimize) as session:
        for got, want, atol in zip(
            await session.run(fetches, {x: value}), expected, (0, 0, 1e-30, 1e-6), strict=True
        ):
            np.testing.assert_allclose(got, want, 1e-5, atol)


@pytest.mark.parametrize(
    ("height", "width", "stride", "dilation"),
    [(40, 48, 1, 1), (40, 47, 1, 2), (40, 48, 2, 1), (2, 2500, 1, 1), (2, 2500, 2, 1)],
)
async def test_large_convolutions_agree_with_a_sum_over_taps(height, width, stride, dilation):
    value, filter = sample((2, height, width, 24)), sample((3, 3, 24, 2))
    padded = np.pad(value, [(0, 0), (2, 1), (0, 3), (0, 0)]).astype(np.float64)
    rows, columns = (size - 2 * dilation for size in padded.shape[1:3])
    by_channel = sum(
        padded[:, i * dilation :, j * dilation :][:, :rows:stride, :columns:stride, :, None]
        * filter[i, j]
        for i, j in np.ndindex(3, 3)
    )
    attrs = {
        "strides": (1, stride, stride, 1),
        "dilations": (1, dilation, dilation, 1),
        "padding": "EXPLICIT",
        "explicit_paddings": (0, 0, 2, 1, 0, 3, 0, 0),
    }
    with ag.Graph() as graph:
        x = ops.placeholder("float32")
        fetches = [ops.depthwise_conv2d(x, filter, **attrs), ops.conv2d(x, filter, **attrs)]
    async with ag.Session(graph, backend="python") as session:
        each, summed = await session.run(fetches, {x: value})
    np.testing.assert_allclose(each, by_channel.reshape(each.shape), 1e-4, 1e-4)
    np.testing.assert_allclose(summed, by_channel.sum(3), 1e-4, 1e-3)
