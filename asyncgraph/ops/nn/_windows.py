"""Where a window goes as it slides over images, for convolution and pooling."""

import functools
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

from asyncgraph.errors import GraphError, InvalidArgumentError, UnimplementedError
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._rules import with_rank
from asyncgraph.ops.nn.data_formats import in_nhwc_order
from asyncgraph.shapes import Dims

Padding: TypeAlias = Literal["SAME", "VALID", "EXPLICIT"]
ImplicitPadding: TypeAlias = Literal["SAME", "VALID"]
Tracks: TypeAlias = tuple["WindowAxis", ...]


class WindowAxis(NamedTuple):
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

    def tap_at(self, position: int, cell: int) -> int:
        """The tap that reads this cell of the image when the window is at `position`."""
        return (cell + self.before - position * self.stride) // self.dilation

    def overlaps(self) -> Iterator[tuple[slice, slice]]:
        """For each tap that ever meets the image: the positions where it does, and its cells.

        The others are skipped unseen, as a window may be vastly larger than the image.
        """
        last_start = (self.positions - 1) * self.stride - self.before
        tap = max(-(last_start // self.dilation), 0)
        tap_stop = min(_ceil_div(self.before + self.size, self.dilation), self.taps)
        while tap < tap_stop:
            origin = tap * self.dilation - self.before  # its cell at position 0
            start = max(_ceil_div(-origin, self.stride), 0)
            stop = min(_ceil_div(self.size - origin, self.stride), self.positions)
            if start < stop:
                cells = slice(
                    origin + start * self.stride, origin + stop * self.stride, self.stride
                )
                yield slice(start, stop), cells
                tap += 1
            else:  # A long stride steps over the image: go on where the position before meets it.
                tap = max(
                    _ceil_div(self.before - (start - 1) * self.stride, self.dilation), tap + 1
                )


class Sliding(NamedTuple):
    """The attributes that move a window. Each has an entry per axis, in the order of `layout`."""

    strides: tuple[int, ...]
    padding: Padding
    explicit_paddings: tuple[int, ...]  # two entries per axis
    layout: str  # a letter per axis
    dilations: tuple[int, ...] | None = None

    @property
    def rank(self) -> int:
        return len(self.layout)

    def check(self) -> None:
        """Refuse malformed attributes. The other methods rely on this."""
        check_per_axis(self.strides, self.layout, "strides")
        if self.dilations is not None:
            check_per_axis(self.dilations, self.layout, "dilations")
        given = list(self.explicit_paddings)
        if self.padding != "EXPLICIT":
            if given:
                raise InvalidArgumentError(f"has explicit paddings, but {self.padding} padding")
        elif len(given) != 2 * self.rank or min(given) < 0:
            raise InvalidArgumentError(
                f"needs {2 * self.rank} explicit paddings of 0 or more, not {given}"
            )
        elif any(self.margins[0] + self.margins[-1]):
            raise InvalidArgumentError("cannot pad the batch or the channels")

    def check_spatial(self, error: type[GraphError] = UnimplementedError) -> None:
        """Like `check`, and also refuse to skip images or channels."""
        self.check()
        check_spatial(self.strides, self.layout, "strides", error)
        if self.dilations is not None:
            check_spatial(self.dilations, self.layout, "dilations", error)

    @property
    def margins(self) -> tuple[tuple[int, int], ...]:
        """The explicit padding before and after each axis, in NHWC order."""
        flat = self.explicit_paddings or (0, 0) * self.rank
        return in_nhwc_order(tuple(zip(flat[::2], flat[1::2], strict=True)), self.layout)

    def nhwc_shape(self, spec: TensorSpec, name: str) -> Dims:
        return in_nhwc_order(with_rank(spec, self.rank, name), self.layout)

    def output_sizes(self, image: Dims, window: Dims) -> Dims:
        """The spatial sizes of the result, from what is known of those of the operands."""
        return tuple(
            None if size is None or taps is None else self.track(axis, size, taps).positions
            for axis, (size, taps) in enumerate(zip(image, window, strict=True), 1)
        )

    def track(self, axis: int, size: int, taps: int) -> WindowAxis:
        """`axis` is 1 for the first spatial one, whatever the layout."""
        stride = in_nhwc_order(self.strides, self.layout)[axis]
        dilation = in_nhwc_order(self.dilations, self.layout)[axis] if self.dilations else 1
        span = (taps - 1) * dilation + 1
        if self.padding == "SAME":
            positions = _ceil_div(size, stride)
            before = max((positions - 1) * stride + span - size, 0) // 2  # any odd cell goes after
            return WindowAxis(size, taps, stride, dilation, before, positions)
        before, after = self.margins[axis]
        slack = before + size + after - span
        # To TensorFlow, a window that is too large by less than two strides just has no positions.
        if slack <= -2 * stride:
            raise InvalidArgumentError(
                f"cannot fit a window of {span} cells into {before + size + after}"
            )
        return WindowAxis(size, taps, stride, dilation, before, max(slack // stride + 1, 0))


@functools.lru_cache(maxsize=1024)  # kernels ask on every call
def tracks(sliding: Sliding, image: tuple[int, ...], window: tuple[int, ...]) -> Tracks:
    """A track per spatial axis, from the spatial sizes of the image and of the window."""
    pairs = enumerate(zip(image, window, strict=True), 1)
    return tuple(sliding.track(axis, size, taps) for axis, (size, taps) in pairs)


def check_per_axis(values: tuple[int, ...], layout: str, name: str) -> None:
    if len(values) != len(layout) or min(values) < 1:
        raise InvalidArgumentError(
            f"needs {len(layout)} positive numbers as {name!r}, not {list(values)}"
        )


def check_spatial(
    values: tuple[int, ...], layout: str, name: str, error: type[GraphError] = UnimplementedError
) -> None:
    batch, *_, channels = in_nhwc_order(values, layout)
    if batch != 1 or channels != 1:
        raise error(f"needs {name!r} of 1 for the batch and channels, not {list(values)}")


def _ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)
