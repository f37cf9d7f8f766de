"""SavedModels whose graphs do not say everything, or say more than any run needs."""

import numpy as np
import pytest
from google.protobuf import text_format
from typer.testing import CliRunner

import asyncgraph as ag
from asyncgraph._protos import meta_graph_pb2 as protos
from asyncgraph.cli import app
from benchmarks.graph_text import const, function, node
from tests.support.stored_models import build_meta_graph, write_saved_model, write_twin_model

pytestmark = pytest.mark.one_loop


async def test_functions_get_the_variables_that_their_objects_name(tmp_path, optimize):
    async with ag.SavedModel(write_twin_model(tmp_path), optimize=optimize) as model:
        assert await model.run({"x": 10}) == {"y": 26}
        frozen = await model.freeze()
    async with ag.Session(frozen) as session:
        assert await session.run("y:0", {"x": 10}) == 26


async def test_the_saver_works_on_the_variables_that_the_functions_use(tmp_path):
    folder = write_twin_model(tmp_path / "model")
    async with ag.SavedModel(folder) as model:
        await model.save(tmp_path / "saved")
        changed = {**ag.load_checkpoint(tmp_path / "saved"), "layer/a/value": np.int32(5)}
        ag.save_checkpoint(tmp_path / "changed", changed)
        assert await model.run({"x": 10}) == {"y": 26}
        await model.restore(tmp_path / "changed")
        assert await model.run({"x": 10}) == {"y": 46}
    async with ag.SavedModel(folder, checkpoint=tmp_path / "changed") as model:
        assert await model.run({"x": 10}) == {"y": 46}


def extended(nodes, functions=()):
    meta = build_meta_graph()
    text = " ".join(f"node {{ {each} }}" for each in nodes)
    text_format.Merge(f"{text} library {{ {' '.join(functions)} }}", meta.graph_def)
    return meta


async def test_the_init_op_may_open_a_summary_writer(tmp_path, optimize):
    meta = extended(
        [
            node("writer", "SummaryWriter"),
            const("ten", 10),
            node("open", "CreateSummaryFileWriter", "writer", "asset", "ten", "ten", "asset"),
            node("flush", "FlushSummaryWriter", "writer", "^open"),
            node("close", "CloseSummaryWriter", "writer", "^flush"),
            node("start", "NoOp", "^init", "^close"),
        ]
    )
    (output,) = meta.signature_def["__saved_model_init_op"].outputs.values()
    output.name = "start"
    async with ag.SavedModel(write_saved_model(tmp_path, meta), optimize=optimize) as model:
        assert (await model.run({"x": [[3]]}))["y"].tolist() == [[7]]


async def test_what_no_run_uses_may_be_broken(tmp_path):
    meta = build_meta_graph()
    meta.signature_def["broken"].inputs["x"].name = "not:a:name"
    meta.signature_def["lookup"].defaults["index"].tensor_content = b"x"
    meta.collection_def["variables"].bytes_list.value.append(b"\xff")
    meta.collection_def["queue_runners"].bytes_list.value.append(b"\xff")
    async with ag.SavedModel(write_saved_model(tmp_path, meta)) as model:
        assert (await model.run({"x": [[3]]}))["y"].tolist() == [[7]]
        with pytest.raises(ag.errors.InvalidArgumentError, match="not:a:name"):
            await model.run({"x": 1}, signature="broken")
        with pytest.raises(ag.errors.InvalidArgumentError, match="needs 'index'"):
            await model.run({}, signature="lookup")


def test_inspect_names_only_the_unsupported_ops_that_a_signature_needs(tmp_path):
    body = node("m", "Mystery", "a"), node("r", "Riddle", "a")
    pair = function("pair", ["a"], {"good": "a", "bad": "m:y:0"}, *body)
    meta = extended([node("both", "pair", "index")], [pair])
    meta.signature_def.clear()
    for output, name in enumerate(["good", "bad"]):
        ends = {"inputs": {"i": {"name": "index:0"}}, "outputs": {"o": {"name": f"both:{output}"}}}
        meta.signature_def[name].CopyFrom(protos.SignatureDef(**ends))
    shown = CliRunner().invoke(app, ["inspect", str(write_saved_model(tmp_path, meta))]).output
    bad, _, rest = shown.partition("Signature good")
    assert "Mystery" in bad
    assert "Riddle" not in bad
    assert "needs" not in rest
    assert "Riddle" in rest  # among the ops of the whole file
