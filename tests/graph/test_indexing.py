"""`tensor[...]` against NumPy's own indexing."""

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph.errors import InvalidArgumentError
from tests.ops.cases import assert_same

pytestmark = pytest.mark.one_loop

ARRAY = np.arange(60, dtype="float32").reshape(3, 4, 5)
KEYS = [
    np.s_[1],
    np.s_[-1],
    np.s_[np.int64(2)],
    np.s_[2, -4, 3],
    np.s_[:],
    np.s_[1:],
    np.s_[:-1, 1:3],
    np.s_[-99:99],
    np.s_[np.int8(1) : 2**70],
    np.s_[2:1],
    np.s_[::2, 1::2, :4:3],
    np.s_[::-1],
    np.s_[:, 2::-1, :0:-2],
    np.s_[:, -1:-99:-1],
    np.s_[()],
    np.s_[...],
    np.s_[..., 0],
    np.s_[1, ..., ::-2],
    np.s_[0, 1, ..., 2],
    np.s_[None],
    np.s_[..., None],
    np.s_[None, -1, None, ..., 1:3, None],
]


async def run(graph, tensor, feeds, optimize):
    async with ag.Session(graph, optimize=optimize) as session:
        return await session.run(tensor, feeds)


@pytest.mark.parametrize("shape", [ARRAY.shape, None], ids=["known", "unknown"])
@pytest.mark.parametrize("key", KEYS, ids=str)
async def test_constant_keys_pick_what_numpy_picks(key, shape, optimize):
    with ag.Graph() as graph:
        x = ag.ops.placeholder("float32", shape)
        picked = x[key]
    assert picked.shape == (None if shape is None else ARRAY[key].shape)
    assert_same(await run(graph, picked, {x: ARRAY}, optimize), ARRAY[key])


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize(
    ("key_of", "shape"),
    [
        (lambda i: np.s_[i], (4, 5)),
        (lambda i: np.s_[1, ..., i], (4,)),
        (lambda i: np.s_[:, i:], (3, None, 5)),
        (lambda i: np.s_[None, :i, 0], (1, None, 5)),
        (lambda i: np.s_[..., ::i], (3, 4, None)),
        (lambda i: np.s_[i, i : i + 2], (None, 5)),
    ],
    ids=["index", "last index", "start", "stop", "step", "index and span"],
)
async def test_tensors_serve_as_indices_bounds_and_steps(key_of, shape, dtype, optimize):
    with ag.Graph() as graph:
        x = ag.ops.placeholder("float32", ARRAY.shape)
        i = ag.ops.placeholder(dtype, ())
        picked = x[key_of(i)]
    assert picked.shape == shape
    async with ag.Session(graph, optimize=optimize) as session:
        for number in (1, 2, -1, -3):
            assert_same(await session.run(picked, {x: ARRAY, i: number}), ARRAY[key_of(number)])


@pytest.mark.parametrize(
    ("key", "complaint"),
    [
        (np.s_[3], "no index 3 in an axis of size 3"),
        (np.s_[:, -5], "no index -5 in an axis of size 4"),
        (np.s_[0, 0, 0, 0], "4 indices for a tensor of rank 3"),
        (np.s_[::0], "stride of 0"),
        (np.s_[..., 0, ...], "more than one ellipsis"),
        (np.s_[[0, 1]], "cannot index with"),
        (np.s_["a":], "cannot index with"),
        (np.s_[True], "cannot index with"),
    ],
)
def test_bad_keys_are_refused_when_built(key, complaint):
    with ag.Graph():
        x = ag.ops.constant(ARRAY)
        with pytest.raises(InvalidArgumentError, match=complaint):
            x[key]


async def test_a_fed_index_out_of_range_is_refused_when_run(optimize):
    with ag.Graph() as graph:
        i = ag.ops.placeholder("int32", ())
        picked = ag.ops.constant(ARRAY)[i]
    with pytest.raises(InvalidArgumentError, match="no index 3 in an axis of size 3"):
        await run(graph, picked, {i: 3}, optimize)
