"""What kind of node one is. Its op may be one that asyncgraph lacks."""

from collections.abc import Hashable, Sequence

import numpy as np

from asyncgraph.graph.node import Node, Port
from asyncgraph.graph.registry import OPS, Role, Trait

# Those that take a value into, through or out of a branch or a loop.
FORWARDING_ROLES = (Role.SWITCH, Role.MERGE, Role.ENTER, Role.NEXT_ITERATION, Role.EXIT)


def role_of(node: Node) -> Role:
    return OPS[node.op].role if node.op in OPS else Role.PLAIN


def has_trait(node: Node, trait: Trait) -> bool:
    return node.op in OPS and trait in OPS[node.op].traits


def is_barrier(node: Node) -> bool:
    return node.op in OPS and OPS[node.op].is_barrier


def is_stateful(node: Node) -> bool:
    return node.op in OPS and OPS[node.op].stateful


def may_be_stateful(node: Node) -> bool:
    return node.op not in OPS or OPS[node.op].stateful


def is_identity(node: Node) -> bool:
    """Whether it has one input, and gives that."""
    return has_trait(node, Trait.IDENTITY) and not OPS[node.op].takes_lists


def forwarded_inputs(node: Node) -> list[Sequence[Port]]:
    """For each output that is an input passed on unchanged, the inputs that it may be."""
    if has_trait(node, Trait.IDENTITY):
        return [[port] for port in node.inputs]
    role = role_of(node)
    if role is Role.MERGE:
        return [node.inputs]
    if role is Role.SWITCH:
        return [node.inputs[:1]] * 2
    return [node.inputs[:1]] if role in FORWARDING_ROLES else []


def is_placeholder(node: Node) -> bool:
    """With or without a default."""
    return node.op in ("Placeholder", "PlaceholderWithDefault")


def is_free_constant(node: Node) -> bool:
    """Whether it is always ready and live, and so can be copied to wherever it is read."""
    return node.op == "Const" and not node.control_inputs


MAX_REPEATED_BYTES = 1024  # A few nodes take as much room in a file.


def weight_key(node: Node) -> Hashable | None:
    """Equal for the weights that are the same memory, while they live. `None` for other nodes."""
    value = node.attrs.get("value") if node.op == "Const" else None
    if not isinstance(value, np.ndarray) or value.nbytes <= MAX_REPEATED_BYTES:
        return None
    if not any(value.strides):  # It is written as the one value that it repeats.
        return None
    return value.ctypes.data, value.shape, value.strides, value.dtype
