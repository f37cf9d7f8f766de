"""Give a Keras model the weights of `model.pb`, and export it as the SavedModel `versions/1`.

It needs TensorFlow. `make train` runs it after `train.py`.
"""

from pathlib import Path

import keras

import asyncgraph as ag

FOLDER = Path(__file__).parent
MAX_PIXEL = 16


def keras_model():
    layers = keras.layers
    images = keras.Input([8, 8], name="images")
    pixels = layers.Flatten()(layers.Rescaling(1 / MAX_PIXEL)(images))
    probabilities = layers.Dense(10, "softmax")(layers.Dense(48, "relu")(pixels))
    return keras.Model(images, {"probabilities": probabilities})


if __name__ == "__main__":
    names = [f"{layer}/{part}:0" for layer in ("hidden", "output") for part in ("weights", "bias")]
    model = keras_model()
    with ag.BlockingSession(ag.load_graph(FOLDER / "model.pb")) as session:
        model.set_weights(session.run(names))
    model.export(FOLDER / "versions/1", verbose=False)
