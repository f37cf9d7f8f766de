"""Write a region as straight-line Python.

Each piece is a generator, so that the code can pause between kernels and move to a thread:

    def piece_0(slots, context):
        x_0, slots[0] = slots[0], None
        yield guard_4[(x_0.shape,)]
        dense_2 = x_0.dot(weights_1)
        del x_0
        yield
        relu_3 = relu_5(dense_2)
        del dense_2
        slots[1] = relu_3

A `yield` with a value announces the cost of the *stretch* up to the next such one: a run of nodes
whose shapes all follow from what is known at its start. A bare `yield` is a chance to stop.

Nothing from a graph is written into the source but integers and identifiers, which are node names
reduced to letters, digits and underscores, and numbered. Constants and kernels are globals.
"""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from asyncgraph.analysis.guards import Guard
from asyncgraph.analysis.static import NodeFacts, analyze, is_settled
from asyncgraph.graph.backend import Region
from asyncgraph.graph.context import HEAVY
from asyncgraph.graph.node import Port

# `compile` holds the interpreter's lock throughout, so it gets a few hundred statements at a time.
NODES_PER_PIECE = 200

_NEGLIGIBLE_COST = HEAVY / NODES_PER_PIECE
_MAX_NAME_LENGTH = 32


@dataclass
class Piece:
    name: str
    lines: list[str] = field(default_factory=list)
    nodes: dict[int, NodeFacts] = field(default_factory=dict)  # by line number, from 1

    def write(self, statement: str, facts: NodeFacts | None = None) -> None:
        self.lines.append(f"    {statement}\n")
        if facts is not None:
            self.nodes[len(self.lines)] = facts


@dataclass
class GeneratedCode:
    """Values pass in, out and between pieces through a list of slots. The inputs come first."""

    pieces: list[Piece]
    namespace: dict[str, Any]
    slot_count: int
    output_slots: list[int]


def generate(region: Region) -> GeneratedCode:
    return _Writer(region).write()


class _Writer:
    def __init__(self, region: Region) -> None:
        self._region = region
        self._numbers = itertools.count()
        self._namespace: dict[str, Any] = {}
        self._shared_kernels: dict[object, str] = {}
        self._names: dict[Port, str] = {}
        self._constants: set[Port] = set()
        self._scalars: set[Port] = set()
        self._slots = {Port(name): slot for slot, name in enumerate(region.inputs)}
        self._nodes: list[NodeFacts] = []
        for name, facts in analyze(region.graph).items():
            self._declare(name, facts)
        # The last node to read each tensor. The region's outputs are read after all nodes.
        self._last_reader: dict[Port, NodeFacts | None] = {
            port: facts for facts in self._nodes for port in facts.node.inputs
        }
        self._last_reader.update(dict.fromkeys(region.outputs))

    def _declare(self, name: str, facts: NodeFacts) -> None:
        for index, spec in enumerate(facts.outputs):
            self._names[Port(name, index)] = self._identifier(name)
            if spec.shape == ():
                self._scalars.add(Port(name, index))
        if facts.node.op == "Const" and facts.cost is not None:
            self._constants.add(Port(name))
            self._namespace[self._names[Port(name)]] = facts.bound.kernel()()
        elif Port(name) not in self._slots and facts.bound.op.inline != "":
            self._nodes.append(facts)

    def write(self) -> GeneratedCode:
        starts = range(0, len(self._nodes) or 1, NODES_PER_PIECE)
        pieces = [
            self._write_piece(f"piece_{index}", self._nodes[start : start + NODES_PER_PIECE])
            for index, start in enumerate(starts)
        ]
        for port in self._region.outputs:
            if port in self._constants:
                pieces[-1].write(f"slots[{self._slot(port)}] = {self._names[port]}")
        output_slots = [self._slots[port] for port in self._region.outputs]
        return GeneratedCode(pieces, self._namespace, len(self._slots), output_slots)

    def _write_piece(self, name: str, nodes: Sequence[NodeFacts]) -> Piece:
        piece = Piece(name, [f"def {name}(slots, context):\n"])
        inside = set(nodes)
        local = {Port(f.node.name, index) for f in nodes for index in range(len(f.outputs))}
        for port in dict.fromkeys(port for facts in nodes for port in facts.node.inputs):
            if port not in local and port not in self._constants:
                variable, slot = self._names[port], f"slots[{self._slots[port]}]"
                if self._last_reader[port] in inside:
                    piece.write(f"{variable}, {slot} = {slot}, None")
                else:
                    piece.write(f"{variable} = {slot}")

        last_here = {port: facts for facts in nodes for port in facts.node.inputs}
        for stretch in _stretches(nodes):
            piece.write(f"yield {self._cost_of(stretch)}")
            for facts in stretch:
                self._write_node(piece, facts, inside, last_here)
                if facts is not stretch[-1] and not _is_negligible(facts):
                    piece.write("yield")
        if not nodes:
            piece.write("yield")
        return piece

    def _write_node(
        self,
        piece: Piece,
        facts: NodeFacts,
        inside: set[NodeFacts],
        last_here: dict[Port, NodeFacts],
    ) -> None:
        outputs = [Port(facts.node.name, index) for index in range(len(facts.outputs))]
        targets = ", ".join(self._names[port] for port in outputs)
        if facts.bound.op.returns_sequence:
            targets = f"[{targets}]"
        piece.write(f"{targets} = {self._call(facts)}" if targets else self._call(facts), facts)

        for port in outputs:
            if port in self._last_reader and self._last_reader[port] not in inside:
                piece.write(f"slots[{self._slot(port)}] = {self._names[port]}")
        spent = [
            self._names[port]
            for port in dict.fromkeys([*facts.node.inputs, *outputs])
            if last_here.get(port, facts) is facts
            and port not in self._constants
            and port not in self._scalars  # too small to be worth a statement
        ]
        if spent:
            piece.write(f"del {', '.join(spent)}")

    def _call(self, facts: NodeFacts) -> str:
        bound = facts.bound
        operands = [
            self._host_operand(port) if arg.is_host else self._names[port]
            for port, arg in zip(facts.node.inputs, bound.input_args, strict=True)
        ]
        arguments = [
            f"[{', '.join(each)}]" if isinstance(each, list) else each
            for each in bound.group(operands)
        ]
        inline = bound.op.inline
        if callable(inline):
            inline = bound.apply(inline, facts.inputs)
        if isinstance(inline, str) and not bound.gives_strings:
            names = (arg.name for arg in bound.op.inputs)
            return inline.format_map(dict(zip(names, arguments, strict=True)))

        kernel = bound.kernel()
        if kernel not in self._shared_kernels:
            self._shared_kernels[kernel] = self._global(bound.op.kernel.__name__, kernel)
        if bound.op.needs_context:
            arguments.append("context=context")
        return f"{self._shared_kernels[kernel]}({', '.join(arguments)})"

    def _host_operand(self, port: Port) -> str:
        if port in self._constants and self._namespace[self._names[port]].size <= NODES_PER_PIECE:
            return self._global(port.node, self._namespace[self._names[port]].tolist())
        return f"{self._names[port]}.tolist()"

    def _cost_of(self, stretch: Sequence[NodeFacts]) -> str:
        costs = [facts.cost for facts in stretch if facts.cost is not None]
        if len(costs) == len(stretch) and math.isfinite(sum(costs)):
            return str(math.ceil(sum(costs)))
        guard = Guard(stretch)
        key = [
            f"{self._names[port]}.{part}"
            for port, by_value in guard.watched.items()
            for part in (("shape", "tobytes()") if by_value else ("shape",))
        ]
        return f"{self._global('guard', guard)}[({', '.join(key)}{',' * (len(key) == 1)})]"

    def _slot(self, port: Port) -> int:
        return self._slots.setdefault(port, len(self._slots))

    def _global(self, hint: str, value: object) -> str:
        name = self._identifier(hint)
        self._namespace[name] = value
        return name

    def _identifier(self, hint: str) -> str:
        """The number at its end keeps it from being a keyword, a builtin or another name."""
        stem = "_".join(re.findall("[A-Za-z0-9]+", hint[-_MAX_NAME_LENGTH:])).lower()
        if not stem[:1].isalpha() or stem == "piece":
            stem = f"n{stem}"
        return f"{stem}_{next(self._numbers)}"


def _is_negligible(facts: NodeFacts) -> bool:
    return not facts.bound.op.cost or (facts.cost is not None and facts.cost < _NEGLIGIBLE_COST)


def _stretches(nodes: Sequence[NodeFacts]) -> Iterator[list[NodeFacts]]:
    """Split before each node whose shapes depend on a value that the stretch itself computes."""
    stretch: dict[str, NodeFacts] = {}
    for facts in nodes:
        inputs = zip(facts.node.inputs, facts.inputs, facts.bound.input_args, strict=True)
        if any(
            port.node in stretch
            and (arg.is_host or stretch[port.node].bound.op.sized_by_data)
            and not is_settled(spec, arg.is_host)
            for port, spec, arg in inputs
        ):
            yield list(stretch.values())
            stretch = {}
        stretch[facts.node.name] = facts
    if stretch:
        yield list(stretch.values())
