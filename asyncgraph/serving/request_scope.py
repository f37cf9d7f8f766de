"""What lasts as long as a request: its admission, its hold on a version, and its measurement."""

from time import perf_counter
from types import TracebackType
from typing import Self

from asyncgraph import errors
from asyncgraph.formats.serving_messages import ModelSpec
from asyncgraph.serving.admission import MANY_REQUESTS, Deadline
from asyncgraph.serving.service import Service
from asyncgraph.serving.statuses import ModelError, code_of
from asyncgraph.serving.telemetry import Headers, span_for
from asyncgraph.serving.versions.servable import Endpoint, Servable

_GIVEN_UP = (errors.CancelledError.code, errors.DeadlineExceededError.code)


class RequestScope:
    """One request to run a model. Leaving its `with` block measures it."""

    __slots__ = (
        "_headers",
        "_is_admitted",
        "_labels",
        "_model",
        "_servable",
        "_service",
        "_span",
        "_spec",
        "_start",
        "_tracing",
        "code",
    )

    def __init__(
        self, service: Service, spec: ModelSpec, method: str, protocol: str, headers: Headers
    ) -> None:
        self._service = service
        self._spec = spec
        self._model = service.model(spec.name)
        self._labels = (self._model.name, "", method, protocol)
        self._headers = headers
        self._is_admitted: bool | None = None  # until it has asked
        self._servable: Servable | None = None
        self.code: int | None = None  # to count it under, where its exception does not tell

    def __enter__(self) -> Self:
        model = self._model
        self._tracing = span_for(f"{self._labels[2]} {model.name}", self._headers)
        self._span = None if self._tracing is None else self._tracing.__enter__()
        self._start = perf_counter()
        model.requests.enter()
        return self

    def admit(self, deadline: Deadline) -> None:
        """Call this once the request has arrived whole, so that a slow upload holds no place."""
        try:
            self._model.admission.admit(self, deadline)
        except errors.ResourceExhaustedError:
            self._is_admitted = False
            raise
        self._is_admitted = True

    @property
    def overlaps_others(self) -> bool:
        """Whether a few others are pending. If many are, they queue for the event loop anyway."""
        return 1 < len(self._model.admission) < MANY_REQUESTS

    def endpoint(self, signature: str) -> Endpoint:
        """Its version stays loaded until the request ends. Call this once."""
        name, _, method, protocol = self._labels
        self._servable = servable = self._model.servable(self._spec)
        servable.requests.enter()
        endpoint = servable.endpoint(signature, method)
        self._labels = (name, endpoint.spec.signature, method, protocol)
        if self._span is not None:
            self._span.set_attribute("asyncgraph.model", name)
            self._span.set_attribute("asyncgraph.version", servable.spec.version or 0)
            self._span.set_attribute("asyncgraph.signature", endpoint.spec.signature)
        return endpoint

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._model.requests.leave()
        if self._servable is not None:
            self._servable.requests.leave()
        code, admission = self.code or code_of(error), self._model.admission
        if self._is_admitted is False:
            self._service.metrics.count_refusal(self._labels)
        else:
            self._service.metrics.count_request(self._labels, code, perf_counter() - self._start)
        if self._is_admitted:
            if error is None:
                admission.note_answer(self)
            elif code in _GIVEN_UP and not isinstance(error, ModelError):
                admission.note_given_up(self)
            else:
                admission.note_failure(self)
        if self._tracing is not None:
            self._tracing.__exit__(kind, error, traceback)
