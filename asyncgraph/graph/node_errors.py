"""Errors that say which node failed, on what, and where it was built."""

import difflib
from collections.abc import Collection, Sequence

from asyncgraph import errors
from asyncgraph.errors import GraphError
from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import OPS, Trait
from asyncgraph.graph.spec import TensorSpec

_MAX_INPUTS_SHOWN = 8
_MAX_NAMES_COMPARED = 2000


def node_error(
    node: Node,
    complaint: str,
    inputs: Sequence[TensorSpec] = (),
    kind: type[GraphError] = errors.InvalidArgumentError,
) -> GraphError:
    """An error whose first line is the node as subject, followed by `complaint`."""
    lines = [f"{node.label} {complaint}"]
    shown = list(zip(node.inputs, inputs[:_MAX_INPUTS_SHOWN], strict=False))
    width = max((len(repr(str(port))) for port, _ in shown), default=0)
    lines += [f"  {str(port)!r:{width}}  {spec}" for port, spec in shown]
    if len(inputs) > _MAX_INPUTS_SHOWN:
        lines.append(f"  and {len(inputs) - _MAX_INPUTS_SHOWN} more inputs")
    if node.built_at:
        lines.append(f"  built at {node.built_at}")
    error = errors.nearest_plain_kind(kind)("\n".join(lines), node=node.name)
    error.op, error.complaint = node.op, complaint
    return error


def blame(node: Node, error: BaseException, inputs: Sequence[TensorSpec] = ()) -> GraphError:
    """Turn what a kernel or shape rule raised into an error of `node`, keeping it as the cause.

    They phrase a `GraphError` as a predicate ("needs a matrix"), as they do not know the subject.
    """
    if isinstance(error, GraphError):
        if error.node is not None:
            return error
        blamed = node_error(node, str(error), inputs, type(error))
    else:
        kind: type[GraphError] = errors.UnknownError
        if isinstance(error, MemoryError):
            kind = errors.ResourceExhaustedError
        elif isinstance(error, ValueError | TypeError | IndexError | ArithmeticError):
            kind = errors.InvalidArgumentError  # how NumPy refuses its input
        blamed = node_error(node, f"failed: {type(error).__name__}: {error}", inputs, kind)
    blamed.__cause__ = error
    return blamed


def is_bad_index(error: BaseException) -> bool:
    """Whether it is a kernel's `OutOfRangeError`, and not a queue's, a counter's or a user's."""
    op = OPS.get(error.op or "") if isinstance(error, errors.OutOfRangeError) else None
    return op is not None and not (op.waits or Trait.EXHAUSTIBLE in op.traits)


def is_end_of_queue(error: BaseException) -> bool:
    """Whether a dequeue has found its queue closed."""
    op = OPS.get(error.op or "") if isinstance(error, errors.OutOfRangeError) else None
    return op is not None and op.waits and op.uses_shared_state


def suggest(name: str, choices: Collection[str]) -> str:
    """A clause that offers the choices nearest to `name`, or nothing."""
    wanted = name.lower()
    names = list(choices)
    endings = (f"/{wanted}", f"_{wanted}")  # as the key `x` is the node `serving_default_x`
    near = [it for it in names if it.lower() == wanted or it.lower().endswith(endings)]
    if len(names) > _MAX_NAMES_COMPARED:  # difflib would take seconds
        names = [choice for choice in names if choice[:3] == name[:3] or choice[-3:] == name[-3:]]
    near += difflib.get_close_matches(name, names[:_MAX_NAMES_COMPARED])
    offers = list(dict.fromkeys(near))[:3]
    return f"; did you mean {' or '.join(map(repr, offers))}?" if offers else ""
