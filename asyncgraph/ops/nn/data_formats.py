"""The orders of an image batch's axes, such as NHWC. Kernels work with channels last.

The letters stand for the batch (N), depth (D), height (H), width (W) and channels (C). In the
names of functions, "NHWC" stands for channels last with any number of spatial axes.
"""

from typing import Literal, TypeAlias, TypeVar

import numpy as np

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.registry import Elements
from asyncgraph.graph.signature import INDEX32
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import moving_op, op
from asyncgraph.shapes import Shape, format_shape
from asyncgraph.values import Value

T = TypeVar("T")

DataFormat: TypeAlias = Literal["NHWC", "NCHW"]
VolumeFormat: TypeAlias = Literal["NDHWC", "NCDHW"]


def channel_axis(layout: str, rank: int) -> int:
    return 1 if layout.startswith("NC") else rank - 1


def in_nhwc_order(per_axis: tuple[T, ...], layout: str) -> tuple[T, ...]:
    """Reorder items that are given in the order of `layout`, such as sizes or strides."""
    return per_axis if layout[-1] == "C" else (per_axis[0], *per_axis[2:], per_axis[1])


def in_layout_order(nhwc: tuple[T, ...], layout: str) -> tuple[T, ...]:
    return nhwc if layout[-1] == "C" else (nhwc[0], nhwc[-1], *nhwc[1:-1])


def to_nhwc(images: Value, layout: str) -> Value:
    return images if layout[-1] == "C" else images.transpose(0, *range(2, images.ndim), 1)


def from_nhwc(images: Value, layout: str) -> Value:
    return images if layout[-1] == "C" else images.transpose(0, -1, *range(1, images.ndim - 1))


def _map_shape(x: TensorSpec, *, src_format: str, dst_format: str) -> Shape:
    letters = sorted(set(src_format))
    if len(letters) not in (4, 5) or not letters == sorted(src_format) == sorted(dst_format):
        raise InvalidArgumentError(
            f"needs two orders of the same 4 or 5 letters, not {src_format!r} and {dst_format!r}"
        )
    return x.shape


@op("DataFormatDimMap", "x: T -> y: T", T=INDEX32, shape=_map_shape, elements=Elements.MAPPED)
def _data_format_dim_map(x: Value, *, src_format: str = "NHWC", dst_format: str = "NCHW") -> Value:
    """For each axis of `src_format` in `x`, the same axis in `dst_format`."""
    axes = np.array([dst_format.index(letter) for letter in src_format], x.dtype)
    return axes[x % len(axes)]


def _permute_shape(x: TensorSpec, *, src_format: str, dst_format: str) -> Shape:
    shape = _map_shape(x, src_format=src_format, dst_format=dst_format)
    if shape is None:
        return None
    lengths = len(src_format), len(_spatial(src_format))
    if not shape or shape[0] not in (None, *lengths) or shape[1:] not in ((), (2,), (None,)):
        raise InvalidArgumentError(
            f"needs {lengths[0]} or {lengths[1]} numbers or pairs, not {format_shape(shape)}"
        )
    return shape


def _spatial(layout: str) -> str:
    return layout.replace("N", "").replace("C", "")


@moving_op("DataFormatVecPermute", "x: T -> y: T", T=INDEX32, shape=_permute_shape)
def _data_format_vec_permute(
    x: Value, *, src_format: str = "NHWC", dst_format: str = "NCHW"
) -> Value:
    """Reorder an entry per axis, or per spatial axis, from `src_format` to `dst_format`."""
    if len(x) < len(src_format):
        src_format, dst_format = _spatial(src_format), _spatial(dst_format)
    return x[[src_format.index(letter) for letter in dst_format]]
