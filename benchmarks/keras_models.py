"""Keras models with random weights, exported as SavedModels and as frozen GraphDefs."""

import json

import keras
import numpy as np
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from benchmarks.peer import tf
from benchmarks.synthetic_inputs import VOCABULARY, normal, padded_tokens

EMBEDDING_ROWS = 1_000_000


def _mlp():
    x = inputs = keras.Input([128], name="x")
    for width, activation in [(256, "relu"), (256, "relu"), (10, "softmax")]:
        x = layers.Dense(width, activation)(x)
    return keras.Model(inputs, x)


def _lstm():
    inputs = keras.Input([64, 128], name="x")
    return keras.Model(inputs, layers.LSTM(128)(inputs))


def _gru():
    inputs = keras.Input([64], dtype="int32", name="x")
    x = layers.Embedding(VOCABULARY, 128, mask_zero=True)(inputs)
    # Keras warns that the mask is destroyed. The GRUs use it, and have none to pass on.
    return keras.Model(inputs, layers.Bidirectional(layers.GRU(128))(x))


def _encoder():
    x = inputs = keras.Input([128, 256], name="x")
    for _ in range(4):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 64)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(256)(layers.Dense(1024, "gelu")(x)))
    return keras.Model(inputs, x)


def _half():
    keras.config.set_dtype_policy("mixed_float16")
    try:
        return _encoder()
    finally:
        keras.config.set_dtype_policy("float32")


def _application(name):
    def build():
        inputs = keras.Input([224, 224, 3], name="x")
        options = {"weights": None, "input_tensor": inputs, "classifier_activation": None}
        return getattr(keras.applications, name)(**options)

    return build


def _embedding():
    inputs = keras.Input([32], dtype="int32", name="x")
    x = layers.Embedding(EMBEDDING_ROWS, 256, embeddings_initializer="normal")(inputs)
    return keras.Model(inputs, layers.Dense(128)(layers.Flatten()(x)))


def _any_tokens(random, shape):
    return random.integers(0, EMBEDDING_ROWS, shape, np.int32)


def _wide():
    x = inputs = keras.Input([2000], name="x")
    for _ in range(2):
        x = layers.Dense(2000, "relu")(x)
    return keras.Model(inputs, x)


# How to build each, how many rows it is fed, and what they hold.
MODELS = {
    "mlp": (_mlp, 256, normal),
    "lstm": (_lstm, 1, normal),
    "gru": (_gru, 4, padded_tokens),
    "encoder": (_encoder, 1, normal),
    "mobilenet": (_application("MobileNetV2"), 1, normal),
    "resnet": (_application("ResNet50"), 1, normal),
    "half": (_half, 1, normal),
    "embedding": (_embedding, 512, _any_tokens),
    "wide": (_wide, 64, normal),
}
NOT_FROZEN = ("embedding", "wide")  # Only their SavedModels are measured.


def export(name, folder):
    build, rows, draw = MODELS[name]
    keras.utils.set_random_seed(0)
    model = build()
    random = np.random.default_rng(0)
    for weight in model.weights:  # An optimiser could drop zero biases and unit scales.
        if weight.path.endswith(("bias", "beta", "gamma")):
            weight.assign_add(random.normal(size=weight.shape, scale=0.1).astype(np.float32))
    samples = draw(random, (max(rows, 4), *model.input_shape[1:]))
    _calibrate(model, samples)

    model.export(folder / "saved_model", verbose=False)
    call = tf.function(lambda x: model(x, training=False))
    function = call.get_concrete_function(tf.TensorSpec(model.input_shape, samples.dtype))
    if name not in NOT_FROZEN:
        _freeze(function, folder)
    np.savez(folder / "outputs.npz", output_0=function(tf.constant(samples[:rows])).numpy())
    np.savez(folder / "inputs.npz", x=samples[:rows])


def _freeze(function, folder):
    frozen = convert_variables_to_constants_v2(function, lower_control_flow=False)
    (folder / "frozen.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    (folder / "ends.json").write_text(json.dumps([frozen.inputs[0].name, frozen.outputs[0].name]))


def _calibrate(model, samples):
    """Without true statistics the signal dies out, and any result would compare equal."""
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(samples, training=True)
