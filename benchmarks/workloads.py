"""The graphs that are measured."""

import random
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import asyncgraph as ag


@dataclass
class Workload:
    graph: ag.Graph
    fetches: Any  # names, so that both runtimes can take them
    feeds: dict = field(default_factory=dict)


def feed_and_fetch():
    """BM_FeedInputFetchOutput: feed two scalars, fetch their sum."""
    with ag.Graph() as graph:
        total = ag.ops.placeholder("float32", [], name="x") + ag.ops.placeholder(
            "float32", [], name="y"
        )
    return Workload(graph, total.name, {"x:0": np.float32(3.14), "y:0": np.float32(3.14)})


def sum_tree(leaves):
    """Copies of one fed scalar, added up in random pairs."""
    choose = random.Random(17).randrange
    with ag.Graph() as graph:
        x = ag.ops.placeholder("float32", [], name="x")
        terms = [ag.ops.identity(x) for _ in range(leaves)]
        while len(terms) > 1:
            first = terms.pop(choose(len(terms)))
            other = choose(len(terms))
            terms[other] = first + terms[other]
    return Workload(graph, terms[0].name, {"x:0": np.float32(1)})


def mlp(widths, rows):
    """Dense layers with ReLU between and softmax after. The graph leaves the batch size open."""
    normal = np.random.default_rng(0).normal
    with ag.Graph() as graph:
        x = ag.ops.placeholder("float32", [None, widths[0]], name="x")
        for layer, width in enumerate(widths[1:]):
            weights = normal(size=(widths[layer], width), scale=widths[layer] ** -0.5)
            x = ag.ops.bias_add((ag.ops.relu(x) if layer else x) @ weights, normal(size=width))
        y = ag.ops.softmax(x)
    return Workload(graph, y.name, {"x:0": normal(size=(rows, widths[0])).astype(np.float32)})


def chain(depth):
    with ag.Graph() as graph:
        x = step = ag.ops.placeholder("float32", [], name="x")
        for _ in range(depth):
            x = x + step
    return Workload(graph, x.name, {"x:0": np.float32(1)})


def no_ops(width, depth):
    """BM_executor: `depth` times, some open ends join in one node, which fans out up to `width`."""
    generator = random.Random(1729)
    graph = ag.Graph()

    def after(nodes):
        with graph.control_dependencies(nodes):
            return ag.ops.no_op()

    ends = [after([]) for _ in range(generator.randint(1, width))]
    for _ in range(depth):
        generator.shuffle(ends)
        joined = after([ends.pop() for _ in range(generator.randint(1, len(ends)))])
        ends += [after([joined]) for _ in range(generator.randint(1, width))]
    return Workload(graph, after(ends).name)


def const_identity(width, outputs_per_const):
    """BM_const_identity: `width` constants, each read by some Identity nodes."""
    with ag.Graph() as graph:
        constants = [ag.ops.constant(index) for index in range(width)]
        readers = [ag.ops.identity(each) for each in constants for _ in range(outputs_per_const)]
        with graph.control_dependencies(readers):
            return Workload(graph, ag.ops.no_op().name)
