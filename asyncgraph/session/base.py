"""The life of a run, as far as it is the same on one machine and on several."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from typing import Generic, TypeVar

import anyio

from asyncgraph import errors
from asyncgraph.graph.backend import find_backend
from asyncgraph.graph.graph import Graph
from asyncgraph.reports.metadata import RunMetadata
from asyncgraph.runtime.event_loop import wait_shielded
from asyncgraph.runtime.executor.run import Run
from asyncgraph.runtime.machine import return_free_memory
from asyncgraph.runtime.pools.threads import uncancellable_future
from asyncgraph.runtime.rendezvous import Rendezvous
from asyncgraph.runtime.session_resources import SessionResources
from asyncgraph.session.feeds import Fed
from asyncgraph.session.fetches import flatten, key_of
from asyncgraph.session.plan import BasePlan, Request
from asyncgraph.session.plan_cache import PlanCache
from asyncgraph.session.run_types import Feeds, Fetches

P = TypeVar("P", bound=BasePlan)


class BaseSession(ABC, Generic[P]):
    """Holds the plans and the runs in flight.

    A subclass's `run` calls `_request_of`, `_begin_run`, and `_new_plan` if none is cached. It
    converts the feeds, computes in its own way, and returns `results_of` that. After a failure it
    awaits `run.unwind`, and it always ends with `_end_run`.
    """

    def __init__(
        self,
        graph: Graph,
        resources: SessionResources,
        make_plan: Callable[[Request], P],
        max_plans: int,
    ) -> None:
        self.graph = graph
        self._resources = resources
        self._plans = PlanCache(make_plan, max_plans, resources.planners)
        self._runs: dict[Run, Request] = {}
        self._runs_ended: Future[None] | None = None  # set by `_close`

    @abstractmethod
    async def close(self) -> None: ...

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def _request_of(
        self, fetches: Fetches, feeds: Feeds | None, likely_shapes: bool
    ) -> tuple[Request, Fed]:
        """What to find the plan by, and the fed values."""
        graph, fed = self.graph, {}
        if feeds is not None:
            try:
                items = feeds.items()
            except AttributeError:
                message = "feeds must map tensors or their names to values"
                raise errors.InvalidArgumentError(message) from None
            for key, value in items:
                fed[key if type(key) is str else key_of(key, graph)] = value
        return (tuple(flatten(fetches, graph, [])), frozenset(fed), likely_shapes), fed

    def _begin_run(
        self,
        request: Request,
        timeout: float | None,
        rendezvous: Rendezvous | None,
        metadata: RunMetadata | None,
    ) -> Run:
        run = Run(self._resources, timeout, rendezvous, metadata)
        self._runs[run] = request
        if self._resources.refusal is not None:  # Another thread's `close` has just missed it.
            run.fail(errors.FailedPreconditionError(self._resources.refusal))
        return run

    async def _new_plan(self, request: Request, run: Run) -> P:
        anyio.CancelScope()  # The first one imports much; better now than when a deadline passes.
        planning = asyncio.wrap_future(self._plans.prepare(request))
        return await run.wait_for(planning, "its plan is being made")

    def _end_run(self, run: Run) -> None:
        run.finish()
        del self._runs[run]
        if self._runs_ended is not None:
            self._report_if_runs_ended()

    async def _close(self, timeout: float, *others: asyncio.Future[None]) -> None:
        """Fail the runs, free everything, and wait for the runs, the threads and `others`."""
        resources = self._resources
        if resources.is_inherited:
            return
        resources.refusal = "the session is closed"
        if self._runs_ended is None:
            self._runs_ended = uncancellable_future()
        for run in list(self._runs):
            run.fail_from_any_thread(errors.CancelledError("the session was closed"))
        self._report_if_runs_ended()
        self._plans.clear()
        ending = resources.close()
        try:
            await wait_shielded([self._runs_ended, *ending, *others], timeout)
        finally:
            for ended, thread in ending.items():
                if thread is not None and ended.done():
                    thread.join()
            resources.processes.join_if_ended()
            if all(ended.done() for ended in [self._runs_ended, *ending]):
                resources.programs.tear_down()
                return_free_memory()

    def _report_if_runs_ended(self) -> None:
        assert self._runs_ended is not None
        if not self._runs:
            with contextlib.suppress(InvalidStateError):  # It was reported already.
                self._runs_ended.set_result(None)


def check_options(
    graph: Graph, backend: str, threads: int | None, max_plans: int, max_iterations: int | None
) -> None:
    if not isinstance(graph, Graph):
        raise errors.InvalidArgumentError(f"{graph!r} is not a Graph; see `load_graph`")
    if (threads is not None and threads < 1) or max_plans < 1:
        raise errors.InvalidArgumentError("`threads` and `max_plans` must be at least 1")
    if max_iterations is not None and max_iterations < 0:
        raise errors.InvalidArgumentError("`max_iterations` cannot be negative")
    find_backend(backend)
