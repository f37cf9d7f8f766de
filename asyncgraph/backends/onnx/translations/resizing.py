"""Images scaled to another size. ONNX's bicubic and area weights are not TensorFlow's."""

import numpy as np

from asyncgraph import dtypes
from asyncgraph.backends.onnx.emitter import Emitter, Operand, Tensor, integers
from asyncgraph.backends.onnx.table import MOVABLE, translates


def _exact_factors(images: Operand, size: Operand) -> np.ndarray | None:
    """The scale of each NCHW axis, if all are powers of 2, for which no coordinate is rounded."""
    old = images.shape[1:3]
    if size.value is None or None in old:
        return None
    factors = np.array([1, 1, *(size.value / np.array(old))])
    return factors.astype(np.float32) if np.isin(factors, 2 ** np.arange(16)).all() else None


@translates("ResizeBilinear", dtypes=MOVABLE)
def _bilinear(
    images: Operand, size: Operand, *, emit: Emitter, align_corners: bool, half_pixel_centers: bool
) -> Tensor:
    planes = emit.channels_first(emit.cast(images, dtypes.float32), "NHWC")
    emit.require_finite_images(planes)  # Which pixels one spoils depends on the formula.
    mode = "asymmetric"
    if align_corners:
        mode = "align_corners"
    elif half_pixel_centers:
        mode = "half_pixel"
    if (factors := _exact_factors(images, size)) is not None:
        target: list[Tensor] = [factors]
    else:
        wanted = emit.reshape(emit.indices(size), [2])  # ONNX's inference needs the length.
        target = ["", emit("Concat", emit("Shape", planes, end=2), wanted, axis=0)]
    resized = emit(
        "Resize", planes, "", *target, mode="linear", coordinate_transformation_mode=mode
    )
    return emit.in_layout(resized, "NHWC")


@translates("ResizeNearestNeighbor", dtypes=MOVABLE)
def _nearest(
    images: Operand, size: Operand, *, emit: Emitter, align_corners: bool, half_pixel_centers: bool
) -> Tensor:
    factors = _exact_factors(images, size)
    if factors is not None and images.dtype is dtypes.float32 and not align_corners:
        planes = emit.channels_first(images, "NHWC")
        attrs = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return emit.in_layout(emit("Resize", planes, "", factors, **attrs), "NHWC")
    result: Tensor = images
    for axis in (2, 1):
        old = emit.vector([emit.size(images, axis)])
        new = emit("Gather", emit.indices(size), integers(axis - 1))
        sources = _nearest_sources(emit, old, new, align_corners, half_pixel_centers)
        result = emit("Gather", result, sources, axis=axis)
    return result


def _nearest_sources(
    emit: Emitter, old: Tensor, new: Tensor, align_corners: bool, half_pixel_centers: bool
) -> Tensor:
    """Rounded step by step as in TensorFlow, because the last bit can decide on the pixel."""
    one, last = integers(1), emit("Sub", old, integers(1))
    spans = (last, emit("Max", emit("Sub", new, one), one)) if align_corners else (old, new)
    step = emit("Div", *(emit.cast(each, dtypes.float32) for each in spans))
    counted = emit.cast(emit("Range", integers(0), new, one), dtypes.float32)
    if half_pixel_centers:
        counted = emit("Add", counted, np.array(0.5, np.float32))
    sources = emit.cast(emit("Mul", counted, step), dtypes.float64)
    if align_corners:
        sources = emit("Add", sources, np.array(0.5))
    return emit("Min", emit.cast(sources, dtypes.int64), last)
