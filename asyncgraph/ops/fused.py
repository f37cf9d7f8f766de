"""The nodes that stand for regions."""

from collections.abc import Sequence

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.backend import CALL_REGION_OP, FUSED_OP, Region, RegionCall
from asyncgraph.graph.builder import as_tensor, graph_for
from asyncgraph.graph.context import RegionContext
from asyncgraph.graph.node import Port
from asyncgraph.graph.registry import Memory
from asyncgraph.graph.tensor import Tensor, TensorLike
from asyncgraph.ops._define import op
from asyncgraph.values import Value

__all__ = ["fused"]


def fused(
    region: Region, inputs: Sequence[TensorLike], *, name: str | None = None
) -> tuple[Tensor, ...]:
    """A node that has `region`'s backend run it on `inputs`."""
    if len(inputs) != len(region.inputs):
        raise InvalidArgumentError(f"the region takes {len(region.inputs)} inputs")
    dtypes = [region.graph.spec(Port(each)).dtype for each in region.inputs]
    with graph_for(inputs):
        tensors = list(map(as_tensor, inputs, dtypes))
        outputs = tuple(region.graph.spec(port).dtype for port in region.outputs)
        results: tuple[Tensor, ...] = _fused(tensors, region=region, Toutputs=outputs, name=name)
    return results


# The region's program checks shapes and weighs costs for itself.
@op(FUSED_OP, "inputs: *Tinputs -> outputs: *Toutputs", shape=None, cost=0, stateful=True)
async def _fused(inputs: list[Value], *, region: Region, context: RegionContext) -> None:
    """The executor calls the region's program in the place of this; see `runtime.programs`."""


@op(
    CALL_REGION_OP,
    "inputs: *Tinputs -> outputs: *Toutputs",
    shape=None,
    cost=0,
    memory=Memory.APART,
)
def _call(inputs: list[Value], *, call: RegionCall, context: RegionContext) -> None:
    """It is always inside a region, whose code runs the callee's steps in the place of this."""
