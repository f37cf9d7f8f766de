"""Models of `tf.saved_model.save` give what `tf.saved_model.load` makes of them."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

import asyncgraph as ag

# Keras and TensorFlow warn of their own affairs while they export.
pytestmark = [pytest.mark.one_loop, pytest.mark.filterwarnings("ignore")]

X = np.linspace(-1, 2, 12, dtype=np.float32).reshape(3, 4)


def signature(function):
    return tf.function(function, [tf.TensorSpec([None, 4], name="x")], autograph=False)


def network():
    """All its dense layers have weights of one name and shape, and one layer is used twice."""
    shared, x = layers.Dense(4, "tanh"), keras.Input([4])
    y = shared(x)
    for _ in range(3):
        y = keras.Sequential([keras.Input([4]), layers.Dense(4, name="same")])(y)
    model = keras.Model(x, shared(layers.Dropout(0.5, seed=3)(layers.BatchNormalization()(y))))
    generator = np.random.default_rng(0)
    for weight in model.weights:
        weight.assign(generator.uniform(0.2, 1, weight.shape) - 0.5 * (weight.ndim == 2))
    return model


def plain(folder):
    model = network()
    tf.saved_model.save(model, folder, {"predict": signature(lambda x: {"y": model(x)})})


def training(folder):
    """Its steps change the weights, the moving averages, the seed and the optimiser's slots."""
    root = tf.Module()
    root.model, root.optimizer = network(), keras.optimizers.Adam(0.01)
    root.optimizer.build(root.model.trainable_variables)
    root.seeds = [each for each in root.model.variables if "seed" in each.path]

    def train(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.sin(root.model(x, training=True) + x))
        weights = [each for each in root.model.trainable_variables if each.ndim == 2]
        root.optimizer.apply(tape.gradient(loss, weights), weights)
        return {"loss": loss}

    predict = signature(lambda x: {"y": root.model(x)})
    tf.saved_model.save(root, folder, {"predict": predict, "train": signature(train)})


def with_tables(folder):
    (words := folder.with_suffix(".txt")).write_text("0\n2\n-1\n")
    root = tf.Module()
    root.model, root.asset = network(), tf.saved_model.Asset(str(words))
    from_file = tf.lookup.TextFileInitializer(root.asset, tf.string, -2, tf.int64, -1)
    root.words = tf.lookup.StaticHashTable(from_file, 7)
    root.numbers = layers.IntegerLookup(vocabulary=[1, 0])
    root.seen = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, 0.0)
    root.seen.insert(tf.constant([1], tf.int64), [5.0])

    def predict(x):
        whole = tf.cast(x, tf.int64)
        ids = root.words.lookup(tf.as_string(whole)) + root.numbers(whole)
        return {"y": root.model(tf.cast(ids, tf.float32)) + root.seen.lookup(whole)}

    tf.saved_model.save(root, folder, {"predict": signature(predict)})


def saved_again(folder):
    plain(first := folder.with_suffix(".first"))
    root = tf.Module()
    root.loaded, root.head = tf.saved_model.load(first), network()
    root.values = [each.value for each in root.head.weights]  # So two objects have each.
    predict = signature(lambda x: {"y": root.head(root.loaded.signatures["predict"](x=x)["y"])})
    tf.saved_model.save(root, folder, {"predict": predict})


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folders = {}

    def saved(save):
        if save not in folders:
            save(folders.setdefault(save, tmp_path_factory.mktemp("objects") / "1"))
        return folders[save]

    return saved


async def compare(model, loaded, name):
    outputs = await model.run({"x": X}, signature=name)
    for key, expected in loaded.signatures[name](x=tf.constant(X)).items():
        np.testing.assert_allclose(outputs[key], expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("save", [plain, training, with_tables, saved_again])
async def test_every_signature_matches_and_so_does_the_frozen_graph(saved, save):
    loaded = tf.saved_model.load(saved(save))
    async with ag.SavedModel(saved(save)) as model:
        for name in 3 * list(loaded.signatures):
            await compare(model, loaded, name)
        frozen, fed = await model.freeze("predict"), model.signatures["predict"].inputs["x"]
    async with ag.Session(frozen) as session:
        if "init_all_tables" in frozen.nodes:
            await session.run("init_all_tables")
        y = await session.run("y:0", {fed.tensors[0]: X})
    expected = loaded.signatures["predict"](x=tf.constant(X))["y"]
    np.testing.assert_allclose(y, expected, rtol=1e-4, atol=1e-5)


async def test_checkpoints_hold_what_training_changed(saved, tmp_path):
    folder = saved(training)
    loaded = tf.saved_model.load(folder)
    async with ag.SavedModel(folder) as model:
        await compare(model, loaded, "train")
        await model.save(tmp_path / "ours")
        await model.restore(folder / "variables" / "variables")
        await compare(model, tf.saved_model.load(folder), "predict")
    resumed = tf.saved_model.load(folder)
    tf.train.Checkpoint(resumed).read(str(tmp_path / "ours")).assert_existing_objects_matched()
    async with ag.SavedModel(folder, checkpoint=tmp_path / "ours") as model:
        await compare(model, resumed, "predict")
        for name in ("predict", "train", "predict"):
            await compare(model, loaded, name)
