"""Keras's recurrent layers are recognised, and give what TensorFlow does."""

from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import asyncgraph as ag
from asyncgraph.session import compiler
from tests.support.onnx.runs import Watched, registered

# Keras and TensorFlow warn of their own affairs while they export.
pytestmark = [pytest.mark.one_loop, pytest.mark.filterwarnings("ignore")]


def stacked(x):
    x = layers.LSTM(6, return_sequences=True)(x)
    x = layers.GRU(5, reset_after=False, use_bias=False, return_sequences=True)(x)
    x, h, c = layers.LSTM(4, "relu", go_backwards=True, return_sequences=True, return_state=True)(x)
    return [layers.SimpleRNN(4)(x, initial_state=h), c]


def masked(x):
    mask = keras.ops.any(keras.ops.not_equal(x, 0), axis=-1)
    both = layers.Bidirectional(layers.GRU(4, return_sequences=True))(x, mask=mask)
    held = layers.LSTM(3, return_sequences=True, return_state=True)(both, mask=mask)
    return [both, *held, layers.SimpleRNN(3, go_backwards=True)(both, mask=mask)]


def cells(x):
    return layers.RNN([layers.LSTMCell(6), layers.GRUCell(4)], return_sequences=True)(x)


def stateful(x):
    return layers.LSTM(4, stateful=True)(x)


@pytest.mark.parametrize(
    ("make", "shape", "count"),
    [
        (stacked, (None, None, 5), 4),
        (masked, (None, None, 5), 4),
        (cells, (None, 7, 5), 2),
        (stateful, (4, 7, 5), 1),
    ],
)
async def test_no_loop_is_left_and_the_results_match(make, shape, count, tmp_path):
    keras.utils.set_random_seed(0)
    given = keras.Input(batch_shape=shape, name="x")
    model = keras.Model(given, make(given))
    for weight in model.trainable_weights:  # Zero biases would hide mistakes.
        weight.assign_add(keras.random.normal(weight.shape, stddev=0.1))
    model.export(tmp_path, verbose=False)
    x = np.random.default_rng(0).normal(size=(4, 7, 5)).astype(np.float32)
    x[0, [1, 2, 5]] = x[1, :3] = x[2] = 0  # holes, left padding, and a row with no steps

    loaded, simplify_for_backend, plans = (
        tf.saved_model.load(tmp_path),
        compiler.simplify_for_backend,
        [],
    )

    def recorded(graph, **options):
        plans.append(simplify_for_backend(graph, **options))
        return plans[-1]

    with registered(Watched()), mock.patch.object(compiler, "simplify_for_backend", recorded):
        async with ag.SavedModel(tmp_path, backend="onnxruntime") as ours:
            for _ in range(2):  # A stateful layer goes on from where it was.
                results = await ours.run({"x": x})
                for key, want in loaded.signatures["serving_default"](x=tf.constant(x)).items():
                    np.testing.assert_allclose(results[key], want.numpy(), 1e-5, 2e-6, strict=True)
    left = [node.op for node in plans[-1].nodes.values()]
    assert left.count("_Recurrence") == count
    assert not [op for op in left if op in ("Enter", "MatMul") or op.startswith("TensorList")]
