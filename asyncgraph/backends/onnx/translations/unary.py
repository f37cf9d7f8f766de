"""Functions of one element, casts, biases and activations."""

import functools
import math

import numpy as np

from asyncgraph import dtypes
from asyncgraph.backends.onnx.emitter import Emitter, Operand, Tensor, integers
from asyncgraph.backends.onnx.half_precision import HALVES, rounded
from asyncgraph.backends.onnx.table import (
    BOOL,
    FLOAT32,
    FLOATS,
    NUMBERS,
    UntranslatableError,
    translate_directly,
    translates,
)
from asyncgraph.dtypes import DType
from asyncgraph.formats.onnx import TYPE_NUMBERS

_ERFC_DEGREE = 10
_ERFC_REACH = 10.0  # beyond which it is 0 in float32

for _op in ("Neg", "Abs"):
    translate_directly(_op, _op, NUMBERS)
for _op in ("Sqrt", "Reciprocal", "Exp", "Log", "Floor", "Ceil", "Round"):
    translate_directly(_op, _op, FLOATS)
for _op in ("Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh", "Erf"):
    translate_directly(_op, _op, FLOAT32)
for _op in ("Sin", "Cos"):  # In float64 they would have no correct digit near their zeros.
    translate_directly(_op, _op, FLOAT32)
translate_directly("Sign", "Sign", NUMBERS)
translate_directly("Inv", "Reciprocal", FLOATS)
translate_directly("Rint", "Round", FLOATS)
translate_directly("IsNan", "IsNaN", FLOATS | BOOL)
translate_directly("IsInf", "IsInf", FLOATS | BOOL)


@translates("IsFinite", dtypes=FLOATS | BOOL)
def _is_finite(x: Operand, *, emit: Emitter) -> Tensor:
    return emit("Less", emit("Abs", x), x.number(np.inf))


@translates("Square", dtypes=NUMBERS)
def _square(x: Operand, *, emit: Emitter) -> Tensor:
    return emit("Mul", x, x)


@translates("Rsqrt", dtypes=FLOATS)
def _rsqrt(x: Operand, *, emit: Emitter) -> Tensor:
    return emit("Reciprocal", emit("Sqrt", x))


@translates("Log1p", dtypes=FLOAT32)
def _log1p(x: Operand, *, emit: Emitter) -> Tensor:
    wide = emit("Log", emit("Add", emit.cast(x, dtypes.float64), np.array(1.0)))
    return _unless_tiny(emit, x, wide)


@translates("Expm1", dtypes=FLOAT32)
def _expm1(x: Operand, *, emit: Emitter) -> Tensor:
    wide = emit("Sub", emit("Exp", emit.cast(x, dtypes.float64)), np.array(1.0))
    return _unless_tiny(emit, x, wide)


def _unless_tiny(emit: Emitter, x: Operand, wide: str) -> Tensor:
    """Where even float64 is too coarse for `1 + x`, both functions round to `x`."""
    is_large = emit("GreaterOrEqual", emit("Abs", x), x.number(2**-25))
    return emit("Where", is_large, emit.cast(wide, x.dtype), x)  # Only the last keeps a -0.0.


@functools.cache
def _erfc_coefficients() -> list[float]:
    """Of `erfc(z) * exp(z * z) / t` as a polynomial in `t = 2 / (2 + z)`, the highest first."""

    def smooth_part(t: float) -> float:
        z = 2 / t - 2
        return math.erfc(z) * math.exp(z * z) / t

    domain = [2 / (2 + _ERFC_REACH), 1]
    series = np.polynomial.Chebyshev.interpolate(np.vectorize(smooth_part), _ERFC_DEGREE, domain)
    return [float(each) for each in series.convert(kind=np.polynomial.Polynomial).coef[::-1]]


@translates("Erfc", dtypes=FLOAT32)
def _erfc(x: Operand, *, emit: Emitter) -> Tensor:
    """ONNX has none, and `1 - erf(x)` would be 0 from 4 on."""
    two = x.number(2)
    t = emit("Div", two, emit("Add", emit("Abs", x), two))
    highest, *others = _erfc_coefficients()
    tail = emit("Mul", t, x.number(highest))
    for coefficient in others:
        tail = emit("Mul", emit("Add", tail, x.number(coefficient)), t)
    tail = emit("Mul", tail, emit("Exp", emit("Neg", emit("Mul", x, x))))
    return emit("Where", emit("Less", x, x.number(0)), emit("Sub", two, tail), tail)


@translates("Cast", dtypes=frozenset(filter(None, TYPE_NUMBERS)))
def _cast(x: Operand, *, emit: Emitter, DstT: DType, Truncate: bool) -> Tensor:
    if Truncate and x.dtype is dtypes.float64 and DstT is dtypes.float32:
        raise UntranslatableError("drops bits where ONNX rounds")
    if DstT in HALVES:
        if Truncate or x.dtype is dtypes.float64:
            raise UntranslatableError("would round otherwise than TensorFlow")
        return rounded(emit, emit.cast(x, dtypes.float32), DstT)
    if x.dtype.kind == "float" and DstT.kind == "int":
        # What does not fit has no agreed result, so it gets the same as on the other backends.
        limits = np.iinfo(DstT.dtype)
        emit.require(emit("Greater", x, x.number(limits.min - 1)))
        emit.require(emit("Less", x, x.number(limits.max + 1)))
    return emit.cast(x, DstT)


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
