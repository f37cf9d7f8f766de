"""A work item that is loaded into a session: initialised, and with its queue runners going."""

import asyncio
from collections.abc import Iterable
from time import perf_counter

import anyio

from asyncgraph.errors import GraphError
from asyncgraph.graph.graph import Graph, own_node
from asyncgraph.graph.measurements import CostNode
from asyncgraph.graph.node import Node
from asyncgraph.models.loading import set_up
from asyncgraph.passes.borders import ports_of
from asyncgraph.profiling.work_item import WorkItem
from asyncgraph.reports.metadata import RunMetadata
from asyncgraph.session import Session
from asyncgraph.session.run_types import Feeds
from asyncgraph.session.runners import Op, running
from asyncgraph.session.session import resources_of

_IDLE_THREAD_SECONDS = 0.25  # Even these take a moment to end, and must not be taken for stuck.


class LoadedItem:
    """Every run is measured, and `peak_memory` keeps the highest figure for each device."""

    def __init__(self, session: Session, timeout: float, peak_memory: dict[str, int]) -> None:
        self.session = session
        self._timeout = timeout
        self._peak_memory = peak_memory
        self._init = RunMetadata(max_steps=0)
        self._first_runs: dict[Op, RunMetadata] = {}  # of the runners' ops
        self._runners: asyncio.Task[None] | None = None
        self._stop = asyncio.Event()
        self._run_scopes: set[anyio.CancelScope] = set()
        self._failure: Exception | None = None  # of a runner
        self.is_broken = False  # whether a runner has failed, and a caller has been told

    async def start(self, item: WorkItem) -> None:
        timeout = self._timeout + item.expected_init_time
        if item.model is not None:
            await set_up(self.session, item.model, timeout)
        if item.init_ops:
            await self._measure(item.init_ops, {}, self._init, timeout)
        if item.queue_runners:
            self._runners = asyncio.create_task(self._keep_runners_going(item))

    async def run(self, fetches: Iterable[Op], feeds: Feeds, metadata: RunMetadata) -> None:
        """If a runner fails meanwhile, the run is stopped and that error is raised."""
        with anyio.CancelScope() as scope:
            self._run_scopes.add(scope)
            try:
                if self._failure is None:
                    await self._measure(fetches, feeds, metadata, self._timeout)
            except GraphError:
                if self._failure is None:  # Or else it only found the runner's queue closed.
                    raise
            finally:
                self._run_scopes.remove(scope)
        self._raise_failure()

    def background_costs(self) -> dict[str, CostNode]:
        """The nodes of the queue runners, and then those of the init ops."""
        nodes: dict[str, CostNode] = {}
        for metadata in self._first_runs.values():
            for name, node in metadata.cost_graph.items():
                nodes.setdefault(name, node._replace(phase="queue runner"))
        for name, node in self._init.cost_graph.items():
            nodes.setdefault(name, node._replace(phase="init"))
        return nodes

    async def close(self, timeout: float) -> None:
        """Stop the runners and free the session, waiting up to `timeout` in all."""
        deadline = perf_counter() + timeout
        self._stop.set()
        try:
            if self._runners is not None and not self._runners.done():
                with anyio.CancelScope(shield=True):
                    await asyncio.wait([self._runners], timeout=timeout)
        finally:
            await self.session.close(timeout=max(deadline - perf_counter(), _IDLE_THREAD_SECONDS))

    def unfinished_work(self) -> list[str]:
        """After `close`, one line for each node that has not stopped."""
        waiting = [line for run in self.session.runs_in_flight() for line in run.activities]
        return [*resources_of(self.session).busy_threads(), *waiting]

    def raise_unreported_failure(self) -> None:
        if not self.is_broken:
            self._raise_failure()

    def _raise_failure(self) -> None:
        if self._failure is not None:
            self.is_broken = True
            raise self._failure

    async def _measure(
        self, ops: Iterable[Op], feeds: Feeds, metadata: RunMetadata, timeout: float | None
    ) -> None:
        try:
            targets = _targets(self.session.graph, ops, feeds)
            await self.session.run(targets, feeds, timeout=timeout, metadata=metadata)
        finally:
            for device, peak in metadata.peak_memory.items():
                self._peak_memory[device] = max(self._peak_memory.get(device, 0), peak)

    async def _keep_runners_going(self, item: WorkItem) -> None:
        unmeasured = {op for runner in item.queue_runners for op in runner.enqueue_ops}

        async def run_op(op: Op) -> None:
            if op in unmeasured:
                unmeasured.remove(op)
                self._first_runs[op] = RunMetadata(max_steps=0)
                await self._measure([op], {}, self._first_runs[op], None)
            else:
                await self.session.run(_targets(self.session.graph, [op], {}))

        try:
            async with running(run_op, item.queue_runners, on_failure=self._fail):
                await self._stop.wait()
        except Exception as error:  # of a cancel op, if it is new
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if self._failure is None and resources_of(self.session).refusal is None:
            self._failure = error
            for scope in self._run_scopes:
                scope.cancel()


def _targets(graph: Graph, ops: Iterable[Op], feeds: Feeds) -> list[Node]:
    """No value is wanted, so `v:0` means the node `v`, unless that tensor is fed."""
    fed = set(ports_of(graph, feeds))
    targets = []
    for op in ops:
        (port,) = ports_of(graph, [op])
        if port.output:
            graph.spec(port)  # which says if there is no such output
        if port not in fed:
            targets.append(graph.node(port.node) if isinstance(op, str) else own_node(graph, op))
    return targets
