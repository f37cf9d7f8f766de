"""Exports that use tf.data give what TensorFlow did for them."""

import subprocess

import numpy as np
import pytest

import asyncgraph as ag
from tests.support.exporter import EXPORTER, needs_exporter
from tests.support.paths import ROOT

pytestmark = [pytest.mark.one_loop, needs_exporter]


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    subprocess.run([EXPORTER, ROOT / "scripts/export_datasets.py", folder], check=True, timeout=600)
    return folder


def arrays_of(path, prefix):
    with np.load(path) as arrays:
        return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


@pytest.mark.parametrize("name", ["pipelines", "brute_force", "streaming", "streaming_numbered"])
async def test_each_signature_matches(exports, name, optimize):
    async with ag.SavedModel(exports / name, optimize=optimize) as model:
        assert model.signatures
        for signature in model.signatures:
            case = exports / name / "cases" / f"{signature}.npz"
            results = await model.run(arrays_of(case, "in/"), signature=signature)
            for key, expected in arrays_of(case, "out/").items():
                assert results[key].shape == expected.shape, signature
                if expected.dtype.kind == "f":
                    np.testing.assert_allclose(
                        results[key], expected, 1e-5, 1e-7, err_msg=signature
                    )
                else:
                    assert results[key].tolist() == expected.tolist(), signature
