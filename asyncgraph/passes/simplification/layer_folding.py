"""Fold into a layer with constant weights what comes before and after it.

Padding becomes the convolution's own. Any run of per-channel scales and shifts, as batch
normalisation is, becomes new weights and one bias.
"""

import functools
import weakref
from collections import Counter
from collections.abc import Hashable, Set
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from asyncgraph import dtypes
from asyncgraph.analysis.static import NodeFacts, analyze
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import has_trait
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import Trait
from asyncgraph.passes.rewriting import Names, constant_node, prune

_PADDABLE = frozenset({"Conv2D", "DepthwiseConv2dNative"})
_LAYERS = _PADDABLE | {"Conv3D", "MatMul", "BatchMatMulV2"}
_BATCH_NORMS = frozenset({"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"})
_AFFINE = _BATCH_NORMS | {"BiasAdd", "Add", "AddV2", "Sub", "Mul", "RealDiv"}
_products: weakref.WeakValueDictionary[Hashable, np.ndarray] = weakref.WeakValueDictionary()


class _Affine(NamedTuple):
    """`x * scale + shift`, with one of each per channel, in float64."""

    scale: np.ndarray
    shift: np.ndarray


class _Chain(NamedTuple):
    """A layer, and nodes after it of which each is the only reader of the one before."""

    layer: NodeFacts
    plain: Port  # the last tensor that has the layer's values, reshaped or not
    steps: tuple[Node, ...]  # those after it
    affine: _Affine


def fold_into_layers(graph: Graph, *, keep: Set[str]) -> Graph:
    """Floats may round differently. Nodes named in `keep` give the same values as before."""
    if not any(node.op in _LAYERS for node in graph.nodes.values()):
        return graph
    changed = _LayerFolder(graph, keep).fold()
    return prune(graph.with_nodes({**graph.nodes, **changed}.values()), keep=keep)


class _LayerFolder:
    def __init__(self, graph: Graph, keep: Set[str]) -> None:
        self._facts = analyze(graph)
        self._names = Names(graph.nodes)
        self._uses = Counter(name for node in graph.nodes.values() for name in node.dependencies())
        self._uses.update(keep)
        self._changed: dict[str, Node] = {}

    def fold(self) -> dict[str, Node]:
        """The nodes that are new or different."""
        chains: dict[Port, _Chain] = {}  # by their last tensors
        for name, known in self._facts.items():
            if known.node.op in _PADDABLE:
                self._take_padding(known)
            if chain := self._begun(known) or self._extended(known, chains):
                chains[Port(name)] = chain
        for chain in chains.values():
            if len(chain.steps) > 1 or (chain.affine.scale != 1).any():
                self._collapse(chain)
        return self._changed

    def _take_padding(self, known: NodeFacts) -> None:
        conv, pad = known.node, self._facts[known.node.inputs[0].node]
        if not _pads_with_zeros(pad) or known.bound.attrs["padding"] != "VALID":
            return
        margins, images = pad.inputs[1].value, pad.inputs[0]
        if margins is None or margins.shape != (4, 2) or len(images.shape or ()) != 4:
            return
        if pad.variable_reads or self._uses[pad.node.name] > 1:
            return
        if margins.min() >= 0 and not margins[[0, _channel_axis(known)]].any():
            explicit = {"padding": "EXPLICIT", "explicit_paddings": tuple(margins.ravel().tolist())}
            self._changed[conv.name] = replace(
                conv,
                inputs=(pad.node.inputs[0], conv.inputs[1]),
                control_inputs=(*conv.control_inputs, *self._awaited_by(pad.node)),
                attrs={**conv.attrs, **explicit},
            )

    def _begun(self, known: NodeFacts) -> _Chain | None:
        if known.node.op not in _LAYERS or known.inputs[1].value is None:
            return None
        output = known.outputs[0]
        if output.dtype not in (dtypes.float32, dtypes.float64) or not output.shape:
            return None
        channels = output.shape[_channel_axis(known)]
        if not channels:
            return None
        affine = _Affine(np.ones(channels), np.zeros(channels))
        return _Chain(known, Port(known.node.name), (), affine)

    def _extended(self, known: NodeFacts, chains: dict[Port, _Chain]) -> _Chain | None:
        """If the node goes on with one of `chains`, that is taken out and given back longer."""
        node = known.node
        for position, port in enumerate(node.inputs):
            chain = chains.get(port)
            if chain is None or self._uses[port.node] > 1:
                continue
            axis, channels = _channel_axis(chain.layer), len(chain.affine.scale)
            if has_trait(node, Trait.RESHAPE) and not chain.steps:
                if axis == -1 and (known.outputs[0].shape or ())[-1:] == (channels,):
                    return chains.pop(port)._replace(plain=Port(node.name))
            elif node.op in _AFFINE and (step := self._as_affine(known, position, axis, channels)):
                scale, shift = chains.pop(port).affine
                with np.errstate(all="ignore"):
                    affine = _Affine(scale * step.scale, shift * step.scale + step.shift)
                return chain._replace(steps=(*chain.steps, node), affine=affine)
        return None

    def _as_affine(
        self, known: NodeFacts, position: int, axis: int, channels: int
    ) -> _Affine | None:
        """What the node does to its input at `position`, if all its others are constants."""
        op, shape = known.node.op, known.inputs[position].shape
        others = [spec.value for index, spec in enumerate(known.inputs) if index != position]
        values = [value for value in others if value is not None]
        if len(values) < len(others) or shape is None or known.outputs[0].shape is None:
            return None
        ones, zeros = np.ones(channels), np.zeros(channels)
        if op == "BiasAdd" or op in _BATCH_NORMS:
            if position or _channel_axis(known) % len(shape) != axis % len(shape):
                return None
            if op == "BiasAdd":
                return _Affine(ones, values[0].astype(np.float64))
            if known.bound.attrs["is_training"] or known.node.name in self._read_beyond_first:
                return None
            scale, offset, mean, variance = (each.astype(np.float64) for each in values)
            with np.errstate(all="ignore"):
                scale = scale / np.sqrt(variance + known.bound.attrs["epsilon"])
                return _Affine(scale, offset - mean * scale)
        vector = _per_channel(values[0], len(shape), axis, channels)
        if vector is None:
            return None
        if op in ("Add", "AddV2"):
            return _Affine(ones, vector)
        if op == "Sub":
            return _Affine(-ones, vector) if position else _Affine(ones, -vector)
        if op == "RealDiv" and not position and vector.all():
            return _Affine(1 / vector, zeros)
        return _Affine(vector, zeros) if op == "Mul" else None

    @functools.cached_property
    def _read_beyond_first(self) -> set[str]:
        """The nodes of which an output other than the first is read."""
        ports = (port for known in self._facts.values() for port in known.node.inputs)
        return {port.node for port in ports if port.output}

    def _collapse(self, chain: _Chain) -> None:
        layer = self._changed.get(chain.layer.node.name, chain.layer.node)
        weights, last = chain.layer.inputs[1].value, chain.steps[-1]
        assert weights is not None
        with np.errstate(all="ignore"):
            bias = chain.affine.shift.astype(weights.dtype)
            scaled = _scaled(weights, _aligned(chain.affine.scale, chain.layer))
        if scaled is None or not np.isfinite(bias).all():
            return
        if scaled is not weights:
            port = self._add_constant(f"{layer.name}/weights", scaled, layer, layer.inputs[1].node)
            self._changed[layer.name] = replace(layer, inputs=(layer.inputs[0], port))
        after = dict.fromkeys(name for step in chain.steps for name in self._awaited_by(step))
        port = self._add_constant(f"{last.name}/bias", bias, last, layer.inputs[1].node)
        is_last = _channel_axis(chain.layer) == -1
        self._changed[last.name] = replace(
            last,
            op="AddV2" if len(self._facts[last.name].outputs[0].shape or ()) < 2 else "BiasAdd",
            inputs=(chain.plain, port),
            control_inputs=tuple(after),
            attrs={} if is_last else {"data_format": "NCHW"},
        )

    def _awaited_by(self, node: Node) -> list[str]:
        """What the node that takes its place must wait for, if it reads none of its constants."""
        constants = (
            port.node
            for port, spec in zip(node.inputs, self._facts[node.name].inputs, strict=True)
            if spec.value is not None
        )
        return [*node.control_inputs, *filter(self._is_bound, constants)]

    def _is_bound(self, constant: str) -> bool:
        return any(self._facts[constant].node.dependencies())

    def _add_constant(self, name: str, value: np.ndarray, reader: Node, sibling: str) -> Port:
        """One that is in the same loop and branch as `sibling`."""
        after = [sibling] if self._is_bound(sibling) else []
        node = constant_node(self._names.claim(name), value, after, like=reader)
        self._changed[node.name] = node
        return Port(node.name)


def _pads_with_zeros(known: NodeFacts) -> bool:
    filler = known.inputs[-1].value if known.node.op == "PadV2" else None
    return known.node.op == "Pad" or (filler is not None and not (filler.ndim or filler))


def _channel_axis(known: NodeFacts) -> int:
    return 1 if known.bound.attrs.get("data_format", "").startswith("NC") else -1


def _per_channel(value: np.ndarray, rank: int, axis: int, channels: int) -> np.ndarray | None:
    """The entry for each channel, if broadcasting `value` does nothing else."""
    if value.ndim > rank:
        return None
    sizes = (1,) * (rank - value.ndim) + value.shape
    if value.size != sizes[axis] or value.size not in (1, channels):
        return None
    return np.broadcast_to(value.reshape(-1), channels).astype(np.float64)


def _aligned(scale: np.ndarray, layer: NodeFacts) -> np.ndarray:
    """Shaped to broadcast over the layer's weights."""
    attrs = layer.bound.attrs
    if layer.node.op == "DepthwiseConv2dNative":
        return scale.reshape(-1, (layer.inputs[1].shape or (1,))[-1] or 1)
    return scale[:, None] if attrs.get("transpose_b") or attrs.get("adj_y") else scale


def _scaled(weights: np.ndarray, scale: np.ndarray) -> np.ndarray | None:
    """`None` if that would overflow or underflow, or take far more memory than the weights do."""
    if (scale == 1).all():
        return weights
    if not all(weights.strides):
        return None
    scaled = _shared_product(weights, scale.astype(weights.dtype))
    # A weight that was tiny beside the others may vanish, but not the largest, nor a scale.
    least = np.finfo(weights.dtype).tiny / np.finfo(weights.dtype).eps
    peaks = abs(scale) * max(weights.max(initial=0), -weights.min(initial=0))
    is_lost = any(((each > 0) & (each < least)).any() for each in (peaks, abs(scale)))
    return scaled if np.isfinite(scaled).all() and not is_lost else None


def _shared_product(weights: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """All plans share one read-only copy. The weights must be the very same array each time."""
    key = (id(weights), scale.dtype, scale.shape, scale.tobytes())
    if (product := _products.get(key)) is None:
        product = weights * scale
        product.setflags(write=False)
        _products[key] = product
        # Their id must not pass to another array while the product can be found by it.
        weakref.finalize(product, lambda _: None, weights)
    return product
