"""Write a region as straight-line Python.

Each piece is a generator, so that the code can pause between kernels and move to a thread:

    def piece_0(slots, context):
        x_0, slots[0] = slots[0], None
        yield guard_4[(x_0.shape,)]
        dense_2 = x_0 @ weights_1
        del x_0
        yield
        relu_3 = relu_5(dense_2, out=dense_2)
        if context.memory: context.memory.track(relu_3)
        del dense_2
        slots[1] = relu_3

A `yield` with a value announces the cost of the *segment* up to the next such one: a run of nodes
whose shapes all follow from what is known at its start. A bare `yield` is a chance to stop.
The cost includes the segment's peak of memory, and `track` counts the arrays that outlive it.
"""

from collections.abc import Sequence

from asyncgraph.analysis.guards import Guard
from asyncgraph.analysis.static import NodeFacts, analyze
from asyncgraph.backends.python.buffers import overwritten
from asyncgraph.backends.python.source import (
    GeneratedCode,
    Piece,
    Symbols,
    is_negligible,
    segments,
    tensors_to_track,
)
from asyncgraph.graph.backend import Region
from asyncgraph.graph.node import Port

# `compile` holds the interpreter's lock throughout, so it gets a few hundred statements at a time.
NODES_PER_PIECE = 200


def generate(region: Region, is_measuring: bool) -> GeneratedCode:
    return _Writer(region, is_measuring).write()


class _Writer:
    def __init__(self, region: Region, is_measuring: bool) -> None:
        self._region = region
        self._symbols = Symbols(is_measuring)
        self._names = self._symbols.names
        self._slots = {Port(name): slot for slot, name in enumerate(region.inputs)}
        self._nodes: list[NodeFacts] = []
        for name, facts in analyze(region.graph).items():
            if self._symbols.declare(facts) and Port(name) not in self._slots:
                self._nodes.append(facts)
        # The last node to read each tensor. The region's outputs are read after all nodes.
        self._last_reader: dict[Port, NodeFacts | None] = {
            port: facts for facts in self._nodes for port in facts.node.inputs
        }
        self._last_reader.update(dict.fromkeys(region.outputs))
        self._outs = overwritten(self._nodes, set(region.outputs))

    def write(self) -> GeneratedCode:
        starts = range(0, len(self._nodes) or 1, NODES_PER_PIECE)
        pieces = [
            self._write_piece(f"piece_{index}", self._nodes[start : start + NODES_PER_PIECE])
            for index, start in enumerate(starts)
        ]
        for port in self._region.outputs:
            if self._symbols.is_constant(port):
                pieces[-1].write(f"slots[{self._slot(port)}] = {self._names[port]}")
        output_slots = [self._slots[port] for port in self._region.outputs]
        return GeneratedCode(pieces, self._symbols.namespace, len(self._slots), output_slots)

    def _write_piece(self, name: str, nodes: Sequence[NodeFacts]) -> Piece:
        piece = Piece(name)
        inside = set(nodes)
        local = {port for facts in nodes for port in facts.output_ports}
        for port in dict.fromkeys(port for facts in nodes for port in facts.node.inputs):
            if port not in local and not self._symbols.is_constant(port):
                variable, slot = self._names[port], f"slots[{self._slots[port]}]"
                if self._last_reader[port] in inside:
                    piece.write(f"{variable}, {slot} = {slot}, None")
                else:
                    piece.write(f"{variable} = {slot}")

        last_here = {port: facts for facts in nodes for port in facts.node.inputs}
        for segment in segments(nodes):
            read_outside = self._read_outside(segment)
            piece.write(f"yield {self._symbols.cost_of(Guard(segment, read_outside, self._outs))}")
            tracked = tensors_to_track(segment, read_outside)
            for facts in segment:
                piece.write(self._symbols.statement(facts, self._outs.get(facts)), facts)
                self._symbols.write_tracking(piece, tracked[facts])
                self._write_stores_and_deletes(piece, facts, inside, last_here)
                if facts is not segment[-1] and not is_negligible(facts):
                    piece.write("yield")
        if not nodes:
            piece.write("yield")
        return piece

    def _read_outside(self, segment: Sequence[NodeFacts]) -> set[Port]:
        inside = set(segment)
        ports = ((facts, port) for facts in segment for port in facts.output_ports)
        return {port for facts, port in ports if self._last_reader.get(port, facts) not in inside}

    def _write_stores_and_deletes(
        self,
        piece: Piece,
        facts: NodeFacts,
        inside: set[NodeFacts],
        last_here: dict[Port, NodeFacts],
    ) -> None:
        """Pass on what later pieces read of the node's outputs, and delete what is unused."""
        outputs = facts.output_ports
        for port in outputs:
            if port in self._last_reader and self._last_reader[port] not in inside:
                piece.write(f"slots[{self._slot(port)}] = {self._names[port]}")
        unused = [
            self._names[port]
            for port in dict.fromkeys([*facts.node.inputs, *outputs])
            if last_here.get(port, facts) is facts and self._symbols.is_worth_deleting(port)
        ]
        if unused:
            piece.write(f"del {', '.join(unused)}")

    def _slot(self, port: Port) -> int:
        return self._slots.setdefault(port, len(self._slots))
