"""Keras advances the seeds of its random layers even at inference."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import asyncgraph as ag

# Keras and TensorFlow warn of their own affairs while they export.
pytestmark = [pytest.mark.one_loop, pytest.mark.filterwarnings("ignore")]

X = np.linspace(-1, 2, 60, dtype=np.float32).reshape(1, 5, 4, 3)


async def frozen(layer, x, folder, **options):
    model = keras.Sequential([keras.Input(x.shape[1:]), layer])
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", lambda x: model(x, **options), [tf.TensorSpec(x.shape, name="x")])
    archive.write_out(str(folder), verbose=False)
    async with ag.SavedModel(folder) as saved:
        return await saved.freeze(), saved.signatures["serving_default"].inputs["x"].tensors[0]


@pytest.mark.parametrize(
    ("make", "x"),
    [
        (lambda: keras.layers.LSTM(3, dropout=0.1), X[..., 0]),
        (lambda: keras.layers.GRU(3, dropout=0.1, recurrent_dropout=0.1), X[..., 0]),
        (keras.layers.RandomFlip, X),
    ],
)
async def test_a_seed_that_draws_nothing_does_not_stop_freezing(make, x, tmp_path):
    layer = make()
    graph, fed = await frozen(layer, x, tmp_path, training=False)
    expected = layer(x, training=False)
    async with ag.Session(graph) as session:
        np.testing.assert_allclose(await session.run("output_0:0", {fed: x}), expected, atol=1e-5)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        graph.save(tmp_path / "frozen.pb")
        proto = tf.compat.v1.GraphDef.FromString((tmp_path / "frozen.pb").read_bytes())
        tf.import_graph_def(proto, name="")
        result = session.run("output_0:0", {fed: x})
    np.testing.assert_allclose(result, expected, atol=1e-5)


async def test_an_export_that_flips_at_random_is_refused(tmp_path):
    with pytest.raises(ag.errors.FailedPreconditionError, match="cannot be frozen"):
        await frozen(keras.layers.RandomFlip(), X, tmp_path, training=True)
