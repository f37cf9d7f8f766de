"""Nodes: immutable, and linked by name, so that passes share whatever they leave unchanged."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from asyncgraph.errors import InvalidArgumentError


class Port(NamedTuple):
    """One output of a node."""

    node: str
    output: int = 0

    def __str__(self) -> str:
        return f"{self.node}:{self.output}"

    @classmethod
    def parse(cls, text: str) -> "Port":
        """Read `node:1`, or `node` for output 0."""
        node, colon, output = text.rpartition(":")
        if not colon:
            return cls(text, 0)
        if not (output.isascii() and output.isdigit() and len(output) < 10):
            raise InvalidArgumentError(f"{text!r} is not a tensor name, such as 'node:0'")
        return cls(node, int(output))


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Node:
    """One use of an op. Fetching a node runs it and gives `None`."""

    name: str
    op: str
    inputs: tuple[Port, ...] = ()
    control_inputs: tuple[str, ...] = ()
    attrs: Mapping[str, Any] = field(default_factory=dict)
    device: str = ""
    built_at: str = ""  # the user's line, for errors
    passthrough: bytes = b""  # fields of the file that only matter when saving it again

    def __repr__(self) -> str:
        return f"<Node {self.label}>"

    @property
    def label(self) -> str:
        """How messages refer to this node."""
        return f"{self.op} {self.name!r}"

    def dependencies(self) -> Iterator[str]:
        """The names of the nodes that this one reads or waits for."""
        for port in self.inputs:
            yield port.node
        yield from self.control_inputs

    def rewired(self, inputs: tuple[Port, ...], control_inputs: tuple[str, ...]) -> "Node":
        """The same node with other inputs, as a pass gives to `Graph.with_nodes`."""
        if inputs == self.inputs and control_inputs == self.control_inputs:
            return self
        return Node(
            self.name,
            self.op,
            inputs,
            control_inputs,
            self.attrs,
            self.device,
            self.built_at,
            self.passthrough,
        )
