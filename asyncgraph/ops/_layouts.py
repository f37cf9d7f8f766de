"""The orders that a batch of images can have its axes in. Kernels work with channels last.

The letters stand for the batch (N), height (H), width (W) and channels (C).
"""

from typing import Literal, TypeAlias, TypeVar

from asyncgraph.values import Value

T = TypeVar("T")

Layout: TypeAlias = Literal["NHWC", "NCHW"]


def channel_axis(layout: str, rank: int) -> int:
    return 1 if layout.startswith("NC") else rank - 1


def in_nhwc_order(per_axis: tuple[T, ...], layout: Layout) -> tuple[T, ...]:
    """Reorder four items that are given in the order of `layout`, such as sizes or strides."""
    return per_axis if layout == "NHWC" else (per_axis[0], *per_axis[2:], per_axis[1])


def in_layout_order(nhwc: tuple[T, ...], layout: Layout) -> tuple[T, ...]:
    return nhwc if layout == "NHWC" else (nhwc[0], nhwc[3], *nhwc[1:3])


def to_nhwc(images: Value, layout: Layout) -> Value:
    return images if layout == "NHWC" else images.transpose(0, 2, 3, 1)


def from_nhwc(images: Value, layout: Layout) -> Value:
    return images if layout == "NHWC" else images.transpose(0, 3, 1, 2)
