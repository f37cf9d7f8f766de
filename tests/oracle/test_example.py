"""The demo's model is what its scripts say it is, and the manual's Keras sample runs."""

import numpy as np
import pytest

import asyncgraph as ag
from examples.digits import train
from tests.oracle.test_files import run_in_tensorflow
from tests.support import manual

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


async def test_the_saved_model_is_the_same_network():
    images = train.split_data()[1]
    async with ag.SavedModel(train.MODEL.with_name("versions") / "1") as model:
        ours = await model.run({"images": images})
    theirs = run_in_tensorflow(train.MODEL, "probabilities:0", {"images:0": images})
    np.testing.assert_allclose(ours["probabilities"], theirs, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("page", list(filter(manual.needs_tensorflow, manual.PAGES)))
def test_the_manuals_samples_that_need_tensorflow(page, tmp_path):
    manual.check_python(page, tmp_path)
