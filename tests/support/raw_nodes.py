"""Nodes written out by hand, as a file would hold them."""

import numpy as np

import asyncgraph as ag
from asyncgraph.graph.node import Port


def node(name, op, *inputs, after=(), device="", **attrs):
    return ag.Node(name, op, tuple(map(Port.parse, inputs)), tuple(after), attrs, device)


def const(name, value, dtype, after=()):
    return node(name, "Const", after=after, dtype=dtype, value=np.array(value, dtype))
