"""Moving the workers' variables to and from a checkpoint on the client."""

import asyncio
from collections import defaultdict

from asyncgraph.distributed.placement import Placer, task_of
from asyncgraph.distributed.worker_group import WorkerGroup
from asyncgraph.formats.checkpoint.writer import pieces_of, write_on_thread
from asyncgraph.graph.file_access import PathLike
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node
from asyncgraph.runtime.pools.pickling import Packed, pack, unpack
from asyncgraph.runtime.session_resources import SessionResources
from asyncgraph.session.variables import read_values, variable_nodes, variable_of, variables_of
from asyncgraph.values import Value


async def save(
    graph: Graph, placer: Placer, group: WorkerGroup, resources: SessionResources, prefix: PathLike
) -> None:
    def requests() -> dict[int, Packed]:
        variables_of(graph, resources)  # which refuses two of one name
        by_task = _nodes_by_task(graph, placer)
        return {task: pack(nodes, "a variable") for task, nodes in by_task.items()}

    values: dict[str, Value] = {}
    for reply in await _call_each(group, "read_variables", await resources.planners.call(requests)):
        values |= unpack(reply, "a variable")
    await write_on_thread(resources.planners.call, prefix, pieces_of(values))


async def restore(
    graph: Graph, placer: Placer, group: WorkerGroup, resources: SessionResources, prefix: PathLike
) -> None:
    def requests() -> dict[int, Packed]:
        # The client's own variables never get values. They say what fits.
        values = read_values(variables_of(graph, resources), prefix)
        return {
            task: pack({node: values[variable_of(node, resources)] for node in nodes}, "a value")
            for task, nodes in _nodes_by_task(graph, placer).items()
        }

    await _call_each(group, "assign_variables", await resources.planners.call(requests))


async def _call_each(group: WorkerGroup, method: str, requests: dict[int, Packed]) -> list[Packed]:
    """One save or restore at a time, and once begun on all workers, or they would mix values."""

    async def call_all() -> list[Packed]:
        try:
            group.require_alive(requests)
            calls = (group.connections[task].call(method, it) for task, it in requests.items())
            return list(await asyncio.gather(*calls))
        finally:
            group.variables_lock.release()

    await group.variables_lock.acquire()
    return await asyncio.shield(call_all())


def _nodes_by_task(graph: Graph, placer: Placer) -> dict[int, list[Node]]:
    alone = Graph(node.rewired((), ()) for node in variable_nodes(graph))
    placer.check(alone)
    by_task = defaultdict(list)
    for node in placer.place(alone).nodes.values():
        by_task[task_of(node.device)].append(node)
    return by_task
