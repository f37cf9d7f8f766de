"""The models that are measured: their inputs, and how closely the runtimes must agree."""

from dataclasses import dataclass

import numpy as np

from benchmarks.exports import exported
from benchmarks.synthetic_inputs import padded_tokens

FLOAT32_TOLERANCE = 1e-4
FLOAT16_TOLERANCE = 5e-3  # Rounding after each op puts TensorFlow about 1.4e-3 from float32.


@dataclass(frozen=True)
class Case:
    title: str
    model: str
    tolerance: float = FLOAT32_TOLERANCE
    tokens: tuple[int, int] | None = None  # the shape of a batch to use instead of the export's

    def export(self, cache):
        return exported(self.model, cache)

    def inputs(self, export):
        if self.tokens is None:
            return export.inputs
        ids = padded_tokens(np.random.default_rng(0), self.tokens)
        return {"input_ids": ids, "attention_mask": np.int32(ids > 0)}


CASES = {
    "mlp": Case("MLP 128-256-256-10, 256 rows", "mlp"),
    "lstm": Case("Keras LSTM, 128 units, 64 steps", "lstm"),
    "gru": Case("Masked bidirectional GRU, 128 units, 4 x 64 steps", "gru"),
    "encoder": Case("4-layer encoder, width 256, 128 tokens", "encoder"),
    **{
        f"minilm_{rows}x{length}": Case(
            f"all-MiniLM-L6-v2, {rows} x {length} tokens", "minilm", tokens=(rows, length)
        )
        for rows, length in [(1, 12), (1, 128), (8, 48)]
    },
    "mobilenet": Case("MobileNetV2, 224 x 224", "mobilenet"),
    "resnet": Case("ResNet-50, 224 x 224", "resnet"),
    "distilgpt2": Case("distilgpt2, 16 new tokens", "distilgpt2", tolerance=0),
    "distilgpt2_jit": Case("distilgpt2, `jit_compile` export", "distilgpt2_jit", tolerance=0),
    "t5": Case("t5-small, up to 16 new tokens", "t5", tolerance=0),
    "half": Case("4-layer encoder, `mixed_float16`", "half", FLOAT16_TOLERANCE),
}


def check_close(result, expected, tolerance, label=""):
    """`tolerance` is a fraction of the largest expected value."""
    limit = tolerance * float(abs(expected).max())
    np.testing.assert_allclose(
        result, expected, 0, limit, equal_nan=False, err_msg=label, strict=True
    )
