"""`DistributedSession`."""

import asyncio
import contextlib
import functools
import itertools
import math
import os
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, Self

import anyio.lowlevel
from distributed import Client

from asyncgraph import errors
from asyncgraph.distributed import checkpoints
from asyncgraph.distributed.messages import Message
from asyncgraph.distributed.placement import Placer, device_of
from asyncgraph.distributed.plan import RemotePlan
from asyncgraph.distributed.remote_run import RemoteRun, begin_measuring
from asyncgraph.distributed.tasks import Tasks
from asyncgraph.distributed.worker_connection import WorkerConnection
from asyncgraph.distributed.worker_group import WorkerGroup
from asyncgraph.distributed.worker_session import Options
from asyncgraph.graph.backend import DEFAULT_BACKEND
from asyncgraph.graph.file_access import PathLike, Places, listed_places
from asyncgraph.graph.graph import Graph
from asyncgraph.reports.metadata import RunMetadata
from asyncgraph.runtime.event_loop import call_soon_if_open, wait_shielded
from asyncgraph.runtime.executor.run import STALLED, Run
from asyncgraph.runtime.measuring.recorder import check_metadata
from asyncgraph.runtime.pools.pickling import Packed, pack
from asyncgraph.runtime.rendezvous import Rendezvous
from asyncgraph.runtime.session_resources import SessionResources
from asyncgraph.session.feeds import by_key, convert_feeds
from asyncgraph.session.fetches import Key, copy_shared, flatten, shared_positions, unflatten
from asyncgraph.session.plan import Request
from asyncgraph.session.plan_cache import PlanCache
from asyncgraph.session.run_types import Feeds, Fetches, async_run
from asyncgraph.session.session import check_options
from asyncgraph.values import MAX_INLINE_WORK


class DistributedSession:
    """Runs a graph on the workers of `client`, an asynchronous Dask client, on its event loop.

    `/job:worker/task:N` is the Nth of `workers`, which are names or addresses: by default all that
    the cluster has when the session starts, in the natural order of their names. A worker that is
    silent for `heartbeat` seconds is lost. `threads` is by default each worker's own number. The
    other options are those of `Session`, and paths are the workers'.
    """

    _placer: Placer  # once it has started, and so knows its workers

    def __init__(
        self,
        graph: Graph,
        client: Client,
        *,
        workers: Iterable[str | int] | None = None,
        heartbeat: float = 5.0,
        optimize: bool = True,
        backend: str = DEFAULT_BACKEND,
        threads: int | None = None,
        max_plans: int = 64,
        max_iterations: int | None = None,
        readable: Places = (),
        writable: Places = (),
    ) -> None:
        check_options(graph, backend, threads, max_plans, max_iterations)
        _check_cluster_options(client, workers, heartbeat)
        self.graph = graph
        self.workers: tuple[str, ...] = ()  # their addresses by task, once it has started
        if isinstance(workers, str):
            workers = [workers]
        self._wanted = None if workers is None else list(workers)
        self._heartbeat = heartbeat
        self._options = Options(
            backend if optimize else None,
            threads,
            max_iterations,
            list(map(os.fspath, listed_places(readable))),
            list(map(os.fspath, listed_places(writable))),
        )
        self._resources = SessionResources(threads or 2)  # for plans and for converting feeds
        self._plans = PlanCache(self._make_plan, max_plans, self._resources.planners)
        self._crew = WorkerGroup(client, self._on_message, self._on_loss)
        self._numbers = itertools.count(1)
        self._runs: set[Run] = set()
        self._flights: dict[int, RemoteRun] = {}
        self._tasks = Tasks()  # which several runs may wait on, and none of them can cancel
        self._starting: asyncio.Task[None] | None = None
        self._closing: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        try:
            await self._start()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    @async_run
    async def run(
        self,
        fetches: Fetches,
        feeds: Feeds | None = None,
        *,
        timeout: float | None = None,
        rendezvous: Rendezvous | None = None,
        metadata: RunMetadata | None = None,
    ) -> Any:
        """As `Session.run`. When it stops early, it waits at most a second for the workers to."""
        fed = {} if feeds is None else by_key(feeds, self.graph)
        request = (tuple(flatten(fetches, self.graph, [])), frozenset(fed), False)
        if metadata is not None:
            check_metadata(metadata)
            metadata.clear()
        run = Run(self._resources, timeout, rendezvous, None)
        self._runs.add(run)
        number = flight = None
        try:
            plan = await self._installed_plan(request, run)
            if plan.needs_rendezvous and rendezvous is None:
                raise errors.FailedPreconditionError(STALLED)
            packed = _packed_feeds(plan, fed, MAX_INLINE_WORK)
            if packed is None:
                packed = await run.wait_for(run.offload(_packed_feeds, plan, fed))
            await anyio.lowlevel.checkpoint_if_cancelled()
            run.raise_if_failed()
            self._crew.require_alive(plan.shares)
            if metadata is not None:
                begin_measuring(metadata, plan)
            number = next(self._numbers)
            flight = RemoteRun(number, plan, self._crew.remotes, run, metadata)
            self._flights[number] = flight
            flight.start(packed or {})
            values = plan.fetched(await flight.results())
            if shared := shared_positions(values):
                await copy_shared(values, shared, run)
            flight.release()
        except BaseException as error:
            if flight is not None:
                flight.abort(error)
            try:
                await run.unwind(error)
            finally:
                if flight is not None and not isinstance(error, GeneratorExit):
                    await flight.until_stopped()
            raise
        finally:
            run.finish()
            self._runs.remove(run)
            self._flights.pop(number or 0, None)
        return unflatten(fetches, iter(values))

    async def save(self, prefix: PathLike) -> None:
        """Write all workers' variables to one checkpoint, on the client. See `Session.save`."""
        with self._failing_if_closed():
            await self._start()
            await checkpoints.save(self.graph, self._placer, self._crew, self._resources, prefix)

    async def restore(self, prefix: PathLike) -> None:
        """Set all the variables from a checkpoint on the client, or none if one does not fit."""
        with self._failing_if_closed():
            await self._start()
            await checkpoints.restore(self.graph, self._placer, self._crew, self._resources, prefix)

    async def close(self, *, timeout: float = 2.0) -> None:
        """Fail the runs in flight, free all state, and release the actors. See `Session.close`."""
        if self._closing is None:
            self._plans.clear()
            self._resources.close()
            for run in self._runs:
                run.fail(errors.CancelledError("the session was closed"))
            self._closing = asyncio.create_task(self._shut_down(timeout))
        await wait_shielded([asyncio.shield(self._closing)], timeout + 1)

    async def _start(self) -> None:
        self._resources.require_open()
        if not self.workers:
            if self._starting is None or self._starting.done():  # A failure may pass.
                self._starting = self._tasks.spawn(self._assemble())
            await _outcome_of(self._starting)

    async def _assemble(self) -> None:
        await self._crew.assemble(self._wanted, self._options, self._heartbeat)
        remotes = self._crew.remotes
        self._placer = Placer(self.graph, [device_of(remote.task) for remote in remotes])
        self.workers = tuple(remote.actor.worker for remote in remotes)

    async def _installed_plan(self, request: Request, run: Run) -> RemotePlan:
        if not self.workers:
            await run.wait_for(asyncio.create_task(self._start()))
        plan = self._plans.get(request)
        if plan is None:
            plan = await run.wait_for(asyncio.wrap_future(self._plans.prepare(request)))
        if plan.unsent:
            if plan.sending is None:
                uninstall = functools.partial(self._crew.uninstall, plan.number, set(plan.shares))
                weakref.finalize(plan, call_soon_if_open, asyncio.get_running_loop(), uninstall)
            if plan.sending is None or plan.sending.done():
                plan.sending = self._tasks.spawn(self._crew.install(plan))
            await run.wait_for(asyncio.create_task(_outcome_of(plan.sending)))
        return plan

    def _make_plan(self, request: Request) -> RemotePlan:
        backend = self._options.backend
        return RemotePlan(self.graph, self._placer, backend, next(self._numbers), request)

    def _on_message(self, remote: WorkerConnection, message: Message) -> None:
        if (flight := self._flights.get(message.run)) is not None:
            flight.on_message(remote, message)

    def _on_loss(self, remote: WorkerConnection) -> None:
        for flight in list(self._flights.values()):
            flight.on_loss(remote)

    @contextlib.contextmanager
    def _failing_if_closed(self) -> Iterator[None]:
        """If the session closes meanwhile, that is the real cause of whatever goes wrong."""
        was_open = self._closing is None
        try:
            yield
        except Exception:
            if was_open and self._closing is not None:
                raise errors.CancelledError("the session was closed") from None
            raise

    async def _shut_down(self, timeout: float) -> None:
        await asyncio.gather(*self._tasks.cancel(), return_exceptions=True)
        await self._crew.dismiss(timeout)


def _check_cluster_options(client: Client, workers: object, heartbeat: float) -> None:
    if not isinstance(client, Client) or not client.asynchronous:
        raise errors.InvalidArgumentError(
            "`client` must be a Dask `Client(..., asynchronous=True)` of this event loop"
        )
    if client.direct_to_workers is False:
        raise errors.InvalidArgumentError("the client must be able to connect to the workers")
    if isinstance(workers, int):
        raise errors.InvalidArgumentError("`workers` is a list of names or addresses")
    if not (isinstance(heartbeat, int | float) and heartbeat > 0):
        raise errors.InvalidArgumentError("`heartbeat` must be more than 0")


async def _outcome_of(task: asyncio.Task[None]) -> None:
    await asyncio.wait([task])
    if task.cancelled():
        raise errors.CancelledError("the session was closed")
    task.result()


def _packed_feeds(
    plan: RemotePlan, fed: dict[Key, Any], max_work: float = math.inf
) -> dict[int, Packed] | None:
    values = convert_feeds(plan.feeds, fed, max_work)
    if values is None:
        return None
    return {
        task: pack([values[position] for position in share.feeds], "a feed")
        for task, share in plan.shares.items()
    }
