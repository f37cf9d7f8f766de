"""Public models give TensorFlow's answers."""

import random
from dataclasses import replace

import pytest

import asyncgraph as ag
from tests.support.shared_models import FOLDER, case_names, load_case, needs_shared_models
from tests.support.sweeps import sampled

pytestmark = [needs_shared_models, pytest.mark.one_loop]

CHANGE_THEIR_VARIABLES = ["counter_ref_variable", "regression_tf2_train_step"]

# GraphDefs that have no state.
MODELS = [
    "bidirectional_rnn_stack",
    "case_nested_cond",
    "cifar_cnn_frozen",
    "constants_text",
    "conv_atrous_depthwise_transpose",
    "gru_dynamic_float64",
    "if_vector_condition",
    "keras_frozen_mlp",
    "keyword_ds_cnn_fed_features",
    "keyword_ds_cnn_wav",
    "keyword_lstm_fed_features",
    "lenet_frozen",
    "mnist_autoencoder",
    "mnist_lstm_unrolled",
    "nested_loops_with_queue",
    "softmax_losses_float64",
    "super_resolution_fsrcnn",
    "tensor_array_split",
    "wake_word_dilated_conv",
    "while_nested",
]


@pytest.mark.parametrize("name", case_names())
async def test_model_matches(name, optimize):
    model = load_case(name)
    if model.signature is not None:
        async with ag.SavedModel(model.path, model.tags, optimize=optimize) as saved:
            model.check(await saved.run(model.feeds, signature=model.signature))
        return
    async with ag.Session(ag.load_graph(model.path), optimize=optimize) as session:
        for each in model.init or ():
            await session.run(each)
        for _ in range(2 if name in MODELS else 1):  # The second uses what the first one cached.
            model.check(await session.run({key: key for key in model.expected}, model.feeds))


@pytest.mark.parametrize(
    "name", [path.parent.name for path in sorted(FOLDER.glob("*/saved_model"))]
)
@pytest.mark.sample(6)
async def test_saved_model_matches_when_frozen(name, tmp_path):
    model = load_case(name)
    async with ag.SavedModel(model.path, model.tags) as saved:
        signature = saved.signatures[model.signature]
        if name in CHANGE_THEIR_VARIABLES:
            with pytest.raises(ag.errors.FailedPreconditionError, match="cannot be frozen"):
                await saved.freeze(model.signature)
            return
        (await saved.freeze(model.signature)).save(tmp_path / "frozen.pb")
    graph = ag.load_graph(tmp_path / "frozen.pb")
    feeds = {signature.inputs[key].tensors[0]: value for key, value in model.feeds.items()}
    fetches = {key: signature.outputs[key].tensors[0] for key in model.expected}
    async with ag.Session(graph) as session:
        if "init_all_tables" in graph.nodes:
            await session.run("init_all_tables")
        model.check(await session.run(fetches, feeds))


@pytest.mark.parametrize("name", sampled(MODELS, 10))
async def test_model_matches_when_simplified_fused_and_saved(name, tmp_path):
    model = load_case(name)
    ends = {"inputs": model.feeds, "outputs": model.expected}
    graph = ag.passes.simplify(ag.load_graph(model.path), passes=["inline", "fold"], **ends)
    ag.passes.fuse_for_backend(graph, "python", **ends).save(tmp_path / "fused.pb")
    async with ag.Session(ag.load_graph(tmp_path / "fused.pb"), optimize=False) as session:
        model.check(await session.run({key: key for key in model.expected}, model.feeds))


@pytest.mark.parametrize("name", sampled(MODELS, 10, turn=1))
async def test_model_matches_when_scattered_over_devices(name):
    model, choose = load_case(name), random.Random(0)
    nodes = (graph := ag.load_graph(model.path)).nodes.values()
    graph = graph.with_nodes(replace(n, device=f"/cpu:{choose.randrange(3)}") for n in nodes)
    async with ag.Session(graph, devices=3) as session:
        model.check(await session.run({key: key for key in model.expected}, model.feeds))
