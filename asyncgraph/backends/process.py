"""The `process` backend: runs generated code in the session's worker processes.

That is for regions that hold the interpreter's lock, such as scalar loops, and for those that must
stop at once when cancelled. A region is sent to each worker the first time that it runs there, and
stays until its program is torn down.
"""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from asyncgraph.backends.python.backend import PythonBackend, PythonProgram
from asyncgraph.graph.backend import Program, Region
from asyncgraph.graph.context import KernelContext, RegionContext
from asyncgraph.graph.graph import Graph
from asyncgraph.values import Value

_numbers = itertools.count()
_live: set[int] = set()  # in the parent, the programs that have not been torn down
_kept: dict[int, PythonProgram] = {}  # in a worker


class ProcessBackend(PythonBackend):
    shares_state = False
    call_seconds = 0.0005

    def setup(self, region: Region) -> Program:
        return ProcessProgram(region)


class ProcessProgram(Program):
    def __init__(self, region: Region) -> None:
        self._source = PythonProgram(region).source  # which also finds its errors now
        self._region = replace(region, graph=Graph(region.graph.nodes.values()))  # no functions
        self._number = next(_numbers)
        self._was_sent = False
        _live.add(self._number)

    @property
    def source(self) -> str:
        return self._source

    async def run(self, inputs: list[Value], context: RegionContext) -> Sequence[Value]:
        call = cast(KernelContext, context).in_process
        arguments = (self._number, frozenset(_live), context.max_iterations, inputs)
        outputs = await call(_run, arguments, is_effect=False) if self._was_sent else None
        if outputs is None:  # The worker that was free has not seen the region.
            outputs = await call(_run, (*arguments, self._region), is_effect=False)
            self._was_sent = True
        assert outputs is not None
        return outputs

    def teardown(self) -> None:
        _live.discard(self._number)


class _WorkerContext:
    """All that code without state uses of its context."""

    memory = None

    def __init__(self, max_iterations: int | None) -> None:
        self.max_iterations = max_iterations
        self.activities: dict[Hashable, object] = {}


def _run(
    number: int,
    live: frozenset[int],
    max_iterations: int | None,
    inputs: list[Value],
    region: Region | None = None,
) -> Sequence[Value] | None:
    for gone in _kept.keys() - live:
        del _kept[gone]
    if number not in _kept:
        if region is None:
            return None
        _kept[number] = PythonProgram(region)
    context: Any = _WorkerContext(max_iterations)
    with np.errstate(all="ignore"):
        return _kept[number].run_here(inputs, context)
