"""How loading, planning and running grow with the size of the graph."""

import gc
import tempfile
from pathlib import Path
from time import perf_counter

import asyncgraph as ag


async def seconds_per_stage(workload, optimize):
    """Load, plan, run."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "graph.pb"
        workload.graph.save(path)
        gc.collect()
        start = perf_counter()
        graph = ag.load_graph(path)
        load = perf_counter() - start
    async with ag.Session(graph, optimize=optimize) as session:
        runs = []
        for _ in range(4):
            start = perf_counter()
            await session.run(workload.fetches, workload.feeds)
            runs.append(perf_counter() - start)
    return load, runs[0] - min(runs), min(runs)
