"""Regions, which fusion cuts out of a graph, and the backends that run them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, Protocol, runtime_checkable

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.context import RegionContext
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.values import Value

FUSED_OP: Final = "RemoteFusedGraphExecute"


@dataclass(frozen=True, eq=False)
class Region:
    """A graph of its own that never waits: nodes that are live together, or one whole loop."""

    graph: Graph
    inputs: tuple[str, ...]  # its placeholders, in the order of the fused node's inputs
    outputs: tuple[Port, ...]
    backend: str

    @functools.cached_property
    def program(self) -> "Program":
        """Compiled on first use, which is slow: planning asks for it ahead of the first run."""
        return find_backend(self.backend).compile(self)


class Program(Protocol):
    """A region, ready to run any number of times at once."""

    @property
    def source(self) -> str:
        """What it runs, for people to read."""

    async def run(self, inputs: list[Value], context: RegionContext) -> Sequence[Value]:
        """Compute the outputs without holding up the event loop.

        `inputs` belongs to the program, which can clear an entry to free that value early.
        """


@runtime_checkable
class MeasurableProgram(Program, Protocol):
    """A program whose time can be attributed to the nodes of its region."""

    def measuring(self) -> Program:
        """One that does the same, and reports each node to `context.begin_node`."""


class Backend(Protocol):
    def accepts(self, node: Node) -> bool:
        """Whether it can run this node as part of a region."""

    def accepts_loop(self, nodes: Sequence[Node], depth: int) -> bool:
        """Whether it can run a well-formed loop of these nodes, with loops `depth` deep in all."""

    def compile(self, region: Region) -> Program: ...


_BACKENDS: dict[str, Backend] = {}


def register_backend(name: str, backend: Backend) -> None:
    _BACKENDS[name] = backend


def find_backend(name: str) -> Backend:
    try:
        return _BACKENDS[name]
    except KeyError:
        choices = ", ".join(map(repr, _BACKENDS))
        raise InvalidArgumentError(f"there is no backend {name!r}; choose from {choices}") from None
