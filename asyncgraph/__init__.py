"""A dataflow graph runtime for asyncio that runs TensorFlow's graph files."""

from asyncgraph import errors, ops
from asyncgraph.dtypes import DType
from asyncgraph.formats.files import load_graph
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.keys import RendezvousKey
from asyncgraph.graph.node import Node
from asyncgraph.graph.tensor import Tensor
from asyncgraph.limits import Limits
from asyncgraph.runtime.executor import Executor
from asyncgraph.runtime.rendezvous import Rendezvous
from asyncgraph.runtime.stats import StepStats
from asyncgraph.session import Session

__all__ = [
    "DType",
    "Executor",
    "Graph",
    "Limits",
    "Node",
    "Rendezvous",
    "RendezvousKey",
    "Session",
    "StepStats",
    "Tensor",
    "errors",
    "load_graph",
    "ops",
]
