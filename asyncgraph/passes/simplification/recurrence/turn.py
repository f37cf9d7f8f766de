"""Evaluate one turn of a loop on symbols. Every node must be understood, or none is replaced."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from asyncgraph import dtypes
from asyncgraph.analysis.control_structure import Loop, LoopVariable
from asyncgraph.analysis.static import NodeFacts
from asyncgraph.graph.node import Node, Port
from asyncgraph.ops.state._tensor_list import declared_shape
from asyncgraph.passes.simplification.recurrence.arithmetic import Arithmetic
from asyncgraph.passes.simplification.recurrence.expressions import (
    Expression,
    Leaf,
    Masked,
    expect,
    require,
)
from asyncgraph.passes.simplification.recurrence.origins import Origins, SizeOf
from asyncgraph.shapes import Dims, merge_shapes

_PASSING = frozenset({"Identity", "NextIteration", "Exit"})


@dataclass(frozen=True)
class LoopInvariant:
    """A tensor that is the same on every turn, but no constant."""

    port: Port


@dataclass(frozen=True)
class Counter:
    """The number of turns before this one, plus `offset`."""

    offset: int


@dataclass(frozen=True)
class CounterBound:
    """Whether the number of turns so far is less than all of these."""

    bounds: frozenset[int | SizeOf]


@dataclass(frozen=True)
class Mask:
    """This step of a sequence of booleans, repeated over `width` columns."""

    sequence: Port
    width: int


@dataclass(frozen=True)
class OutputList:
    """A loop variable that is a tensor list, as the turn gets it."""

    merge: str


@dataclass(frozen=True)
class Written:
    """That list with `item` at this step's place or, if `is_overwritten`, at place 0."""

    target: OutputList
    item: Expression
    is_overwritten: bool


class Steps(NamedTuple):
    """A tensor that was cut into a list, of which each turn reads its own row."""

    cutter: NodeFacts
    shape: Dims  # as known or declared
    row: Leaf | Mask


class Turn:
    def __init__(self, loop: Loop, origins: Origins) -> None:
        self.values: dict[Port, object] = {}
        self.sequences: dict[Port, Steps] = {}  # by the tensor
        self.counts: dict[SizeOf, Port] = {}  # a tensor outside the loop for each bound
        self.arithmetic = Arithmetic()
        self._origins = origins
        self._body = {item.work.name for item in loop.body if isinstance(item.work, Node)}
        self._test = Port(loop.frame.loop_conds()[0].name)
        for enter in loop.frame.enters:
            require(not origins.facts[enter.name].variable_reads)
            value = origins.constant(enter.inputs[0])
            self.values[Port(enter.name)] = (
                LoopInvariant(enter.inputs[0]) if value is None else value
            )
        for variable in loop.variables:
            self.values[Port(variable.merge.name)] = self._symbol(variable)
        for node in loop.frame.nodes:
            if Port(node.name) not in self.values:
                known = origins.facts[node.name]
                results = self._apply(known, [self.values.get(port) for port in node.inputs])
                self.values.update(zip(known.output_ports, results, strict=True))
        self.bounds = expect(self.values[self._test], CounterBound).bounds

    def first_value(self, variable: LoopVariable) -> Port:
        return self._origins.facts[variable.enter.node].node.inputs[0]

    def is_invariant(self, variable: LoopVariable) -> bool:
        passed_on = self._origins.origin(variable.next, (*_PASSING, "Switch"))
        return passed_on == Port(variable.merge.name)

    def _symbol(self, variable: LoopVariable) -> object:
        """What a variable is taken to be. Its next value must then bear that out."""
        first, spec = self.values[variable.enter], self._origins.spec(variable.enter)
        if self.is_invariant(variable):
            return first
        if spec.dtype is dtypes.variant:
            return OutputList(variable.merge.name)
        if spec.dtype is dtypes.int32:
            require(_is_number(first, 0))
            return Counter(0)
        require(spec.dtype is dtypes.float32 and (spec.shape is None or len(spec.shape) == 2))
        return Leaf(spec.shape[1] if spec.shape else None, 1, self.first_value(variable))

    def _apply(self, known: NodeFacts, operands: Sequence[object]) -> Sequence[object]:
        node = known.node
        match node.op, *operands:
            case ("NoOp",):
                return []
            case ("Const",):
                return [expect(known.outputs[0].value, np.ndarray)]
            case op, value if op in _PASSING:
                return [value]
            case "Switch", value, _:
                require(self._origins.origin(node.inputs[1]) == self._test)
                return [value, value]
            case "Add" | "AddV2", Counter(offset), one if _is_number(one, 1):
                return [Counter(offset + 1)]
            case "Add" | "AddV2", one, Counter(offset) if _is_number(one, 1):
                return [Counter(offset + 1)]
            case ("Less", Counter(0), bound) | ("Greater", bound, Counter(0)):
                return [CounterBound(frozenset([self._count(bound)]))]
            case "LogicalAnd", CounterBound(first), CounterBound(second):
                return [CounterBound(first | second)]
            case "ToBool" | "LoopCond", CounterBound() as test:
                return [test]
            # The header runs once more than the body, when the index is past the end.
            case "TensorListGetItem", LoopInvariant(port), Counter(0), _ if node.name in self._body:
                return [self._read(port, known)]
            case "TensorListSetItem", OutputList() as target, index, Expression() as item:
                is_overwritten = _is_number(index, 0)
                require(is_overwritten or expect(index, Counter) == Counter(0))
                require(node.name in self._body)
                return [Written(target, item, is_overwritten)]
            case "Tile", Mask(sequence, 1), np.ndarray(shape=(2,)) as multiples:
                require(multiples[0] == 1 and multiples[1] > 0)
                return [Mask(sequence, int(multiples[1]))]
            case "SelectV2", Mask(sequence, width), Expression() as then, otherwise:
                require(width in (1, then.width))
                return [Masked(then.width, 1 + then.size, sequence, then, otherwise)]
        return self.arithmetic.apply(known, operands)

    def _count(self, bound: object) -> int | SizeOf:
        if isinstance(bound, np.ndarray):
            require(bound.shape == () and bound >= 0)
            return int(bound)
        port = expect(bound, LoopInvariant).port
        count = self._origins.count(port)
        if isinstance(count, SizeOf):
            self.counts[count] = port
        return count

    def _read(self, handle: Port, reader: NodeFacts) -> Leaf | Mask:
        cutter = self._origins.maker(handle, "TensorListFromTensor")
        tensor, (spec, declared) = cutter.node.inputs[0], cutter.inputs
        require(reader.outputs[0].dtype is spec.dtype and declared.value is not None)
        row_shape = merge_shapes((None, None), declared_shape(declared))
        shape = merge_shapes(spec.shape, (None, *(row_shape or ()))) or ()
        if tensor not in self.sequences:
            is_mask = spec.dtype is dtypes.bool_ and shape[2] == 1
            require(is_mask or spec.dtype is dtypes.float32)
            row = Mask(tensor, 1) if is_mask else Leaf(shape[2], 1, tensor)
            self.sequences[tensor] = Steps(cutter, shape, row)
        require(self.sequences[tensor].shape == shape)
        return self.sequences[tensor].row


def _is_number(value: object, number: int) -> bool:
    return isinstance(value, np.ndarray) and value.shape == () and bool(value == number)
