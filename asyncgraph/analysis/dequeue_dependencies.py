"""Which nodes depend on items that a run takes from queues.

A run that is cancelled puts such an item back, unless a side effect has come of it by then.
"""

from collections.abc import Sequence
from typing import NamedTuple

from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import OPS, Role


class DequeueDependencies(NamedTuple):
    """Sets of the nodes that may take items, as one bit for each."""

    own: int = 0
    upstream: int = 0  # those that the node depends on within one iteration
    carried: int = 0  # those that it depends on from an earlier iteration


NO_DEQUEUES = DequeueDependencies()


def find_dequeue_dependencies(order: Sequence[Node]) -> dict[str, DequeueDependencies]:
    """An entry for each node that may take items or that depends on one that may."""
    # Enqueues count too, which is harmless: they never take anything.
    may_take = [n.name for n in order if OPS[n.op].waits and OPS[n.op].uses_shared_state]
    bits = {name: 1 << number for number, name in enumerate(may_take)}
    found: dict[str, DequeueDependencies] = {}
    is_changing = bool(bits)
    while is_changing:  # more than twice only where items go round a loop
        is_changing = False
        for node in order:
            upstream = carried = 0
            for name in node.dependencies():
                before = found.get(name, NO_DEQUEUES)
                upstream |= before.own | before.upstream
                carried |= before.carried
            if OPS[node.op].role is Role.NEXT_ITERATION:
                upstream, carried = 0, carried | upstream
            dequeues = DequeueDependencies(bits.get(node.name, 0), upstream, carried)
            if dequeues != found.get(node.name, NO_DEQUEUES):
                found[node.name] = dequeues
                is_changing = True
    return found
