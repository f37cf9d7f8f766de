"""One session's actors: starting them, giving them plans, losing them and letting them go."""

import asyncio
import contextlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from distributed import Client, Future

from asyncgraph import errors
from asyncgraph.distributed.messages import Kind, Message
from asyncgraph.distributed.plan import PartitionInfo, RemotePlan
from asyncgraph.distributed.worker_connection import WorkerConnection
from asyncgraph.distributed.worker_session import Options
from asyncgraph.distributed.worker_startup import choose_workers, start_actors
from asyncgraph.errors import GraphError, reworded
from asyncgraph.graph.registry import OPS, Role
from asyncgraph.runtime.pools.pickling import pack

_MAX_NAMES_SHOWN = 10


class WorkerGroup:
    """`on_loss` also hears of each actor that is let go."""

    def __init__(
        self,
        client: Client,
        on_message: Callable[[WorkerConnection, Message], None],
        on_loss: Callable[[WorkerConnection], None],
    ) -> None:
        self.remotes: list[WorkerConnection] = []  # by task
        self.variables_lock = asyncio.Lock()  # held by a save or a restore
        self._client = client
        self._on_message = on_message
        self._on_loss = on_loss
        self._futures: list[Future] = []  # which keep the actors alive

    async def assemble(
        self, wanted: Sequence[str | int] | None, options: Options, heartbeat: float
    ) -> None:
        """Start an actor on each worker, or else on none."""
        async with contextlib.AsyncExitStack() as on_failure:
            on_failure.push_async_callback(self._let_go)
            with _blaming_the_cluster():
                workers = await choose_workers(self._client, wanted)
                actors = await start_actors(self._client, workers, self._futures)
                for task, actor in enumerate(actors):
                    rpc = self._client.rpc(actor.worker)
                    self.remotes.append(
                        WorkerConnection(task, actor, rpc, self._on_message, self._lose)
                    )
                    self.remotes[task].keep_watch(heartbeat)
                openings = (
                    remote.call("open", pack((remote.task, actors, options), "options"))
                    for remote in self.remotes
                )
                await asyncio.gather(*openings)
            on_failure.pop_all()
        for remote in self.remotes:
            remote.listen()

    def require_alive(self, tasks: Iterable[int]) -> None:
        for task in tasks:
            if self.remotes[task].loss is not None:
                raise self.remotes[task].unavailable()

    async def install(self, plan: RemotePlan) -> None:
        """Send the partitions that are unsent. After a failure, those that arrived stay."""

        async def send(remote: WorkerConnection) -> None:
            try:
                await remote.call("install", plan.number, plan.unsent[remote.task])
            except GraphError as error:
                if error.node is None and remote.loss is None:
                    raise _naming_suspects(error, remote, plan.shares[remote.task]) from None
                raise
            del plan.unsent[remote.task]

        sends = [send(self.remotes[task]) for task in plan.unsent]
        for outcome in await asyncio.gather(*sends, return_exceptions=True):
            if outcome is not None:
                raise outcome

    def uninstall(self, plan_number: int, tasks: Collection[int]) -> None:
        for remote in self.remotes:
            if remote.task in tasks:
                remote.post(Message(Kind.FORGET, 0, plan_number))

    async def dismiss(self, timeout: float) -> None:
        """Give the actors `timeout` seconds to free their state, and then let them go."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                closings = (remote.call("close") for remote in self.remotes)
                await asyncio.gather(*closings, return_exceptions=True)
        await self._let_go()

    def _lose(self, remote: WorkerConnection) -> None:
        for future in self._futures:
            if future.key == remote.actor.key:  # or Dask might start the actor afresh
                future.release()
        for other in self.remotes:
            other.post(Message(Kind.LOST, 0, remote.task))
        self._on_loss(remote)

    async def _let_go(self) -> None:
        remotes, self.remotes = self.remotes, []
        ending = [task for remote in remotes for task in remote.disconnect("was released")]
        for remote in remotes:
            self._on_loss(remote)
        while self._futures:
            self._futures.pop().release()
        await asyncio.gather(*ending, return_exceptions=True)


@contextlib.contextmanager
def _blaming_the_cluster() -> Iterator[None]:
    """Dask raises errors of many kinds, and a `CancelledError` of its own for a closed client."""
    try:
        yield
    except (Exception, asyncio.CancelledError) as error:
        task = asyncio.current_task()
        if isinstance(error, GraphError) or (task is not None and task.cancelling()):
            raise
        raise errors.UnavailableError(f"the cluster cannot be used: {error!r}") from error


def _naming_suspects(
    error: GraphError, remote: WorkerConnection, share: PartitionInfo
) -> GraphError:
    """A partition is unpickled whole, so its worker cannot tell which function is at fault."""
    names = [node.name for node in share.graph.nodes.values() if OPS[node.op].role is Role.USER]
    if not names:
        return reworded(error, f"{remote}: {error}")
    return reworded(error, f"{remote}, with the Python nodes {names[:_MAX_NAMES_SHOWN]}, {error}")
