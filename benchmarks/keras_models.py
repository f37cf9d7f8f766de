"""Keras models with random weights, each exported as a SavedModel and as a frozen GraphDef."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np


def _mlp(keras):
    x = inputs = keras.Input([128], name="x")
    for width, activation in [(256, "relu"), (256, "relu"), (10, "softmax")]:
        x = keras.layers.Dense(width, activation)(x)
    return keras.Model(inputs, x)


def _lstm(keras):
    inputs = keras.Input([64, 128], name="x")
    return keras.Model(inputs, keras.layers.LSTM(128)(inputs))


def _encoder(keras):
    layers = keras.layers
    x = inputs = keras.Input([128, 256], name="x")
    for _ in range(4):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 64)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(256)(layers.Dense(1024, "gelu")(x)))
    return keras.Model(inputs, x)


def _application(name):
    def build(keras):
        inputs = keras.Input([224, 224, 3], name="x")
        options = {"weights": None, "input_tensor": inputs, "classifier_activation": None}
        return getattr(keras.applications, name)(**options)

    return build


# How to build each, and how many rows it is fed.
MODELS = {
    "mlp": (_mlp, 256),
    "lstm": (_lstm, 1),
    "encoder": (_encoder, 1),
    "mobilenet": (_application("MobileNetV2"), 1),
    "resnet": (_application("ResNet50"), 1),
}


@dataclass
class Export:
    """The files of one model. Opening them does not import TensorFlow."""

    folder: Path

    def __post_init__(self):
        self.saved_model = self.folder / "saved_model"
        self.frozen = self.folder / "frozen.pb"
        self.feed, self.fetch = json.loads((self.folder / "ends.json").read_text())
        self.input = np.load(self.folder / "input.npy")


def exported(name, cache):
    folder = Path(cache) / name
    if not (folder / "ends.json").exists():
        _export(*MODELS[name], folder)
    return Export(folder)


def _export(build, rows, folder):
    import keras
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    from benchmarks.peer import tf

    keras.utils.set_random_seed(0)
    model = build(keras)
    normal = np.random.default_rng(0).normal
    for weight in model.weights:  # An optimiser could drop zero biases and unit scales.
        if weight.path.endswith(("bias", "beta", "gamma")):
            weight.assign_add(normal(size=weight.shape, scale=0.1).astype(np.float32))
    samples = normal(size=(max(rows, 4), *model.input_shape[1:])).astype(np.float32)
    _calibrate(keras, model, samples)

    model.export(folder / "saved_model", verbose=False)
    call = tf.function(lambda x: model(x, training=False))
    function = call.get_concrete_function(tf.TensorSpec(model.input_shape))
    frozen = convert_variables_to_constants_v2(function, lower_control_flow=False)
    (folder / "frozen.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    np.save(folder / "input.npy", samples[:rows])
    (folder / "ends.json").write_text(json.dumps([frozen.inputs[0].name, frozen.outputs[0].name]))


def _calibrate(keras, model, samples):
    """Without true statistics the signal dies out, and any result would compare equal."""
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(samples, training=True)
