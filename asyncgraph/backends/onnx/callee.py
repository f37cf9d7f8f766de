"""A region that runs in ONNX Runtime or on NumPy, as the shapes of its inputs decide.

NumPy gets the calls that are small, or wrong, or in a corner where the two would differ. So an
error is always NumPy's, and names its node.
"""

import logging
import math
import threading
from collections.abc import Generator, Hashable, Sequence
from time import perf_counter
from typing import NamedTuple

import numpy as np

from asyncgraph import costs
from asyncgraph.analysis.guards import DetailedCost, peak_of
from asyncgraph.analysis.static import analyze
from asyncgraph.backends.onnx import engine
from asyncgraph.backends.onnx.checks import InputCheck, UnfitError
from asyncgraph.backends.onnx.engine import is_exiting
from asyncgraph.backends.onnx.loaded_region import (
    LoadedRegion,
    RefusalError,
    ShapedCall,
    listing,
    shares_of_nodes,
)
from asyncgraph.backends.python.backend import PythonProgram
from asyncgraph.graph.backend import Callee, Region, Steps
from asyncgraph.graph.context import RegionContext
from asyncgraph.ops.nn.recurrent_layers import RECURRENCE_OP
from asyncgraph.shapes import Shape, compatible
from asyncgraph.values import Value

_MAX_REMEMBERED = 1024

_log = logging.getLogger("asyncgraph")


class Settings(NamedTuple):
    providers: Sequence[engine.Provider]
    threads: int | None
    least_work: float  # nanoseconds
    is_required: bool


class _LeftToNumPy(NamedTuple):
    reason: str = ""  # if the user would want to know
    is_fault: bool = False  # of ONNX Runtime's, rather than a corner that we avoid


class OnnxCallee(Callee):
    """Each engine is set up for the first call that it gets. `shapes` are likely, not certain."""

    def __init__(
        self, region: Region, shapes: Sequence[Shape], settings: Settings, shares_weights: bool
    ) -> None:
        self._region = region
        self._shapes = shapes
        self._settings = settings
        self._shares_weights = shares_weights
        self._check = InputCheck(analyze(region.graph), region.inputs, region.outputs)
        nodes = region.graph.nodes.values()
        self._sequences = [node.inputs[1] for node in nodes if node.op == RECURRENCE_OP]
        self._calls: dict[Hashable, ShapedCall | _LeftToNumPy] = {}  # by the check's key
        self._loading = threading.Lock()
        self._loaded: dict[int, LoadedRegion] = {}  # by their threads
        self._is_refused = False
        self._programs: dict[bool, PythonProgram] = {}  # NumPy's, by whether they measure
        self._logged_levels: set[int] = set()

    @property
    def source(self) -> str:
        small = PythonProgram(self._region).source
        return f"{listing(self._region, self._shapes)}# or, for small inputs:\n{small}"

    def steps(self, inputs: list[Value], context: RegionContext) -> Steps:
        return self._steps(inputs, context, False)

    def measured_steps(self, inputs: list[Value], context: RegionContext) -> Steps:
        if context.measures_temporaries:
            return self._on_numpy(inputs, context, True)
        return self._steps(inputs, context, True)

    def prepare(self, threads: int) -> None:
        self._load(self._width(threads))
        if self._sequences:
            self._load(1)

    def release(self) -> None:
        loaded, self._loaded, self._calls = self._loaded, {}, {}
        for each in list(loaded.values()):
            each.close()

    def _steps(self, inputs: list[Value], context: RegionContext, is_measuring: bool) -> Steps:
        key = self._check.key(inputs)
        if (call := self._calls.get(key)) is None:
            call = yield from self._choose(inputs, context)
            if len(self._calls) >= _MAX_REMEMBERED:
                self._calls.clear()
            self._calls[key] = call
        if isinstance(call, ShapedCall):
            try:
                if is_measuring:
                    return (yield from self._measure(call, inputs, context))
                yield call.cost
                return call.region.run(call, inputs, context)
            except (UnfitError, RefusalError) as error:
                call = _LeftToNumPy(str(error), is_fault=isinstance(error, RefusalError))
            yield None  # It may have failed because the run has stopped.
        outputs = yield from self._on_numpy(inputs, context, is_measuring)
        if call.reason:  # only now, as an error speaks for itself
            is_notable = call.is_fault or self._settings.is_required
            self._explain(logging.WARNING if is_notable else logging.DEBUG, call.reason)
        return outputs

    def _choose(
        self, inputs: list[Value], context: RegionContext
    ) -> Generator[float, None, ShapedCall | _LeftToNumPy]:
        if self._is_refused:
            return _LeftToNumPy()
        yield self._check.cost
        try:
            checked = self._check.apply(inputs)
            if checked.work < self._settings.least_work:
                return _LeftToNumPy()
            if not all(map(compatible, (each.shape for each in inputs), self._shapes)):
                return _LeftToNumPy("an input does not have the shape that the graph declares")
            steps = sum(checked.shape_of(port)[0] for port in self._sequences)
            is_stepwise = checked.cost < steps * costs.LEAST_THREADED_STEP
            width = 1 if is_stepwise else self._width(context.budget.threads)
            if width not in self._loaded:
                yield math.inf
            loaded = self._load(width)
            return _LeftToNumPy() if loaded is None else loaded.call_for(checked, context)
        except UnfitError as error:
            return _LeftToNumPy(str(error))

    def _width(self, threads: int) -> int:
        return min(self._settings.threads or threads, threads)

    def _load(self, width: int) -> LoadedRegion | None:
        if (loaded := self._loaded.get(width)) is not None:
            return loaded  # without the lock, as this may be the event loop
        with self._loading:
            self._is_refused = self._is_refused or not engine.can_be_imported()
            if not (self._is_refused or width in self._loaded):
                providers = self._settings.providers
                try:
                    self._loaded[width] = LoadedRegion(
                        self._region, self._shapes, providers, width, self._shares_weights
                    )
                except RefusalError as error:
                    self._is_refused = True
                    self._explain(logging.WARNING, str(error))
            return self._loaded.get(width)

    def _measure(self, call: ShapedCall, inputs: list[Value], context: RegionContext) -> Steps:
        cost = max(call.cost, self._check.cost) if call.region.has_profile(inputs) else math.inf
        yield DetailedCost.of(cost, peak_of(call.cost))
        seconds_by_node = call.region.profile(call, inputs, context)
        shares = shares_of_nodes(self._region, self._check.apply(inputs).outputs, seconds_by_node)
        start = perf_counter()
        outputs = call.region.run(call, inputs, context)
        context.record_call(engine.NAME, perf_counter() - start, shares)
        return outputs

    def _on_numpy(self, inputs: list[Value], context: RegionContext, is_measuring: bool) -> Steps:
        if is_measuring not in self._programs:
            yield costs.ONNX_COMPILING * len(self._region.graph.nodes)
            self._programs[is_measuring] = PythonProgram(self._region, is_measuring)
        outputs = yield from self._programs[is_measuring].steps(inputs.copy(), context)
        return [_apart_from(inputs, each) for each in outputs]

    def _explain(self, level: int, reason: str) -> None:
        if level not in self._logged_levels and not is_exiting():
            self._logged_levels.add(level)
            *_, last_node = self._region.graph.nodes
            message = "the region that ends in %r falls back from ONNX Runtime to NumPy: %s"
            _log.log(level, message, last_node, reason)


def _apart_from(inputs: Sequence[Value], output: Value) -> Value:
    for each in inputs:
        if output is each or (output.base is not None and np.may_share_memory(output, each)):
            return output.copy()
    return output
