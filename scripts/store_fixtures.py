"""Save small files with this version, for all later ones to open."""

import asyncio
from pathlib import Path

import numpy as np

import asyncgraph as ag
from asyncgraph import ops

STORED = Path(__file__).resolve().parents[1] / "tests" / "stored"


def build():
    """`y` is `relu(x @ weights)`, doubled three times, and `label` is a variable's text."""
    with ag.Graph() as graph:
        x = ops.placeholder("float32", [None, 2], name="x")
        weights = ops.variable("float32", [2, 2], name="weights")
        text = ops.var_handle_op(dtype="string", shape=[], name="text")
        ops.assign(weights, np.float32([[1, 2], [3, -4]]), name="set_weights")
        ops.assign_variable_op(text, b"caf\xc3\xa9\0", name="set_text")
        ops.read_variable_op(text, dtype="string", name="label")
        hidden = ops.relu(ops.matmul(x, ops.identity(weights), name="product"), name="hidden")
        _, y = ops.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * 2), [0, hidden])
        ops.identity(y, name="y")
    return graph


async def store(folder):
    graph = build()
    graph.save(folder / "graph.pb")
    graph.save(folder / "graph.pbtxt")
    ag.passes.fuse_nodes(graph, ["product", "hidden"]).save(folder / "fused.pb")
    async with ag.Session(graph) as session:
        await session.run(["set_weights", "set_text"])
        await session.save(folder / "checkpoint")


if __name__ == "__main__":
    (STORED / ag.__version__).mkdir(parents=True)  # which fails if this version has its files
    asyncio.run(store(STORED / ag.__version__))
