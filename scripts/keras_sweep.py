"""Export Keras 3 layers and applications as SavedModels, and compare our answers with TensorFlow's.

Weights are random, so nothing is downloaded. Give names, or parts of names, to run only those.
The exit status is 1 if any case fails.
"""

import asyncio
import os
import sys
import tempfile
from collections.abc import Callable
from typing import NamedTuple

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"

import keras
import numpy as np
import tensorflow as tf
from keras import applications, layers

import asyncgraph as ag

TOLERANCE = 1e-4  # of an output's largest magnitude
TEXTS = np.array([["The cat sat, twice."], ["a DOG and the cat"], [""]], object)
WORDS = np.array([["cat", "dog"], ["bird", "cat"], ["", "émeu"]], object)
TOKENS = np.array([[3, 1, 4, 0, 0], [2, 7, 1, 8, 2], [5, 0, 0, 0, 0]], np.int32)


class Case(NamedTuple):
    build: Callable  # from Keras tensors to one or more of them
    inputs: list


def noise(*shape, scale=1.0):
    return (np.random.default_rng(len(shape)).normal(size=(3, *shape)) * scale).astype(np.float32)


def chain(given, *makers):
    """Layers are made late, so that only the chosen cases cost anything."""

    def build(x):
        for make in makers:
            x = make()(x)
        return x

    return Case(build, [given])


def side_by_side(given, makers):
    return Case(lambda x: [layer(x) for layer in makers()], [given])


def masked(make):
    return chain(TOKENS, lambda: layers.Embedding(10, 4, mask_zero=True), make)


def adapted(layer, data):
    layer.adapt(data)
    return layer


def attention(make, **options):
    def build(tokens, memory):
        query = layers.Embedding(10, 8, mask_zero=True)(tokens)
        return make()(query, memory, **options)

    return Case(build, [TOKENS, noise(5, 8)])


def application(name, size=32):
    def build(x):
        model = getattr(applications, name)(
            weights=None, include_top=False, input_shape=x.shape[1:]
        )
        return model(x)

    return Case(build, [abs(noise(size, size, 3, scale=80))[:1]])


ACTIVATIONS = """celu elu exponential gelu glu hard_shrink hard_sigmoid hard_silu hard_tanh
    leaky_relu log_sigmoid log_softmax mish relu relu6 selu sigmoid silu soft_shrink softmax
    softplus softsign sparse_plus sparsemax squareplus tanh tanh_shrink"""
INTERPOLATIONS = ["bilinear", "nearest", "bicubic", "lanczos3", "lanczos5"]
ROWS, STEPS, IMAGES, VOLUMES = noise(6), noise(8, 4), noise(9, 8, 4), noise(5, 6, 4, 2)
PICTURES = abs(noise(12, 10, 3, scale=80))

LAYERS = {
    "core/dense": side_by_side(
        STEPS,
        lambda: [
            layers.Dense(5, "relu"),
            layers.EinsumDense("abc,cde->abde", (None, 2, 3), bias_axes="de"),
        ],
    ),
    "core/activations": side_by_side(
        ROWS,
        lambda: [
            *map(layers.Activation, ACTIVATIONS.split()),
            layers.PReLU("ones"),
            layers.ReLU(2, 0.1, 0.5),
            layers.LeakyReLU(),
            layers.ELU(0.5),
        ],
    ),
    "core/reshaping": side_by_side(
        IMAGES,
        lambda: [
            layers.Flatten(),
            layers.Reshape((-1, 8)),
            layers.Permute((3, 1, 2)),
            layers.Cropping2D(((1, 2), (0, 3))),
            layers.ZeroPadding2D((1, 2)),
            *(layers.UpSampling2D((2, 3), interpolation=each) for each in INTERPOLATIONS),
        ],
    ),
    "core/repeating": side_by_side(
        STEPS,
        lambda: [
            layers.UpSampling1D(3),
            layers.Cropping1D(2),
            layers.ZeroPadding1D(1),
            layers.TimeDistributed(layers.RepeatVector(2)),
        ],
    ),
    "core/dropout": side_by_side(
        STEPS,
        lambda: [
            layers.Dropout(0.5),
            layers.SpatialDropout1D(0.5),
            layers.GaussianNoise(1.0),
            layers.AlphaDropout(0.5),
        ],
    ),
    "core/merging": Case(
        lambda a, b: (
            [
                getattr(layers, name)()([a, b])
                for name in (
                    "Add",
                    "Subtract",
                    "Multiply",
                    "Average",
                    "Maximum",
                    "Minimum",
                    "Concatenate",
                )
            ]
            + [layers.Dot(2, normalize=True)([a, b])]
        ),
        [STEPS, STEPS[::-1]],
    ),
    "convolutional/1d": side_by_side(
        STEPS,
        lambda: [
            layers.Conv1D(3, 3, padding="causal", dilation_rate=2),
            layers.Conv1D(4, 2, strides=2, groups=2),
            layers.SeparableConv1D(3, 3),
            layers.DepthwiseConv1D(3, depth_multiplier=2),
            layers.Conv1DTranspose(3, 3, strides=2),
            layers.MaxPooling1D(3, 2, "same"),
            layers.AveragePooling1D(3, 2, "same"),
            layers.GlobalMaxPooling1D(),
        ],
    ),
    "convolutional/2d": side_by_side(
        IMAGES,
        lambda: [
            layers.Conv2D(5, 3, strides=2, padding="same", activation="relu"),
            layers.Conv2D(5, (2, 3), dilation_rate=2),
            layers.Conv2D(6, 3, groups=2),
            layers.Conv2D(3, 3, data_format="channels_first"),
            layers.SeparableConv2D(3, 3, depth_multiplier=2),
            layers.DepthwiseConv2D(3, dilation_rate=2, padding="same"),
            layers.Conv2DTranspose(3, 3, strides=2, padding="same"),
            layers.MaxPooling2D(3, 2, "same"),
            layers.AveragePooling2D(2),
            layers.GlobalAveragePooling2D(),
        ],
    ),
    "convolutional/3d": side_by_side(
        VOLUMES,
        lambda: [
            layers.Conv3D(3, 2, strides=(1, 2, 1), padding="same"),
            layers.Conv3DTranspose(3, 2, strides=2),
            layers.MaxPooling3D(2),
            layers.AveragePooling3D(2, padding="same"),
            layers.UpSampling3D(2),
        ],
    ),
    "recurrent/lstm": masked(lambda: layers.LSTM(3, return_sequences=True, return_state=True)),
    "recurrent/gru": masked(lambda: layers.Bidirectional(layers.GRU(3, return_sequences=True))),
    "recurrent/simple": masked(lambda: layers.SimpleRNN(3, go_backwards=True)),
    "recurrent/unrolled": masked(lambda: layers.GRU(3, unroll=True, reset_after=False)),
    "recurrent/stacked": chain(
        STEPS * (STEPS[..., :1] > 0),
        layers.Masking,
        lambda: layers.RNN([layers.LSTMCell(3), layers.GRUCell(2)]),
    ),
    "recurrent/pooled": masked(layers.GlobalAveragePooling1D),
    "recurrent/convolutional": chain(VOLUMES, lambda: layers.ConvLSTM2D(2, 3, padding="same")),
    "attention/multi-head": attention(
        lambda: layers.MultiHeadAttention(2, 4), use_causal_mask=True
    ),
    "attention/scores": attention(
        lambda: layers.MultiHeadAttention(2, 4), return_attention_scores=True
    ),
    "attention/grouped": attention(lambda: layers.GroupQueryAttention(4, 4, 2)),
    "attention/classic": Case(
        lambda q, v: [
            layers.Attention(use_scale=True)([q, v], use_causal_mask=True),
            layers.AdditiveAttention()([q, v]),
        ],
        [STEPS, STEPS[::-1]],
    ),
    "normalisation/all": side_by_side(
        IMAGES,
        lambda: [
            layers.BatchNormalization(moving_mean_initializer="random_normal"),
            layers.LayerNormalization(),
            layers.LayerNormalization((1, 2)),
            layers.GroupNormalization(2),
            layers.UnitNormalization(),
            layers.RMSNormalization(),
            layers.SpectralNormalization(layers.Dense(3)),
            adapted(layers.Normalization(), IMAGES * 2 + 1),
        ],
    ),
    "text/vectorization": side_by_side(
        TEXTS,
        lambda: [
            adapted(layers.TextVectorization(**options), TEXTS)
            for options in (
                {"output_sequence_length": 6},
                {},
                {"output_mode": "multi_hot", "ngrams": 2},
                {"output_mode": "count", "split": "character"},
                {"output_mode": "tf_idf"},
            )
        ],
    ),
    "categorical/strings": side_by_side(
        WORDS,
        lambda: [
            layers.StringLookup(vocabulary=["cat", "dog"]),
            layers.StringLookup(vocabulary=["cat"], num_oov_indices=3, mask_token=""),
            layers.StringLookup(vocabulary=["cat", "dog"], output_mode="multi_hot"),
            layers.Hashing(7),
            layers.Hashing(7, salt=[1, 2], output_mode="count"),
        ],
    ),
    "categorical/integers": side_by_side(
        TOKENS,
        lambda: [
            layers.IntegerLookup(vocabulary=[1, 2, 7], num_oov_indices=2),
            layers.StringLookup(vocabulary=["a", "b", "c"], invert=True),
            layers.Hashing(5),
            *(layers.CategoryEncoding(9, mode) for mode in ("one_hot", "multi_hot", "count")),
        ],
    ),
    "categorical/buckets": side_by_side(
        ROWS,
        lambda: [
            layers.Discretization([-1.0, 0.0, 0.5], output_mode=m) for m in ("int", "multi_hot")
        ],
    ),
    "categorical/crosses": Case(
        lambda a, b: layers.HashedCrossing(11)((a, b)), [WORDS[:, :1], TOKENS[:, :1]]
    ),
    "image/resizing": side_by_side(
        PICTURES,
        lambda: [
            *(layers.Resizing(7, 13, each) for each in INTERPOLATIONS),
            layers.Resizing(5, 5, crop_to_aspect_ratio=True),
            layers.Resizing(5, 5, pad_to_aspect_ratio=True),
            layers.Resizing(5, 5, antialias=True),
            layers.CenterCrop(6, 6),
            layers.Rescaling(1 / 255, -0.5),
        ],
    ),
    "image/colour": side_by_side(PICTURES, lambda: [layers.AutoContrast(), layers.Solarization()]),
    "image/augmentation": side_by_side(
        PICTURES,
        lambda: [
            layers.RandomFlip(),
            layers.RandomRotation(0.2),
            layers.RandomZoom(0.2),
            layers.RandomContrast(0.2),
            layers.RandomCrop(6, 6),
        ],
    ),
    "audio/spectrograms": Case(
        lambda x: [
            layers.MelSpectrogram(256, 64, num_mel_bins=20)(x),
            layers.STFTSpectrogram(frame_length=64, frame_step=32)(x[..., None]),
        ],
        [noise(1024)],
    ),
}

APPLICATIONS = {
    f"applications/{name}": application(name, 75 if name.startswith(("Inception", "X")) else 32)
    for name in (
        *("ConvNeXtTiny", "DenseNet121", "EfficientNetB0", "EfficientNetV2B0", "InceptionResNetV2"),
        *("InceptionV3", "MobileNet", "MobileNetV2", "MobileNetV3Small", "NASNetMobile"),
        *("ResNet50", "ResNet50V2", "VGG16", "Xception"),
    )
}
CASES = LAYERS | APPLICATIONS


def export(case, folder):
    """Gives the inputs by key, and TensorFlow's outputs for the exported model."""
    keras.utils.set_random_seed(0)
    inputs = {f"in{number}": value for number, value in enumerate(case.inputs)}
    tensors = [
        keras.Input(
            value.shape[1:], dtype="string" if value.dtype == object else value.dtype.name, name=key
        )
        for key, value in inputs.items()
    ]
    model = keras.Model(tensors if tensors[1:] else tensors[0], case.build(*tensors))
    for weight in model.weights:  # Zero biases and unit scales would hide mistakes.
        if weight.path.endswith(("bias", "beta", "gamma", "moving_mean")):
            weight.assign_add(keras.random.normal(weight.shape, stddev=0.1))
    model.export(folder, verbose=False)
    loaded = tf.saved_model.load(folder)
    outputs = loaded.signatures["serving_default"](**{k: tf.constant(v) for k, v in inputs.items()})
    return inputs, {key: value.numpy() for key, value in outputs.items()}


async def check(case):
    with tempfile.TemporaryDirectory() as folder:
        inputs, expected = export(case, folder)
        async with ag.SavedModel(folder) as model:
            results = await model.run(inputs)
    assert results.keys() == expected.keys()
    for key, want in expected.items():
        got = results[key]
        assert (got.dtype, got.shape) == (want.dtype, want.shape), key
        if want.dtype.kind == "f":
            assert want.any(), f"{key} is all zeros, which would match anything"
            np.testing.assert_allclose(got, want, 0, TOLERANCE * abs(want).max(), err_msg=key)
        else:
            assert got.tolist() == want.tolist(), key


def main():
    chosen = [name for name in CASES if not sys.argv[1:] or any(w in name for w in sys.argv[1:])]
    failures = 0
    for name in chosen:
        try:
            asyncio.run(check(CASES[name]))
            print(f"ok      {name}", flush=True)
        except Exception as error:
            failures += 1
            print(f"FAILED  {name}: {type(error).__name__}: {error}", flush=True)
        keras.backend.clear_session()
    print(f"{len(chosen) - failures} of {len(chosen)} match")
    sys.exit(bool(failures) or not chosen)


if __name__ == "__main__":
    main()
