"""Measuring a run. One that was given no `RunMetadata` has no recorder, and does none of this."""

import contextlib
import threading
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from asyncgraph.errors import FailedPreconditionError, GraphError, InvalidArgumentError
from asyncgraph.graph.context import NodeShare
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.measurements import EVENT_LOOP, CostNode, NodeStats, Span
from asyncgraph.graph.node import Node
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops.state.variables import Variable
from asyncgraph.reports.metadata import RunMetadata
from asyncgraph.runtime.executor.layout import Layout, Step
from asyncgraph.runtime.measuring.cost_graph import CostGraphTemplate
from asyncgraph.runtime.measuring.memory_tracker import MemoryTracker
from asyncgraph.runtime.measuring.node_timer import NodeTimer, NodeTotals
from asyncgraph.values import Handle, Value

if TYPE_CHECKING:
    from asyncgraph.runtime.executor.run import Run

_STATE = (Handle, Variable)


class Recorder:
    """Collects one run's measurements from any thread, until `finish` hands them over."""

    # These are set by `prepare`.
    _outline: CostGraphTemplate
    _partition_graphs: dict[str, Graph]

    def __init__(self, metadata: RunMetadata) -> None:
        check_metadata(metadata)
        if metadata.temporaries and not tracemalloc.is_tracing():
            # It is not started here, because stopping it beside other threads can crash Python.
            raise FailedPreconditionError("to measure temporaries, call `tracemalloc.start()`")
        metadata.clear()
        self.metadata = metadata
        self.loop_thread = threading.current_thread()
        self.computing: dict[threading.Thread, NodeTimer] = {}  # the executor's node on each
        self._unended: dict[NodeTimer, None] = {}  # an ordered set
        self._origin = 0.0  # until it starts
        self._lock = threading.Lock()
        self._ledger = MemoryTracker()
        self._steps: list[NodeStats] = []
        self._dropped_steps = 0
        self._is_finished = False
        self._tallies: defaultdict[str, NodeTotals] = defaultdict(NodeTotals)

    def prepare(self, layout: Layout, arguments: Sequence[Value], run: "Run") -> None:
        """Count what is in memory before the first node runs. This is slow, so it gets a thread."""
        outline = self._outline = layout.outline
        for value, device in outline.constants:
            self._ledger.add(value, device)
        devices = {}
        for bound, device in outline.state:
            with contextlib.suppress(GraphError):  # The run will report it, if the node is live.
                devices[bound.kernel()(context=run)] = device
        for resource in list(run.resources.state.values()):
            if isinstance(resource, _STATE):  # One that the run does not use has no device in it.
                devices.setdefault(resource, run.resources.devices[0])
        for resource, device in devices.items():
            for each in resource.holdings():
                self._ledger.add(each, device)
        fed = [(outline.entries[node], arguments[index]) for node, index in outline.feeds.items()]
        self._ledger.add_borrowed([(value, entry.device) for entry, value in fed])
        for entry, value in fed:
            self._tallies[entry.name].add_outputs((), [value])
        for device in run.resources.devices:
            self._ledger.sample(device)
        self._partition_graphs = dict(layout.partition_graphs)

    def start(self) -> None:
        self.metadata.started_at, self._origin = time.time(), perf_counter()
        self._offer_cost_graph()  # A queue runner's first step may outlast the run that it feeds.

    @property
    def current(self) -> NodeTimer | None:
        """The meter of the node that calls this."""
        return self.computing.get(threading.current_thread())

    def note_memory(self, device: str, values: Sequence[Any] = (), extra: int = 0) -> None:
        """Count arrays that are no node's outputs, and `extra` bytes that are about to be taken."""
        with self._lock:
            if not self._is_finished:
                for each in values:
                    self._ledger.add(each if type(each) is np.ndarray else None, device)
                self._ledger.sample(device, extra)

    def device_of(self, node: Node) -> str:
        return self._outline.entries[node].device

    def now(self) -> float:
        return perf_counter() - self._origin

    def finish(self) -> None:
        """Fill in the metadata. Nodes that are still going count up to now, and no further."""
        if not self._origin:
            return
        for meter in reversed(list(self._unended)):
            meter.end((), ())
        with self._lock:
            self._is_finished = True
        metadata = self.metadata
        metadata.duration = self.now()
        metadata.step_stats, metadata.dropped_steps = self._steps, self._dropped_steps
        metadata.partition_graphs = self._partition_graphs
        metadata.peak_memory = self._ledger.peaks
        self._offer_cost_graph()

    def _offer_cost_graph(self) -> None:
        self.metadata.cost_graph = partial(_cost_graph, self._outline.cost_graph, self._tallies)

    def metered(self, step: Step, inputs: Sequence[Value]) -> Callable[..., Any]:
        """The step's kernel, for one call that is measured from now."""
        meter, kernel = self._new_meter(step.facts.node, () if step.waits else inputs), step.kernel
        program = self._outline.programs.get(meter.node)
        # A region frees its inputs as it goes. Any other kernel has them until it ends.
        kept = [] if program is not None else list(inputs)

        def call(*arguments: Any, **context: Any) -> Any:
            result = None
            try:
                result = meter.compute(kernel, *arguments, **context)
                return result
            finally:
                meter.end(arguments, _outputs_in(result, step))

        async def wait(*arguments: Any, **context: Any) -> Any:
            if program is None:
                coroutine = kernel(*arguments, **context)
            else:
                coroutine = program.run(list(arguments), **context)
            del arguments
            result = None
            try:
                result = await meter.drive(coroutine)
                return result
            finally:
                meter.end(kept, _outputs_in(result, step))

        return wait if step.waits else call

    def begin(self, node: Node, inputs: Sequence[Value]) -> NodeTimer:
        """A running meter for a node of a fused region."""
        meter, region = self._new_meter(node, inputs), self.current
        if region is not None:
            meter.regions_wait, region.unclaimed_wait = region.unclaimed_wait, 0.0
        meter.start = meter.resume()
        return meter

    def _new_meter(self, node: Node, inputs: Sequence[Value]) -> NodeTimer:
        # A variable's old value lives until the new one is complete.
        held = [next(iter(each.holdings()), None) for each in inputs if isinstance(each, _STATE)]
        meter = NodeTimer(self, node, held)
        self._unended[meter] = None
        return meter

    def record(self, meter: NodeTimer, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        entry, ledger = self._outline.entries[meter.node], self._ledger
        is_opened = meter.node in self._outline.programs  # Its own nodes account for it.
        device, stored = entry.device, 0
        with self._lock:
            if self._is_finished or meter not in self._unended:
                return
            del self._unended[meter]
            for each in inputs:
                if isinstance(each, _STATE):
                    stored += ledger.add_newest(each.holdings(), device)
            for each in outputs:
                ledger.add(each, device)
            live = ledger.sample(device, 0 if is_opened else meter.temporary or 0)
            spans = tuple(sorted(meter.spans))
            end = max([span.end for span in spans]) if spans else self.now()
            step = self._add_step(entry, meter.start, end, spans, live, entry.engine)
            if not is_opened:
                tally = self._tallies[entry.name]
                tally.add_step(step, meter.regions_wait, meter.temporary, stored)
                tally.add_outputs(inputs, outputs)

    def record_call(self, engine: str, seconds: float, shares: Sequence[NodeShare]) -> None:
        """The nodes follow one another through the call, which has just ended on this thread."""
        end, thread, region = self.now() - seconds, threading.current_thread(), self.current
        place, waited = EVENT_LOOP if thread is self.loop_thread else thread.name, 0.0
        if region is not None:
            waited, region.unclaimed_wait = region.unclaimed_wait, 0.0
        with self._lock:
            for node, share, outputs, memory in () if self._is_finished else shares:
                entry, start, end = self._outline.entries[node], end, end + share * seconds
                live = self._ledger.sample(entry.device, memory) + memory
                step = self._add_step(entry, start, end, (Span(start, end, place),), live, engine)
                self._tallies[entry.name].add_step(step, waited, None, 0)
                self._tallies[entry.name].add_outputs((), list(map(_stand_in, outputs)))
                waited = 0.0

    def _add_step(
        self,
        entry: CostNode,
        start: float,
        end: float,
        spans: tuple[Span, ...],
        live: int,
        engine: str,
    ) -> NodeStats:
        where = entry.name, entry.op, entry.device, entry.region
        step = NodeStats(*where, start, end, spans, live, engine)
        if len(self._steps) < self.metadata.max_steps:
            self._steps.append(step)
        else:
            self._dropped_steps += 1
        return step


def check_metadata(metadata: RunMetadata) -> None:
    if not isinstance(metadata, RunMetadata):
        raise InvalidArgumentError(f"`metadata` must be a RunMetadata, not {metadata!r}")
    if not isinstance(metadata.max_steps, int):
        raise InvalidArgumentError(f"`max_steps` is a number, not {metadata.max_steps!r}")


def _cost_graph(
    nodes: Mapping[str, CostNode], tallies: Mapping[str, NodeTotals]
) -> dict[str, CostNode]:
    return {
        name: tallies[name].applied_to(node) if name in tallies else node
        for name, node in nodes.items()
    }


def _stand_in(spec: TensorSpec) -> np.ndarray:
    """It has the shape and the size of a tensor that never left another engine."""
    return np.broadcast_to(np.zeros((), spec.dtype), [size or 0 for size in spec.shape or ()])


def _outputs_in(result: Any, step: Step) -> Sequence[Value]:
    """Nothing, for a kernel that failed or gave what the executor is about to refuse."""
    if not step.returns_sequence:
        return (result,) * len(step.edges)
    return result if isinstance(result, list | tuple) else ()
