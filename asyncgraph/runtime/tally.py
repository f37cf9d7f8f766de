"""The totals of one node over its executions in a run."""

from collections.abc import Sequence

from asyncgraph.graph.measurements import CostNode, NodeStats, OutputInfo
from asyncgraph.ops.variables import Variable
from asyncgraph.runtime.ledger import buffer_of, size_of
from asyncgraph.shapes import Shape, common_shape
from asyncgraph.values import Value


class Tally:
    def __init__(self) -> None:
        self._executions = self._persistent = 0
        self._elapsed = self._computing = 0.0
        self._engine: str | None = None
        self._temporary: int | None = None
        self._outputs: dict[int, tuple[Shape, int, int | None]] = {}  # as in `OutputInfo`

    def add_step(self, step: NodeStats, waited: float, temporary: int | None, stored: int) -> None:
        self._executions += 1
        self._engine = step.engine
        self._elapsed += waited + step.end - step.start
        self._computing += step.compute_time
        self._persistent = max(self._persistent, stored)
        if temporary is not None:
            self._temporary = max(self._temporary or 0, temporary)

    def add_outputs(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        for index, value in enumerate(outputs):
            if not hasattr(value, "shape"):  # It is dead, or its kernel failed.
                continue
            held = value.holdings() if type(value) is Variable else [value]
            shape, size = value.shape, sum(map(size_of, held))
            if (earlier := self._outputs.get(index)) and earlier[:2] != (shape, size):
                shape, size = common_shape(earlier[0], shape), max(earlier[1], size)
            self._outputs[index] = shape, size, _aliased_input(value, inputs)

    def applied_to(self, node: CostNode) -> CostNode:
        return node._replace(
            outputs=tuple(
                OutputInfo(known.dtype, *self._outputs[index]) if index in self._outputs else known
                for index, known in enumerate(node.outputs)
            ),
            executions=self._executions,
            compute_time=self._computing,
            wait_time=max(self._elapsed - self._computing, 0.0),
            temporary_memory=self._temporary,
            persistent_memory=max(self._persistent, node.persistent_memory),
            engine=self._engine or node.engine,
        )


def _aliased_input(output: Value, inputs: Sequence[Value]) -> int | None:
    if (buffer := buffer_of(output)) is not None:
        for position, each in enumerate(inputs):
            if buffer_of(each) is buffer:
                return position
    return None
