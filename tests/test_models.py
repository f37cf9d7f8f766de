"""Public models give TensorFlow's answers."""

import pytest

import asyncgraph as ag
from tests.shared_models import load_case, needs_shared_models

pytestmark = [needs_shared_models, pytest.mark.one_loop]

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


@pytest.mark.parametrize("name", MODELS)
async def test_model_matches(name, optimize):
    model = load_case(name)
    async with ag.Session(ag.load_graph(model.path), optimize=optimize) as session:
        for _ in range(2):  # The second run uses what the first one cached.
            model.check(await session.run({key: key for key in model.expected}, model.feeds))
