"""How a request ended, in each protocol's terms, and what its client may be told."""

import logging
from typing import NamedTuple

from asyncgraph import errors
from asyncgraph.errors import GraphError

OK = 0
_MAX_MESSAGE_LENGTH = 1000

_log = logging.getLogger("asyncgraph.serving")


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


class ClientGoneError(errors.CancelledError):
    """Nobody is left to answer."""


def code_of(error: BaseException | None) -> int:
    if error is None:
        return OK
    if type(error) is errors.CancelledError:  # Its session was closed, as the server stops.
        return errors.UnavailableError.code
    if isinstance(error, GraphError):
        return error.code
    return errors.InternalError.code if isinstance(error, Exception) else errors.CancelledError.code


def http_status_of(error: Exception) -> int:
    return 413 if isinstance(error, TooLargeError) else STATUSES[code_of(error)].http


def explained(error: Exception) -> str:
    """For the client. The server's own faults, and the user's exceptions, go only to the log."""
    if http_status_of(error) == 500:
        _log.error("a request failed", exc_info=error)
        node = error.node if isinstance(error, GraphError) else None
        culprit = f"the node {node!r}" if node else "the server"
        return f"{culprit} failed; its log has the cause"
    lines = (line for line in str(error).split("\n") if not line.startswith("  built at "))
    return "\n".join(lines)[:_MAX_MESSAGE_LENGTH]
