"""Messages that a graph prints as it runs.

They go to the logger `asyncgraph.print`, whatever stream or file the graph names. Most are
warnings, which Python shows on standard error unless the application has set up logging.
"""

import itertools
import logging
import re

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.graph.context import RunContext
from asyncgraph.graph.node import Node
from asyncgraph.graph.spec import TensorSpec
from asyncgraph.ops._define import op
from asyncgraph.ops._rules import with_rank
from asyncgraph.ops._summaries import summaries
from asyncgraph.shapes import Shape
from asyncgraph.values import Value

__all__ = ["print_", "print_string"]

_log = logging.getLogger("asyncgraph.print")

_LEVELS = {
    "stdout": logging.WARNING,
    "stderr": logging.WARNING,
    "log(info)": logging.INFO,
    "log(warning)": logging.WARNING,
    "log(error)": logging.ERROR,
}
_TERMINAL_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"  # all but tab and newline


def _show(text: str, level: int = logging.WARNING) -> None:
    _log.log(level, "%s", re.sub(_TERMINAL_CONTROLS, "\N{REPLACEMENT CHARACTER}", text))


def _print_shape(input: TensorSpec, data: list[TensorSpec]) -> Shape:
    return input.shape


@op("Print", "input: T, data: *U -> output: T", shape=_print_shape, cost=0, stateful=True)
def print_(
    input: Value,
    data: list[Value],
    *,
    message: str = "",
    first_n: int = -1,
    summarize: int = 3,
    node: Node,
    context: RunContext,
) -> Value:
    """`input`, after logging `message` and `summarize` entries of each of `data`.

    Unless it is negative, `first_n` is how many times in a session that is done.
    """
    if first_n < 0 or next(context.resource(("printed", node.name), itertools.count)) < first_n:
        _show(message + "".join(summaries(data, summarize)))
    return input


def _print_string_shape(input: TensorSpec, *, output_stream: str) -> Shape:
    if output_stream not in _LEVELS and not output_stream.startswith("file://"):
        raise InvalidArgumentError(
            f"has no stream {output_stream!r}; choose from {', '.join(_LEVELS)}"
        )
    return with_rank(input, 0, "input")


@op("PrintV2", "input: string ->", shape=_print_string_shape, cost=0, stateful=True)
def print_string(input: Value, *, output_stream: str = "stderr", end: str = "\n") -> None:
    """Log a string, at the level that an `output_stream` such as `"log(info)"` names."""
    text = input.item().decode(errors="backslashreplace") + end.removesuffix("\n")
    _show(text, _LEVELS.get(output_stream, logging.WARNING))
