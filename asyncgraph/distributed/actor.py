"""The Dask actor. Its methods are all `async`, so they run on the worker's event loop."""

import asyncio
import time
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from distributed import get_worker

from asyncgraph.distributed.message_sender import ActorAddress
from asyncgraph.distributed.messages import pack_messages, unpack_messages
from asyncgraph.distributed.worker_session import Options, WorkerSession
from asyncgraph.graph.node import Node
from asyncgraph.ops.state.variables import assign_together, read_together
from asyncgraph.runtime.event_loop import call_soon_if_open
from asyncgraph.runtime.pools.pickling import Packed, pack, unpack
from asyncgraph.session.variables import variable_of


class GraphActor:
    """Nothing else refers to it, so when Dask drops it, as for a client that died, all is freed."""

    station: WorkerSession

    async def open(self, setup: Packed) -> None:
        arguments: tuple[int, Sequence[ActorAddress], Options] = unpack(setup, "options")
        self.station = WorkerSession(get_worker(), *arguments)
        loop = asyncio.get_running_loop()
        self._close = weakref.finalize(self, call_soon_if_open, loop, self.station.close)

    async def install(self, number: int, partition: Packed) -> None:
        await self.station.install(number, partition)

    async def deliver(self, data: bytes, *buffers: Any) -> None:
        for message in unpack_messages(Packed(data, list(buffers))):
            self.station.receive(message)

    async def collect(self) -> Packed:
        return pack_messages(await self.station.collect())

    async def ping(self) -> float:
        return time.time()

    async def read_variables(self, packed: Packed) -> Packed:
        nodes: Sequence[Node] = unpack(packed, "a variable")
        variables = [variable_of(node, self.station.resources) for node in nodes]
        names = (each.name for each in variables)
        return pack(dict(zip(names, read_together(variables), strict=True)), "a variable")

    async def assign_variables(self, packed: Packed) -> None:
        resources = self.station.resources

        def assign() -> None:
            values: Mapping[Node, object] = unpack(packed, "a variable")
            assign_together({variable_of(node, resources): value for node, value in values.items()})

        await resources.planners.call(assign)

    async def close(self) -> None:
        self._close.detach()
        self.station.close()
        if self.station.drivers:
            await asyncio.wait(self.station.drivers)
