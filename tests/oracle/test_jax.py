"""Exports of JAX, from an older release and a newer one, give what TensorFlow did for them."""

import subprocess
import sys

import numpy as np
import pytest

import asyncgraph as ag
from tests.support.exporter import EXPORTER, needs_exporter
from tests.support.paths import ROOT
from tests.support.sweeps import sampled

QUICK = ["mlp", "linear_algebra", "searching", "sampling", "dtypes", "platforms", "sharded"]
NAMES = [*QUICK, *sampled(["lstm", "convnet", "encoder", "control_flow", "gradient"], 1)]

pytestmark = pytest.mark.one_loop


@pytest.mark.parametrize(
    "python", [pytest.param(EXPORTER, marks=needs_exporter), sys.executable], ids=["older", "newer"]
)
async def test_exports_match_at_each_batch_size(python, tmp_path):
    command = [python, ROOT / "scripts/export_jax.py", tmp_path, *NAMES]
    subprocess.run(command, check=True, timeout=600)  # noqa: ASYNC221
    for name in NAMES:
        folder = tmp_path / name
        async with ag.SavedModel(folder / "saved_model") as model:
            for size in (1, 3):
                with np.load(folder / f"inputs_{size}.npz") as inputs:
                    results = await model.run(dict(inputs))
                with np.load(folder / f"outputs_{size}.npz") as wanted:
                    for key, value in wanted.items():
                        is_exact = value.dtype.kind in "biu"
                        tolerances = (0, 0) if is_exact else (1e-4, 1e-5)
                        np.testing.assert_allclose(
                            results[key], value, *tolerances, strict=True, err_msg=f"{name}: {key}"
                        )
