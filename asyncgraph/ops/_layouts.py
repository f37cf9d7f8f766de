"""The orders that a batch of images can have its axes in. Kernels work with channels last.

The letters stand for the batch (N), depth (D), height (H), width (W) and channels (C). In the
names of functions, "NHWC" stands for channels last with any number of spatial axes.
"""

from typing import Literal, TypeAlias, TypeVar

from asyncgraph.values import Value

T = TypeVar("T")

Layout: TypeAlias = Literal["NHWC", "NCHW"]
VolumeLayout: TypeAlias = Literal["NDHWC", "NCDHW"]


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
