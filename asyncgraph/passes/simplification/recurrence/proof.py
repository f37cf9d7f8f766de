"""Prove that a loop is a recurrent layer, or a stack of them, by accounting for each variable."""

import contextlib
from dataclasses import dataclass, field, replace

import numpy as np

from asyncgraph import dtypes
from asyncgraph.analysis.control_structure import Loop, LoopVariable
from asyncgraph.errors import GraphError
from asyncgraph.graph.node import Node, Port
from asyncgraph.ops.nn.recurrent_layers import RecurrentLayer
from asyncgraph.ops.state._tensor_list import UNSPECIFIED, declared_shape
from asyncgraph.passes.simplification.recurrence.arithmetic import Filled
from asyncgraph.passes.simplification.recurrence.cells import find_cell
from asyncgraph.passes.simplification.recurrence.expressions import (
    Expression,
    Leaf,
    Masked,
    NotRecurrentError,
    expect,
    is_same,
    require,
)
from asyncgraph.passes.simplification.recurrence.first_step import trial_step
from asyncgraph.passes.simplification.recurrence.origins import Origins, SizeOf
from asyncgraph.passes.simplification.recurrence.turn import (
    Counter,
    LoopInvariant,
    Mask,
    OutputList,
    Turn,
    Written,
)
from asyncgraph.shapes import is_known, merge_shapes

ZERO = np.zeros((), np.float32)


@dataclass
class Stage:
    """One cell of a loop. Each reads the outputs of the one before."""

    layer: RecurrentLayer
    states: tuple[Leaf, ...]
    output: Expression
    filler: Port | np.ndarray | None = None  # once its outputs are known to be written
    stackers: list[Node] = field(default_factory=list)


class ProvenLoop:
    """Making one raises `NotRecurrentError`, unless the stages can do all that the loop does."""

    def __init__(self, loop: Loop, origins: Origins) -> None:
        frame = loop.frame
        self.inner_names = [node.name for node in frame.nodes if node.op != "Exit"]
        require(not frame.children and origins.keep.isdisjoint(self.inner_names))
        devices = {node.device for node in frame.nodes} - {""}
        require(len(devices) <= 1)
        self.loop, self.device = loop, "".join(devices)
        self.needless: list[str] = []  # nodes outside that cannot fail unless a stage does
        self._origins = origins
        self.exits = self._find_exits()
        self.turn = turn = Turn(loop, origins)
        self._count = _least(turn.bounds)
        self.steps = self._count if isinstance(self._count, int) else turn.counts[self._count]

        masks = [each for each in turn.sequences.values() if isinstance(each.row, Mask)]
        inputs = [each for each in turn.sequences.values() if isinstance(each.row, Leaf)]
        require(len(inputs) == 1 and len(masks) <= 1)
        self.inputs, self.mask = inputs[0], masks[0] if masks else None
        self.needless += [each.cutter.node.name for each in (*inputs, *masks)]

        self._nexts: dict[Leaf, object] = {}
        lists = []
        for variable in loop.variables:
            now, after = turn.values[Port(variable.merge.name)], turn.values[variable.next]
            if isinstance(now, Leaf):
                self._nexts[now] = after
            elif isinstance(now, Counter):
                require(expect(after, Counter) == Counter(1))
            elif isinstance(now, OutputList):
                require(expect(after, Written).target == now)
                lists.append((variable, expect(after, Written)))
        self.stages = self._find_stages()
        for variable, written in lists:
            self._account_for_list(variable, written)
        self._account_for_other_outputs()

    def _find_exits(self) -> list[tuple[Node, LoopVariable]]:
        variables = {Port(each.merge.name): each for each in self.loop.variables}
        exits = [node for node in self.loop.frame.nodes if node.op == "Exit"]
        sources = [self._origins.origin(node.inputs[0], ("Identity", "Switch")) for node in exits]
        require(all(port in variables for port in sources))
        return [(node, variables[port]) for node, port in zip(exits, sources, strict=True)]

    def _users(self, variable: LoopVariable) -> list[Node]:
        names = [node.name for node, each in self.exits if each is variable]
        return [user for name in names for user in self._origins.users(name)]

    def _unmasked(self, value: object) -> tuple[Expression, object]:
        """What it is on a step that is taken, and on one that is masked."""
        if self.mask is None:
            return expect(value, Expression), None
        masked = expect(value, Masked)
        return masked.then, masked.otherwise

    def _find_stages(self) -> list[Stage]:
        pairs = {state: self._unmasked(after) for state, after in self._nexts.items()}
        updates = {s: new for s, (new, old) in pairs.items() if self.mask is None or old is s}
        unplaced = [found for state in updates if (found := find_cell(state, updates))]
        frame, stages = self.loop.frame, list[Stage]()
        feeds: list[object] = [self.inputs.row]
        while unplaced:
            following = [each for each in unplaced if each.input in feeds]
            require(len(following) == 1)
            cell, _, states = following[0]
            unplaced = [each for each in unplaced if each is not following[0]]
            joins_state = states[0] in self.turn.arithmetic.joined
            layer = RecurrentLayer(cell, str(frame), frame.enters[0].name, joins_state=joins_state)
            stages.append(Stage(layer, states, updates[states[0]]))
            feeds = [updates[states[0]], self._nexts[states[0]]]
        states = tuple(state for stage in stages for state in stage.states)
        require(stages and len(set(states)) == len(states))
        for stage in stages[:-1]:
            stage.layer = replace(stage.layer, gives_all=True)
        return stages

    def _account_for_list(self, variable: LoopVariable, written: Written) -> None:
        origins = self._origins
        new, otherwise = self._unmasked(written.item)
        stage = self._stage_giving(new)
        # The outputs that feed another stage are not filled in as a list's would be.
        require(stage is self.stages[-1] and stage.filler is None)
        maker = origins.maker(self.turn.first_value(variable), "TensorListReserve")
        length = origins.count(maker.node.inputs[1])
        require(length == (1 if written.is_overwritten else self._count))
        stage.stackers = self._users(variable)
        declarations = [maker.inputs[0]]
        for node in stage.stackers:
            require(node.op == "TensorListStack")
            require(origins.facts[node.name].bound.attrs["num_elements"] in (UNSPECIFIED, length))
            declarations.append(origins.facts[node.name].inputs[1])
        for node in (maker.node, *stage.stackers):
            require(origins.facts[node.name].bound.attrs["element_dtype"] is dtypes.float32)
        require(all(each.value is not None for each in declarations))
        shape = None
        for each in declarations:
            shape = merge_shapes(shape, declared_shape(each))
        self.needless.append(maker.node.name)

        stage.layer = replace(
            stage.layer,
            gives_all=not written.is_overwritten,
            holds_output=isinstance(otherwise, Leaf),
            element_shape=shape,
            # Without an element to show it, the shape of a list's elements must be declared.
            needs_a_step=bool(stage.stackers) and not is_known(shape),
        )
        stage.filler = ZERO if self.mask is None else self._filler(stage, otherwise)

    def _stage_giving(self, output: Expression) -> Stage:
        return expect(next((s for s in self.stages if is_same(s.output, output)), None), Stage)

    def _filler(self, stage: Stage, otherwise: object) -> Port | np.ndarray:
        """The output of a masked step, or of one with no output before it to hold."""
        match otherwise:
            case Filled(0, like):
                require(like is stage.states[0] or is_same(like, stage.output))
                return ZERO
            case np.ndarray() if otherwise.ndim <= 2:
                return otherwise
            case Leaf(source=port):
                new, old = self._unmasked(self._nexts.get(otherwise))
                require(is_same(new, stage.output) and old is otherwise)
            case _:
                port = expect(otherwise, LoopInvariant).port
        return ZERO if self._drops_trial_step(port, stage) else port

    def _account_for_other_outputs(self) -> None:
        """Keras carries the last output round the loop, but never reads it afterwards."""
        states = {state for stage in self.stages for state in stage.states}
        for variable in self.loop.variables:
            now = self.turn.values[Port(variable.merge.name)]
            if isinstance(now, Leaf) and now not in states:
                require(not self._users(variable))
                new, otherwise = self._unmasked(self._nexts[now])
                stage = self._stage_giving(new)
                self._drops_trial_step(now.source, stage)
                if isinstance(otherwise, LoopInvariant):
                    self._drops_trial_step(otherwise.port, stage)

    def _drops_trial_step(self, zeros: Port, stage: Stage) -> bool:
        """Whether these are zeros that need not be made. If so, see to it that they are not."""
        row = expect(self.inputs.row, Leaf)
        widths = {s.source: each.layer.cell.units for each in self.stages for s in each.states}
        with contextlib.suppress(NotRecurrentError, GraphError):
            first = replace(row, width=self.stages[0].layer.cell.depth)
            width, names = trial_step(zeros, self._origins, first, widths)
            require(width == stage.layer.cell.units)
            require(self._origins.size(row.source, 0) == self._count)
            stage.layer = replace(stage.layer, needs_a_step=True)  # as the trial does
            self.needless += names
            return True
        return False


def _least(bounds: frozenset[int | SizeOf]) -> int | SizeOf:
    if len(bounds) == 1:
        return next(iter(bounds))
    return min(expect(bound, int) for bound in bounds)
