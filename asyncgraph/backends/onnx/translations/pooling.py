"""The maximum or the mean of each window of an image."""

from asyncgraph.backends.onnx.emitter import Emitter, Operand, Tensor
from asyncgraph.backends.onnx.table import FLOAT32, UntranslatableError, translates
from asyncgraph.backends.onnx.translations.windows import spatial, window_attrs
from asyncgraph.graph.node import Node
from asyncgraph.ops.nn._windows import Padding, Sliding
from asyncgraph.ops.nn.data_formats import in_nhwc_order


def pooled(
    emit: Emitter, op: str, images: Operand, ksize: tuple[int, ...], sliding: Sliding
) -> Tensor:
    if any(in_nhwc_order(each, sliding.layout)[-1] > 1 for each in (ksize, sliding.strides)):
        raise UntranslatableError("pools across channels")
    attrs = window_attrs(images, spatial(ksize, sliding), sliding)
    planes = emit.channels_first(images, sliding.layout)
    if op == "MaxPool":  # TensorFlow's passes over NaN and -inf.
        emit.require_finite_images(planes)
    return emit.in_layout(emit(op, planes, **attrs), sliding.layout)


@translates("MaxPool", dtypes=FLOAT32)
def _max_pool(
    images: Operand,
    *,
    emit: Emitter,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: Padding,
    explicit_paddings: tuple[int, ...],
    data_format: str,
) -> Tensor:
    sliding = Sliding(strides, padding, explicit_paddings, data_format)
    return pooled(emit, "MaxPool", images, ksize, sliding)


@translates("MaxPoolV2", dtypes=FLOAT32)
def _max_pool_v2(
    images: Operand,
    ksize: Operand,
    strides: Operand,
    *,
    emit: Emitter,
    padding: Padding,
    data_format: str,
) -> Tensor:
    sliding = Sliding(tuple(strides.known("strides")), padding, (), data_format)
    return pooled(emit, "MaxPool", images, tuple(ksize.known("window sizes")), sliding)


@translates("MaxPool3D", "AvgPool", "AvgPool3D", dtypes=FLOAT32)
def _pool(
    images: Operand,
    *,
    emit: Emitter,
    node: Node,
    ksize: tuple[int, ...],
    strides: tuple[int, ...],
    padding: Padding,
    data_format: str,
) -> Tensor:
    op = "MaxPool" if node.op == "MaxPool3D" else "AveragePool"
    return pooled(emit, op, images, ksize, Sliding(strides, padding, (), data_format))
