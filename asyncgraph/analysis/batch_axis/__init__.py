"""Following the batch axis through a graph, to prove that merged calls get their own answers.

`graph.batch_facts` says what is known of a tensor. `nodes` applies one op's batch rule, `walk`
does so through branches and loops, and `assertions` recognises the branches that only check inputs.
"""

from asyncgraph.analysis.batch_axis.walk import Obstacle, find_obstacle

__all__ = ["Obstacle", "find_obstacle"]
