"""A maximum pool that pads for itself."""

from asyncgraph.backends.onnx.emitter import Emitter, Tensor
from asyncgraph.backends.onnx.patterns.matching import Matcher
from asyncgraph.backends.onnx.translations.pooling import pooled
from asyncgraph.graph.node import Port
from asyncgraph.ops.nn._windows import Sliding
from asyncgraph.ops.nn.data_formats import in_nhwc_order


def padded_max_pool(match: Matcher, emit: Emitter, port: Port) -> Tensor | None:
    """Zeros never win against what a ReLU gives, so long as each window has some of that."""
    attrs, (padded,) = match.nodes[port.node].attrs, match.inputs(port, "MaxPool")
    pair = match.inputs(padded, "Pad")
    if not (pair and attrs["padding"] == "VALID" and match.inputs(pair[0], "Relu", "Relu6")):
        return None
    margins, layout = match.operands[pair[1]].value, attrs.get("data_format", "NHWC")
    if margins is None:
        return None
    widest = in_nhwc_order(tuple(margins.max(axis=1).tolist()), layout)
    if any(a >= b for a, b in zip(widest, in_nhwc_order(attrs["ksize"], layout), strict=True)):
        return None
    sliding = Sliding(attrs["strides"], "EXPLICIT", tuple(margins.ravel().tolist()), layout)
    return pooled(emit, "MaxPool", match.operands[pair[0]], attrs["ksize"], sliding)
