"""A `Batcher` that is given a session or a model merges only what is proved."""

import asyncio
import threading
from unittest import mock

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.models import merge_proofs
from tests.support.probes import PATIENCE
from tests.support.stored_models import write_saved_model

pytestmark = pytest.mark.one_loop


@pytest.fixture
def proofs(monkeypatch):
    spy = mock.Mock(wraps=merge_proofs.obstacle_to_merging)
    monkeypatch.setattr(merge_proofs, "obstacle_to_merging", spy)
    return spy


def graph_of(build, shape):
    with ag.Graph() as graph:
        ops.identity(build(ops.placeholder("float32", shape, name="x")), name="y")
    return graph


class CountingSession(ag.Session):
    runs = 0

    async def run(self, *arguments):
        self.runs += 1
        return await super().run(*arguments)


async def runs_for(batcher, session, shape):
    """How many runs three calls take, once their shape has been seen."""
    calls = [{"x:0": np.full((1, *shape), n, np.float32)} for n in range(3)]
    await batcher.run(calls[0])
    alone = [await session.run("y:0", call) for call in calls]
    before = session.runs
    np.testing.assert_allclose(await asyncio.gather(*map(batcher.run, calls)), alone, 1e-6)
    return session.runs - before


async def test_one_proof_serves_every_length(proofs):
    async with CountingSession(graph_of(ops.softmax, [None, None])) as session:
        batcher = ag.Batcher(session, "y:0")
        assert [await runs_for(batcher, session, [length]) for length in (2, 3, 4)] == [1, 1, 1]
    assert proofs.call_count == 1


async def test_each_rank_is_judged_apart_and_the_node_is_logged_once(caplog):
    async with CountingSession(graph_of(lambda x: ops.softmax(x, name="s"), None)) as session:
        batcher = ag.Batcher(session, "y:0")
        assert [await runs_for(batcher, session, shape) for shape in ([], [2], [])] == [3, 1, 3]
    assert caplog.text.count("Softmax 's' works across the rows") == 1


async def test_each_size_is_judged_apart_where_that_matters_but_not_without_end(monkeypatch):
    def in_pairs(x):
        return ops.reshape(ops.softmax(ops.reshape(x, [-1, 2])), ops.shape(x))

    monkeypatch.setattr(merge_proofs, "MAX_PROOFS", 3)
    async with CountingSession(graph_of(in_pairs, [None, None])) as session:
        batcher = ag.Batcher(session, "y:0")
        odd = [batcher.run({"x:0": np.ones((1, 3), np.float32)}) for _ in range(2)]
        for result in await asyncio.gather(*odd, return_exceptions=True):
            assert isinstance(result, errors.InvalidArgumentError)  # Together they would fit.
        assert [await runs_for(batcher, session, [length]) for length in (4, 6)] == [1, 3]


async def test_a_proof_holds_up_neither_the_loop_nor_a_deadline(proofs):
    release = threading.Event()
    proofs.side_effect = lambda *_, **__: release.wait(PATIENCE) and mock.DEFAULT
    async with CountingSession(graph_of(ops.tanh, [None])) as session:
        batcher = ag.Batcher(session, "y:0")
        with pytest.raises(errors.DeadlineExceededError):
            await batcher.run({"x:0": [1.0]}, timeout=0.01)
        release.set()
        assert await runs_for(batcher, session, []) == 1
    assert proofs.call_count == 1


async def test_a_model_is_merged_until_it_is_loaded_again(tmp_path):
    write_saved_model(tmp_path)
    async with ag.SavedModel(tmp_path) as model:
        batcher = ag.Batcher(model)
        await batcher.run({"x": [0.0]})
        with mock.patch.object(model, "run", wraps=model.run) as run:
            answers = await asyncio.gather(*(batcher.run({"x": [x]}) for x in (1.0, 2.0)))
        assert ([each["y"].tolist() for each in answers], run.call_count) == ([[3], [5]], 1)
        with pytest.raises(errors.NotFoundError, match="no signature 'absent'"):
            ag.Batcher(model, signature="absent")
    async with model:
        with pytest.raises(errors.FailedPreconditionError, match="new batcher"):
            await batcher.run({"x": [0.0]})


async def test_arguments_that_do_not_belong_together_are_refused():
    async with ag.Session(graph_of(ops.tanh, [None])) as session:
        for arguments, options in [
            ([session], {}),
            ([print, "y:0"], {}),
            ([print], {"signature": "a"}),
        ]:
            with pytest.raises(errors.InvalidArgumentError, match="a batcher takes"):
                ag.Batcher(*arguments, **options)
