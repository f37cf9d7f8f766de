"""What lasts as long as a request: its admission, its hold on a version, and its measurement."""

from contextlib import AbstractContextManager
from time import perf_counter
from types import TracebackType
from typing import TYPE_CHECKING, Self

from asyncgraph import errors
from asyncgraph.formats.serving.messages import ModelSpec
from asyncgraph.serving.admission import Deadline
from asyncgraph.serving.service import Service
from asyncgraph.serving.statuses import OK, ModelError, code_of
from asyncgraph.serving.telemetry import Headers
from asyncgraph.serving.versions.servable import Endpoint, Servable

if TYPE_CHECKING:
    from opentelemetry.trace import Span

_GIVEN_UP = (errors.CancelledError.code, errors.DeadlineExceededError.code)


class RequestScope:
    """One request to run a model. Leaving its `with` block measures it."""

    code: int | None = None  # to count it under, where its exception does not tell
    _is_stream = False
    _is_admitted: bool | None = None  # until it has asked
    _servable: Servable | None = None
    _signature = ""
    _tracing: "AbstractContextManager[Span] | None" = None

    def __init__(
        self, service: Service, spec: ModelSpec, method: str, protocol: str, headers: Headers
    ) -> None:
        self._service = service
        self._spec = spec
        self.model = service.model(spec.name)
        self._method = method
        self._protocol = protocol
        self._headers = headers

    def __enter__(self) -> Self:
        self._start = now = perf_counter()
        if now > (tracing := self._service.tracing).off_until:
            name = f"{self._method} {self.model.name}"
            self._tracing = tracing.span_for(name, self._headers, now)
            if self._tracing is not None:
                self._span = self._tracing.__enter__()
        self.model.requests.enter()
        return self

    def admit(self, deadline: Deadline) -> None:
        """Call this once the request has arrived whole, so that a slow upload holds no place."""
        self._is_admitted = False
        self.model.admission.admit(self, deadline)
        self._is_admitted = True

    def begin_stream(self) -> None:
        self._is_stream = True
        self.model.admission.note_stream(self)

    def servable(self) -> Servable:
        """It stays loaded until the request ends. Call this or `endpoint`, once."""
        self._servable = servable = self.model.versions.servable(self._spec)
        servable.requests.enter()
        if self._tracing is not None:
            self._span.set_attribute("asyncgraph.model", self.model.name)
            self._span.set_attribute("asyncgraph.version", servable.spec.version or 0)
        return servable

    def endpoint(self, signature: str) -> Endpoint:
        endpoint = self.servable().endpoint(signature, self._method)
        self._signature = endpoint.spec.signature
        if self._tracing is not None:
            self._span.set_attribute("asyncgraph.signature", self._signature)
        return endpoint

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        model = self.model
        model.requests.leave()
        if self._servable is not None:
            self._servable.requests.leave()
        code = OK if error is None else self.code or code_of(error)
        labels = model.name, self._signature, self._method, self._protocol
        counts = self._service.metrics.requests[labels]
        if self._is_admitted is False:
            counts.by_code[code] += 1  # With its time, overload would make the server look quick.
        else:
            counts.add(code, perf_counter() - self._start)
        if self._is_admitted:
            if self._is_stream:
                model.admission.forget(self)
            elif error is None:
                model.admission.note_answer(self)
            elif code in _GIVEN_UP and not isinstance(error, ModelError):
                model.admission.note_given_up(self)
            else:
                model.admission.forget(self)  # Most failures are quick.
        if self._tracing is not None:
            self._tracing.__exit__(kind, error, traceback)
