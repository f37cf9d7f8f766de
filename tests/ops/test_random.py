"""The random ops' distributions and streams. `ops/cases` has their first values."""

import asyncio

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.ops.random._philox import Philox
from tests.support.shared_models import load_case, needs_shared_models

pytestmark = pytest.mark.one_loop

each_dtype = pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
each_op = pytest.mark.parametrize(
    "draw", [ops.random_uniform, ops.random_standard_normal, ops.truncated_normal]
)


async def first_draws(draw, shape=(16,), dtype="float32", *, runs=1, optimize=True, **seeds):
    """What the first runs of a new session give."""
    with ag.Graph() as graph:
        values = draw(shape, dtype=dtype, **seeds)
    async with ag.Session(graph, optimize=optimize) as session:
        return np.array([await session.run(values) for _ in range(runs)])


def test_philox_gives_the_answer_that_its_authors_publish():
    stream = Philox(key=0x299F31D0_A4093822, counter=0x03707344_13198A2E_85A308D3_243F6A88)
    (block,) = stream.blocks(np.zeros(1, np.uint64))
    assert block.tolist() == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]


@pytest.mark.parametrize("seed", [0, 1], ids=["unseeded", "seeded"])
async def test_truncated_values_stay_within_two_deviations(seed):
    values = await first_draws(ops.truncated_normal, [100_000], seed=seed)
    assert 1.99 < abs(values).max() < 2
    assert values.std() == pytest.approx(0.8796, abs=0.02)


@each_dtype
async def test_uniform_values_fill_the_interval_evenly_and_stay_below_one(dtype):
    values = await first_draws(ops.random_uniform, [100_000], dtype, seed=1)
    values = values.astype(np.float64)
    assert 0 <= values.min() < 0.01
    assert 0.99 < values.max() < 1
    counts, _ = np.histogram(values, bins=8, range=(0, 1))
    np.testing.assert_allclose(counts / values.size, 1 / 8, atol=0.005)


@each_dtype
async def test_normal_values_have_the_standard_mean_spread_and_tails(dtype):
    values = await first_draws(ops.random_standard_normal, [100_000], dtype, seed=1)
    values = values.astype(np.float64)
    assert values.mean() == pytest.approx(0, abs=0.02)
    assert values.std() == pytest.approx(1, abs=0.02)
    assert (abs(values) > 2).mean() == pytest.approx(0.0455, abs=0.004)


@each_op
@each_dtype
@pytest.mark.parametrize("shape", [(), (2, 3), (0, 3)])
async def test_values_have_the_shape_and_dtype_asked_for(draw, dtype, shape):
    with ag.Graph() as graph:
        tensor = draw(shape, dtype=dtype)
    async with ag.Session(graph) as session:
        value = await session.run(tensor)
    assert tensor.shape == value.shape == shape
    assert tensor.dtype == value.dtype == dtype


@each_op
@pytest.mark.parametrize("seeds", [{"seed": 1}, {"seed2": 1}, {"seed": -5, "seed2": -(2**63)}])
async def test_a_seeded_stream_moves_on_between_runs_and_repeats_in_a_new_session(draw, seeds):
    fused = await first_draws(draw, runs=2, **seeds)
    unfused = await first_draws(draw, runs=2, optimize=False, **seeds)
    assert fused[0].tolist() != fused[1].tolist()
    assert fused.tolist() == unfused.tolist()


@each_op
async def test_other_seeds_or_none_give_other_streams(draw):
    pairs = [(0, 0), (0, 0), (1, 0), (0, 1), (-1, 0), (1, 1), (2**32, 0)]
    streams = [await first_draws(draw, seed=seed, seed2=seed2) for seed, seed2 in pairs]
    assert len({each.tobytes() for each in streams}) == len(pairs)


@each_op
async def test_twin_nodes_are_not_merged(draw, optimize):
    with ag.Graph() as graph:
        difference = draw([16], dtype="float32") - draw([16], dtype="float32")
    async with ag.Session(graph, optimize=optimize) as session:
        assert (await session.run(difference)).any()


async def test_a_node_keeps_its_stream_whatever_else_is_fetched(optimize):
    with ag.Graph() as graph:
        values, other = (ops.random_uniform([16], dtype="float32", seed=7) for _ in range(2))
    async with ag.Session(graph, optimize=optimize) as session:
        first = await session.run(values)
        _, second = await session.run([other, values])
    np.testing.assert_array_equal(
        [first, second], await first_draws(ops.random_uniform, runs=2, seed=7)
    )


async def test_overlapping_runs_on_threads_each_take_their_own_part_of_the_stream(optimize):
    shape = [200_000]
    with ag.Graph() as graph:
        values = ops.random_uniform(shape, dtype="float32", seed=3)
    async with ag.Session(graph, optimize=optimize) as session:
        together = await asyncio.gather(*(session.run(values) for _ in range(4)))
    in_turn = await first_draws(ops.random_uniform, shape, runs=4, seed=3)
    assert {each.tobytes() for each in together} == {each.tobytes() for each in in_turn}


@each_op
async def test_a_fed_shape_is_followed_and_checked(draw, optimize):
    with ag.Graph() as graph:
        shape = ops.placeholder("int64")
        values = draw(shape, dtype="float32", name="noise")
    async with ag.Session(graph, optimize=optimize) as session:
        for sizes in ((2, 3), (4,)):
            assert (await session.run(values, {shape: sizes})).shape == sizes
        for sizes in ([2, -1], 3, [[2]]):
            with pytest.raises(InvalidArgumentError, match="noise"):
                await session.run(values, {shape: sizes})


@each_op
def test_integer_dtypes_are_refused(draw):
    with ag.Graph(), pytest.raises(InvalidArgumentError, match="does not take int32"):
        draw([2], dtype="int32")


@needs_shared_models
async def test_a_model_with_seeded_initialisers_gets_tensorflows_weights(optimize):
    model = load_case("keras_lstm_seeded_initializer")
    async with ag.Session(ag.load_graph(model.path), optimize=optimize) as session:
        await session.run("init")
        model.check(await session.run({key: key for key in model.expected}, model.feeds))
