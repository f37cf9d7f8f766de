"""What rows of `ops/cases` cannot say of the ops that move elements without computing on them."""

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import assert_same, case, run_case, sample

pytestmark = pytest.mark.one_loop


def floats(*shape):
    return ops.placeholder("float32", shape)


def integers(*shape):
    return ops.placeholder("int32", shape)


def anything():
    return ops.placeholder("float32")


PARTIAL_SHAPES = {
    "shape": (lambda: ops.shape(floats(None, 3)), (2,)),
    "reshape": (lambda: ops.reshape(floats(None, 6), [-1, 2, 3]), (None, 2, 3)),
    "reshape to fed sizes": (lambda: ops.reshape(anything(), integers(2)), (None, None)),
    "reshape like another": (lambda: ops.reshape(anything(), ops.shape(floats(2, 3))), (2, 3)),
    "range over a size": (lambda: ops.range(0, ops.size(floats(2, 3)), 1), (6,)),
    "range over a rank": (lambda: ops.range(0, ops.rank(floats(None, None)), 1), (2,)),
    "squeeze": (lambda: ops.squeeze(floats(None, 1, None), squeeze_dims=[0]), (1, None)),
    "squeeze all": (lambda: ops.squeeze(floats(None, 1)), None),
    "transpose": (lambda: ops.transpose(anything(), [1, 0]), (None, None)),
    "broadcast_to": (lambda: ops.broadcast_to(floats(1, 3), integers(3)), (None, None, 3)),
    "tile": (lambda: ops.tile(floats(None, None, 2), [0, 2, 2]), (0, None, 4)),
    "pad": (lambda: ops.pad(floats(None, 2), [[1, 1], [1, 0]], 0), (None, 3)),
    "concat": (lambda: ops.concat([floats(None, 2), floats(4, 3)], 1), (4, 5)),
    "concat unknown": (lambda: ops.concat([anything(), floats(4, 3)], 1), (4, None)),
    "pack": (lambda: ops.pack([floats(None, 2), floats(4, None)], axis=1), (4, 2, 2)),
    "unpack": (lambda: ops.unpack(floats(None, 2), num=3)[0], (2,)),
    "split": (lambda: ops.split(1, floats(None, 6), num_split=3)[0], (None, 2)),
    "split_v": (lambda: ops.split_v(floats(None, 2), [-1, 3], 0, num_split=2)[1], (3, 2)),
    "slice": (lambda: ops.slice(anything(), integers(2), [2, -1]), (2, None)),
    "strided_slice": (lambda: floats(None, 6, None)[1:, ::2, 0], (None, 3)),
    "gather": (lambda: ops.gather(floats(None, 9, 2), integers(4, 5), 1, batch_dims=1), (4, 5, 2)),
    "space_to_batch_nd": (
        lambda: ops.space_to_batch_nd(floats(2, None, 3), [2], integers(1, 2)),
        (4, None, 3),
    ),
    "depth_to_space": (
        lambda: ops.depth_to_space(floats(None, 2, None, 8), block_size=2),
        (None, 4, None, 2),
    ),
}


@pytest.mark.parametrize(("build", "shape"), PARTIAL_SHAPES.values(), ids=PARTIAL_SHAPES)
def test_rules_keep_what_partial_shapes_reveal(build, shape):
    with ag.Graph():
        assert build().shape == shape


def test_a_size_that_does_not_fit_its_dtype_is_refused():
    with ag.Graph():
        x = floats(2**16, 2**16)
        assert ops.size(x, out_type="int64").dtype == "int64"
        with pytest.raises(InvalidArgumentError, match="cannot give 4294967296 as int32"):
            ops.size(x)


@pytest.mark.parametrize("move", [ops.depth_to_space, ops.space_to_depth])
async def test_channels_first_agrees_with_channels_last(move):
    # TensorFlow has no CPU kernel for NCHW to compare with.
    image = sample((2, 4, 6, 12))
    with ag.Graph() as graph:
        last = move(image, block_size=2)
        first = move(image.transpose(0, 3, 1, 2), block_size=2, data_format="NCHW")
    async with ag.Session(graph) as session:
        got, want = await session.run([first, last])
    assert first.shape == got.shape
    assert_same(got, np.transpose(want, (0, 3, 1, 2)))


async def evaluate(build):
    with ag.Graph() as graph:
        fetches = build()
    async with ag.Session(graph) as session:
        return await session.run(fetches)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(("length", "k"), [(9, 1), (9, 3), (900, 3)])
async def test_top_k_ranks_nan_above_every_number(dtype, length, k):
    row = np.zeros(length)
    row[[2, 5, 7]] = 1, np.nan, np.inf
    _, indices = await evaluate(lambda: ops.top_k(ops.constant(row, dtype), k))
    assert indices.tolist() == [5, 7, 2][:k]


async def test_sums_of_many_halves_do_not_stop_growing():
    ones = np.ones(3000, "float16")
    assert await evaluate(lambda: ops.segment_sum(ones, np.zeros(3000, "int32"))) == [3000]


async def test_a_sparse_product_that_is_made_in_pieces_equals_the_dense_one():
    a, b = sample((40, 50), "float64"), sample((50, 600), "float64")
    parts = np.argwhere(a), a.reshape(-1), np.int64(a.shape)
    assert_same(await evaluate(lambda: ops.sparse_tensor_dense_matmul(*parts, b)), a @ b)


async def test_sparse_tensors_may_have_more_places_than_memory():
    indices, shape = np.int64([[2**40, 1], [3, 2**40]]), np.int64([2**41] * 2)
    _, values = await evaluate(lambda: ops.sparse_reorder(indices, [1, 2], shape))
    assert values.tolist() == [2, 1]


@pytest.mark.parametrize(
    "build",
    [
        lambda: ops.range(np.int64(0), np.int64(2**63 - 4), np.int64(1)),
        lambda: ops.tile([[1]] * 4, np.int64([1, 2**62])),
        lambda: ops.ragged_range(np.int64([0] * 4), np.int64(2**62), np.int64(1)),
    ],
)
async def test_sizes_that_would_wrap_around_are_refused(build):
    with pytest.raises(ag.errors.GraphError, match=r"too many steps|cannot (make|count)"):
        await evaluate(build)


def test_constant_indices_show_the_size_of_a_stitched_tensor():
    with ag.Graph() as graph:
        ops.dynamic_stitch([[0, 3], [1]], [floats(2, 5), floats(1, None)], name="merged")
    assert ag.infer_properties(graph).outputs("merged")[0].shape == (4, 5)


@pytest.mark.parametrize("with_batch", [False, True])
async def test_max_pool_with_argmax_pools_across_channels_as_max_pool_does(with_batch):
    images = np.float32([1, 5, 7, 7, 4, 3, 0, 2]).reshape(2, 1, 1, 4)
    window = {"ksize": [1, 1, 1, 2], "strides": [1, 1, 1, 2], "padding": "VALID"}
    row = case("MaxPoolWithArgmax", images, **window, include_batch_in_index=with_batch)
    _, (maxima, places) = await run_case(row)
    assert maxima.tolist() == [[[[5, 7]]], [[[4, 2]]]]
    assert places.tolist() == [[[[1, 2]]], [[[4, 7] if with_batch else [0, 3]]]]
