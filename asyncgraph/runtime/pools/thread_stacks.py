"""Which node a thread is busy with. Reading it off the stack costs nothing until someone asks."""

import sys
import threading
from collections.abc import Callable
from typing import Any, Final, Protocol, TypeVar

from asyncgraph.analysis.static import NodeFacts
from asyncgraph.graph.node import Node

T = TypeVar("T")

NODES_BY_LINE: Final = "__nodes_by_line__"
"""The global under which generated code has the facts of its nodes, by file name and line."""


class HasFacts(Protocol):
    facts: NodeFacts


def on_behalf_of(step: HasFacts, function: Callable[..., T], *arguments: Any) -> T:
    """Holding the step also keeps a fused node's program from being torn down meanwhile."""
    return function(*arguments)


def node_on(thread: threading.Thread) -> Node | None:
    frame = sys._current_frames().get(thread.ident or 0)
    while frame is not None:
        node: Node | None = None
        if frame.f_code is on_behalf_of.__code__:
            node = frame.f_locals["step"].facts.node
        elif files := frame.f_globals.get(NODES_BY_LINE):
            facts = files[frame.f_code.co_filename].get(frame.f_lineno)
            node = facts and facts.node
        if node is not None:
            return node
        frame = frame.f_back
    return None
