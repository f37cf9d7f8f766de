"""Exports of the `transformers` library, with few weights, give what TensorFlow did for them."""

import subprocess

import numpy as np
import pytest

import asyncgraph as ag
from tests.support.exporter import EXPORTER, needs_exporter
from tests.support.onnx.runs import Watched, registered
from tests.support.paths import ROOT

pytestmark = [pytest.mark.one_loop, needs_exporter]


@pytest.mark.parametrize(
    "name", ["minilm", "distilgpt2_any_length", "distilgpt2_sampled", "t5_beams"]
)
async def test_an_export_matches_on_each_engine(name, tmp_path, caplog):
    command = [EXPORTER, ROOT / "scripts/export_transformers.py", tmp_path, name, "--tiny"]
    subprocess.run(command, check=True, timeout=600)  # noqa: ASYNC221
    folder = tmp_path / name
    with np.load(folder / "inputs.npz") as given, np.load(folder / "outputs.npz") as wanted:
        inputs, ((key, expected),) = dict(given), wanted.items()
    with registered(Watched()) as watched:  # which takes even such small work
        for backend in ("auto", "python", "onnxruntime"):
            async with ag.SavedModel(folder / "saved_model", backend=backend) as model:
                result = (await model.run(inputs))[key]
            np.testing.assert_allclose(result, expected, 0, 1e-5, strict=True, err_msg=backend)
    assert {"Softmax", "MultiHeadAttention"} & set(watched.kernels)
    assert "ONNXRuntimeError" not in caplog.text
