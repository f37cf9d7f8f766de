"""Runs a whole graph, node for node, from those with no inputs until nothing is outstanding."""

import weakref
from collections.abc import Hashable
from typing import Any

import numpy as np

from asyncgraph.graph.graph import Graph
from asyncgraph.runtime.cpu import usable_cores
from asyncgraph.runtime.iteration import Iteration
from asyncgraph.runtime.pool import ThreadPool
from asyncgraph.runtime.rendezvous import Rendezvous
from asyncgraph.runtime.run import Run
from asyncgraph.runtime.stats import StepStats
from asyncgraph.runtime.steps import Layout


async def execute(layout: Layout, run: Run, stats: StepStats | None) -> None:
    """Drive `run` from the caller's task. If this raises, the caller must `unwind` the run."""
    run.raise_if_failed()
    iteration = Iteration(layout, run, stats)
    # TensorFlow overflows and divides by zero in silence. This setting is a context variable, so
    # the run's tasks and threads inherit it and other tasks never see it.
    with np.errstate(all="ignore"):
        while iteration.ready or run.pending:
            if not iteration.ready:
                await run.wait()
                continue
            if run.should_yield():
                await run.wait(run.time_slice.join_line())
            iteration.advance()
    run.raise_if_failed()


class Executor:
    """Runs all the nodes that `graph` has now, as they are: no feeds, fetches or optimisation.

    Values come and go through `ops.recv` and `ops.send`. Variables keep their values from run to
    run, and runs may overlap. Its threads end when it is garbage collected.
    """

    def __init__(self, graph: Graph) -> None:
        self._layout = Layout(graph)
        self._resources: dict[Hashable, Any] = {}
        self._pool = ThreadPool(usable_cores(), "asyncgraph-kernel")
        weakref.finalize(self, self._pool.close)

    async def run(
        self,
        rendezvous: Rendezvous | None = None,
        *,
        timeout: float | None = None,
        stats: StepStats | None = None,
    ) -> None:
        """Run the graph once.

        The first error stops the other nodes, aborts `rendezvous` and is raised. A timeout or a
        cancellation does the same.
        """
        run = Run(self._pool, self._resources, timeout, rendezvous)
        try:
            await execute(self._layout, run, stats)
        except BaseException as error:
            await run.unwind(error)
            raise
        finally:
            run.finish()
