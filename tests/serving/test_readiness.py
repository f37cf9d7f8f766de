"""What a version must have before it serves: its state, its assets and its signatures."""

import logging
import shutil

import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph._protos import meta_graph_pb2 as protos
from asyncgraph.backends.onnx import callee
from asyncgraph.formats.graph_def import encode_graph
from asyncgraph.models.opening import open_model
from asyncgraph.serving import GraphModel, ModelPath, create_app
from asyncgraph.serving.versions import assets, warm_up
from asyncgraph.session.variants import Variants
from benchmarks.graph_text import function, load, node
from tests.serving.test_versions import BY_HAND, poll, scale, states
from tests.support.probes import until
from tests.support.serving import model_of, predict_request, serving, write_version
from tests.support.stored_models import write_saved_model, write_twin_model

pytestmark = pytest.mark.one_loop

WORDS = b"apple\nbanana\ncherry\n"


def edit_meta_graph(folder, edit):
    saved = protos.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    edit(saved.meta_graphs[0])
    (folder / "saved_model.pb").write_bytes(saved.SerializeToString())
    return folder


def write_vocabulary_model(folder, words, *, size=-1, name="words.txt", reads=None):
    """`y` is the line of the word `x`. The signature `text` reads the file as `reads` says."""
    with ag.Graph() as graph:
        path = ops.constant("unset", name="asset")
        table = ops.hash_table(key_dtype="string", value_dtype="int64")
        ops.lookup_table_find(table, ops.placeholder("string", name="x"), np.int64(-1), name="y")
        if reads is None:
            columns = {"key_index": -2, "value_index": -1, "vocab_size": size}
            ops.initialize_table_from_text_file(table, path, **columns, name="init")
        else:
            held = ops.var_handle_op(dtype="string", shape=[])
            with graph.control_dependencies([ops.assign_variable_op(held, path)]):
                ops.initialize_table(table, ["banana"], np.int64([1]), name="init")
            source = ops.read_variable_op(held, dtype="string") if reads == "variable" else path
            ops.read_file(source, name="text")
    meta = protos.MetaGraphDef(graph_def=encode_graph(graph))
    default = meta.signature_def["serving_default"]
    default.inputs["x"].CopyFrom(
        protos.TensorInfo(name="x:0", dtype=7, tensor_shape={"unknown_rank": True})
    )
    default.outputs["y"].CopyFrom(protos.TensorInfo(name="y:0", dtype=9))
    if reads in ("variable", "tensor"):
        meta.signature_def["text"].outputs["y"].CopyFrom(protos.TensorInfo(name="text:0", dtype=7))
    meta.collection_def["saved_model_main_op"].node_list.value.append("init")
    meta.asset_file_def.add(tensor_info={"name": "asset:0"}, filename=name)
    write_saved_model(folder, meta)
    shutil.rmtree(folder / "variables")
    if words is not None:
        (folder / "assets").mkdir(exist_ok=True)
        (folder / "assets" / name).write_bytes(words)
    return folder


async def line_of(client, word):
    return (await client.post({"inputs": word}))[1]["outputs"]


async def cause(client, number):
    (status,) = (await client.get(f"m/versions/{number}"))[1]["model_version_status"]
    return status["status"]["error_message"]


async def health(client):
    request = health_pb2.HealthCheckRequest()
    answer = await health_pb2_grpc.HealthStub(client.channel).Check(request)
    return (await client.http.get("/readyz")).status_code, answer.status == answer.SERVING


def restore_other_variables(meta):
    """Without the objects, nothing ties the saver's handles to the function's."""
    meta.ClearField("object_graph_def")


def skip_init_op(meta):
    meta.signature_def.pop("__saved_model_init_op", None)
    meta.collection_def.pop("saved_model_main_op", None)


@pytest.mark.parametrize(
    ("write", "spoil", "complaint"),
    [
        (write_twin_model, restore_other_variables, "the variable 'a' is read before"),
        (lambda it: write_version(it, 1), skip_init_op, "the variable 'bonus' is read before"),
        (lambda it: write_vocabulary_model(it, WORDS), skip_init_op, "nothing has filled it"),
    ],
)
async def test_a_version_that_reads_what_has_no_value_is_never_ready(
    tmp_path, write, spoil, complaint
):
    edit_meta_graph(write(tmp_path / "1"), spoil)
    async with serving(tmp_path, poll_seconds=0.005) as client:
        assert await health(client) == (503, False)
        assert complaint in await cause(client, 1)
        write(tmp_path / "new").rename(tmp_path / "2")
        await until(lambda: client.service.is_ready)
        edit_meta_graph(write(tmp_path / "new"), spoil).rename(tmp_path / "3")
        await until(lambda: client.metric("loads_total") == 3)
        assert await states(client) == {3: "END", 2: "AVAILABLE", 1: "END"}
        assert await health(client) == (200, True)


def assigned_first(x):
    handle = ops.var_handle_op(dtype="float32", shape=[])
    with x.graph.control_dependencies([ops.assign_variable_op(handle, x)]):
        return ops.read_variable_op(handle, dtype="float32")


def assigned_if_unset(x):
    handle = ops.var_handle_op(dtype="float32", shape=[])
    is_set = ops.var_is_initialized_op(handle)
    return ops.cond(is_set, lambda: ops.read_variable_op(handle, dtype="float32"), lambda: x)


def assigned_from_itself(x):
    total = ops.variable("float32", [], name="total")
    return ops.identity(ops.assign(total, total + x))


def read_in_a_loop(x):
    handle = ops.var_handle_op(dtype="float32", shape=[], name="total")
    step = lambda x: x + ops.read_variable_op(handle, dtype="float32")  # noqa: E731
    return ops.while_loop(lambda x: x < 9, step, [x])[0]


@pytest.mark.parametrize("build", [assigned_first, assigned_if_unset])
async def test_a_run_may_see_to_its_own_variable(build):
    async with serving(model_of(build, x="float32")) as client:
        assert await client.post({"inputs": 3}) == (200, {"outputs": 3})


@pytest.mark.parametrize("build", [assigned_from_itself, read_in_a_loop])
async def test_a_graph_that_reads_an_unset_variable_does_not_start(build):
    with pytest.raises(errors.FailedPreconditionError, match="'total' is read before"):
        await create_app({"m": model_of(build, x="float32")}).__aenter__()


def graph_with_tables():
    """Each table has 7 for "a". No initialiser has the usual name, and other nodes do harm."""
    with ag.Graph() as graph:
        x = ops.placeholder("string", [], name="x")
        types = {"key_dtype": "string", "value_dtype": "int32"}
        fixed, changing = ops.hash_table(**types), ops.mutable_hash_table(**types)
        ops.initialize_table(fixed, ["a"], [7])
        ops.lookup_table_import(changing, ["a"], [7])
        ops.lookup_table_insert(changing, x, 0, name="forget")
        unused = ops.hash_table(**types)
        ops.initialize_table_from_text_file(unused, "absent.txt", key_index=0, value_index=1)
        found = [ops.lookup_table_find(table, x, 0) for table in (fixed, changing)]
        ops.add(*found, name="y")
    return graph


@pytest.mark.parametrize("form", ["file", "graph", "session"])
async def test_the_tables_of_a_graph_are_filled(tmp_path, form):
    graph = graph_with_tables()
    graph.save(tmp_path / "m.pb")
    async with ag.Session(graph) as session:
        model = GraphModel(session if form == "session" else graph, {"x": "x:0"}, {"y": "y:0"})
        async with serving(tmp_path / "m.pb" if form == "file" else model) as client:
            assert await client.post({"inputs": "a"}) == (200, {"outputs": 14})


async def test_a_table_that_its_owner_has_changed_is_not_filled_again():
    async with ag.Session(graph_with_tables()) as session:
        await session.run("forget", {"x": "a"})
        async with serving(GraphModel(session, {"x": "x:0"}, {"y": "y:0"})) as client:
            assert await client.post({"inputs": "a"}) == (200, {"outputs": 7})


async def test_a_table_is_filled_and_read_through_functions():
    integer = "type: DT_INT32"
    vector = "tensor { dtype: DT_INT32 tensor_shape { dim { size: 1 } } int_val: 5 }"
    table = node("t", "HashTableV2", key_dtype=integer, value_dtype=integer, shared_name='s: "t"')
    handle, five = "t:table_handle:0", "five:output:0"
    fill = node("fill", "InitializeTableV2", handle, five, five)
    functions = [
        function(
            "setup",
            [],
            {"done": "done:output:0"},
            table,
            node("five", "Const", dtype=integer, value=vector),
            fill,
            node("done", "Identity", five, "^fill"),
        ),
        function(
            "find",
            ["x", "no"],
            {"y": "y:values:0"},
            table,
            node("y", "LookupTableFindV2", handle, "x", "no"),
        ),
    ]
    nodes = [
        node("x", "Placeholder", dtype=integer),
        node("no", "Neg", "x"),
        node("y", "find", "x", "no"),
    ]
    ends = {"x": "x:0"}, {"y": "y:0"}
    with pytest.raises(errors.FailedPreconditionError, match="nothing has filled it"):
        await create_app({"m": GraphModel(load(nodes, functions), *ends)}).__aenter__()
    async with serving(GraphModel(load([*nodes, node("s", "setup")], functions), *ends)) as client:
        assert await client.post({"inputs": 5}) == (200, {"outputs": 5})


@pytest.mark.parametrize("end", ["inputs", "outputs"])
async def test_a_broken_signature_counts_only_if_it_worked_before(tmp_path, end):
    def break_lookup(meta):
        (info,) = getattr(meta.signature_def["lookup"], end).values()
        info.name = "absent:0"

    edit_meta_graph(write_version(tmp_path / "1", 1), break_lookup)
    async with serving(tmp_path, **BY_HAND) as client:
        assert (await client.post({"signature_name": "lookup", "inputs": 1}))[0] != 200
        for number, expected in [(2, 2), (3, 3), (4, 3)]:
            folder = write_version(tmp_path / str(number), number)
            if number != 3:
                edit_meta_graph(folder, break_lookup)
            await poll(client)
            assert await scale(client) == expected
        assert "'lookup', which works in version 3, cannot run" in await cause(client, 4)
        edit_meta_graph(folder, lambda meta: meta.signature_def.pop("lookup"))
        await poll(client)
        assert await scale(client) == 4


@pytest.mark.parametrize(
    ("words", "options", "complaint"),
    [
        (WORDS[:9], {}, "stops after 9, in the middle of a line"),
        (WORDS[:9], {"name": "renamed.txt"}, "in the middle of a line"),
        (b"", {}, "it is empty"),
        (WORDS[:6].ljust(len(WORDS), b"\0"), {}, "ends in zero bytes"),
        (WORDS[:13], {"size": 3}, "2/assets/words.txt: has 2 lines where 3 are needed"),
        (None, {}, "2/assets/words.txt: No such file"),
        (None, {"reads": "variable"}, "the asset 2/assets/words.txt is missing"),
        (None, {"reads": "tensor"}, "the asset 2/assets/words.txt is missing"),
    ],
)
async def test_a_stalled_copy_is_held_back(tmp_path, caplog, words, options, complaint):
    write_vocabulary_model(tmp_path / "1", WORDS)
    async with serving(tmp_path, **BY_HAND) as client:
        shutil.rmtree(tmp_path / "1")
        write_vocabulary_model(tmp_path / "2", words, **options)
        await poll(client)
        assert await line_of(client, "cherry") == 2
        assert complaint in (told := await cause(client, 2))
        assert str(tmp_path) not in told
        (logged,) = (each for each in caplog.records if each.levelno == logging.ERROR)
        assert complaint.rpartition("words.txt")[2] in logged.getMessage()
        write_vocabulary_model(tmp_path / "2", WORDS, **options)
        await poll(client)
        assert (await states(client))[2] == "AVAILABLE"


@pytest.mark.parametrize("reads", ["variable", "tensor"])
def test_commands_also_skip_a_version_that_lacks_an_asset(tmp_path, reads):
    write_vocabulary_model(tmp_path / "1", WORDS, reads=reads)
    write_vocabulary_model(tmp_path / "2", None, reads=reads)
    told = []
    assert open_model(tmp_path, ag.Limits(), None, readable=[], tell=told.append).path.name == "1"
    assert "words.txt is missing" in told[0]


@pytest.mark.parametrize("kept_bytes", [assets.MAX_KEPT_BYTES, 4])
async def test_an_asset_that_is_cut_off_in_place_is_held_back(tmp_path, monkeypatch, kept_bytes):
    monkeypatch.setattr(assets, "MAX_KEPT_BYTES", kept_bytes)
    file = write_vocabulary_model(tmp_path / "1", WORDS) / "assets/words.txt"
    async with serving(tmp_path, **BY_HAND) as client:
        file.write_bytes(WORDS[:9])
        await poll(client)
        assert (await line_of(client, "cherry"), await states(client)) == (2, {1: "AVAILABLE"})
        assert "in the middle of a line" in await cause(client, 1)
        file.write_bytes(b"cherry\n")
        await poll(client)
        assert (await line_of(client, "cherry"), await cause(client, 1)) == (0, "")


async def test_a_changed_or_shorter_vocabulary_takes_over(tmp_path):
    write_vocabulary_model(tmp_path / "0", WORDS)
    series = [WORDS[:13], b"apple", b"apple\r\nfig\r\n", b"apple\r\nfig", b"apt", b"apt\nfig"]
    async with serving(tmp_path, **BY_HAND) as client:
        for number, words in enumerate(series, 1):
            write_vocabulary_model(tmp_path / str(number), words)
            await poll(client)
            assert (await states(client))[number] == "AVAILABLE"


async def test_an_older_version_is_not_judged_by_one_that_stays_beside_it(tmp_path):
    write_vocabulary_model(tmp_path / "1", b"apple\nban")
    write_vocabulary_model(tmp_path / "2", WORDS)
    async with serving(ModelPath(tmp_path, latest=None)) as client:
        assert await states(client) == {2: "AVAILABLE", 1: "AVAILABLE"}


async def test_a_rollback_is_not_judged_by_the_version_that_was_removed(tmp_path):
    write_vocabulary_model(tmp_path / "1", b"apple\nban")
    write_vocabulary_model(tmp_path / "2", WORDS)
    async with serving(tmp_path, poll_seconds=0.01) as client:
        shutil.rmtree(tmp_path / "2")
        await until(lambda: client.metric("model_version") == 1)


async def test_a_missing_asset_that_nothing_reads_blocks_nothing(tmp_path):
    write_vocabulary_model(tmp_path / "1", None, reads="nothing")
    async with serving(tmp_path) as client:
        assert await line_of(client, "banana") == 1


async def test_only_the_models_own_files_count_as_a_change(tmp_path):
    def add_strays(folder, text):
        for name in [
            "NOTES.txt",
            ".DS_Store",
            "saved_model.pb~",
            "assets/.words.txt.swp",
            "assets/words (conflicted copy).txt",
            "assets.extra/README",
            "variables/.variables.lock",
            "variables/variables.index.partial",
        ]:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)

    write_version(tmp_path / "1", 1)
    async with serving(tmp_path, **BY_HAND) as client:
        await client.predict(predict_request({"signature_name": "train"}))
        add_strays(tmp_path / "1", "")
        await poll(client)
        assert await scale(client) == 2
        (tmp_path / "1/assets/words.txt").write_text("other words")
        await poll(client)
        assert await scale(client) == 1
        write_version(tmp_path / "2", 5)
        for text in ("a", "ab"):  # Nor do they keep a new version waiting.
            add_strays(tmp_path / "2", text)
            await poll(client, 1)
        assert await scale(client) == 5


async def test_the_first_requests_plan_compile_and_load_nothing(monkeypatch):
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [None, 16])
        y = ops.tanh(ops.matmul(x, np.ones((16, 8), np.float32)))
    async with serving(GraphModel(graph, {"x": x}, {"y": y})) as client:
        made = []
        for name in ("LoadedRegion", "PythonProgram"):
            monkeypatch.setattr(callee, name, lambda *_, name=name: made.append(name))
        monkeypatch.setattr(Variants, "_make", lambda *_: made.append("variant"))
        for rows in (1, 1, 1, 20_000):
            answer = await client.predict(predict_request(x=np.zeros((rows, 16), np.float32)))
            assert (answer["y"].shape, made) == ((rows, 8), [])


async def test_loading_runs_nothing_that_has_side_effects():
    calls = []

    def note(x):
        calls.append(x)
        return x

    def noisy(x):
        return x + ops.random_uniform([], dtype="float32", seed=1)

    models = {"m": model_of(lambda x: ops.call(note, x, dtype="float32"), x="float32")}
    models["noisy"] = model = model_of(noisy, x="float32")
    async with serving(models) as client, ag.Session(model.graph) as session:
        first = await session.run(model.outputs["y"], {model.inputs["x"]: 0})
        assert await client.predict(predict_request({"name": "noisy"}, x=0)) == {"y": first}
        assert not calls


async def test_a_model_that_never_ends_on_generated_inputs_still_loads(monkeypatch):
    def doubled_past_eight(x):
        return ops.while_loop(lambda x, n: x < 9, lambda x, n: (x * 2, n + 1), [x, 0])[0]

    monkeypatch.setattr(warm_up, "MAX_TRIAL_SECONDS", 0.02)
    async with serving(model_of(doubled_past_eight, x="int32")) as client:
        assert await client.post({"inputs": 3}) == (200, {"outputs": 12})
