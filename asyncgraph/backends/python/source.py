"""The parts of generated code: names, one statement per node, and guards.

Nothing from a graph is written into the source but integers and identifiers, which are node names
reduced to letters, digits and underscores, and numbered. Constants and kernels are globals.
"""

import itertools
import math
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from asyncgraph import costs
from asyncgraph.analysis.guards import DetailedCost, Guard
from asyncgraph.analysis.peak_memory import LEAST_TRACKED, bytes_of
from asyncgraph.analysis.static import NodeFacts, is_settled
from asyncgraph.errors import GraphError
from asyncgraph.graph.backend import CALL_REGION_OP, Callee
from asyncgraph.graph.node import Port
from asyncgraph.shapes import is_known

_MAX_NAME_LENGTH = 32
_MAX_CONVERTED_AHEAD = 256  # elements of a constant `host` argument


@dataclass
class Piece:
    """One generator function."""

    name: str
    lines: list[str] = field(default_factory=list)
    nodes: dict[int, NodeFacts] = field(default_factory=dict)  # by line number, from 1
    depth: int = 1

    def __post_init__(self) -> None:
        self.lines.append(f"def {self.name}(slots, context):\n")

    def write(self, statement: str, facts: NodeFacts | None = None) -> None:
        self.lines.append(f"{'    ' * self.depth}{statement}\n")
        if facts is not None:
            self.nodes[len(self.lines)] = facts


@dataclass
class GeneratedCode:
    """Values pass in, out and between pieces through a list of slots. The inputs come first."""

    pieces: list[Piece]
    namespace: dict[str, Any]
    slot_count: int
    output_slots: list[int]


class Symbols:
    """The variable that holds each tensor, and the globals that the code needs."""

    def __init__(self, is_measuring: bool) -> None:
        self._is_measuring = is_measuring
        self.names: dict[Port, str] = {}
        self.namespace: dict[str, Any] = {}
        self._numbers = itertools.count()
        self._kernels: dict[object, str] = {}
        self._zeros: dict[np.dtype[Any], str] = {}
        self._small: set[Port] = set()
        self._may_be_large: set[Port] = set()

    def declare(self, facts: NodeFacts) -> bool:
        """Name the node's outputs, and tell whether it takes a statement to compute them."""
        name = facts.node.name
        for index, spec in enumerate(facts.outputs):
            self.names[Port(name, index)] = self.identifier(name)
            if spec.shape == () or spec.is_ref:
                self._small.add(Port(name, index))
            elif not is_known(spec.shape) or bytes_of(spec) >= LEAST_TRACKED:
                self._may_be_large.add(Port(name, index))
        if facts.node.op == "Const" and facts.cost is not None:
            self.namespace[self.names[Port(name)]] = facts.bound.kernel()()
            return False
        return facts.bound.op.inline != ""

    def is_constant(self, port: Port) -> bool:
        return self.names[port] in self.namespace

    def is_worth_deleting(self, port: Port) -> bool:
        return port not in self._small and not self.is_constant(port)

    def statement(self, facts: NodeFacts, out: Port | None = None) -> str:
        """`out` is an input that the kernel may write over."""
        node, call = facts.node, self._call(facts, out)
        outputs = ", ".join(self.names[port] for port in facts.output_ports)
        targets = f"[{outputs}]" if facts.bound.op.returns_sequence else outputs
        statement = f"{targets} = {call}" if targets else call
        if not self._is_measuring or node.op == CALL_REGION_OP:  # A callee reports its own nodes.
            return statement
        inputs = ", ".join(self.names[port] for port in node.inputs)
        begin = f"meter = context.begin_node({self.add_global('node', node)}, [{inputs}])"
        return f"{begin}; {statement}; meter.end([{inputs}], [{outputs}])"

    def cost_of(self, guard: Guard) -> str:
        """An expression for the cost of its nodes, which also checks their shapes if need be."""
        if (cost := guard.static_cost()) is not None and math.isfinite(cost):
            return (
                self.add_global("cost", cost)
                if type(cost) is DetailedCost
                else str(math.ceil(cost))
            )
        key = []
        for port, by_value in guard.watched.items():
            key.append(f"{self.names[port]}.shape")
            if by_value:
                key.append(f"{self.names[port]}.tobytes()")
        items = f"{key[0]}," if len(key) == 1 else ", ".join(key)
        return f"{self.add_global('guard', guard)}[({items})]"

    def write_tracking(self, piece: Piece, ports: Iterable[Port]) -> None:
        """Have these arrays counted for as long as they live, in a run that counts its memory."""
        if names := [self.names[port] for port in ports if port in self._may_be_large]:
            piece.write(f"if context.memory: context.memory.track({', '.join(names)})")

    def add_global(self, hint: str, value: object) -> str:
        name = self.identifier(hint)
        self.namespace[name] = value
        return name

    def identifier(self, hint: str) -> str:
        """The number at its end keeps it from being a keyword, a builtin or another name."""
        stem = "_".join(re.findall("[A-Za-z0-9]+", hint[-_MAX_NAME_LENGTH:])).lower()
        if not stem[:1].isalpha() or stem == "piece":
            stem = f"n{stem}"
        return f"{stem}_{next(self._numbers)}"

    def _call(self, facts: NodeFacts, out: Port | None) -> str:
        bound = facts.bound
        operands = [
            self._host_operand(port) if arg.is_host else self.names[port]
            for port, arg in zip(facts.node.inputs, bound.input_args, strict=True)
        ]
        arguments = [
            f"[{', '.join(each)}]" if isinstance(each, list) else each
            for each in bound.group(operands)
        ]
        if facts.node.op == CALL_REGION_OP:
            callee: Callee = bound.attrs["call"].callee
            steps = callee.measured_steps if self._is_measuring else callee.steps
            return f"yield from {self.add_global('call', steps)}({arguments[0]}, context)"
        inline = inline_form(facts)
        if inline is not None and out is None and not (bound.gives_strings or bound.moves_handles):
            fields = dict(zip((arg.name for arg in bound.op.inputs), arguments, strict=True))
            if "{zero}" in inline:
                fields["zero"] = self._zero(np.dtype(facts.outputs[0].dtype))
            return inline.format_map(fields)

        kernel = bound.kernel()
        if kernel not in self._kernels:
            self._kernels[kernel] = self.add_global(bound.op.kernel.__name__, kernel)
        if bound.op.needs_context:
            arguments.append("context=context")
        if out is not None:
            arguments.append(f"out={self.names[out]}")
        return f"{self._kernels[kernel]}({', '.join(arguments)})"

    def _zero(self, dtype: np.dtype[Any]) -> str:
        if dtype not in self._zeros:
            self._zeros[dtype] = self.add_global("zero", dtype.type(0))
        return self._zeros[dtype]

    def _host_operand(self, port: Port) -> str:
        name = self.names[port]
        if self.is_constant(port) and self.namespace[name].size <= _MAX_CONVERTED_AHEAD:
            return self.add_global(port.node, self.namespace[name].tolist())
        return f"{name}.tolist()"


def inline_form(facts: NodeFacts) -> str | None:
    inline = facts.bound.op.inline
    try:
        return facts.bound.apply(inline, facts.inputs) if callable(inline) else inline
    except GraphError:
        return None  # The node's shapes are wrong, which its guard reports if it ever runs.


def is_negligible(facts: NodeFacts) -> bool:
    return not facts.bound.op.cost or (facts.cost is not None and facts.cost < costs.NEGLIGIBLE)


def segments(nodes: Sequence[NodeFacts]) -> Iterator[list[NodeFacts]]:
    """Split before each node whose shapes depend on a value that the segment itself computes."""
    segment: dict[str, NodeFacts] = {}
    for facts in nodes:
        if any(
            port.node in segment
            and (arg.is_host or segment[port.node].bound.op.sized_by_data)
            and not is_settled(spec, arg.is_host)
            for port, spec, arg in facts.operands()
        ):
            yield list(segment.values())
            segment = {}
        segment[facts.node.name] = facts
    if segment:
        yield list(segment.values())


def tensors_to_track(
    segment: Sequence[NodeFacts], read_outside: Container[Port]
) -> dict[NodeFacts, list[Port]]:
    """The tensors that outlive the announcement that counted them, by the node that makes each.

    The next announcement is that of the next segment, or of a callee in this one.
    """
    later_reads: set[Port] = set()
    outliving: set[Port] = set()
    tracked = {}
    for facts in reversed(segment):
        outputs = facts.output_ports
        tracked[facts] = [port for port in outputs if port in read_outside or port in outliving]
        later_reads.update(facts.node.inputs)
        if any(spec.dtype and spec.dtype.kind == "handle" for spec in facts.inputs):
            outliving.update(facts.node.inputs)  # A list, say, may keep them.
        if facts.node.op == CALL_REGION_OP:
            outliving |= later_reads
    return tracked
