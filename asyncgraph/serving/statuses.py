"""How a request ended, in each protocol's terms."""

from typing import NamedTuple

from asyncgraph import errors
from asyncgraph.errors import GraphError
from asyncgraph.runtime.run_memory import RunTooLargeError

OK = 0
RETRY_SECONDS = 1  # that a refused client is asked to wait


class Status(NamedTuple):
    name: str
    http: int


STATUSES = (  # by code
    Status("OK", 200),
    Status("CANCELLED", 499),
    Status("UNKNOWN", 500),
    Status("INVALID_ARGUMENT", 400),
    Status("DEADLINE_EXCEEDED", 504),
    Status("NOT_FOUND", 404),
    Status("ALREADY_EXISTS", 409),
    Status("PERMISSION_DENIED", 403),
    Status("RESOURCE_EXHAUSTED", 429),
    Status("FAILED_PRECONDITION", 400),
    Status("ABORTED", 409),
    Status("OUT_OF_RANGE", 400),
    Status("UNIMPLEMENTED", 501),
    Status("INTERNAL", 500),
    Status("UNAVAILABLE", 503),
    Status("DATA_LOSS", 500),
    Status("UNAUTHENTICATED", 401),
)


class TooLargeError(errors.ResourceExhaustedError):
    """The request itself passes a limit, so trying again will not help."""


def too_large(limit: int) -> TooLargeError:
    return TooLargeError(f"the request is over {limit:,} bytes (--max-body-bytes, max_body_bytes)")


class ClientGoneError(errors.CancelledError):
    """Nobody is left to answer."""


class ModelError(GraphError):
    """What a client is told of a failed run, and under what code. `whole` is the run's error."""

    def __init__(self, message: str, status: int, whole: GraphError) -> None:
        super().__init__(message)
        self.status = status
        self.whole = whole


def code_of(error: BaseException | None) -> int:
    if error is None:
        return OK
    if isinstance(error, ModelError):
        return error.status
    if type(error) is errors.CancelledError:  # Its session was closed, as the server stops.
        return errors.UnavailableError.code
    if isinstance(error, GraphError):
        return error.code
    return errors.InternalError.code if isinstance(error, Exception) else errors.CancelledError.code


def http_status_of(error: Exception) -> int:
    cause = error.whole if isinstance(error, ModelError) else error
    is_too_large = isinstance(cause, TooLargeError | RunTooLargeError)
    return 413 if is_too_large else STATUSES[code_of(error)].http
