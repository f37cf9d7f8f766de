"""Which of TensorFlow's exports are proved to have independent rows."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import asyncgraph as ag
from asyncgraph.models.merge_proofs import MergeProofs
from scripts import keras_sweep
from tests.support.sweeps import scaled

# Keras and TensorFlow warn of their own affairs while they export.
pytestmark = [pytest.mark.one_loop, pytest.mark.filterwarnings("ignore")]

layers = keras.layers


def text_classifier(length):
    def vectorization():
        layer = layers.TextVectorization(output_sequence_length=length)
        return keras_sweep.adapted(layer, keras_sweep.TEXTS)

    rest = lambda: layers.Embedding(20, 4), layers.GlobalAveragePooling1D
    return keras_sweep.chain(keras_sweep.TEXTS, vectorization, *rest)


EXTRA = {
    "seed that draws nothing": keras_sweep.masked(lambda: layers.LSTM(3, dropout=0.2)),
    "text of fixed length": text_classifier(6),
    "padded text": text_classifier(None),
}
CASES = keras_sweep.LAYERS | EXTRA
SAMPLE = [*EXTRA, "attention/multi-head", "convolutional/2d", "categorical/strings"]
UNPROVED = {
    "padded text": "pads each row",
    "text/vectorization": "",  # One of its layers pads.
    "audio/spectrograms": "mel_spectrogram/Max",  # Decibels are cut off below the batch's peak.
    "image/colour": "",  # These two draw random numbers even at inference.
    "image/augmentation": "",
}


def pytest_generate_tests(metafunc):
    if "name" in metafunc.fixturenames:
        metafunc.parametrize("name", scaled(SAMPLE, list(CASES)))


async def obstacle_of(folder, inputs):
    """If there is none, each row alone is checked against all together."""
    async with ag.SavedModel(folder) as model:
        signature = model.signatures["serving_default"]
        proofs = MergeProofs.of_signature(
            model.session.graph, "", signature, "", model.signatures.values()
        )
        if (obstacle := proofs.declared_obstacle(1)) is not None:
            return obstacle.reason
        for key, merged in (await model.run(inputs)).items():
            for row, wanted in enumerate(merged):
                alone = await model.run(
                    {k: x[row : row + 1] for k, x in inputs.items()}, outputs=key
                )
                if merged.dtype == object:
                    assert alone[key].tolist() == [wanted.tolist()]
                else:
                    np.testing.assert_allclose(alone[key], [wanted], 1e-4, 1e-4)
    return None


async def test_keras_layers(name, tmp_path):
    inputs, _ = keras_sweep.export(CASES[name], str(tmp_path))
    reason = await obstacle_of(tmp_path, inputs)
    assert UNPROVED[name] in reason if name in UNPROVED else reason is None


@pytest.mark.parametrize("is_read", [False, True])
async def test_a_count_of_calls_matters_if_another_signature_reads_it(is_read, tmp_path):
    module = tf.Module()
    module.calls = tf.Variable(0, name="seed_generator_state")  # Its name is no excuse.

    @tf.function(input_signature=[tf.TensorSpec([None], tf.float32, name="x")])
    def serve(x):
        module.calls.assign_add(1)
        return x * 2

    other = tf.function(lambda: module.calls + 0 if is_read else tf.constant(0), input_signature=[])
    tf.saved_model.save(module, str(tmp_path), {"serving_default": serve, "other": other})
    reason = await obstacle_of(tmp_path, {"x": np.float32([1, 2])})
    assert "has a side effect" in reason if is_read else reason is None


async def test_examples_with_checks_and_an_embedding_column(tmp_path):
    module = tf.Module()
    module.table = tf.Variable(np.arange(12, dtype=np.float32).reshape(6, 2))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="records")])
    def serve(records):
        wanted = {"x": tf.io.FixedLenFeature([1], tf.float32), "ids": tf.io.VarLenFeature(tf.int64)}
        features = tf.io.parse_example(records, wanted)
        tf.debugging.assert_non_negative(features["x"])
        return features["x"] * tf.nn.safe_embedding_lookup_sparse(module.table, features["ids"])

    def record(x, ids):
        example = tf.train.Example()
        example.features.feature["x"].float_list.value.append(x)
        example.features.feature["ids"].int64_list.value.extend(ids)
        return example.SerializeToString()

    tf.saved_model.save(module, str(tmp_path), signatures=serve)
    records = np.array([record(1, [1, 5, 1]), record(2, [5]), record(3, [])], object)
    assert await obstacle_of(tmp_path, {"records": records}) is None
