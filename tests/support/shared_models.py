"""Public models with TensorFlow's answers, from the folder `shared/models` beside the project."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from tests.support.paths import ROOT

FOLDER = ROOT.parent / "shared" / "models"

needs_shared_models = pytest.mark.skipif(
    not FOLDER.is_dir(), reason="the public models are not at ../shared/models"
)


@dataclass
class ModelCase:
    path: Path
    feeds: dict
    expected: dict
    rtol: float
    atol: float
    signature: str | None
    tags: list | None
    init: list

    def check(self, results):
        for name, want in self.expected.items():
            got = np.asarray(results[name], object if want.dtype == object else None)
            assert (got.dtype, got.shape) == (want.dtype, want.shape), name
            if want.dtype.kind in "fc":
                np.testing.assert_allclose(got, want, self.rtol, self.atol, err_msg=name)
            else:
                assert got.tolist() == want.tolist(), name


def graph_files():
    return sorted(FOLDER.glob("*/graph.pb*"))


def case_names():
    return sorted(path.parent.name for path in FOLDER.glob("*/case.json"))


def load_case(name):
    description = json.loads((FOLDER / name / "case.json").read_text())
    with np.load(FOLDER / name / "io.npz") as arrays:
        feeds = {key: _array(arrays, f"in_{i}") for i, key in enumerate(description["feeds"])}
        expected = {key: _array(arrays, f"out_{i}") for i, key in enumerate(description["fetches"])}
    path = FOLDER / name / description["model"]
    return ModelCase(
        path, feeds, expected, *map(description.get, ("rtol", "atol", "signature", "tags", "init"))
    )


def _array(arrays, key):
    if key in arrays:
        return arrays[key]
    content, lengths = arrays[f"{key}_bytes"].tobytes(), arrays[f"{key}_lengths"].ravel()
    ends = np.cumsum(lengths)
    strings = [content[end - length : end] for end, length in zip(ends, lengths, strict=True)]
    return np.array(strings, object).reshape(arrays[f"{key}_shape"])
