"""Discrete Fourier transforms over the last one, two or three axes."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.signature import COMPLEX, only
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._batch.axes import over_last_axes
from asyncgraph.ops._define import Builder, op
from asyncgraph.ops._rules import shape_from_sizes, with_rank_at_least
from asyncgraph.shapes import Dims, Shape
from asyncgraph.values import Value

_COMPLEX = COMPLEX.defaulting_to(dtypes.complex64)
_REAL = only(dtypes.float32, dtypes.float64).defaulting_to(dtypes.float32)
_COST_PER_AXIS = 6
_AXES = {1: "the last axis", 2: "the last two axes", 3: "the last three axes"}


def _define(
    stem: str, rank: int, signature: str, kernel: Callable[..., Any], doc: str, **options: Any
) -> Builder:
    name = stem if rank == 1 else f"{stem}{rank}D"
    kernel.__name__, kernel.__doc__ = name.lower(), doc.format(axes=_AXES[rank])
    return op(
        name,
        signature,
        Tcomplex=_COMPLEX,
        cost=_COST_PER_AXIS * rank,
        batch=over_last_axes(rank),
        **options,
    )(kernel)


def _complex_transform(rank: int, *, is_inverse: bool) -> Builder:
    def shape(input: TensorSpec) -> Shape:
        return with_rank_at_least(input, rank, "input")

    def kernel(input: Value) -> Value:
        transform = np.fft.ifftn if is_inverse else np.fft.fftn
        return transform(input, axes=range(-rank, 0)) if input.size else input

    stem, kind = ("IFFT", "inverse Fourier") if is_inverse else ("FFT", "Fourier")
    doc = f"The {kind} transform of complex values over {{axes}}."
    return _define(stem, rank, "input: Tcomplex -> output: Tcomplex", kernel, doc, shape=shape)


def _spectrum_sizes(lengths: Any) -> Any:
    """A real signal's spectrum is symmetric, so only half of its last axis is kept."""
    *others, last = lengths
    return (*others, last and last // 2 + 1)


def _real_transform_shape(
    rank: int,
    is_inverse: bool,
    input: TensorSpec,
    fft_length: TensorSpec,
    *,
    Treal: DType | None,
    Tcomplex: DType | None,
) -> Shape:
    if Treal and Tcomplex and Tcomplex.dtype.itemsize != 2 * Treal.dtype.itemsize:
        raise InvalidArgumentError(f"cannot pair {Treal} with {Tcomplex}")
    shape = with_rank_at_least(input, rank, "input")
    lengths: Dims | None = shape_from_sizes(fft_length, "fft_length")
    if lengths is None:
        lengths = (None,) * rank
    if len(lengths) != rank:
        raise InvalidArgumentError(f"needs {rank} numbers as 'fft_length', not {len(lengths)}")
    if shape is None:
        return None
    spectrum = _spectrum_sizes(lengths)
    read, made = (spectrum, lengths) if is_inverse else (lengths, spectrum)
    for size, needed in zip(shape[-rank:], read, strict=True):
        if size and needed and size < needed:
            raise InvalidArgumentError(f"needs {needed} values along an axis that has {size}")
    return (*shape[:-rank], *made)


def _forward_real_transform(rank: int) -> Builder:
    def kernel(input: Value, fft_length: list[int], *, Tcomplex: DType) -> Value:
        if not input.size or 0 in fft_length:
            return np.zeros((*input.shape[:-rank], *_spectrum_sizes(fft_length)), Tcomplex.dtype)
        return np.fft.rfftn(input, fft_length, range(-rank, 0))

    return _define(
        "RFFT",
        rank,
        "input: Treal, host fft_length: int32 -> output: Tcomplex",
        kernel,
        "Half the spectrum of real values over {axes}, cut first to the sizes in `fft_length`.",
        Treal=_REAL,
        shape=functools.partial(_real_transform_shape, rank, False),
        temporaries=4 if rank == 1 else 0,
    )


def _inverse_real_transform(rank: int) -> Builder:
    def kernel(input: Value, fft_length: list[int], *, Treal: DType) -> Value:
        if not input.size or 0 in fft_length:
            return np.zeros((*input.shape[:-rank], *fft_length), Treal.dtype)
        return np.fft.irfftn(input, fft_length, range(-rank, 0))

    return _define(
        "IRFFT",
        rank,
        "input: Tcomplex, host fft_length: int32 -> output: Treal",
        kernel,
        "Real values of the sizes in `fft_length`, from half their spectrum over {axes}.",
        Treal=_REAL,
        shape=functools.partial(_real_transform_shape, rank, True),
    )


fft, fft2d, fft3d = (_complex_transform(rank, is_inverse=False) for rank in _AXES)
ifft, ifft2d, ifft3d = (_complex_transform(rank, is_inverse=True) for rank in _AXES)
rfft, rfft2d, rfft3d = map(_forward_real_transform, _AXES)
irfft, irfft2d, irfft3d = map(_inverse_real_transform, _AXES)
