"""Checkpoints and SavedModels pass between TensorFlow and us."""

import numpy as np
import pytest
import tensorflow as tf

import asyncgraph as ag
from tests.formats.test_checkpoints import MATRIX, every_kind_of_tensor, write_sliced
from tests.ops.cases import assert_same

pytestmark = pytest.mark.one_loop

v1 = tf.compat.v1


def as_ours(value):
    return np.array(value, object) if isinstance(value, bytes) else value


def test_tensorflow_reads_ours(tmp_path):
    tensors = every_kind_of_tensor() | {f"many/{n}/{'x' * 200}": np.int32(n) for n in range(3000)}
    for _ in range(2):  # The second has another number of shards.
        ag.save_checkpoint(tmp_path / "c", tensors)
        names, types = list(tensors), [tf.as_dtype(v.dtype) for v in tensors.values()]
        theirs = tf.raw_ops.RestoreV2(
            prefix=str(tmp_path / "c"),
            tensor_names=names,
            shape_and_slices=[""] * len(names),
            dtypes=types,
        )
        for got, want in zip(theirs, tensors.values(), strict=True):
            assert_same(as_ours(got.numpy()), want)
    write_sliced(tmp_path / "sliced")
    assert_same(tf.train.load_checkpoint(str(tmp_path / "sliced")).get_tensor("m"), MATRIX)


def test_we_read_tensorflows_shards_and_slices(tmp_path):
    tensors = every_kind_of_tensor()
    wide = np.arange(20000, dtype=np.float32)
    groups = [
        [(name, "", value) for name, value in tensors.items()],
        [("wide", "20000 0,64", wide[:64]), ("wide", "20000 64,9000", wide[64:9064])],
        [("wide", "20000 9064,10936", wide[9064:])],
    ]
    prefixes = [str(tmp_path / "parts" / str(number)) for number in range(3)]
    for prefix, (names, slices, values) in zip(
        prefixes, (zip(*g, strict=True) for g in groups), strict=True
    ):
        values = list(map(tf.constant, values))
        tf.raw_ops.SaveV2(
            prefix=prefix, tensor_names=names, shape_and_slices=slices, tensors=values
        )
    tf.raw_ops.MergeV2Checkpoints(
        checkpoint_prefixes=prefixes, destination_prefix=str(tmp_path / "c")
    )
    ours = ag.load_checkpoint(tmp_path / "c")
    assert set(ours) == {*tensors, "wide"}
    for name, value in (tensors | {"wide": wide}).items():
        assert_same(ours[name], value)


class Counter(tf.Module):
    def __init__(self, vocabulary):
        self.rows = tf.Variable(np.arange(8, dtype=np.float32).reshape(4, 2))
        self.seen = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)
        from_file = tf.lookup.TextFileInitializer(
            vocabulary,
            tf.string,
            tf.lookup.TextFileIndex.WHOLE_LINE,
            tf.int64,
            tf.lookup.TextFileIndex.LINE_NUMBER,
        )
        self.ids = tf.lookup.StaticHashTable(from_file, 0)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def score(self, words):
        def step(i, total):
            return i + 1, total + tf.gather(self.rows, self.ids.lookup(words[i]))

        total = tf.while_loop(lambda i, _: i < tf.size(words), step, (0, tf.zeros(2)))[1]
        return {"score": total + tf.reduce_sum(self.seen.lookup(words))}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def train(self, words):
        self.seen.insert(words, tf.ones(tf.shape(words)))
        return {"rows": self.rows.assign_add(tf.ones((4, 2)))}


async def test_a_model_that_we_train_is_restored_and_run_frozen_by_tensorflow(tmp_path):
    (tmp_path / "words.txt").write_text("a\nb\nc\nd\n")
    module, words = Counter(str(tmp_path / "words.txt")), ["c", "d", "zzz"]
    module.seen.insert(["d"], [10.0])
    signatures = {"serving_default": module.score, "train": module.train}
    tf.saved_model.save(module, str(tmp_path / "model"), signatures)

    async with ag.SavedModel(tmp_path / "model") as model:
        assert_same(
            (await model.run({"words": words}))["score"], module.score(words)["score"].numpy()
        )
        await model.run({"words": ["c"]}, signature="train")
        trained = (await model.run({"words": words}))["score"]
        await model.save(tmp_path / "trained")
        frozen = await model.freeze()
    tf.train.Checkpoint(root=module).read(
        str(tmp_path / "trained")
    ).assert_existing_objects_matched()
    assert trained.tolist() == module.score(words)["score"].numpy().tolist() == [24, 27]

    frozen.save(tmp_path / "frozen.pb")
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(v1.GraphDef.FromString((tmp_path / "frozen.pb").read_bytes()), name="")
        session.run("init_all_tables")
        assert session.run("score:0", {"serving_default_words:0": words}).tolist() == [24, 27]


@pytest.mark.parametrize("use_resource", [False, True])
async def test_a_saver_of_tensorflow_1_both_ways(use_resource, tmp_path):
    prefix = str(tmp_path / "model.ckpt")
    with tf.Graph().as_default(), v1.Session() as session:
        weight = v1.Variable([1.0, 2.0], name="w", use_resource=use_resource)
        x = v1.placeholder(tf.float32, [2], name="x")
        v1.train.AdamOptimizer(0.1).minimize(
            tf.reduce_sum(tf.square(weight * x), name="loss"), name="step"
        )
        saver = v1.train.Saver()
        session.run(v1.global_variables_initializer())
        saver.save(session, prefix)

        async with ag.SavedModel(prefix + ".meta") as model:
            for _ in range(3):
                await model.session.run("step", {"x": [1, 3]})
                session.run("step", {x: [1, 3]})
            await model.session.save(tmp_path / "ours")
        expected = session.run(v1.global_variables())
        session.run(v1.global_variables_initializer())
        saver.restore(session, str(tmp_path / "ours"))
        for got, want in zip(session.run(v1.global_variables()), expected, strict=True):
            assert_same(got, want)


@pytest.mark.parametrize("kind", ["dense", "dense of vectors", "empty dense", "vectors"])
async def test_mutable_tables_are_restored_and_run_frozen_by_tensorflow(kind, tmp_path):
    module, tables = tf.Module(), tf.lookup.experimental
    keys, values = tf.constant(["a", "b"]), tf.constant([1.0, 2.0])
    if "vectors" in kind:
        values = tf.stack([values, -values], 1)
    if kind == "dense of vectors":
        keys = tf.constant([[0, 5], [7, 0]], tf.int64)
    empty, deleted = ("", "$") if keys.dtype == tf.string else ([0, 0], [1, 1])
    module.table = (
        tables.DenseHashTable(keys.dtype, tf.float32, 9 * values[0], empty, deleted)
        if "dense" in kind
        else tables.MutableHashTable(keys.dtype, tf.float32, 9 * values[0])
    )
    if kind != "empty dense":
        module.table.insert(keys[:1], values[:1])

    def find():
        return {"found": module.table.lookup(keys)}

    def fill():
        module.table.insert(keys, 5 * values)
        return find()

    signatures = {
        name: tf.function(function, input_signature=[], autograph=False)
        for name, function in (("serving_default", find), ("fill", fill))
    }
    tf.saved_model.save(module, str(tmp_path), signatures)
    async with ag.SavedModel(tmp_path) as model:
        await model.run({}, signature="fill")
        await model.restore(tmp_path / "variables" / "variables")
        frozen = await model.freeze()
    async with ag.Session(frozen) as session:
        await session.run("init_all_tables")
        assert_same(await session.run("found:0"), find()["found"].numpy())
    frozen.save(tmp_path / "frozen.pb")
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(v1.GraphDef.FromString((tmp_path / "frozen.pb").read_bytes()), name="")
        session.run("init_all_tables")
        found = session.run("found:0")
    assert_same(found, find()["found"].numpy())
