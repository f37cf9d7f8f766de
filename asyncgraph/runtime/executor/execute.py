"""Runs a whole graph, node for node, from those with no inputs until nothing is outstanding."""

import asyncio
import weakref
from collections.abc import Coroutine, Sequence
from contextvars import copy_context
from typing import Any

from asyncgraph.devices import LOCAL_CPU
from asyncgraph.graph.graph import Graph
from asyncgraph.ops._memory_claims import BOUNDED_RUN
from asyncgraph.passes.lower.inlining import inline_functions
from asyncgraph.passes.lower.variable_aliases import resolve_aliases
from asyncgraph.reports.metadata import RunMetadata
from asyncgraph.runtime.executor.frames import Dataflow
from asyncgraph.runtime.executor.layout import Layout
from asyncgraph.runtime.executor.numpy_errors import ERROR_STATE, QUIET
from asyncgraph.runtime.executor.run import Run
from asyncgraph.runtime.machine import usable_cores
from asyncgraph.runtime.rendezvous import Rendezvous
from asyncgraph.runtime.session_resources import SessionResources
from asyncgraph.values import Value


async def execute(layout: Layout, arguments: Sequence[Value], run: Run) -> list[Value | None]:
    """Drive `run` from the caller's task, and give the layout's results; `None` for a dead one.

    If this raises, the caller must `unwind` the run.
    """
    run.raise_if_failed()
    if (recorder := run.recorder) is not None:
        await run.wait_for(run.resources.planners.call(recorder.prepare, layout, arguments, run))
        recorder.start()
    run.callers_context = copy_context()
    callers_state = ERROR_STATE.set(QUIET)
    callers_run = BOUNDED_RUN.set(run) if run.resources.bounds_memory else None
    try:
        if layout.lone_region is not None and recorder is None:
            # With nothing to schedule, the bookkeeping would be a third of a small run's time.
            run_region, inputs, outputs = layout.lone_region
            region = run_region(list(map(arguments.__getitem__, inputs)), run)
            try:
                future = region.send(None)
                while True:
                    error = await _wait_in_its_place(region, future, run)
                    future = region.send(None) if error is None else region.throw(error)
            except StopIteration as returned:
                return list(map(returned.value.__getitem__, outputs))

        dataflow = Dataflow(layout, arguments, run)
        try:
            while dataflow.scheduled or run.pending:
                if not dataflow.scheduled:
                    run.fail_if_stalled()
                    await run.wait()
                    continue
                if run.should_yield():
                    await run.wait(run.time_slice.join_line())
                dataflow.advance()
        except BaseException:
            dataflow.abandon()
            raise
    finally:
        try:
            ERROR_STATE.reset(callers_state)
            if callers_run is not None:
                BOUNDED_RUN.reset(callers_run)
        except ValueError:  # The garbage collector is closing this, from some other context.
            pass
    run.raise_if_failed()
    return dataflow.results()


async def _wait_in_its_place(
    region: Coroutine[Any, Any, Any], future: asyncio.Future[Any], run: Run
) -> BaseException | None:
    """Gives a kernel's error, for the region to find the node to blame.

    A task for the region would add several turns of the event loop to each hop to a thread.
    """
    try:
        await run.wait_for(future)
    except BaseException as error:
        if future.done() and not future.cancelled() and future.exception() is error:
            return error
        region.close()
        raise
    return None


class Executor:
    """Runs all the nodes that `graph` has now, as they are: no feeds, fetches or optimisation.

    Values come and go through `ops.recv` and `ops.send`. Variables keep their values from run to
    run, and runs may overlap. Its threads end when it is garbage collected. Creating one blocks
    while it lays the graph out.
    """

    def __init__(self, graph: Graph) -> None:
        self._resources = SessionResources(usable_cores())
        graph = inline_functions(graph)
        graph = resolve_aliases(graph, keep=graph.nodes)
        self._layout = Layout({LOCAL_CPU: graph}, self._resources.programs)
        weakref.finalize(self, self._resources.close)

    async def run(
        self,
        rendezvous: Rendezvous | None = None,
        *,
        timeout: float | None = None,
        metadata: RunMetadata | None = None,
    ) -> None:
        """Run the graph once.

        The first error stops the other nodes, aborts `rendezvous` and is raised. A timeout or a
        cancellation does the same.
        """
        run = Run(self._resources, timeout, rendezvous, metadata)
        try:
            await execute(self._layout, (), run)
        except BaseException as error:
            await run.unwind(error)
            raise
        finally:
            run.finish()
