"""Write a loop of Switch and Merge nodes as a Python loop.

    def piece_0(slots, context):
        x_0, slots[0] = slots[0], None
        merge_2 = x_0
        watch_9 = loop_8(context)
        while True:
            for _ in watch_9.turns:
                less_4 = merge_2 < limit_3
                if not less_4: break
                add_6 = merge_2 + step_5
                merge_2 = add_6
            else:
                yield watch_9.check(merge_2)
                continue
            break
        watch_9.end()
        slots[1] = merge_2

The inner `for` counts turns at no cost of its own. Between its rounds the loop yields, so that it
can be paused or stopped, and its watch looks for a repeated state. Switch, Identity and the like
take no statement: their outputs are other names for their inputs.
"""

import contextlib
import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from asyncgraph import costs
from asyncgraph.analysis.control_structure import Condition, Item, Loop, Structure
from asyncgraph.analysis.endless_loops import repeating_state
from asyncgraph.analysis.frames import frames_of
from asyncgraph.analysis.guards import Guard
from asyncgraph.analysis.static import NodeFacts, analyze
from asyncgraph.backends.python.buffers import overwritten, update_in_place
from asyncgraph.backends.python.source import (
    GeneratedCode,
    Piece,
    Symbols,
    inline_form,
    is_negligible,
    segments,
    tensors_to_track,
)
from asyncgraph.graph.backend import CALL_REGION_OP, Region
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import Role
from asyncgraph.ops._rules import passed_on
from asyncgraph.runtime.executor.loop_watch import LoopWatch


def generate_loop(region: Region, is_measuring: bool) -> GeneratedCode:
    return _LoopWriter(region, is_measuring).write()


class _LoopWriter:
    def __init__(self, region: Region, is_measuring: bool) -> None:
        self._region = region
        self._facts = analyze(region.graph)
        self._symbols = Symbols(is_measuring)
        self._names = self._symbols.names
        self._piece = Piece("piece_0")
        self._computed: set[str] = set()  # the nodes that take a statement
        self._in_place: dict[NodeFacts, Port] = {}  # those that write into a loop's variable
        self._readers: defaultdict[str, list[NodeFacts]] = defaultdict(list)  # by variable
        for name, facts in self._facts.items():
            if _passes_input_on(facts):
                for port in facts.output_ports:
                    self._names[port] = self._names[facts.node.inputs[0]]
            elif self._symbols.declare(facts) and name not in region.inputs:
                self._computed.add(name)
        for facts in self._facts.values():
            for port in facts.node.inputs:
                self._readers[self._names[port]].append(facts)
        self._results = {self._names[port] for port in region.outputs}

    def write(self) -> GeneratedCode:
        inputs, outputs = self._region.inputs, self._region.outputs
        for slot, name in enumerate(inputs):
            self._piece.write(f"{self._names[Port(name)]}, slots[{slot}] = slots[{slot}], None")
        root = frames_of(self._facts)
        self._write_items(Structure(root, self._facts).items_of(root))
        if not root.children:
            self._piece.write("yield")  # A cond alone may have none, and it must be a generator.
        slots = list(range(len(inputs), len(inputs) + len(outputs)))
        for slot, port in zip(slots, outputs, strict=True):
            self._piece.write(f"slots[{slot}] = {self._names[port]}")
        slot_count = len(inputs) + len(outputs)
        return GeneratedCode([self._piece], self._symbols.namespace, slot_count, slots)

    def _write_items(self, items: Sequence[Item], given: Condition = ()) -> None:
        for condition, group in itertools.groupby(items, lambda item: item.condition):
            with self._only_if(tuple(test for test in condition if test not in given)):
                block: list[NodeFacts] = []
                for item in group:
                    if isinstance(item.work, Node) and not item.choice:
                        block.append(self._facts[item.work.name])
                        continue
                    self._write_block(block)
                    block = []
                    if isinstance(item.work, Loop):
                        self._write_loop(item.work)
                    else:
                        self._write_merge(item.work, item.choice)
                self._write_block(block)

    def _write_loop(self, loop: Loop) -> None:
        write, names = self._piece.write, self._names
        changing = self._updated_in_place(loop)
        for merge, enter, _ in loop.variables:
            copy = ".copy()" if merge.name in changing else ""
            write(f"{names[Port(merge.name)]} = {names[enter]}{copy}")
        watched = repeating_state(loop.frame, self._region.graph)
        start_watch = functools.partial(
            LoopWatch,
            loop.frame,
            watched is not None,
            self._stride(loop),
            is_in_place=not changing.isdisjoint(watched or ()),
        )
        watch = self._symbols.identifier("watch")
        write(f"{watch} = {self._symbols.add_global('loop', start_watch)}(context)")
        with self._block("while True:"):
            with self._block(f"for _ in {watch}.turns:"):
                self._write_items(loop.header)
                write(f"if not {names[loop.predicate]}: break")
                self._write_items(loop.body, given=((loop.predicate, True),))
                updates = {
                    names[Port(each.merge.name)]: names[each.next] for each in loop.variables
                }
                self._write_updates({old: new for old, new in updates.items() if old != new})
            with self._block("else:"):
                state = ", ".join(names[Port(name)] for name in watched or ())
                write(f"yield {watch}.check({state})")
                write("continue")
            write("break")
        write(f"{watch}.end()")

    def _updated_in_place(self, loop: Loop) -> set[str]:
        """Choose the variables whose parts are written in place, such as a decoder's cache."""
        works = [item.work for item in (*loop.header, *loop.body)]
        turn = [self._facts[work.name] for work in works if isinstance(work, Node)]
        chosen = set()
        for variable in loop.variables if any(f.bound.op.takes_out for f in turn) else ():
            is_array = self._facts[variable.merge.name].outputs[0].shape
            if is_array and (update := update_in_place(variable, turn)):
                self._in_place[update] = update.node.inputs[0]
                chosen.add(variable.merge.name)
        return chosen

    def _write_updates(self, updates: dict[str, str]) -> None:
        if updates.keys().isdisjoint(updates.values()):
            for old, new in updates.items():
                self._piece.write(f"{old} = {new}")
        else:  # One variable takes another's value, so they must all change at once.
            self._piece.write(f"{', '.join(updates)} = {', '.join(updates.values())}")

    def _write_merge(self, merge: Node, first_is_live: Condition) -> None:
        value, index = self._names[Port(merge.name, 0)], self._names[Port(merge.name, 1)]
        headings = (f"if {self._test(first_is_live)}:", "else:")
        for position, (heading, port) in enumerate(zip(headings, merge.inputs, strict=True)):
            with self._block(heading):
                self._piece.write(f"{value} = {self._names[port]}")
                if index in self._readers:
                    number = self._symbols.add_global("index", np.int32(position))
                    self._piece.write(f"{index} = {number}")

    def _write_block(self, block: Sequence[NodeFacts]) -> None:
        """Nodes that are live together, one after another."""
        block = [f for f in block if f.node.name in self._computed or _passes_input_on(f)]
        unused, outs = self._last_uses(block), overwritten(block, self._read_outside(block))
        outs |= self._in_place
        for reading, nodes in itertools.groupby(block, lambda facts: bool(facts.variable_reads)):
            if reading:
                for facts in nodes:
                    self._write_reading(facts)
                continue
            for segment in segments(list(nodes)):
                read_outside = self._read_outside(segment)
                guard = Guard(segment, read_outside, outs)
                tracked = tensors_to_track(segment, read_outside)
                if self._must_announce(segment):
                    self._piece.write(f"yield {self._symbols.cost_of(guard)}")
                for facts in segment:
                    if facts.node.name in self._computed:
                        self._piece.write(self._symbols.statement(facts, outs.get(facts)), facts)
                        self._symbols.write_tracking(self._piece, tracked[facts])
                    if facts in unused:
                        self._piece.write(f"del {', '.join(unused[facts])}")
                    if facts is not segment[-1] and not is_negligible(facts):
                        self._piece.write("yield")

    def _write_reading(self, facts: NodeFacts) -> None:
        """Read each variable once, so that the guard and the kernel see the same value."""
        ports = [facts.node.inputs[position] for position in facts.variable_reads]
        variables = {port: self._names[port] for port in ports}
        for port, variable in variables.items():
            self._names[port] = self._symbols.identifier(port.node)
            self._piece.write(f"{self._names[port]} = {variable}.read()")
        self._piece.write(f"yield {self._symbols.cost_of(Guard([facts]))}")
        self._piece.write(self._symbols.statement(facts), facts)
        self._symbols.write_tracking(self._piece, facts.output_ports)
        self._names.update(variables)

    def _must_announce(self, segment: Sequence[NodeFacts]) -> bool:
        known = [facts.cost for facts in segment if not _takes_any_shape(facts)]
        return None in known or sum(filter(None, known)) > costs.LEAST_ANNOUNCED

    def _read_outside(self, block: Sequence[NodeFacts]) -> set[Port]:
        """The outputs of its nodes that, under any name, are also read elsewhere."""
        inside = set(block)
        ports = (port for facts in block for port in facts.output_ports)
        return {
            port
            for port in ports
            if self._names[port] in self._results
            or not inside.issuperset(self._readers.get(self._names[port], ()))
        }

    def _last_uses(self, block: Sequence[NodeFacts]) -> dict[NodeFacts, list[str]]:
        """The arrays that never leave the block, by the node that reads them last."""
        position = {facts: index for index, facts in enumerate(block)}
        unused = defaultdict(list)
        for facts in block:
            if facts.node.name not in self._computed:
                continue
            for port in filter(self._symbols.is_worth_deleting, facts.output_ports):
                name = self._names[port]
                users = [facts, *self._readers[name]]
                stays_here = all(
                    each in position and not each.bound.op.is_barrier for each in users
                )
                if stays_here and name not in self._results:
                    unused[max(users, key=position.__getitem__)].append(name)
        return unused

    def _stride(self, loop: Loop) -> int:
        """How many turns make a round."""
        cost = costs.LOOP_STATEMENT
        for item in (*loop.header, *loop.body):
            # An inner loop, a call, or a node whose shapes are not known, may take any time.
            if isinstance(item.work, Loop) or item.work.op == CALL_REGION_OP:
                return 1
            facts = self._facts[item.work.name]
            if facts.node.name in self._computed and facts.bound.op.cost:
                if facts.cost is None:
                    return 1
                cost += facts.cost
            cost += costs.LOOP_STATEMENT * (facts.node.name in self._computed)
        return max(1, int(costs.LOOP_ROUND / cost))

    def _test(self, condition: Condition) -> str:
        return " and ".join(f"{'' if value else 'not '}{self._names[p]}" for p, value in condition)

    @contextlib.contextmanager
    def _only_if(self, condition: Condition) -> Iterator[None]:
        if not condition:
            yield
            return
        length = len(self._piece.lines)
        with self._block(f"if {self._test(condition)}:"):
            yield
        if len(self._piece.lines) == length + 1:
            self._piece.lines.pop()  # Nothing there took a statement.

    @contextlib.contextmanager
    def _block(self, heading: str) -> Iterator[None]:
        self._piece.write(heading)
        self._piece.depth += 1
        yield
        self._piece.depth -= 1


def _passes_input_on(facts: NodeFacts) -> bool:
    """Whether every output is the first input itself."""
    op = facts.bound.op
    passes_on = (op.is_barrier and op.role is not Role.MERGE) or inline_form(facts) == "{input}"
    return passes_on and not facts.variable_reads


def _takes_any_shape(facts: NodeFacts) -> bool:
    if facts.bound.op.role in (Role.SWITCH, Role.LOOP_COND):
        return facts.inputs[-1].shape == ()  # Only the predicate can be wrong.
    return facts.bound.op.shape is passed_on
