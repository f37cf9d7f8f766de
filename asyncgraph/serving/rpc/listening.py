"""A gRPC server with every service, and its bounds on clients."""

import contextlib
import math
from collections.abc import AsyncIterator, Mapping, Sequence

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from asyncgraph.errors import UnavailableError
from asyncgraph.formats.serving.config import TlsConfig
from asyncgraph.limits import MAX_BODY_BYTES, MAX_PENDING
from asyncgraph.serving.http.connections import HEADER_SECONDS
from asyncgraph.serving.rpc.inference_api import INFERENCE_SERVICE, InferenceApi
from asyncgraph.serving.rpc.tensorflow_api import MODEL_SERVICE, PREDICTION_SERVICE, TensorFlowApi
from asyncgraph.serving.service import Service

_HANDSHAKE_SECONDS = 10
# A client does not notice that an idle connection is closed, and gRPC makes room in no other way.
_IDLE_SECONDS = 75.0
_MAX_INT32 = 2**31 - 1
_HEALTH_NAMES = (
    "",
    INFERENCE_SERVICE,
    MODEL_SERVICE,
    PREDICTION_SERVICE,
    "ModelService",  # TensorFlow Serving reports these two without their package.
    "PredictionService",
)


@contextlib.asynccontextmanager
async def serving_grpc(
    service: Service,
    addresses: Sequence[str],
    tls: TlsConfig | None,
    *,
    max_connections: int,
    keep_alive_seconds: float | None,
    options: Mapping[str, int | str],
    closing_seconds: float,
) -> AsyncIterator[list[int]]:
    """Gives the port of each address. Leaving gives the last answers `closing_seconds`."""
    options = _default_options(service, max_connections, keep_alive_seconds) | dict(options)
    server = grpc.aio.server(options=list(options.items()))
    health_service = add_services(server, service)
    ports = [_listen(server, address, tls) for address in addresses]

    async def report_health() -> None:
        statuses = health_pb2.HealthCheckResponse
        status = statuses.SERVING if service.is_ready else statuses.NOT_SERVING
        for name in _HEALTH_NAMES:
            await health_service.set(name, status)

    service.watchers.append(report_health)
    try:
        await report_health()
        await server.start()
        yield ports
    finally:
        service.watchers.remove(report_health)
        await server.stop(closing_seconds)


def add_services(server: grpc.aio.Server, service: Service) -> "health.aio.HealthServicer":
    health_service = health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(health_service, server)
    TensorFlowApi(service, server)
    InferenceApi(service, server)
    return health_service


def _default_options(
    service: Service, max_connections: int, keep_alive_seconds: float | None
) -> dict[str, int | str]:
    settings = service.settings
    # gRPC's own refusal cannot name our limit, so it is left only those that must not be read.
    max_bytes = max(2 * settings.max_body_bytes, MAX_BODY_BYTES)
    # gRPC holds calls until the event loop takes them, and cancels any beyond these.
    backlog = max(settings.max_pending, MAX_PENDING)
    numbers = {
        "grpc.max_receive_message_length": max_bytes,
        # Only among workers, or a second server would quietly take half of the requests.
        "grpc.so_reuseport": settings.workers is not None,
        "grpc.server.max_pending_requests": backlog,
        "grpc.server.max_pending_requests_hard_limit": backlog,
        "grpc.max_allowed_incoming_connections": max_connections,
        "grpc.server_handshake_timeout_ms": 1000 * _HANDSHAKE_SECONDS,
        "grpc.max_connection_idle_ms": 1000 * (keep_alive_seconds or _IDLE_SECONDS),
        # A client that has stopped reading answers no ping, and is dropped.
        "grpc.keepalive_time_ms": 1000 * HEADER_SECONDS,
        "grpc.keepalive_timeout_ms": 1000 * HEADER_SECONDS,
    }
    return {key: math.ceil(min(number, _MAX_INT32)) for key, number in numbers.items()}


def _listen(server: grpc.aio.Server, address: str, tls: TlsConfig | None) -> int:
    try:
        if tls is None:
            return server.add_insecure_port(address)
        credentials = grpc.ssl_server_credentials(
            [(tls.key, tls.certificate)], tls.client_ca, tls.client_ca is not None
        )
        return server.add_secure_port(address, credentials)
    except RuntimeError:
        raise UnavailableError(f"gRPC cannot listen on {address}") from None
