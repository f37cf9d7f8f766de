"""Load and plan mutants of a random graph: `python -m tests.support.mutation SEED COUNT`.

It caps its own memory, so it needs a process of its own. Anything but a `GraphError` ends it.
"""

import asyncio
import faulthandler
import random
import resource
import sys
import tempfile
from pathlib import Path

import asyncgraph as ag
from asyncgraph._protos.graph_pb2 import GraphDef
from asyncgraph.formats.graph_def import encode_graph
from asyncgraph.graph.registry import OPS
from tests.support.random_graphs import RandomGraph

MAX_MEMORY = 4 << 30
MAX_SECONDS = 60  # for one mutant
NUMBERS = [0, 1, -1, 2, 7, 20, 21, 65, 101, 2**31 - 1, -(2**31), 2**40, 2**62]


def change_node(proto, choose):
    node, other = choose(proto.node), choose(proto.node)
    read = choose([other.name, f"{other.name}:1", f"^{other.name}", f"{other.name}:99", ""])
    kind = choose(range(6))
    if kind == 0:
        node.op = choose([other.op, choose(sorted(OPS))])
    elif kind == 1 and node.input:
        node.input[choose(range(len(node.input)))] = read
    elif kind == 2:
        node.input.append(read)
    elif kind == 3:
        del node.input[-1:]
    elif kind == 4:
        node.device = choose(["/cpu:1", "/job:a", "nowhere"])
    elif other.attr and other is not node:
        key = choose(sorted(other.attr))
        node.attr[choose([key, *sorted(node.attr)])].CopyFrom(other.attr[key])


def change_attribute(proto, choose):
    node = choose([each for each in proto.node if each.attr])
    key, number = choose(sorted(node.attr)), choose(NUMBERS)
    value = node.attr[key]
    kind = choose([value.WhichOneof("value")] * 3 + ["i", "list", None])
    if kind == "tensor" and value.tensor.int_val and abs(number) < 2**31:
        value.tensor.int_val[0] = number
    elif kind in ("tensor", "shape"):
        (value.shape if kind == "shape" else value.tensor.tensor_shape).dim.add(size=number)
    elif kind == "type":
        value.type = number % 24
    elif kind == "i":
        value.i = number
    elif kind == "list":
        value.list.i.append(number)
    elif kind == "b":
        value.b = not value.b
    else:
        del node.attr[key]


def mutant(original, choose):
    proto = GraphDef.FromString(original)
    for _ in range(choose([1, 1, 2, 4])):
        choose([change_node, change_attribute])(proto, choose)
    data = bytearray(proto.SerializeToString(deterministic=True))
    if choose(range(5)) == 0:
        start = choose(range(len(data)))
        data[start : start + choose([1, 1, 8])] = bytes([choose(range(256))] * choose([0, 1, 1]))
    return data


async def main(seed, count):
    subject, choose = RandomGraph(seed, size=15, with_probes=False), random.Random(seed).choice
    original = encode_graph(subject.graph).SerializeToString(deterministic=True)
    fetches, fed = [it.name for it in subject.tensors[3:]], [it.name for it in subject.inputs]
    planned = 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "mutant.pb"
        for number in range(count):
            faulthandler.dump_traceback_later(MAX_SECONDS, exit=True)
            await asyncio.to_thread(path.write_bytes, mutant(original, choose))
            try:
                graph = ag.load_graph(path)
                ag.infer_properties(graph)
                options = {"optimize": bool(number % 4), "devices": 1 + (number % 3 == 0)}
                async with ag.Session(graph, **options) as session:
                    await session.source(fetches, fed)
                planned += 1
            except ag.errors.GraphError:
                pass
            except BaseException as error:
                error.add_note(f"in mutant {number} of seed {seed}")
                raise
    print(planned)


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    asyncio.run(main(*map(int, sys.argv[1:])))
