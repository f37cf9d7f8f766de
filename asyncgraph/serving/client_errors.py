"""What a client is told of a failure. The log gets all of it, under an id that the client has too.

An exception's text can hold anything that the server knows, so none is passed on unless it is known
to be about the client's own request, or was written for the client.
"""

import contextlib
import functools
import logging
import os
import re
import secrets
import textwrap
from collections.abc import Mapping
from typing import Any, NamedTuple

from asyncgraph import errors
from asyncgraph.errors import GraphError
from asyncgraph.formats.onnx import ONNX_FILE_OP
from asyncgraph.formats.signatures import Signature, listed
from asyncgraph.graph.backend import FUSED_OP
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Port
from asyncgraph.graph.registry import OPS, Role
from asyncgraph.graph.scopes import END_OPS, START_OP
from asyncgraph.graph.traversal import topological_order
from asyncgraph.models.calls import input_at_fault
from asyncgraph.reports.display import printable
from asyncgraph.runtime.run_memory import MemoryBusyError, RunTooLargeError
from asyncgraph.serving.statuses import STATUSES, ModelError, code_of

_MAX_MESSAGE_LENGTH = 1000
_MAX_CAUSE_LENGTH = 200
_ABOUT_INPUTS = (errors.InvalidArgumentError, errors.OutOfRangeError, errors.ResourceExhaustedError)
_TEMPORARY = (errors.CancelledError, errors.DeadlineExceededError, errors.UnavailableError)
_FOLDERS = re.compile(r"""(?<![^\s'"(])(?:[A-Za-z]:)?[/\\](?:[^\n/\\'"]*[^\s/\\'"][/\\])+""")
_LONG_NAME = re.compile(r"""[^\s'"]{20,}([^\s'"]{60})""")
_IN_THE_LOG = "the server's log has the cause"

_log = logging.getLogger("asyncgraph.serving")


def message_for_client(error: Exception) -> str:
    """Where that leaves something out, the whole error is logged."""
    if isinstance(error, ModelError):
        # Overload must not fill the log.
        deciding = _deciding_failure(error.whole)
        is_all = isinstance(deciding, MemoryBusyError) or _deliberate_cause(deciding)
        return str(error) if is_all else _logged(error.whole, error.status, str(error))
    if STATUSES[code_of(error)].http == 500:
        return _logged(error, code_of(error), f"the server failed; {_IN_THE_LOG}")
    return str(error)[:_MAX_MESSAGE_LENGTH]


def load_failure(error: GraphError, folder: str) -> str:
    """For a model's status, with files named from its `folder`. The caller logs all of it."""
    error = _deciding_failure(error)
    if error.code == errors.UnknownError.code or _is_from_function(error):
        return _IN_THE_LOG
    text = f"{error.op} {error.complaint}" if error.op else str(error)
    for spelling in (os.path.realpath(folder), os.path.abspath(folder)):
        text = text.replace(os.path.join(spelling, ""), "").replace(spelling, ".")
    lines = (line for line in text.split("\n") if not line.startswith("  built at "))
    return _without_places("\n".join(lines))[:_MAX_MESSAGE_LENGTH]


def indented_lines(text: str) -> str:
    """For a log, where no line of it may pass for the start of another record."""
    first, *rest = map(printable, text.split("\n"))
    return "\n".join([first, *(it if it.startswith("  ") else f"  {it}" for it in rest)])


def new_error_id() -> str:
    return f"error id {secrets.token_hex(6)}"


class _Origin(NamedTuple):
    inputs: list[str]  # the keys of those that a node's values come from
    has_other_data: bool  # from a function or a queue, which its error could quote


class RunErrors:
    """Turns the errors of one signature's runs into what its clients may see."""

    def __init__(self, signature: Signature, graph: Graph) -> None:
        self._signature = signature
        self._origin_of = functools.lru_cache(256)(functools.partial(_origin, signature, graph))

    def for_client(self, whole: GraphError, feeds: Mapping[str, Any]) -> GraphError:
        if type(whole) is errors.CancelledError and whole.node is None:  # Its session was closed.
            return errors.UnavailableError("the server is shutting down")
        error = _deciding_failure(whole)
        if (cause := _deliberate_cause(error)) is not None:
            return ModelError(str(cause)[:_MAX_MESSAGE_LENGTH], cause.code, whole)
        if _is_from_function(error):
            status = code_of(error) if isinstance(error, _TEMPORARY) else errors.UnknownError.code
            return ModelError(f"the model failed; {_IN_THE_LOG}", status, whole)
        if isinstance(error, RunTooLargeError | MemoryBusyError):  # Their text has only sizes.
            complaint = error.complaint.replace("(max_run_bytes)", "(--max-run-bytes)")
            return ModelError(f"the request {complaint}", error.code, whole)
        if not (isinstance(error, _ABOUT_INPUTS) and error.node and error.complaint):
            return ModelError(f"the model failed; {_IN_THE_LOG}", code_of(error), whole)
        inputs, has_other_data = self._origin_of(error.node)
        keys = f"the input{'s' * (len(inputs) > 1)} {listed(inputs)}"
        subject = input_at_fault(error, self._signature, feeds) or (
            f"the model cannot take {keys if inputs else 'the request'}"
        )
        cause_text = _IN_THE_LOG if has_other_data else f"{error.op or ''} {error.complaint}"
        brief = textwrap.shorten(_without_places(cause_text), _MAX_CAUSE_LENGTH, placeholder=" ...")
        return ModelError(f"{subject}: {brief}", code_of(error), whole)


def _origin(signature: Signature, graph: Graph, name: str) -> _Origin:
    while name and name not in graph.nodes:  # A function's nodes are named after its call.
        name = name.rpartition("/")[0]
    nodes = topological_order(graph.nodes, [name] if name else None)
    names = {node.name for node in nodes}
    inputs = []
    for key, info in signature.inputs.items():
        with contextlib.suppress(GraphError):
            inputs += [key] * (Port.parse(info.tensors[0]).node in names)
    nodes += (each.node for function in graph.functions.values() for each in function.body)
    ops = {node.op for node in nodes} - {FUSED_OP, START_OP, *END_OPS}  # They only hold others.
    ops.discard(ONNX_FILE_OP)  # It waits only for its own arithmetic.
    return _Origin(inputs, any(OPS[op].waits for op in ops & OPS.keys()))


def _without_places(text: str) -> str:
    """Only the last part of each absolute path, and of each long name."""
    return _LONG_NAME.sub(r"...\1", _FOLDERS.sub("", text[: 4 * _MAX_MESSAGE_LENGTH]))


def _deciding_failure(error: GraphError) -> GraphError:
    """A scope whose tries have all failed quotes each, so it is judged and told as its last."""
    while error.op in END_OPS and error.failures:
        error = error.failures[-1]
    return error


def _is_from_function(error: GraphError) -> bool:
    return error.op in OPS and OPS[error.op].role is Role.USER


def _deliberate_cause(error: GraphError) -> GraphError | None:
    """The `GraphError` that a user's function made itself, and did not only let through."""
    cause = error.__cause__ if _is_from_function(error) else None
    return cause if isinstance(cause, GraphError) and not cause.is_from_library else None


def _logged(error: BaseException, status: int, message: str) -> str:
    id, is_ours = new_error_id(), STATUSES[status].http >= 500
    level = logging.ERROR if is_ours else logging.WARNING
    text = indented_lines(str(error))  # It may quote the request.
    _log.log(level, "a request failed (%s): %s", id, text, exc_info=error if is_ours else None)
    return f"{message} ({id})"
