"""The attributes that move a window over images, as ONNX's convolutions and pools take them."""

from asyncgraph.backends.onnx.emitter import Operand
from asyncgraph.backends.onnx.table import UntranslatableError
from asyncgraph.formats.onnx import Attribute
from asyncgraph.ops.nn._windows import Sliding
from asyncgraph.ops.nn.data_formats import in_nhwc_order
from asyncgraph.shapes import Dims


def spatial(per_axis: tuple[int, ...] | None, sliding: Sliding) -> tuple[int, ...]:
    return in_nhwc_order(per_axis or (1,) * sliding.rank, sliding.layout)[1:-1]


def margins(images: Dims, window: tuple[int, ...], sliding: Sliding) -> list[int] | None:
    """The padding before each spatial axis and then after each, unless only a run can tell."""
    if sliding.padding != "SAME":
        return [pair[side] for side in (0, 1) for pair in sliding.margins[1:-1]]
    sizes = in_nhwc_order(images, sliding.layout)[1:-1]
    tracks = []
    for axis, (size, taps) in enumerate(zip(sizes, window, strict=True), 1):
        track = sliding.track(axis, size or 1, taps)
        if size is None and track.stride > 1 and taps > 1:
            return None
        tracks.append(track)
    return [track.before for track in tracks] + [track.after for track in tracks]


def window_attrs(
    images: Operand, window: tuple[int, ...], sliding: Sliding
) -> dict[str, Attribute]:
    strides = spatial(sliding.strides, sliding)
    attrs: dict[str, Attribute] = {"kernel_shape": window, "strides": strides}
    is_dilated = max(dilations := spatial(sliding.dilations, sliding)) > 1
    if is_dilated:
        attrs["dilations"] = dilations
    if (pads := margins(images.shape, window, sliding)) is not None:
        return {**attrs, "pads": pads}
    # ONNX Runtime works the padding out itself, but not for a window with gaps in or after it.
    if is_dilated or any(taps < stride for taps, stride in zip(window, strides, strict=True)):
        raise UntranslatableError("has padding that depends on unknown sizes")
    return {**attrs, "auto_pad": "SAME_UPPER"}
