"""The node that stands for a fused region."""

from collections.abc import Sequence

from asyncgraph.graph.backend import FUSED_OP, Region
from asyncgraph.graph.context import RegionContext
from asyncgraph.ops._define import op
from asyncgraph.values import Value


# The region's program checks shapes and weighs costs for itself.
@op(FUSED_OP, "inputs: *Tinputs -> outputs: *Toutputs", shape=None, cost=0, stateful=True)
async def _run_region(
    inputs: list[Value], *, region: Region, context: RegionContext
) -> Sequence[Value]:
    return await region.program.run(inputs, context)
