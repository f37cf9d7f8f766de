"""The graph being built, and the name prefix, device and control inputs that new nodes get.

They live in a context variable, so tasks and threads that build at once do not see each other's.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from asyncgraph.graph.blocks import Block
    from asyncgraph.graph.graph import Graph


class Scope(NamedTuple):
    graph: "Graph"
    prefix: str = ""
    device: str = ""
    control_inputs: tuple[str, ...] = ()
    block: "Block | None" = None  # the branch or loop being built


_scopes: ContextVar[tuple[Scope, ...]] = ContextVar("asyncgraph_scopes", default=())


def current_graph() -> "Graph | None":
    scopes = _scopes.get()
    return scopes[-1].graph if scopes else None


def scope_of(graph: "Graph") -> Scope:
    """The innermost scope that was entered for `graph`."""
    return next((each for each in reversed(_scopes.get()) if each.graph is graph), Scope(graph))


def push(scope: Scope) -> None:
    _scopes.set((*_scopes.get(), scope))


def pop() -> None:
    _scopes.set(_scopes.get()[:-1])


@contextlib.contextmanager
def entered(scope: Scope) -> Iterator[None]:
    push(scope)
    try:
        yield
    finally:
        pop()
