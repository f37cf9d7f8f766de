"""Forms of convolution and pooling that TensorFlow has no CPU kernel for.

Each is compared with an equivalent call of the kind that `ops/cases` checks against TensorFlow.
"""

from dataclasses import replace

import numpy as np
import pytest

from asyncgraph.graph.registry import OPS
from tests.ops.cases import assert_same, case, run_case, sample
from tests.ops.cases.nn import convolution, pooling, volumes, windows
from tests.ops.cases.nn.convolution import BACKPROP, CONV, DEPTHWISE, sliding

pytestmark = pytest.mark.one_loop

ROWS = [
    row
    for row in convolution.CASES + pooling.CASES + volumes.CASES + windows.CASES
    if not row.fails and "data_format" in OPS[row.op].attrs and "batch_dims" not in row.attrs
]
CHANNELS_FIRST = {"NHWC": "NCHW", "NDHWC": "NCDHW", "CHANNELS_LAST": "CHANNELS_FIRST"}


def channels_first_order(rank):
    return [0, rank - 1, *range(1, rank - 1)]


def channels_first(row, rank):
    op, order = OPS[row.op], channels_first_order(rank)
    attrs = {**row.attrs, "data_format": CHANNELS_FIRST[op.attrs["data_format"].default]}
    for key in attrs.keys() & {"ksize", "strides", "dilations", "explicit_paddings"}:
        attrs[key] = np.reshape(attrs[key], (rank, -1))[order].ravel().tolist()

    def reordered(arg, value):
        if arg.name.startswith("filter"):
            return value
        if arg.is_host:
            return value[order] if len(value) == rank else value
        return value.transpose(order).copy()

    return replace(row, inputs=list(map(reordered, op.inputs, row.inputs)), attrs=attrs)


async def result_of(row):
    (tensor,), (value,) = await run_case(row)
    assert tensor.shape == value.shape
    return value


@pytest.mark.parametrize("row", ROWS, ids=str)
async def test_channels_first_gives_the_transposed_result(row):
    result = await result_of(row)
    wanted = result if "Filter" in row.op else result.transpose(channels_first_order(result.ndim))
    assert_same(await result_of(channels_first(row, result.ndim)), wanted)


GEOMETRIES = [
    sliding("SAME", (1, 1), (2, 3)),
    sliding("VALID", (2, 3)),
    sliding((3, 0, 1, 2), (2, 1), (1, 2)),
]


@pytest.mark.parametrize("attrs", GEOMETRIES, ids=str)
async def test_depthwise_is_a_convolution_with_a_group_per_channel(attrs):
    images, filter = sample((2, 7, 8, 3), "float64"), sample((3, 2, 3, 2), "float64")
    assert_same(
        await result_of(case(DEPTHWISE, images, filter, **attrs)),
        await result_of(case(CONV, images, filter.reshape(3, 2, 1, 6), **attrs)),
    )


@pytest.mark.parametrize("groups", [1, 2, 4])
@pytest.mark.parametrize("attrs", GEOMETRIES, ids=str)
async def test_backprop_is_the_transpose_of_the_convolution(attrs, groups):
    # Convolving a batch of all the one-hot images writes the convolution out as a matrix.
    shape, filter = (5, 6, 4), sample((3, 2, 4 // groups, 8), "float64")
    one_hot = np.eye(np.prod(shape)).reshape(-1, *shape)
    matrix = await result_of(case(CONV, one_hot, filter, **attrs))
    outputs = sample((2, *matrix.shape[1:]), "float64")
    assert_same(
        await result_of(case(BACKPROP, [2, *shape], filter, outputs, **attrs)),
        np.einsum("nyxc,iyxc->ni", outputs, matrix).reshape(2, *shape),
    )


@pytest.mark.parametrize("groups", [1, 2])
async def test_dilated_volumes_are_convolved_as_by_a_filter_with_gaps(groups):
    input, filter = sample((2, 6, 7, 5, 4), "float64"), sample((2, 3, 2, 4 // groups, 6), "float64")
    with_gaps = np.zeros((4, 5, 2, *filter.shape[3:]))
    with_gaps[::3, ::2] = filter
    dilated = sliding("SAME", (1, 2, 1), (3, 2, 1))
    outputs = await result_of(case("Conv3D", input, filter, **dilated))
    plain = await result_of(case("Conv3D", input, with_gaps, **sliding("SAME", (1, 2, 1))))
    assert_same(outputs, plain)

    # The convolution is linear in each operand, so both gradients give back this one product.
    weights = sample(outputs.shape, "float64")
    for_input = case("Conv3DBackpropInputV2", input.shape, filter, weights, **dilated)
    for_filter = case("Conv3DBackpropFilterV2", input, filter.shape, weights, **dilated)
    assert_same(np.vdot(await result_of(for_input), input), np.vdot(weights, outputs))
    assert_same(np.vdot(await result_of(for_filter), filter), np.vdot(weights, outputs))


async def test_conv_takes_groups_along_one_axis_without_a_batch():
    input, filter = sample((9, 4)), sample((3, 2, 6))
    row = case("Conv", input, filter, **sliding("SAME", (2,)), groups=2, batch_dims=0)
    planar = case(CONV, input[None, None], filter[None], **sliding("SAME", (1, 2)))
    assert_same(await result_of(row), (await result_of(planar))[0, 0])


async def test_a_vast_window_with_a_vast_stride_visits_only_the_image():
    vast = 2**40
    attrs = sliding((0, 0, vast - 1, vast - 1), (1, vast))
    row = case("MaxPool", convolution.line(1, 3, 2), ksize=[1, 1, vast, 1], **attrs)
    assert_same(await result_of(row), convolution.line(1, 3))
