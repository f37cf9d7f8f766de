"""An embedding table whose rows are spread over workers: row `i` is in shard `i % shards`.

Each worker makes and keeps its own shard. Only ids and the rows that they name cross the network.
"""

import asyncio
from typing import NamedTuple

import numpy as np
from distributed import Client, LocalCluster

import asyncgraph as ag
from asyncgraph import ops
from asyncgraph.distributed import DistributedSession


class Embeddings(NamedTuple):
    graph: ag.Graph
    initialize: list
    ids: ag.Tensor
    rows: ag.Tensor
    deltas: ag.Tensor
    add_deltas: list


def sharded_embeddings(count, width, shards):
    with ag.Graph() as graph:
        with graph.device("/job:worker/task:0"):
            ids = ops.placeholder("int32", [None], name="ids")
            deltas = ops.placeholder("float32", [None, width], name="deltas")
            local_ids, positions, own_deltas = (
                ops.dynamic_partition(each, ids % shards, num_partitions=shards)
                for each in (ids // shards, ops.range(0, ops.size(ids), 1), deltas)
            )
        initialize, found, add_deltas = [], [], []
        for shard in range(shards):
            with graph.device(f"/job:worker/task:{shard}"):
                shape = [len(range(shard, count, shards)), width]
                table = ops.var_handle_op(dtype="float32", shape=shape, name=f"shard_{shard}")
                values = ops.random_standard_normal(shape, dtype="float32", seed=1, seed2=shard)
                initialize.append(ops.assign_variable_op(table, values))
                own_ids = local_ids[shard]
                found.append(ops.resource_gather(table, own_ids, dtype="float32"))
                add_deltas.append(ops.resource_scatter_add(table, own_ids, own_deltas[shard]))
        with graph.device("/job:worker/task:0"):
            rows = ops.dynamic_stitch(positions, found)
    return Embeddings(graph, initialize, ids, rows, deltas, add_deltas)


async def main():
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "processes": True}
    table = sharded_embeddings(count=1_000_000, width=16, shards=2)
    async with (
        LocalCluster(n_workers=2, asynchronous=True, **loopback) as cluster,
        Client(cluster, asynchronous=True) as client,
        DistributedSession(table.graph, client) as session,
    ):
        await session.run(table.initialize)
        feeds = {table.ids: [7, 123_456]}
        print("before:", (await session.run(table.rows, feeds, timeout=5))[:, :3])
        await session.run(table.add_deltas, {**feeds, table.deltas: np.ones((2, 16))})
        print("after: ", (await session.run(table.rows, feeds, timeout=5))[:, :3])


if __name__ == "__main__":  # Dask's workers import this file.
    asyncio.run(main())
