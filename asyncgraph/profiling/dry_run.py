"""Running a graph once, with no lasting state, to see its values or shapes."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from asyncgraph.analysis.interface import runnable_ends
from asyncgraph.analysis.properties import GraphProperties
from asyncgraph.dtypes import as_dtype
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Port
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops.array._paddings import zeros as zeros_of
from asyncgraph.passes.borders import Ref, each_port_of, ports_of
from asyncgraph.profiling.measured_properties import measured_properties
from asyncgraph.reports.metadata import RunMetadata
from asyncgraph.session import Session
from asyncgraph.session.run_types import Feeds, Result
from asyncgraph.values import to_value


async def dry_run(
    graph: Graph,
    feeds: Feeds,
    outputs: Iterable[Ref],
    *,
    zeros: bool = False,
    timeout: float | None = None,
) -> list[Result]:
    """The values of the tensors `outputs`. With `zeros`, only the shapes of the feeds are used."""
    fetches = list(map(str, each_port_of(graph, outputs)))
    async with Session(graph, optimize=False) as session:
        return await session.run(fetches, _fed(graph, feeds, zeros), timeout=timeout)


async def dry_run_properties(
    graph: Graph, feeds: Feeds, *, zeros: bool = False, timeout: float | None = None
) -> GraphProperties:
    """The dtypes and shapes in a run of all nodes, the fed ones included."""
    fed = _fed(graph, feeds, zeros)
    targets = [graph.nodes[name] for name in runnable_ends(graph) if str(Port(name)) not in fed]
    metadata = RunMetadata(max_steps=0)
    async with Session(graph, optimize=False) as session:
        _, values = await session.run((targets, [*fed]), fed, timeout=timeout, metadata=metadata)
    arrays = dict(zip(map(Port.parse, fed), map(to_value, values), strict=True))
    specs = {port: TensorSpec(as_dtype(each.dtype), each.shape) for port, each in arrays.items()}
    return measured_properties(graph, metadata.cost_graph, specs)


def _fed(graph: Graph, feeds: Feeds, zeros: bool) -> dict[str, Any]:
    fed = {str(ports_of(graph, [key])[0]): value for key, value in feeds.items()}
    if zeros:
        arrays = {name: np.asarray(to_value(value)) for name, value in fed.items()}
        return {name: zeros_of(each.shape, each.dtype) for name, each in arrays.items()}
    return fed
