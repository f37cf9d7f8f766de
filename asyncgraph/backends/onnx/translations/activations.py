"""Biases and activations."""

from asyncgraph.backends.onnx.emitter import Emitter, Operand, Tensor, integers
from asyncgraph.backends.onnx.table import (
    FLOAT32,
    FLOATS,
    NUMBERS,
    translate_directly,
    translates,
)

translate_directly("BiasAddV1", "Add", NUMBERS)
translate_directly("Softmax", "Softmax", FLOATS)
translate_directly("LogSoftmax", "LogSoftmax", FLOAT32)  # In float64 it would hide a NaN.
for _op in ("Elu", "Selu", "Softplus", "Softsign"):
    translate_directly(_op, _op, FLOAT32)


@translates("BiasAdd", dtypes=NUMBERS)
def _bias_add(value: Operand, bias: Operand, *, emit: Emitter, data_format: str) -> Tensor:
    if data_format == "NCHW" and value.rank > 2:
        return emit("Add", value, emit("Unsqueeze", bias, integers(range(1, value.rank - 1))))
    return emit("Add", value, bias)


@translates("Relu", dtypes=NUMBERS)
def _relu(x: Operand, *, emit: Emitter) -> Tensor:
    return emit("Relu", x) if x.dtype.kind == "float" else emit("Max", x, x.number(0))


@translates("Relu6", dtypes=NUMBERS)
def _relu6(x: Operand, *, emit: Emitter) -> Tensor:
    return emit("Clip", x, x.number(0), x.number(6))


@translates("LeakyRelu", dtypes=FLOAT32)
def _leaky_relu(x: Operand, *, emit: Emitter, alpha: float) -> Tensor:
    return emit("LeakyRelu", x, alpha=float(alpha))


@translates("Tanh", dtypes=FLOATS)
def _tanh(x: Operand, *, emit: Emitter) -> Tensor:
    """ONNX Runtime's can pass 1, which would make NaN of `sqrt(1 - y * y)` or of `atanh(y)`."""
    return emit("Clip", emit("Tanh", x), x.number(-1), x.number(1))


@translates("Sigmoid", dtypes=FLOATS)
def _sigmoid(x: Operand, *, emit: Emitter) -> Tensor:
    """ONNX Runtime's own has no correct digit in small probabilities. See `patterns.gate`."""
    return emit("Reciprocal", emit("Add", emit("Exp", emit("Neg", x)), x.number(1)))
