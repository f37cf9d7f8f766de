"""What a node that runs a loaded model holds. `asyncgraph.model_nodes` builds such nodes."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Final, NoReturn, Protocol

from asyncgraph.errors import UnimplementedError
from asyncgraph.graph.attrs import Note
from asyncgraph.graph.context import KernelContext
from asyncgraph.graph.node import Node
from asyncgraph.shapes import Shape
from asyncgraph.values import Value

MODEL_OP: Final = "ModelCall"

HOW_TO_EMBED: Final = "copy it into the graph with `model.freeze()` and `ag.import_graph`"


class ModelRunner(Protocol):
    """One kind of model's way to run one signature. It belongs to no session of the graph."""

    def run(
        self, inputs: list[Value], node: Node, context: KernelContext
    ) -> Awaitable[Sequence[Value]]:
        """The node's outputs, in their declared shapes. It starts as a built-in kernel does."""

    async def prepare(self, node: Node) -> None:
        """Do now what would slow down the first `run`."""


@dataclass(frozen=True, eq=False)
class ModelCall(Note):
    model: object  # which lives for as long as a graph uses it
    runner: ModelRunner
    output_shapes: tuple[Shape, ...]
    dequeues: bool  # from one of the model's queues
    writes_state: Callable[[], bool]  # It inlines the model's functions, so it is left until asked.

    def __reduce__(self) -> NoReturn:
        raise UnimplementedError(f"a loaded model cannot leave its process; {HOW_TO_EMBED}")
