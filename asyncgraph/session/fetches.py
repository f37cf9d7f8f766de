"""Fetches come in any nesting of lists, tuples and dicts, and results go back in the same one."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from asyncgraph.costs import MAX_INLINE_WORK
from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.tensor import Tensor
from asyncgraph.runtime.executor.run import Run
from asyncgraph.values import Boxed, Value

# A fetch or a feed's key in a form that hashes quickly. Names are resolved only when planning.
Key: TypeAlias = str | Port | Node

_LEAVES = (str, Tensor, Node)
_MAPPINGS = (dict, Mapping)  # The first is found far sooner.


def flatten(fetches: Any, graph: Graph, keys: list[Key]) -> list[Key]:
    """Append the leaves of `fetches` to `keys`."""
    if isinstance(fetches, _LEAVES):
        keys.append(key_of(fetches, graph))
    elif isinstance(fetches, _MAPPINGS):
        for item in fetches.values():
            flatten(item, graph, keys)
    elif isinstance(fetches, (list, tuple)):
        for item in fetches:
            flatten(item, graph, keys)
    else:
        raise InvalidArgumentError(f"cannot fetch {fetches!r}: it is not a tensor, node or name")
    return keys


def key_of(item: Tensor | str | Node, graph: Graph) -> Key:
    if isinstance(item, Tensor):
        if item.graph is not graph:
            raise InvalidArgumentError(f"the tensor {item.name!r} belongs to another graph")
        return item.port
    return item


def _unflatten(fetches: Any, values: Iterator[Value]) -> Any:
    if isinstance(fetches, _LEAVES):
        return next(values)
    if isinstance(fetches, _MAPPINGS):
        return {key: _unflatten(item, values) for key, item in fetches.items()}
    items = [_unflatten(item, values) for item in fetches]
    if isinstance(fetches, list):
        return items
    return type(fetches)(*items) if hasattr(fetches, "_fields") else tuple(items)


async def results_of(fetches: Any, values: list[Value], run: Run) -> Any:
    """A run's `values` in the nesting of `fetches`, as the caller's own to change.

    Those that are read-only (see `values`) or share memory with an earlier one are copied, on a
    thread if they are large. Scalars and boxed objects are unwrapped.
    """
    positions = []
    owners = set()
    for position, value in enumerate(values):
        if isinstance(value, np.ndarray):
            if not value.ndim:
                values[position] = value[()]
                continue
            owner = id(value if value.base is None else value.base)
            if owner in owners or not value.flags.writeable:
                positions.append(position)
            owners.add(owner)
        elif type(value) is Boxed:
            values[position] = value.content
    if positions:
        await _copy_shared(values, positions, run)
    return values[0] if isinstance(fetches, _LEAVES) else _unflatten(fetches, iter(values))


async def _copy_shared(values: list[Value], positions: list[int], run: Run) -> None:
    if run.recorder is not None:
        size = sum(values[position].nbytes for position in positions)
        run.recorder.note_memory(run.resources.devices[0], extra=size)
    if sum([values[position].size for position in positions]) > MAX_INLINE_WORK:
        await run.wait_for(run.offload(_copy, values, positions))
    else:
        _copy(values, positions)


def _copy(values: list[Value], positions: list[int]) -> None:
    for position in positions:
        values[position] = values[position].copy()
