"""Merge the bias of a widening layer into its product.

NumPy cannot have BLAS add to a result, so a bias costs a pass over it. But with a channel of ones
added to the input, the bias is one more row of the weights. That copies the input instead, which
pays where it is much the smaller of the two.
"""

from collections.abc import Set
from dataclasses import replace

import numpy as np

from asyncgraph.analysis.static import NodeFacts, analyze
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import is_free_constant
from asyncgraph.graph.node import Node, Port
from asyncgraph.passes.rewriting import Names, constant_node, count_uses, prune
from asyncgraph.passes.simplification.derived_weights import derived

_MIN_WIDENING = 4
_MIN_OUTPUTS = 1 << 15  # for each image


def merge_biases(graph: Graph, *, keep: Set[str]) -> Graph:
    """For convolutions with a window of one cell. Other backends have better ways of their own."""
    if not any(node.op == "Conv2D" for node in graph.nodes.values()):
        return graph
    facts, names, uses = analyze(graph), Names(graph.nodes), count_uses(graph, keep)
    changed: dict[str, Node] = {}
    for known in facts.values():
        if known.node.op != "BiasAdd" or uses[known.node.inputs[0].node] > 1:
            continue
        layer = facts[known.node.inputs[0].node]
        constants = (graph.nodes[each.node.inputs[1].node] for each in (layer, known))
        if _is_worth_merging(layer, known) and all(map(is_free_constant, constants)):
            changed |= {node.name: node for node in _merged(layer, known, names)}
    if not changed:
        return graph
    return prune(graph.with_nodes({**graph.nodes, **changed}.values()), keep=keep)


def _is_worth_merging(layer: NodeFacts, biasing: NodeFacts) -> bool:
    if layer.node.op != "Conv2D" or biasing.outputs[0].shape is None:
        return False
    attrs, images, weights = layer.bound.attrs, layer.inputs[0].shape, layer.inputs[1].shape
    if {attrs["data_format"], biasing.bound.attrs["data_format"]} != {"NHWC"}:
        return False
    if attrs["padding"] == "EXPLICIT" or max(attrs["strides"]) > 1 or not (images and weights):
        return False
    _, height, width, outputs = (size or 0 for size in biasing.outputs[0].shape)
    return (
        weights == (1, 1, images[-1], outputs)
        and outputs >= _MIN_WIDENING * (images[-1] or outputs)
        and height * width * outputs >= _MIN_OUTPUTS
    )


def _merged(layer: NodeFacts, biasing: NodeFacts, names: Names) -> list[Node]:
    conv, weights, bias = layer.node, layer.inputs[1].value, biasing.inputs[1].value
    assert weights is not None
    assert bias is not None
    values = {
        "margins": np.array([(0, 0), (0, 0), (0, 0), (0, 1)], np.int32),
        "one": np.ones((), weights.dtype),
        "weights": derived(weights, _with_row, bias),
    }
    margins, one, stacked = (
        constant_node(names.claim(f"{conv.name}/{key}"), value, (), like=conv)
        for key, value in values.items()
    )
    inputs = (conv.inputs[0], Port(margins.name), Port(one.name))
    pad = Node(names.claim(f"{conv.name}/ones"), "PadV2", inputs, device=conv.device)
    return [
        *(margins, one, stacked, pad),
        replace(conv, inputs=(Port(pad.name), Port(stacked.name))),
        replace(biasing.node, op="Identity", inputs=biasing.node.inputs[:1], attrs={}),
    ]


def _with_row(weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return np.concatenate([weights, bias.reshape(1, 1, 1, -1)], axis=2)
