"""The quick part of `scripts/keras_sweep.py`: one case of each kind."""

import pytest

from scripts.keras_sweep import CASES, check

# Keras and TensorFlow warn of their own affairs while they export.
pytestmark = [pytest.mark.one_loop, pytest.mark.filterwarnings("ignore")]


@pytest.mark.parametrize(
    "name",
    [
        "core/activations",
        "convolutional/2d",
        "recurrent/gru",
        "attention/multi-head",
        "normalisation/all",
        "text/vectorization",
        "categorical/strings",
        "image/resizing",
        "applications/MobileNet",
    ],
)
async def test_an_export_matches(name):
    await check(CASES[name])
