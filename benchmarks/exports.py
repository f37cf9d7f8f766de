"""The files of each model, which are made when the cache lacks them."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.processes import EXPORTER, ROOT

TRANSFORMERS = ("minilm", "distilgpt2", "distilgpt2_jit", "t5")


@dataclass
class Export:
    """One model, with inputs and TensorFlow's output. Opening it imports neither runtime."""

    folder: Path

    def __post_init__(self):
        self.saved_model = self.folder / "saved_model"
        self.inputs = dict(np.load(self.folder / "inputs.npz"))
        (self.output,) = np.load(self.folder / "outputs.npz").values()
        self.frozen = None
        if (self.folder / "frozen.pb").exists():
            self.frozen = self.folder / "frozen.pb"
            self.feed, self.fetch = json.loads((self.folder / "ends.json").read_text())


def exported(name, cache):
    folder = cache / name
    if not (folder / "inputs.npz").exists():  # Both exporters write it last.
        if name in TRANSFORMERS:
            script = ROOT / "scripts/export_transformers.py"
            subprocess.run([EXPORTER, script, cache, name], check=True)
        else:
            from benchmarks import keras_models

            keras_models.export(name, folder)
    return Export(folder)
