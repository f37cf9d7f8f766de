"""The Python that has the older TensorFlow, and the libraries that export models."""

import pytest

from tests.support.paths import ROOT

EXPORTER = ROOT / ".venv-exports/bin/python"

needs_exporter = pytest.mark.skipif(
    not EXPORTER.exists(), reason="`make oracle` makes the exporter's venv"
)
