"""Functions of a graph's library."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from asyncgraph.graph.node import Node


class BodyNode(NamedTuple):
    """A node of a function, with its data inputs as the file spells them.

    A body names outputs (`split:output:1`) where a graph numbers them. The number can depend on
    the attributes of a call, and is unknowable for an unsupported op, so `node.inputs` is empty.
    """

    node: Node
    reads: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Function:
    name: str
    body: tuple[BodyNode, ...]
    returns: Mapping[str, str]  # result name -> the tensor of the body that supplies it
    passthrough: bytes  # the rest of the file's definition, signature included
