"""Which engines a run's figures are from."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from asyncgraph.graph.measurements import NUMPY, CostNode

if TYPE_CHECKING:
    from asyncgraph.reports.metadata import RunMetadata


def by_engine(nodes: Iterable[CostNode]) -> dict[str, list[CostNode]]:
    """Those that ran. The engine that computed longest is first."""
    groups = defaultdict(list)
    for node in nodes:
        if node.executions and node.phase == "run":
            groups[node.engine].append(node)
    return dict(sorted(groups.items(), key=lambda pair: -sum(n.compute_time for n in pair[1])))


def memory_caveat(metadata: "RunMetadata") -> str | None:
    """What to say beside the peak memory, if any of the times are not NumPy's."""
    others = " and ".join(each for each in by_engine(metadata.cost_graph.values()) if each != NUMPY)
    if not others:
        return None
    if metadata.temporaries:
        return f"from a run on {NUMPY}, not {others}"
    return f"without memory inside {others}"
