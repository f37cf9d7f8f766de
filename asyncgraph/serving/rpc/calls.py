"""What every gRPC call needs. gRPC cancels one when its client does, or its deadline passes."""

import asyncio
import contextlib
import functools
import math
from collections.abc import Awaitable, Callable, Iterator, Mapping
from time import perf_counter
from typing import Any, TypeAlias

import grpc

from asyncgraph import errors
from asyncgraph.formats.serving.messages import ModelSpec
from asyncgraph.serving.access_log import log_access
from asyncgraph.serving.admission import Deadline
from asyncgraph.serving.buffered_bytes import UNCOUNTED_BYTES, Reservation
from asyncgraph.serving.client_errors import message_for_client
from asyncgraph.serving.request_scope import RequestScope
from asyncgraph.serving.service import Service
from asyncgraph.serving.statuses import (
    OK,
    RETRY_SECONDS,
    STATUSES,
    ClientGoneError,
    code_of,
    http_status_of,
    too_large,
)

_DEADLINE_SLACK = 0.02  # by which a client's clock for its deadline may run ahead of ours
_RETRY_AFTER = (
    ("retry-after", str(RETRY_SECONDS)),
    ("grpc-retry-pushback-ms", str(1000 * RETRY_SECONDS)),
)


class Call:
    def __init__(self, service: Service, context: grpc.aio.ServicerContext[bytes, bytes]) -> None:
        self._service = service
        self._context = context
        self._request_bytes = Reservation(service.buffered)

    async def read(self) -> bytes:
        """The call's only request."""
        try:
            async with asyncio.timeout(seconds := self._service.settings.timeout):
                data = await self.read_next()
        except TimeoutError:
            raise errors.DeadlineExceededError(f"no whole request within {seconds:g} s") from None
        if data is None:
            raise errors.InvalidArgumentError("the call has no request")
        return data

    async def read_next(self) -> bytes | None:
        data = await self._context.read()
        if not isinstance(data, bytes):
            return None
        if len(data) > (limit := self._service.settings.max_body_bytes):
            raise too_large(limit)
        return data

    async def write(self, message: bytes) -> None:
        """It waits for a client that is behind. One that has stopped reading counts as gone."""
        with Reservation(self._service.buffered) as reservation:
            reservation.resize(len(message))
            try:
                async with asyncio.timeout(seconds := self._service.settings.timeout):
                    await self._context.write(message)
            except TimeoutError:
                raise ClientGoneError(f"the client has read nothing for {seconds:g} s") from None
            except grpc.aio.BaseError:
                raise ClientGoneError("the client disconnected") from None

    @contextlib.contextmanager
    def admitted(self, spec: ModelSpec, method: str, size: int) -> Iterator[RequestScope]:
        """For a request of `size` bytes that runs a model."""
        service, context = self._service, self._context
        headers = context.invocation_metadata() or ()
        with (
            RequestScope(service, spec, method, "grpc", headers) as request_scope,
            self._request_bytes,
        ):
            self._request_bytes.resize(size)
            left = context.time_remaining()
            request_scope.admit(Deadline(math.inf if left is None else left, is_callers=True))
            try:
                yield request_scope
            except asyncio.CancelledError:
                if (left := context.time_remaining()) is not None and left < _DEADLINE_SLACK:
                    request_scope.code = errors.DeadlineExceededError.code
                raise

    def kept_until_read(self, answer: bytes) -> bytes:
        if len(answer) > UNCOUNTED_BYTES:
            self._request_bytes.release()  # The answer takes the request's place.
            unread = Reservation(self._service.buffered)
            unread.resize(len(answer))
            self._context.add_done_callback(lambda _: unread.release())  # type: ignore[arg-type]
        return answer


Handler: TypeAlias = Callable[[Call], Awaitable[bytes | None]]


def add_methods(
    server: grpc.aio.Server,
    service: Service,
    name: str,
    methods: Mapping[str, Handler],
    *,
    are_streams: bool = False,
    need_token: bool = True,
) -> None:
    """Messages pass as bytes, so that one that cannot be parsed gets a clear error too.

    On the wire a request is a stream of one message. Reading it as that lets us time it out.
    """

    async def handle(
        path: str, handler: Handler, _: object, context: grpc.aio.ServicerContext[bytes, bytes]
    ) -> Any:
        start, code = perf_counter(), errors.CancelledError.code
        try:
            if need_token and service.settings.token is not None:
                metadata = dict(tuple(context.invocation_metadata() or ()))
                service.authorize(metadata.get("authorization", ""))
            answer, code = await handler(Call(service, context)), OK
        except Exception as error:
            answer, code = None if are_streams else b"", code_of(error)
            context.set_code(grpc.StatusCode[STATUSES[code].name])
            if http_status_of(error) == 429:
                context.set_trailing_metadata(_RETRY_AFTER)
            context.set_details(details_of(error))
        finally:
            if service.settings.access_log:
                log_access(context.peer(), "gRPC", path, STATUSES[code].name, start)
        return answer

    kind: Any = grpc.stream_unary_rpc_method_handler
    if are_streams:
        kind = grpc.stream_stream_rpc_method_handler
    handlers = {
        key: kind(functools.partial(handle, f"/{name}/{key}", handler))
        for key, handler in methods.items()
    }
    server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, handlers)])


def details_of(error: Exception) -> str:
    """gRPC sends it percent-encoded in a trailer, for which clients have little room."""
    message = message_for_client(error).encode("ascii", "backslashreplace").decode()
    return " ".join(message.split())[:1000]
