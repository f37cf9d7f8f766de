"""The demo's model is what its training script says it is."""

import numpy as np
import pytest

import asyncgraph as ag
from examples.digits import train
from tests.oracle.test_files import run_in_tensorflow

pytestmark = pytest.mark.one_loop


async def test_the_stored_model_and_a_fresh_one_read_held_out_digits():
    train_images, test_images, train_labels, test_labels = train.split_data()
    fresh = train.to_graph(train.train(train_images, train_labels))
    for graph in (ag.load_graph(train.MODEL), fresh):
        assert await train.accuracy(graph, test_images, test_labels) > 0.96


async def test_tensorflow_agrees_on_the_stored_model():
    feeds = {"images:0": train.split_data()[1]}
    async with ag.Session(ag.load_graph(train.MODEL)) as session:
        ours = await session.run("probabilities:0", feeds)
    theirs = run_in_tensorflow(train.MODEL, "probabilities:0", feeds)
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)
