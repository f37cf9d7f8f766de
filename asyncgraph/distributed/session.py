"""`DistributedSession`."""

import asyncio
import contextlib
import itertools
import os
import weakref
from collections import defaultdict
from collections.abc import Coroutine, Iterable, Sequence
from typing import Any, Self

import anyio.lowlevel
from distributed import Client, Future

from asyncgraph import errors
from asyncgraph.distributed import crew
from asyncgraph.distributed.flight import Flight
from asyncgraph.distributed.measurements import begin_measuring
from asyncgraph.distributed.messages import Kind, Message
from asyncgraph.distributed.placement import Placer, device_of, task_of
from asyncgraph.distributed.plan import RemotePlan
from asyncgraph.distributed.remote import Remote
from asyncgraph.distributed.station import Options
from asyncgraph.errors import reworded
from asyncgraph.formats.checkpoint.writer import save_checkpoint
from asyncgraph.graph.backend import DEFAULT_BACKEND, find_backend
from asyncgraph.graph.file_access import PathLike, Places, listed_places
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import OPS, Role
from asyncgraph.reports.metadata import RunMetadata
from asyncgraph.runtime.host import Host
from asyncgraph.runtime.pickling import Packed, pack, unpack
from asyncgraph.runtime.rendezvous import Rendezvous
from asyncgraph.runtime.run import Run
from asyncgraph.runtime.shielding import wait_shielded
from asyncgraph.session.feeds import by_key, convert_feeds
from asyncgraph.session.fetches import Key, copy_in_place, flatten, shared_positions, unflatten
from asyncgraph.session.plan import Request
from asyncgraph.session.plan_cache import PlanCache
from asyncgraph.session.session import Feeds, Fetches, check_options
from asyncgraph.session.variables import VARIABLE_OPS, read_values, variable_of, variables_of
from asyncgraph.values import MAX_INLINE_WORK


class DistributedSession:
    """Runs a graph on the workers of `client`, an asynchronous Dask client, on its event loop.

    `/job:worker/task:N` is the Nth of `workers`, which are names or addresses: by default all that
    the cluster has when the session starts, in the natural order of their names. A worker that is
    silent for `heartbeat` seconds is lost. `threads` is by default each worker's own number. The
    other options are those of `Session`, and paths are the workers'.
    """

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
        check_options(graph, threads, max_plans, max_iterations)
        find_backend(backend)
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
        self.graph = graph
        self.workers: tuple[str, ...] = ()  # their addresses by task, once it has started
        self._client = client
        self._wanted = (
            None if workers is None else [workers] if isinstance(workers, str) else list(workers)
        )
        self._heartbeat = heartbeat
        places = ([os.fspath(it) for it in listed_places(each)] for each in (readable, writable))
        self._options = Options(backend if optimize else None, threads, max_iterations, *places)
        self._host = Host(threads or 2)  # for plans and for converting feeds
        self._plans = PlanCache(self._make_plan, max_plans, self._host.planners)
        self._placer = Placer(graph, ())
        self._futures: list[Future[Any]] = []
        self._remotes: list[Remote] = []
        self._numbers = itertools.count(1)
        self._runs: set[Run] = set()
        self._flights: dict[int, Flight] = {}
        self._tasks: set[asyncio.Task[None]] = set()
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
            if not isinstance(metadata, RunMetadata):
                raise errors.InvalidArgumentError(
                    f"`metadata` must be a RunMetadata, not {metadata!r}"
                )
            metadata.clear()
        run = Run(self._host, timeout, rendezvous, None)
        self._runs.add(run)
        number = flight = None
        try:
            plan = await self._installed_plan(request, run)
            if plan.needs_rendezvous and rendezvous is None:
                raise errors.FailedPreconditionError(
                    "the run waits for values that nothing will send (pass a `rendezvous`?)"
                )
            packed = _packed_feeds(plan, fed, MAX_INLINE_WORK)
            if packed is None:
                packed = await run.wait_for(run.offload(_packed_feeds, plan, fed))
            await anyio.lowlevel.checkpoint_if_cancelled()
            run.raise_if_failed()
            self._require_alive(plan.shares)
            if metadata is not None:
                begin_measuring(metadata, plan)
            number = next(self._numbers)
            flight = self._flights[number] = Flight(number, plan, self._remotes, run, metadata)
            flight.start(packed or {})
            values = plan.fetched(await flight.results())
            shared = shared_positions(values)
            if sum(values[position].size for position in shared) > MAX_INLINE_WORK:
                await run.wait_for(run.offload(copy_in_place, values, shared))
            else:
                copy_in_place(values, shared)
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
        await self._while_open(self._save(prefix))

    async def restore(self, prefix: PathLike) -> None:
        """Set all the variables from a checkpoint on the client, or none if one does not fit."""
        await self._while_open(self._restore(prefix))

    async def _while_open(self, work: Coroutine[Any, Any, None]) -> None:
        was_open = self._closing is None
        try:
            await work
        except Exception:
            if was_open and self._closing is not None:  # which is then the real cause
                raise errors.CancelledError("the session was closed") from None
            raise

    async def _save(self, prefix: PathLike) -> None:
        await self._start()
        by_task = await self._host.planners.call(self._variables_by_task)
        replies = await asyncio.gather(
            *(
                self._remotes[task].call("read_variables", pack(nodes, "a variable"))
                for task, nodes in by_task.items()
            )
        )
        values = {name: it for reply in replies for name, it in unpack(reply, "a variable").items()}
        await self._host.planners.call(save_checkpoint, prefix, values)

    async def _restore(self, prefix: PathLike) -> None:
        def read() -> dict[int, Packed]:
            values = read_values(variables_of(self.graph, self._host), prefix)
            return {
                task: pack(
                    {node: values[variable_of(node, self._host)] for node in nodes}, "a value"
                )
                for task, nodes in self._variables_by_task().items()
            }

        await self._start()
        by_task = await self._host.planners.call(read)
        self._require_alive(by_task)
        await asyncio.gather(
            *(self._remotes[task].call("assign_variables", it) for task, it in by_task.items())
        )

    async def close(self, *, timeout: float = 2.0) -> None:
        """Fail the runs in flight, free all state, and release the actors. See `Session.close`."""
        if self._closing is None:
            self._plans.clear()
            self._host.close()
            for run in self._runs:
                run.fail(errors.CancelledError("the session was closed"))
            self._closing = asyncio.create_task(self._shut_down(timeout))
        await wait_shielded([asyncio.shield(self._closing)], timeout + 1)

    async def _start(self) -> None:
        if self._host.refusal is not None:
            raise errors.FailedPreconditionError(self._host.refusal)
        if not self.workers:
            if self._starting is None or self._starting.done():  # A failure may pass.
                self._starting = self._spawn(self._connect())
            await _outcome_of(self._starting)

    async def _connect(self) -> None:
        try:
            workers = await crew.choose_workers(self._client, self._wanted)
            actors = await crew.start_actors(self._client, workers, self._futures)
            for task, actor in enumerate(actors):
                rpc = self._client.rpc(actor.worker)
                self._remotes.append(Remote(task, actor, rpc, self._on_message, self._on_loss))
                self._remotes[-1].keep_watch(self._heartbeat)
            await asyncio.gather(
                *(
                    it.call("open", pack((it.task, actors, self._options), "options"))
                    for it in self._remotes
                )
            )
        except BaseException as error:
            await self._let_go()
            is_ours = (task_now := asyncio.current_task()) is not None and task_now.cancelling()
            if is_ours or isinstance(error, errors.GraphError | KeyboardInterrupt | GeneratorExit):
                raise
            raise errors.UnavailableError(f"the cluster cannot be used: {error!r}") from error
        for remote in self._remotes:
            remote.listen()
        self._placer = Placer(self.graph, [device_of(task) for task in range(len(workers))])
        self.workers = tuple(workers)

    async def _installed_plan(self, request: Request, run: Run) -> RemotePlan:
        if not self.workers:
            await run.wait_for(asyncio.create_task(self._start()))
        plan = self._plans.get(request)
        if plan is None:
            plan = await run.wait_for(asyncio.wrap_future(self._plans.prepare(request)))
        if plan.unsent:
            if plan.sending is None:
                forget = Message(Kind.FORGET, 0, plan.number)
                remotes = [self._remotes[task] for task in plan.shares]
                weakref.finalize(plan, _post_soon, asyncio.get_running_loop(), remotes, forget)
            if plan.sending is None or plan.sending.done():
                plan.sending = self._spawn(self._install(plan))
            await run.wait_for(asyncio.create_task(_outcome_of(plan.sending)))
        return plan

    def _make_plan(self, request: Request) -> RemotePlan:
        optimize = self._options.backend is not None
        return RemotePlan(self.graph, self._placer, optimize, next(self._numbers), request)

    async def _install(self, plan: RemotePlan) -> None:
        async def send(remote: Remote) -> None:
            try:
                await remote.call("install", plan.number, plan.unsent[remote.task])
            except errors.GraphError as error:
                if error.node is None and remote.loss is None:
                    nodes = plan.shares[remote.task].graph.nodes.values()
                    names = [node.name for node in nodes if OPS[node.op].role is Role.USER][:10]
                    subject = f"{remote}, with the Python nodes {names}," if names else f"{remote}:"
                    raise reworded(error, f"{subject} {error}") from None
                raise
            del plan.unsent[remote.task]

        sends = [send(self._remotes[task]) for task in plan.unsent]
        for outcome in await asyncio.gather(*sends, return_exceptions=True):
            if outcome is not None:
                raise outcome

    def _variables_by_task(self) -> dict[int, list[Node]]:
        variables_of(self.graph, self._host)  # which refuses two of one name
        nodes = [node for node in list(self.graph.nodes.values()) if node.op in VARIABLE_OPS]
        alone = Graph(node.rewired((), ()) for node in nodes)
        self._placer.check(alone)
        by_task = defaultdict(list)
        for node in self._placer.place(alone).nodes.values():
            by_task[task_of(node.device)].append(node)
        return by_task

    def _require_alive(self, tasks: Iterable[int]) -> None:
        for task in tasks:
            if self._remotes[task].loss is not None:
                raise self._remotes[task].unavailable()

    def _on_message(self, remote: Remote, message: Message) -> None:
        if (flight := self._flights.get(message.run)) is not None:
            flight.on_message(remote, message)

    def _on_loss(self, remote: Remote) -> None:
        for future in self._futures:
            if future.key == remote.actor.key:  # or Dask might start the actor afresh
                future.release()
        for other in self._remotes:
            other.post(Message(Kind.LOST, 0, remote.task))
        for flight in list(self._flights.values()):
            flight.on_loss(remote)

    def _spawn(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """For work that several runs may wait on, and that none of them can cancel."""
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.remove)
        task.add_done_callback(lambda it: it.cancelled() or it.exception())
        return task

    async def _shut_down(self, timeout: float) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await asyncio.gather(
                    *(it.call("close") for it in self._remotes), return_exceptions=True
                )
        await self._let_go()

    async def _let_go(self) -> None:
        remotes, self._remotes = self._remotes, []
        ending = [task for each in remotes for task in each.disconnect("was released")]
        for flight, remote in itertools.product(self._flights.values(), remotes):
            flight.on_loss(remote)
        while self._futures:
            self._futures.pop().release()
        await asyncio.gather(*ending, return_exceptions=True)


async def _outcome_of(task: asyncio.Task[None]) -> None:
    await asyncio.wait([task])
    if task.cancelled():
        raise errors.CancelledError("the session was closed")
    task.result()


def _packed_feeds(
    plan: RemotePlan, fed: dict[Key, Any], max_work: float = float("inf")
) -> dict[int, Packed] | None:
    values = convert_feeds(plan.feeds, fed, max_work)
    if values is None:
        return None
    return {task: pack([values[i] for i in it.feeds], "a feed") for task, it in plan.shares.items()}


def _post_soon(
    loop: asyncio.AbstractEventLoop, remotes: Sequence[Remote], message: Message
) -> None:
    with contextlib.suppress(RuntimeError):  # The loop has closed, and the session with it.
        for remote in remotes:
            loop.call_soon_threadsafe(remote.post, message)
