"""Requests are merged only where that cannot change an answer."""

import asyncio

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.graph.builder import build
from asyncgraph.serving import Batching, GraphModel, create_app
from tests.support.probes import PATIENCE
from tests.support.serving import endpoint_of, model_of, predict_request, serving

pytestmark = pytest.mark.one_loop

TEXTS = np.array([b"four", b"a b c d"], object)


def classifier(texts, width):
    """The mean of a number for each word, over rows of `width` words; -1 for the longest row."""
    indices, words, shape = ops.string_split(texts, b" ")
    lengths = ops.cast(ops.string_length(words), "float32")
    inputs = [np.int64([-1, width]), lengths, 0.0, [shape[0], indices[:, 0]]]
    partitions = {"row_partition_types": ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]}
    return ops.reduce_mean(build("RaggedTensorToTensor", inputs, partitions), 1)


def sorted_rows(x):
    return ops.top_k(x, ops.shape(x)[0])[0]


async def answers_together(client, rows):
    """The requests go on only when all have arrived, so that a batcher would merge them."""
    endpoint = endpoint_of(client)
    predict, arrivals = endpoint.predict, asyncio.Barrier(len(rows))

    async def predict_with_the_others(*arguments):
        async with asyncio.timeout(PATIENCE):
            await arrivals.wait()
        return await predict(*arguments)

    endpoint.predict = predict_with_the_others
    requests = (predict_request(x=rows[i : i + 1]) for i in range(len(rows)))
    return [answer["y"][0] for answer in await asyncio.gather(*map(client.predict, requests))]


async def test_a_classifier_that_averages_over_padding_is_not_merged(caplog):
    model = model_of(lambda x: classifier(x, -1), x="string")
    async with serving(model, batching=Batching()) as client:
        assert await answers_together(client, TEXTS) == [4, 1]
        assert client.metric("batch_rows_count") == 0
    assert "'serving_default' of version 1 of 'm': RaggedTensorToTensor" in caplog.text
    assert "pads each row to the longest" in caplog.text


async def test_a_classifier_that_pads_to_a_fixed_length_is_merged(caplog):
    model = model_of(lambda x: classifier(x, 4), x="string")
    async with serving(model, batching=Batching()) as client:
        await client.predict(predict_request(x=TEXTS[:1]))  # The first call of a rank is proved.
        assert await answers_together(client, TEXTS) == [1, 1]
        assert (client.metric("batch_rows_count"), client.metric("batch_rows_sum")) == (2, 3)
    assert "not merging" not in caplog.text


async def test_a_model_that_sorts_its_rows_is_not_merged(caplog):
    async with serving(model_of(sorted_rows, x="float32"), batching=Batching()) as client:
        assert await answers_together(client, np.float32([1, 3, 2, 4])) == [1, 3, 2, 4]
        assert client.metric("batch_rows_count") == 0
    assert "TopKV2" in caplog.text


async def test_a_signature_that_counts_its_calls_is_not_merged(caplog):
    with ag.Graph() as graph:
        x, calls = ops.placeholder("float32", [None]), ops.var_handle_op(dtype="int32", shape=[])
        reset, count = ops.assign_variable_op(calls, 0), ops.read_variable_op(calls, "int32")
        with graph.control_dependencies([ops.assign_add_variable_op(calls, 1, name="tick")]):
            y = ops.identity(x)
    async with ag.Session(graph) as session:
        await session.run(reset)
        async with serving(GraphModel(session, {"x": x}, {"y": y}), batching=Batching()) as client:
            assert await answers_together(client, np.float32([1, 2, 3, 4])) == [1, 2, 3, 4]
        assert await session.run(count) == 4
    assert "'tick' has a side effect" in caplog.text


@pytest.mark.parametrize(("name", "batches"), [("m", 1), ("m:serving_default", 1), ("m:other", 0)])
async def test_an_owner_can_vouch_for_a_signature(name, batches, caplog):
    model = model_of(lambda x: ops.call(np.negative, x, dtype="float32"), x="float32")
    async with serving(model, batching=Batching(assume_independent=[name])) as client:
        assert await answers_together(client, np.float32([1, 2, 3])) == [-1, -2, -3]
        assert client.metric("batch_rows_count") == batches
    assert ("only the signatures 'serving_default'" in caplog.text) == (name == "m:other")


def test_vouching_for_an_unknown_model_is_an_error():
    with pytest.raises(errors.InvalidArgumentError, match=r"'rankr:a' is assumed .* are 'ranker'"):
        create_app({"ranker": "folder"}, batching=Batching(assume_independent=["rankr:a"]))


def test_one_name_is_not_taken_for_a_list_of_letters():
    with pytest.raises(errors.InvalidArgumentError, match="list of names"):
        Batching(assume_independent="model")
