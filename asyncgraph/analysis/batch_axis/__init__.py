"""Following the batch axis through a graph, to prove that merged calls get their own answers."""

from asyncgraph.analysis.batch_axis.walk import Obstacle, find_obstacle

__all__ = ["Obstacle", "find_obstacle"]
