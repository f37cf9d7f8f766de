"""Forms of convolution and pooling that TensorFlow has no CPU kernel for.

Each is compared with an equivalent call of the kind that `op_cases` checks against TensorFlow.
"""

from dataclasses import replace

import numpy as np
import pytest

from tests.op_cases import assert_same, case, convolution, pooling, run_case, sample
from tests.op_cases.convolution import BACKPROP, CONV, DEPTHWISE, sliding

pytestmark = pytest.mark.one_loop

NCHW = [0, 3, 1, 2]
ROWS = [row for row in convolution.CASES + pooling.CASES if not row.fails]


def channels_first(row):
    attrs = {**row.attrs, "data_format": "NCHW"}
    for key in attrs.keys() & {"ksize", "strides", "dilations", "explicit_paddings"}:
        attrs[key] = np.reshape(attrs[key], (4, -1))[NCHW].ravel().tolist()
    if row.op == BACKPROP:
        sizes, filter, outputs = row.inputs
        inputs = [sizes[NCHW] if len(sizes) == 4 else sizes, filter, outputs.transpose(NCHW).copy()]
    else:
        inputs = [row.inputs[0].transpose(NCHW).copy(), *row.inputs[1:]]
    return replace(row, inputs=inputs, attrs=attrs)


async def result_of(row):
    (tensor,), (value,) = await run_case(row)
    assert tensor.shape == value.shape
    return value


@pytest.mark.parametrize("row", ROWS, ids=str)
async def test_channels_first_gives_the_transposed_result(row):
    assert_same(await result_of(channels_first(row)), (await result_of(row)).transpose(NCHW))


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
