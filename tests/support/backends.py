"""Backends for tests."""

import asyncgraph as ag
from asyncgraph.graph.backend import find_backend


class OnlyOps(ag.Backend):
    """Takes these ops, or with none any, and has the `python` backend run them."""

    def __init__(self, *ops):
        self.ops = ops
        self.regions = []

    def accepts(self, node, inputs):
        return not self.ops or node.op in self.ops

    def setup(self, region):
        self.regions.append(region)
        return find_backend("python").setup(region)
