"""SavedModels and MetaGraphs with checkpoints."""

import asyncio
import re
import shutil
import threading
import tracemalloc

import numpy as np
import pytest

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.models import loading
from tests.support.stored_models import WEIGHTS, build_meta_graph, with_outputs, write_saved_model


@pytest.fixture
def folder(tmp_path):
    return write_saved_model(tmp_path / "model")


async def answer(path, *arguments, **options):
    async with ag.SavedModel(path, *arguments, **options) as model:
        return (await model.run({"x": [1, 2, 3]}))["y"].tolist()


@pytest.mark.parametrize("init", ["signature", "saved_model_main_op", "legacy_init_op"])
@pytest.mark.parametrize("as_text", [False, True])
async def test_variables_are_restored_and_the_init_op_gets_its_assets(
    init, as_text, tmp_path, optimize
):
    folder = write_saved_model(tmp_path, build_meta_graph(init=init), as_text=as_text)
    assert await answer(folder, optimize=optimize) == [3, 5, 7]  # whose shape is not the declared


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
async def test_an_asset_that_the_text_form_spells_out(tmp_path, encoding):
    folder = write_saved_model(tmp_path, build_meta_graph(init="legacy_init_op"), as_text=True)
    spelled = '[type.googleapis.com/tensorflow.AssetFileDef] { tensor_info { name: "asset:0" } }'
    path = folder / "saved_model.pbtxt"
    text, count = re.subn(r'value: ".*words\.txt"', spelled, path.read_text())
    path.write_text(text, encoding)
    assert (count, await answer(path)) == (1, [3, 5, 7])


async def test_signatures(folder):
    async with ag.SavedModel(folder) as model:
        assert list(model.signatures) == ["lookup", "serving_default", "sparse", "train", "twins"]
        x = model.signatures["serving_default"].inputs["x"]
        assert (x.dtype, x.shape, model.tags) == ("float32", (None, 1), ("serve",))
        assert model.signatures["twins"].outputs["rows"].dtype == "float32"

        assert await model.run({"b": 1}, signature="twins", outputs=["y"]) == {"y": 3}
        assert await model.run({"a": 1, "b": 1}, signature="twins", outputs="y") == {"y": 3}
        assert (await model.run({}, signature="lookup"))["row"].tolist() == [4, 5]
        sparse = ag.SparseValue([[0, 1]], [5], [2, 2])
        out = (await model.run({"in": sparse}, signature="sparse"))["out"]
        assert (out.indices.tolist(), out.values.tolist()) == ([[0, 1]], [-5])
        assert await model.run({}, signature="train") == {"step": None}
        assert await model.run({"x": 1}) == {"y": 4}


@pytest.mark.parametrize(
    ("inputs", "options", "complaint"),
    [
        ({"x": 1}, {"signature": "serving"}, "no signature 'serving'.*it has 'lookup', "),
        ({"X": 1}, {}, "no input 'X'; did you mean 'x'; its inputs are 'x'"),
        ({}, {}, "needs 'x'"),
        ([1], {}, "takes a dict"),
        ({"x": 1}, {"outputs": ["z"]}, "no output 'z'; its outputs are 'y'"),
        ({"x": 1}, {"outputs": 3}, "no output 3"),
        ({"x": 1}, {"signature": None}, "no signature None"),
        ({"x": 1}, {"signature": ["a"]}, "no signature"),
        ({"x": "text"}, {}, "cannot feed 'x:0'"),
        ({"a": 1, "b": 2}, {"signature": "twins"}, "two values"),
        ({"in": 5}, {"signature": "sparse"}, "must be a SparseValue"),
    ],
)
async def test_bad_calls_list_the_choices(folder, inputs, options, complaint):
    async with ag.SavedModel(folder) as model:
        with pytest.raises(errors.GraphError, match=complaint):
            await model.run(inputs, **options)
    with pytest.raises(errors.FailedPreconditionError, match="not loaded"):
        await model.run({"x": 1})


async def test_tags(tmp_path):
    graphs = [build_meta_graph(tags) for tags in (["train"], ["serve", "gpu"], ["serve"], [])]
    folder = write_saved_model(tmp_path / "many", *graphs)
    for tags, chosen in [
        (None, ["serve"]),
        (["gpu", "serve"], ["serve", "gpu"]),
        ([], []),
        ("train", ["train"]),
    ]:
        async with ag.SavedModel(folder, tags) as model:
            assert list(model.tags) == chosen
    with pytest.raises(errors.NotFoundError, match=r"\['gpu'\]; choose \['train'\] or \['gpu', "):
        await answer(folder, ["gpu"])
    assert await answer(write_saved_model(tmp_path / "one", graphs[0])) == [3, 5, 7]


async def test_a_model_saves_and_restores_under_its_own_keys(folder, tmp_path):
    async with ag.SavedModel(folder) as model:
        await model.run({}, signature="train")
        await model.save(tmp_path / "out" / "step1")
        await model.run({}, signature="train")
        await model.restore(tmp_path / "out" / "step1")
        assert await model.run({"x": 1}) == {"y": 4}
    names = sorted(path.name for path in (tmp_path / "out").iterdir())
    assert names == ["step1.data-00000-of-00001", "step1.index"]
    assert ag.load_checkpoint(tmp_path / "out" / "step1")["scale"] == 3
    assert await answer(folder, checkpoint=tmp_path / "out" / "step1.index") == [4, 7, 10]


async def test_a_meta_graph_beside_its_checkpoint(tmp_path):
    path = tmp_path / "model.ckpt-7.meta"
    path.write_bytes(build_meta_graph(init="table_initializer").SerializeToString())
    with pytest.raises(errors.NotFoundError, match="no checkpoint beside it"):
        await answer(path)
    ag.save_checkpoint(tmp_path / "model.ckpt-7", WEIGHTS)
    assert await answer(path) == [3, 5, 7]
    async with ag.SingleMachine(30) as machine:
        properties = await machine.infer_properties(ag.WorkItem.from_meta_graph(path))
    assert properties.outputs("y")[0].shape == (1, 1)


async def test_a_model_reads_only_inside_its_folder_and_writes_nothing(folder, tmp_path):
    ag.save_checkpoint(tmp_path / "secret", WEIGHTS)
    async with ag.SavedModel(folder) as model:
        for prefix in (tmp_path / "secret", folder / ".." / "secret"):
            with pytest.raises(errors.PermissionDeniedError, match="readable="):
                await model.session.run("restore", {"prefix": str(prefix)})
        with pytest.raises(errors.PermissionDeniedError, match="writable="):
            await model.session.run("save", {"prefix": str(folder / "new")})
    async with ag.SavedModel(folder, writable=tmp_path / "out") as model:
        await model.session.run("save", {"prefix": str(tmp_path / "out" / "new")})
    assert len(ag.load_checkpoint(tmp_path / "out" / "new")) == 2

    shard = folder / "variables" / "variables.data-00000-of-00001"
    shard.unlink()
    shard.symlink_to(tmp_path / "secret.data-00000-of-00001")
    with pytest.raises(errors.PermissionDeniedError, match="a link to"):
        await answer(folder)
    assert await answer(folder, readable=tmp_path) == [3, 5, 7]


@pytest.mark.parametrize(
    ("name", "damage", "kind"),
    [
        ("variables/variables.index", None, errors.NotFoundError),
        ("variables/variables.data-00000-of-00001", None, errors.NotFoundError),
        ("variables/variables.data-00000-of-00001", lambda data: data[:-1], errors.DataLossError),
        ("variables/variables.data-00000-of-00001", lambda d: b"?" + d[1:], errors.DataLossError),
        ("variables/variables.index", lambda data: b"?" + data[1:], errors.DataLossError),
        ("saved_model.pb", lambda data: data[:-9], errors.DataLossError),
    ],
)
async def test_a_damaged_file_is_named(folder, name, damage, kind):
    path = folder / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(kind, match=path.name):
        await answer(folder)


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("m.keras", b"PK\x03\x04", r"Keras model.*\.export\("),
        ("m.h5", b"\x89HDF\r\n\x1a\n", r"HDF5.*\.export\("),
        ("weights.pb", b"\x89HDF\r\n\x1a\n", "HDF5"),
        ("m.tflite", b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        ("m.onnx", b"\x08\x07\x12\x02", "ONNX"),
        ("m.zip", b"PK\x03\x04", "unpack"),
    ],
)
async def test_other_formats_are_told_how_to_export(name, content, advice, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(errors.InvalidArgumentError, match=advice):
        ag.load_graph(tmp_path / name)
    with pytest.raises(errors.InvalidArgumentError, match=advice):
        await answer(tmp_path / name)


async def test_paths_that_are_not_a_saved_model(folder, tmp_path):
    with pytest.raises(errors.NotFoundError, match=r"did you mean .*model\?"):
        await answer(tmp_path)
    with pytest.raises(errors.NotFoundError, match="absent"):
        await answer(tmp_path / "absent")


async def test_missing_variables_are_named_by_the_runs_that_need_them(folder):
    shutil.rmtree(folder / "variables")
    async with ag.SavedModel(folder) as model:
        out = await model.run({"in": ([[0]], [5], [2])}, signature="sparse")
        assert out["out"].values == [-5]
        for call in (model.run({"x": 1}), model.run({}, signature="train"), model.freeze()):
            with pytest.raises(
                errors.GraphError, match=r"(?s)the_scale.*variables/variables\.index"
            ):
                await call


async def test_a_meta_file_is_suggested_and_has_only_its_own_tags(tmp_path):
    (tmp_path / "m-7.meta").write_bytes(
        build_meta_graph(init="table_initializer").SerializeToString()
    )
    ag.save_checkpoint(tmp_path / "m-7", WEIGHTS)
    for name in ("", "m-7", "m-7.index", "m-7.data-00000-of-00001"):
        with pytest.raises(errors.GraphError, match=r"did you mean .*m-7\.meta\?"):
            await answer(tmp_path / name)
    assert await answer(tmp_path / "m-7.meta", "serve") == [3, 5, 7]
    with pytest.raises(errors.NotFoundError, match=r"tags are \['serve'\]"):
        await answer(tmp_path / "m-7.meta", ["train"])


async def state_of(model):
    outputs = await model.run({"a": 1}, signature="twins")
    return outputs["y"], outputs["rows"].tolist()


@pytest.mark.parametrize(
    ("tensors", "complaint"),
    [
        ({"scale": [5.0, 5.0], "rows": -WEIGHTS["rows"]}, r"float32\[2\] for 'the_scale'"),
        ({"scale": 5.0, "rows": [1.0]}, r"\[3, 2\]"),
        ({"scale": 5.0}, "no tensor 'rows'"),
    ],
)
async def test_a_restore_that_fails_changes_nothing(tensors, complaint, folder, tmp_path, optimize):
    ag.save_checkpoint(tmp_path / "bad", tensors)
    async with ag.SavedModel(folder, optimize=optimize) as model:
        before = await state_of(model)
        with pytest.raises(errors.GraphError, match=complaint):
            await model.restore(tmp_path / "bad")
        assert await state_of(model) == before
    with pytest.raises(errors.GraphError, match=complaint):
        await answer(folder, checkpoint=tmp_path / "bad")


@pytest.fixture
def pause_after_restore_op(monkeypatch):
    """Gives an event that is set once a saver has run, and one for which it then waits."""

    def pause():
        reached, resume, real = asyncio.Event(), asyncio.Event(), loading._run_restore_op

        async def paused(*arguments):
            await real(*arguments)
            reached.set()
            await resume.wait()

        monkeypatch.setattr(loading, "_run_restore_op", paused)
        return reached, resume

    return pause


async def test_runs_that_were_planned_before_a_restore_see_it(folder, tmp_path, optimize):
    async with ag.SavedModel(folder, optimize=optimize) as model:
        for scale in (2.0, 3.0, 4.0):
            ag.save_checkpoint(tmp_path / "new", WEIGHTS | {"scale": scale})
            await model.restore(tmp_path / "new")
            assert await model.run({"x": [[1]]}) == {"y": scale + 1}


async def test_a_cancelled_restore_changes_nothing(folder, tmp_path, pause_after_restore_op):
    ag.save_checkpoint(tmp_path / "new", {name: -value for name, value in WEIGHTS.items()})
    async with ag.SavedModel(folder) as model:
        before, (reached, _) = await state_of(model), pause_after_restore_op()
        restoring = asyncio.create_task(model.restore(tmp_path / "new"))
        await reached.wait()
        restoring.cancel()
        with pytest.raises(asyncio.CancelledError):
            await restoring
        assert await state_of(model) == before


async def test_a_checkpoint_outside_the_folder_and_a_folder_for_one(folder, monkeypatch):
    ag.save_checkpoint(folder.parent / "good", WEIGHTS | {"scale": 3.0})
    monkeypatch.chdir(folder)
    assert await answer(".", checkpoint="../good") == [4, 7, 10]
    async with ag.SavedModel(folder) as model:
        for path in (folder, folder / "variables"):
            with pytest.raises(errors.NotFoundError, match=r"folder.*variables/variables\?"):
                await model.restore(path)


@pytest.mark.parametrize("has_session", [False, True])
async def test_closing_fails_a_load(has_session, folder, pause_after_restore_op):
    threads, (reached, resume) = set(threading.enumerate()), pause_after_restore_op()
    model = ag.SavedModel(folder)
    first = asyncio.create_task(model.load())
    await (reached.wait() if has_session else asyncio.sleep(0))
    with pytest.raises(errors.FailedPreconditionError, match="being loaded"):
        await model.load()
    await model.close()
    resume.set()
    with pytest.raises(errors.CancelledError, match="closed while"):
        await first
    assert not [t for t in set(threading.enumerate()) - threads if "asyncgraph" in t.name]
    async with model:
        assert await model.run({"x": 1}) == {"y": 3}


@pytest.mark.one_loop
async def test_restoring_holds_the_weights_once(tmp_path, optimize):
    size = 2**22
    ag.save_checkpoint(tmp_path / "big", {"w": np.ones(size, np.float32)})
    with ag.Graph() as graph:
        handle = ops.var_handle_op(dtype="float32", shape=[size], name="w")
        (value,) = ops.restore(str(tmp_path / "big"), ["w"], [""], dtypes=["float32"])
        assign = ops.assign_variable_op(handle, value)
    async with ag.Session(graph, readable=tmp_path, optimize=optimize) as session:
        tracemalloc.start()
        try:
            await session.run(assign)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            await session.close()
            tracemalloc.stop()
    assert 4 * size <= peak < 5 * size


async def test_freezing(folder, tmp_path):
    async with ag.SavedModel(folder) as model:
        await model.run({}, signature="train")
        frozen = await model.freeze("twins")
    assert not [node for node in frozen.nodes.values() if "Var" in node.op]
    async with ag.Session(frozen) as session:
        y, rows = await session.run(["y:0", "rows:0"], {"x": [[1]]})
    assert (y.tolist(), rows.tolist()) == ([[4]], WEIGHTS["rows"].tolist())


@pytest.mark.parametrize("key", ["bonus", "Mul"])
async def test_freezing_renames_an_inner_node_that_has_an_outputs_key(key, tmp_path):
    async with ag.SavedModel(write_saved_model(tmp_path, with_outputs({key: "y:0"}))) as model:
        assert key in model.session.graph.nodes
        frozen = await model.freeze()
    async with ag.Session(frozen) as session:
        assert await session.run([f"{key}:0", "y:0"], {"x": [[2]]}) == [5, 5]


@pytest.mark.parametrize("key", ["x", "bonus"])
async def test_freezing_warns_of_a_key_that_is_an_input_or_another_output(key, tmp_path):
    write_saved_model(tmp_path, with_outputs({key: "y:0", "extra": "bonus:0"}))
    async with ag.SavedModel(tmp_path) as model:
        with pytest.warns(UserWarning, match=f"output '{key}' is the node '{key}_1'"):
            frozen = await model.freeze()
    async with ag.Session(frozen) as session:
        assert await session.run([f"{key}_1:0", "extra:0"], {"x": [[2]]}) == [5, 1]


async def test_a_failed_run_names_the_input_that_is_not_as_declared(request):
    async with ag.SavedModel(request.config.rootpath / "examples/digits/versions/1") as model:
        with pytest.raises(ag.errors.InvalidArgumentError) as raised:
            await model.run({"images": np.zeros((8, 8))})
        with pytest.raises(ag.errors.NotFoundError, match=r"mean .*'serving_default_images'"):
            model.session.graph.node("images")
    assert str(raised.value).startswith(
        "the input 'images' has shape [8, 8], where float32[?, 8, 8]"
    )
