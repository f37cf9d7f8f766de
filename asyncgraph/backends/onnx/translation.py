"""Translate a node, or a whole region, by the table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from asyncgraph import dtypes
from asyncgraph.analysis.static import analyze_node
from asyncgraph.backends.onnx.emitter import Emitter, Operand, Tensor
from asyncgraph.backends.onnx.idioms import Idioms
from asyncgraph.backends.onnx.joining import CONCATS
from asyncgraph.backends.onnx.table import TRANSLATIONS, UntranslatableError
from asyncgraph.errors import GraphError
from asyncgraph.formats.onnx import TYPE_NUMBERS, OnnxModel
from asyncgraph.graph.backend import Region
from asyncgraph.graph.binding import BoundNode, bind
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.graph.traversal import topological_order
from asyncgraph.passes.properties import infer_properties


class Translated(NamedTuple):
    model: OnnxModel  # Its outputs are the region's, followed by the conditions of `require`.
    input_positions: list[int]  # among the region's inputs, those that the model reads
    requiring: list[Node]  # whose each condition is
    assumed_sizes: list[tuple[Port, int, int]]


def try_node(node: Node, inputs: Sequence[TensorSpec]) -> None:
    """Raise `UntranslatableError` if a region could not have this node."""
    if node.op not in TRANSLATIONS and node.op != "Const":
        raise UntranslatableError("has no translation")
    try:
        facts = analyze_node(node, list(inputs))
        outputs = facts.bound.infer(inputs)
    except GraphError:
        raise UntranslatableError("has invalid inputs or attributes") from None
    emit = Emitter()
    operands = [_operand(emit, *pair) for pair in zip(node.inputs, inputs, strict=True)]
    results = [_operand(emit, Port(node.name, i), spec) for i, spec in enumerate(outputs)]
    if node.op != "Const":
        _translate_node(emit, facts.bound, operands, results)


def translate(region: Region) -> Translated:
    """The sizes that the model has built in are true of every run that the shape rules accept."""
    properties, emit = infer_properties(region.graph), Emitter()
    nodes = topological_order(region.graph.nodes)
    operands: dict[Port, Operand] = {}
    idioms = Idioms(nodes, region.outputs, operands, emit)

    def add(node: Node) -> list[Operand]:
        specs = enumerate(properties.outputs(node))
        outputs = [_operand(emit, Port(node.name, index), spec) for index, spec in specs]
        operands.update((each.port, each) for each in outputs)
        if node.op == "Placeholder":
            emit.model.inputs[outputs[0].name] = TensorSpec(outputs[0].dtype, outputs[0].shape)
            return outputs
        if all(each.value is not None for each in outputs):
            return outputs
        bound, inputs = bind(node, properties.inputs(node)), [operands[p] for p in node.inputs]
        results = idioms.translate(bound) or _translate_node(emit, bound, inputs, outputs)
        pairs = zip(outputs, results, strict=True)
        return [replace(each, name=emit.name_of(result)) for each, result in pairs]

    requiring: list[Node] = []
    for node in nodes:
        try:
            operands.update((each.port, each) for each in add(node))
        except UntranslatableError as error:
            raise UntranslatableError(f"{node.label} {error}") from None
        requiring += [node] * (len(emit.conditions) - len(requiring))

    # Each output gets a buffer of its own, even if it is also an input, a constant or an output.
    for port in region.outputs:
        emit.model.outputs[emit("Identity", operands[port])] = TensorSpec(operands[port].dtype)
    for condition in emit.conditions:
        emit.model.outputs[emit("Identity", condition)] = TensorSpec(dtypes.bool_)
    model = _without_unused(emit.model)
    given = {operands[Port(name)].name: position for position, name in enumerate(region.inputs)}
    positions = [given[name] for name in model.inputs]
    return Translated(model, positions, requiring, emit.assumed_sizes)


def _operand(emit: Emitter, port: Port, spec: TensorSpec) -> Operand:
    if spec.dtype is None or spec.dtype not in TYPE_NUMBERS:
        raise UntranslatableError(f"has a tensor of dtype {spec.dtype or 'unknown'}")
    if spec.shape is None:
        raise UntranslatableError("has a tensor of unknown rank")
    value = None if spec.value is None else np.asarray(spec.value)
    name = emit.new_name() if value is None else emit.name_of(value)
    return Operand(name, port, spec.dtype, spec.shape, value)


def _translate_node(
    emit: Emitter, bound: BoundNode, inputs: list[Operand], outputs: list[Operand]
) -> list[Tensor]:
    if bound.node.op not in TRANSLATIONS:
        raise UntranslatableError("has no translation")
    rule, allowed = TRANSLATIONS[bound.node.op]
    data = [each for each, arg in zip(inputs, bound.input_args, strict=True) if not arg.is_host]
    for each in (*data, *outputs):
        if each.dtype not in allowed:
            raise UntranslatableError(f"has a tensor of dtype {each.dtype}")
        if 0 in each.shape and (each.value is None or bound.node.op not in CONCATS):
            raise UntranslatableError("has an empty tensor")
    results = bound.apply(rule, inputs, emit=emit, outputs=outputs)
    return results if isinstance(results, list) else [results]


def _without_unused(model: OnnxModel) -> OnnxModel:
    """Such as the parts of an idiom that was translated as a whole."""
    needed, nodes = set(model.outputs), []
    for node in reversed(model.nodes):
        if not needed.isdisjoint(node.outputs):
            needed.update(node.inputs)
            nodes.append(node)
    return OnnxModel(
        {name: spec for name, spec in model.inputs.items() if name in needed},
        {name: array for name, array in model.constants.items() if name in needed},
        nodes[::-1],
        model.outputs,
    )
