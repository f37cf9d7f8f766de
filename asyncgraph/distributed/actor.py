"""The Dask actor. Its methods are all `async`, so they run on the worker's event loop."""

import asyncio
import time
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from distributed import get_worker

from asyncgraph.distributed.messages import ActorAddress, pack_messages, unpack_messages
from asyncgraph.distributed.worker_session import WorkerOptions, WorkerSession
from asyncgraph.graph.node import Node
from asyncgraph.ops.state.variables import assign_together, read_together
from asyncgraph.runtime.event_loop import call_soon_if_open
from asyncgraph.runtime.pools.pickling import Packed, pack, unpack
from asyncgraph.session.variables import variable_of


class GraphActor:
    """Nothing else refers to it, so when Dask drops it, as for a client that died, all is freed."""

    session: WorkerSession

    async def open(self, setup: Packed) -> None:
        arguments: tuple[int, Sequence[ActorAddress], WorkerOptions] = unpack(setup, "options")
        self.session = WorkerSession(get_worker(), *arguments)
        loop = asyncio.get_running_loop()
        self._close = weakref.finalize(self, call_soon_if_open, loop, self.session.close)

    async def load_plan(self, number: int, partition: Packed) -> None:
        await self.session.load_plan(number, partition)

    async def deliver(self, data: bytes, *buffers: Any) -> None:
        for message in unpack_messages(Packed(data, list(buffers))):
            self.session.receive(message)

    async def poll(self) -> Packed:
        return pack_messages(await self.session.poll())

    async def ping(self) -> float:
        return time.time()

    async def read_variables(self, packed: Packed) -> Packed:
        nodes: Sequence[Node] = unpack(packed, "a variable")
        variables = [variable_of(node, self.session.resources) for node in nodes]
        names = (each.name for each in variables)
        return pack(dict(zip(names, read_together(variables), strict=True)), "a variable")

    async def assign_variables(self, packed: Packed) -> None:
        resources = self.session.resources

        def assign() -> None:
            values: Mapping[Node, object] = unpack(packed, "a variable")
            assign_together({variable_of(node, resources): value for node, value in values.items()})

        await resources.planners.call(assign)

    async def close(self) -> None:
        self._close.detach()
        self.session.close()
        if self.session.run_tasks:
            await asyncio.wait(self.session.run_tasks)
