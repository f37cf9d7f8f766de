"""Where a window goes as it slides over images, for convolution and pooling."""

import functools
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from asyncgraph.errors import GraphError, InvalidArgumentError, UnimplementedError
from asyncgraph.ops._layouts import Layout, in_nhwc_order
from asyncgraph.shapes import Dim, Dims

Padding: TypeAlias = Literal["SAME", "VALID", "EXPLICIT"]


class Track(NamedTuple):
    """The positions of a window along one axis. Its *taps* are the cells that it reads."""

    size: int  # of the image
    taps: int
    stride: int
    dilation: int  # from one tap to the next
    before: int  # cells of padding before the image
    positions: int

    @property
    def after(self) -> int:
        """The cells of padding after the image that the last position reaches."""
        reach = (self.positions - 1) * self.stride + (self.taps - 1) * self.dilation + 1
        return max(reach - self.before - self.size, 0)

    def overlaps(self) -> Iterator[tuple[slice, slice]]:
        """For each tap that ever meets the image: the positions where it does, and its cells.

        The others are skipped unseen, as a window may be vastly larger than the image.
        """
        last_start = (self.positions - 1) * self.stride - self.before
        first_tap = max(-(last_start // self.dilation), 0)
        tap_stop = min(_ceil_div(self.before + self.size, self.dilation), self.taps)
        for tap in range(first_tap, tap_stop):
            origin = tap * self.dilation - self.before  # its cell at position 0
            start = max(_ceil_div(-origin, self.stride), 0)
            stop = min(_ceil_div(self.size - origin, self.stride), self.positions)
            if start < stop:
                cells = slice(
                    origin + start * self.stride, origin + stop * self.stride, self.stride
                )
                yield slice(start, stop), cells


class Sliding(NamedTuple):
    """The attributes that move a window. Each has an entry per axis, in the order of `layout`."""

    strides: tuple[int, ...]
    padding: Padding
    explicit_paddings: tuple[int, ...]  # two entries per axis
    layout: Layout
    dilations: tuple[int, ...] = (1, 1, 1, 1)

    def check(self) -> None:
        """Refuse malformed attributes. The other methods rely on this."""
        check_per_axis(self.strides, "strides")
        check_per_axis(self.dilations, "dilations")
        if self.padding != "EXPLICIT":
            if self.explicit_paddings:
                raise InvalidArgumentError(f"has explicit paddings, but {self.padding} padding")
        elif len(self.explicit_paddings) != 8 or min(self.explicit_paddings) < 0:
            raise InvalidArgumentError(
                f"needs 8 explicit paddings of 0 or more, not {list(self.explicit_paddings)}"
            )
        elif any(self.margins[0] + self.margins[3]):
            raise InvalidArgumentError("can pad only the height and width")

    @property
    def margins(self) -> tuple[tuple[int, int], ...]:
        """The explicit padding before and after each axis, in NHWC order."""
        flat = self.explicit_paddings or (0,) * 8
        return in_nhwc_order(tuple(zip(flat[::2], flat[1::2], strict=True)), self.layout)

    def output_sizes(self, image: Dims, window: Dims) -> tuple[Dim, Dim]:
        """The height and width of the result, from what is known of those of the operands."""
        return self._positions(1, image[0], window[0]), self._positions(2, image[1], window[1])

    def _positions(self, axis: int, size: Dim, taps: Dim) -> Dim:
        if size is None or taps is None:
            return None
        return self.track(axis, size, taps).positions

    def track(self, axis: int, size: int, taps: int) -> Track:
        """`axis` is 1 for the height and 2 for the width, whatever the layout."""
        stride = in_nhwc_order(self.strides, self.layout)[axis]
        dilation = in_nhwc_order(self.dilations, self.layout)[axis]
        span = (taps - 1) * dilation + 1
        if self.padding == "SAME":
            positions = _ceil_div(size, stride)
            before = max((positions - 1) * stride + span - size, 0) // 2  # any odd cell goes after
            return Track(size, taps, stride, dilation, before, positions)
        before, after = self.margins[axis]
        slack = before + size + after - span
        # To TensorFlow, a window that is too large by less than two strides just has no positions.
        if slack <= -2 * stride:
            raise InvalidArgumentError(
                f"cannot fit a window of {span} cells into {before + size + after}"
            )
        return Track(size, taps, stride, dilation, before, max(slack // stride + 1, 0))


@functools.lru_cache(maxsize=1024)  # kernels ask on every call
def tracks(
    sliding: Sliding, image: tuple[int, ...], window: tuple[int, ...]
) -> tuple[Track, Track]:
    """The tracks down and across, from the height and width of the image and of the window."""
    return sliding.track(1, image[0], window[0]), sliding.track(2, image[1], window[1])


def check_per_axis(values: tuple[int, ...], name: str) -> None:
    if len(values) != 4 or min(values) < 1:
        raise InvalidArgumentError(f"needs 4 positive numbers as {name!r}, not {list(values)}")


def check_spatial(
    values: tuple[int, ...], layout: Layout, name: str, error: type[GraphError] = UnimplementedError
) -> None:
    batch, _, _, channels = in_nhwc_order(values, layout)
    if batch != 1 or channels != 1:
        raise error(f"needs {name!r} of 1 for the batch and channels, not {list(values)}")


def _ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)
