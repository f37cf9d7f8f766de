"""The session."""

import asyncio
import contextlib
import functools
import weakref
from collections.abc import Hashable, Iterable, Mapping
from concurrent.futures import Future, InvalidStateError
from typing import Any, Self, TypeAlias

import anyio

import asyncgraph.backends  # noqa: F401 (registers them)
from asyncgraph import errors
from asyncgraph.graph.backend import find_backend
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node
from asyncgraph.graph.tensor import Tensor
from asyncgraph.runtime.cpu import usable_cores
from asyncgraph.runtime.executor import execute
from asyncgraph.runtime.pool import ThreadPool, uncancellable_future
from asyncgraph.runtime.rendezvous import Rendezvous
from asyncgraph.runtime.run import Run
from asyncgraph.runtime.stats import StepStats
from asyncgraph.session.feeds import by_key, convert_feeds
from asyncgraph.session.fetches import copy_in_place, flatten, key_of, shared_positions, unflatten
from asyncgraph.session.plan import Plan, Request
from asyncgraph.session.plan_cache import PlanCache

Fetches: TypeAlias = Tensor | Node | str | list[Any] | tuple[Any, ...] | Mapping[Any, Any]
Feeds: TypeAlias = Mapping[Tensor, Any] | Mapping[str, Any] | Mapping[Tensor | str, Any]

_MAX_ELEMENTS_COPIED_INLINE = 500_000  # about what `HEAVY` allows a kernel


class Session:
    """Runs parts of a graph, any number at once, and holds the graph's variables.

    With `optimize=False` every node is run as it stands. Otherwise the graph is simplified, and
    `backend` runs what can be fused. Heavy work goes to at most `threads` threads, by default one
    per core that the container may use. The last `max_plans` combinations of feeds and fetches
    stay planned. A run fails if a loop goes round more than `max_iterations` times. Nodes
    may be added to the graph at any time.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        optimize: bool = True,
        backend: str = "python",
        threads: int | None = None,
        max_plans: int = 64,
        max_iterations: int | None = None,
    ) -> None:
        if not isinstance(graph, Graph):
            raise errors.InvalidArgumentError(f"{graph!r} is not a Graph; see `load_graph`")
        find_backend(backend)
        threads = usable_cores() if threads is None else threads
        if threads < 1 or max_plans < 1:
            raise errors.InvalidArgumentError("`threads` and `max_plans` must be at least 1")
        if max_iterations is not None and max_iterations < 0:
            raise errors.InvalidArgumentError("`max_iterations` cannot be negative")
        self.graph = graph
        self._max_iterations = max_iterations
        self._kernel_pool = ThreadPool(threads, "asyncgraph-kernel")
        # Apart from the kernels, so that a cheap run never queues behind heavy ones for its plan.
        self._planner_pool = ThreadPool(max(threads, 2), "asyncgraph-planner")
        make_plan = functools.partial(Plan, graph, backend=backend if optimize else None)
        self._plans = PlanCache(make_plan, max_plans, self._planner_pool)
        self._resources: dict[Hashable, Any] = {}
        self._runs: set[Run] = set()
        self._runs_ended: Future[None] | None = None  # set by `close`
        for pool in (self._kernel_pool, self._planner_pool):
            weakref.finalize(self, pool.close)

    async def run(
        self,
        fetches: Fetches,
        feeds: Feeds | None = None,
        *,
        timeout: float | None = None,
        rendezvous: Rendezvous | None = None,
        stats: StepStats | None = None,
    ) -> Any:
        """Compute `fetches`, and give their values in the same nesting of lists, tuples and dicts.

        A tensor or a name such as `"y:0"` gives a NumPy array or scalar that is the caller's to
        change. A node or a name such as `"y"` is run, and gives `None`. `feeds` gives values to
        placeholders, or overrides any other tensor; do not change a fed array during the run.

        `timeout` is in seconds, and covers planning too. After a timeout, an error or a
        cancellation, no node of the run is still waiting and no variable will change, though a
        kernel that had begun on a thread runs to its end. A `rendezvous` is aborted in each case.
        """
        graph = self.graph
        fed = {} if feeds is None else by_key(feeds, graph)
        request = (tuple(flatten(fetches, graph, [])), frozenset(fed))
        run = Run(self._kernel_pool, self._resources, timeout, rendezvous, self._max_iterations)
        self._runs.add(run)
        try:
            self._require_open()
            plan = self._plans.get(request) or await self._new_plan(request, run)
            arguments = convert_feeds(plan.feeds, fed, _MAX_ELEMENTS_COPIED_INLINE)
            if arguments is None:
                arguments = await run.wait_for(run.offload(convert_feeds, plan.feeds, fed))
                assert arguments is not None
            values = plan.fetched(await execute(plan.layout, arguments, run, stats))
            if shared := shared_positions(values):
                if sum(values[position].size for position in shared) > _MAX_ELEMENTS_COPIED_INLINE:
                    await run.wait_for(run.offload(copy_in_place, values, shared))
                else:
                    copy_in_place(values, shared)
        except BaseException as error:
            await run.unwind(error)
            raise
        finally:
            run.finish()
            self._runs.discard(run)
            if self._runs_ended is not None:
                self._report_if_runs_ended()
        return unflatten(fetches, iter(values))

    async def source(self, fetches: Fetches, feeds: Iterable[Tensor | str] = ()) -> str:
        """The code that is generated for a run with these fetches and these tensors fed."""
        self._require_open()
        fed = frozenset(key_of(key, self.graph) for key in feeds)
        request = (tuple(flatten(fetches, self.graph, [])), fed)
        plan = self._plans.get(request) or await asyncio.wrap_future(self._plans.prepare(request))
        return "\n".join(f"# {name!a}\n{each.source}" for name, each in plan.programs.items())

    async def close(self, *, timeout: float = 2.0) -> None:
        """Refuse new runs, fail those in flight with `errors.CancelledError`, and free everything.

        Waits up to `timeout` seconds for runs and threads to end, even if it is cancelled
        meanwhile. A kernel that is still stuck then is left on a daemon thread.
        """
        if self._runs_ended is None:
            self._runs_ended = uncancellable_future()
        for run in list(self._runs):
            run.fail_from_any_thread(errors.CancelledError("the session was closed"))
        self._report_if_runs_ended()
        self._plans.clear()
        self._resources.clear()
        threads = {**self._kernel_pool.close(), **self._planner_pool.close()}
        try:
            await _wait_shielded([self._runs_ended, *threads.values()], timeout)
        finally:
            for thread, ended in threads.items():
                if ended.done():
                    thread.join()

    async def __aenter__(self) -> Self:
        self._require_open()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def _new_plan(self, request: Request, run: Run) -> Plan:
        anyio.CancelScope()  # The first one imports much; better now than when a deadline passes.
        return await run.wait_for(asyncio.wrap_future(self._plans.prepare(request)))

    def _require_open(self) -> None:
        if self._runs_ended is not None:
            raise errors.FailedPreconditionError("the session is closed")

    def _report_if_runs_ended(self) -> None:
        assert self._runs_ended is not None
        if not self._runs:
            with contextlib.suppress(InvalidStateError):  # It was reported already.
                self._runs_ended.set_result(None)


async def _wait_shielded(futures: list[Future[None]], timeout: float) -> None:
    """Wait for all of `futures` or for `timeout`. A cancellation is raised only after that."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + timeout
    waiting = {asyncio.wrap_future(future) for future in futures if not future.done()}
    interruption = None
    with anyio.CancelScope(shield=True):
        while waiting and loop.time() < deadline:
            try:
                _, waiting = await asyncio.wait(waiting, timeout=deadline - loop.time())
            except asyncio.CancelledError as cancelled:
                interruption = cancelled
    for future in waiting:
        future.cancel()
    if interruption is not None:
        raise interruption
