"""Prometheus metrics and OpenTelemetry spans. No label is ever text from a request."""

import functools
import itertools
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, NamedTuple

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.metrics_core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from asyncgraph.formats.serving.messages import ModelSpec
from asyncgraph.serving.absorbed_errors import AbsorbedErrors
from asyncgraph.serving.statuses import STATUSES

if TYPE_CHECKING:
    from opentelemetry.trace import Span

try:
    from opentelemetry import propagate, trace
except ImportError:
    _CAN_TRACE = False
else:
    _CAN_TRACE = True

Headers = Iterable[tuple[Any, Any]]

_CALLED = ("model", "signature", "method", "protocol")
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_ROWS = tuple(2**power for power in range(11))
_PROVIDER_SECONDS = 1.0
_LEVELS = {
    "pending_requests": "Requests not yet answered",
    "model_version": "The newest version loaded",
    "buffered_bytes": "Of bodies and answers in flight",
    "run_bytes": "Memory that runs in flight hold",
    "run_bytes_limit": "The most that they may hold",
    "runs_waiting_for_memory": "Runs that wait their turn",
}


class Levels(NamedTuple):
    """The gauges, at one moment. The first two are by model."""

    pending_requests: Mapping[str, int]
    model_version: Mapping[str, int]
    buffered_bytes: int
    run_bytes: int
    run_bytes_limit: int
    runs_waiting_for_memory: int


class RequestCounts:
    """Plain numbers, as the library's own counters would add a twentieth to a small request."""

    def __init__(self) -> None:
        self.by_code = [0] * len(STATUSES)
        self.by_bucket = [0] * (len(_SECONDS) + 1)
        self.seconds = 0.0

    def add(self, code: int, seconds: float) -> None:
        self.by_code[code] += 1
        self.by_bucket[bisect_left(_SECONDS, seconds)] += 1
        self.seconds += seconds


class Metrics(Collector):
    def __init__(self, registry: CollectorRegistry | None) -> None:
        if registry is None:
            registry = CollectorRegistry()
            ProcessCollector(registry=registry)
        self.registry = registry
        self.requests: defaultdict[tuple[str, ...], RequestCounts] = defaultdict(RequestCounts)
        self.read_levels: Callable[[], Levels] | None = None
        self.totals: Callable[[], Awaitable[Collector]] | None = None  # of several workers
        common: dict[str, Any] = {"namespace": "asyncgraph", "registry": registry}
        rows = Histogram("batch_rows", "Rows in a batch", _CALLED[:2], buckets=_ROWS, **common)
        self._rows = functools.cache(rows.labels)  # Looking it up takes longer than adding to it.
        self.refused_connections = Counter("refused_connections", "Under overload", **common)
        self._loads = Counter("loads", "Attempts to load a version", ["model", "code"], **common)
        self.absorbed_errors = AbsorbedErrors()
        registry.register(self.absorbed_errors)
        registry.register(self)

    def count_rows(self, spec: ModelSpec, rows: int) -> None:
        self._rows(spec.name, spec.signature).observe(rows)

    def count_load(self, model: str, code: int) -> None:
        self._loads.labels(model, STATUSES[code].name).inc()

    def collect(self) -> Iterable[Metric]:
        """An application may collect its registry on any thread."""
        yield from self._request_families()
        for name, value in self.read_levels()._asdict().items() if self.read_levels else ():
            if isinstance(value, Mapping):
                family = GaugeMetricFamily(f"asyncgraph_{name}", _LEVELS[name], labels=["model"])
                for model, each in value.items():
                    family.add_metric([model], each)
                yield family
            else:
                yield GaugeMetricFamily(f"asyncgraph_{name}", _LEVELS[name], value)

    def _request_families(self) -> Iterable[Metric]:
        ended = CounterMetricFamily(
            "asyncgraph_requests", "Requests that ended", labels=[*_CALLED, "code"]
        )
        times = HistogramMetricFamily(
            "asyncgraph_request_seconds", "Time to answer", labels=_CALLED
        )
        bounds = list(map(floatToGoString, (*_SECONDS, math.inf)))
        for labels, counts in self.requests.copy().items():
            for status, count in zip(STATUSES, counts.by_code, strict=True):
                if count:
                    ended.add_metric([*labels, status.name], count)
            totals = itertools.accumulate(counts.by_bucket)
            times.add_metric(labels, list(zip(bounds, totals, strict=True)), counts.seconds)
        return ended, times


class Tracing:
    """Off until the application has set a provider: even a span that is dropped takes time."""

    def __init__(self) -> None:
        self.off_until = -math.inf if _CAN_TRACE else math.inf  # Asking takes time too.

    def span_for(
        self, name: str, headers: Headers, now: float
    ) -> "AbstractContextManager[Span] | None":
        if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            self.off_until = now + _PROVIDER_SECONDS
            return None
        tracer = trace.get_tracer("asyncgraph")
        if trace.get_current_span().get_span_context().is_valid:  # The application traces requests.
            return tracer.start_as_current_span(name)
        parent = propagate.extract({_text(key): _text(value) for key, value in headers})
        return tracer.start_as_current_span(name, parent, trace.SpanKind.SERVER)


def _text(header: str | bytes) -> str:
    return header if isinstance(header, str) else header.decode("latin-1")
