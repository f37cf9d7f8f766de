"""What kind of node one is. Its op may be one that asyncgraph lacks."""

from asyncgraph.graph.node import Node
from asyncgraph.graph.registry import OPS, Role

REFERENCE_VARIABLE_OPS = ("Variable", "VariableV2")
VARIABLE_OPS = ("VarHandleOp", *REFERENCE_VARIABLE_OPS)


def role_of(node: Node) -> Role:
    return OPS[node.op].role if node.op in OPS else Role.PLAIN


def is_gate(node: Node) -> bool:
    return node.op in OPS and OPS[node.op].is_gate


def is_stateful(node: Node) -> bool:
    return node.op in OPS and OPS[node.op].stateful


def may_be_stateful(node: Node) -> bool:
    return node.op not in OPS or OPS[node.op].stateful


def is_placeholder(node: Node) -> bool:
    """With or without a default."""
    return node.op in ("Placeholder", "PlaceholderWithDefault")


def is_free_constant(node: Node) -> bool:
    """Whether it is always ready and live, and so can be copied to wherever it is read."""
    return node.op == "Const" and not node.control_inputs
