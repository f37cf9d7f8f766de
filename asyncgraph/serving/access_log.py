"""A log line for each request. The query, the headers and the body are never in it."""

import logging
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from asyncgraph.serving.statuses import STATUSES

_MAX_TEXT = 500
_UNANSWERED = STATUSES[1].http

_log = logging.getLogger("asyncgraph.serving.access")


def log_access(client: str, method: str, path: str, status: int | str, start: float) -> None:
    """A formatter finds the parts under the record's `fields`."""
    milliseconds = round(1000 * (perf_counter() - start), 3)
    fields = {
        "client": _escaped(client),
        "method": _escaped(method),
        "path": _escaped(path),
        "status": status,
        "milliseconds": milliseconds,
    }
    _log.info('%s "%s %s" %s %.1f ms', *fields.values(), extra={"fields": fields})


def with_access_log(app: ASGIApp) -> ASGIApp:
    async def logged(scope: Scope, receive: Receive, send: Send) -> None:
        start, status = perf_counter(), _UNANSWERED

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await app(scope, receive, note_status)
        finally:
            if scope["type"] == "http":
                client = (scope.get("client") or "-")[0]
                log_access(client, scope["method"], scope["path"], status, start)

    return logged


def _escaped(text: str) -> str:
    """So that it can end neither the line nor its own field."""
    escaped = text[:_MAX_TEXT].encode("unicode_escape").decode()
    return escaped.replace('"', r"\x22").replace(" ", r"\x20")
