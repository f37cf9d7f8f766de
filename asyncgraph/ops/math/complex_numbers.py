"""Making complex numbers, and taking them apart."""

import functools

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import COMPLEX, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import elementwise
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import broadcast, same_shape
from asyncgraph.shapes import Shape
from asyncgraph.values import Value

_WHOLES = COMPLEX.defaulting_to(dtypes.complex64)
_PARTS = only(dtypes.float32, dtypes.float64).defaulting_to(dtypes.float32)
_SAME_PRECISION = {
    dtypes.float32: dtypes.complex64,
    dtypes.float64: dtypes.complex128,
    dtypes.complex64: dtypes.float32,
    dtypes.complex128: dtypes.float64,
}


def _require_same_precision(given: DType | None, result: DType) -> None:
    if given is not None and _SAME_PRECISION[given] is not result:
        raise InvalidArgumentError(
            f"needs {_SAME_PRECISION[given]} as 'Tout' for {given}, not {result}"
        )


def _whole_shape(real: TensorSpec, imag: TensorSpec, *, Tout: DType) -> Shape:
    _require_same_precision(real.dtype, Tout)
    return broadcast(real, imag)


@op(
    "Complex",
    "real: T, imag: T -> out: Tout",
    T=_PARTS,
    Tout=_WHOLES,
    shape=_whole_shape,
    batch=elementwise,
)
def complex(real: Value, imag: Value, *, Tout: DType) -> Value:
    """The complex numbers with these parts. For float64 parts, `Tout` must be complex128."""
    # In `real + 1j * imag`, an infinite imaginary part would make the real one NaN.
    result = np.empty(np.broadcast(real, imag).shape, Tout.dtype)
    result.real, result.imag = real, imag
    return result[()]


def _part_shape(input: TensorSpec, *, Tout: DType) -> Shape:
    _require_same_precision(input.dtype, Tout)
    return input.shape


_part_op = functools.partial(
    op,
    signature="input: T -> output: Tout",
    T=_WHOLES,
    Tout=_PARTS,
    shape=_part_shape,
    batch=elementwise,
)


@_part_op("Real")
def real(input: Value) -> Value:
    """The real part. For complex128, `Tout` must be float64."""
    return input.real.copy()  # Neither BLAS nor NumPy's vector code is quick on a strided view.


@_part_op("Imag")
def imag(input: Value) -> Value:
    """The imaginary part. For complex128, `Tout` must be float64."""
    return input.imag.copy()


@_part_op("Angle", cost=10)
def angle(input: Value) -> Value:
    """The angle to the real axis, from -pi to pi. For complex128, `Tout` must be float64."""
    return np.arctan2(input.imag, input.real)


@_part_op("ComplexAbs", signature="x: T -> y: Tout", cost=2, batch=elementwise)
def complex_abs(x: Value) -> Value:
    """The distance from zero. For complex128, `Tout` must be float64."""
    return np.abs(x)


@op("Conj", "input: T -> output: T", T=_WHOLES, shape=same_shape, batch=elementwise)
def conj(input: Value) -> Value:
    """`input` with its imaginary part negated."""
    return np.conjugate(input)
