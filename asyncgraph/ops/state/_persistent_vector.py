"""An immutable sequence in which a changed copy shares nearly everything with its original.

It is a tree of lists with 32 entries each, and five bits of an index choose the entry at each
level. A change copies one list per level, of which 2**31 items need seven. Versions share nodes
but never point to each other, so each is freed on its own.

`None` stands for an empty slot, or for a whole subtree of them. All slots past the end are empty.
"""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

_Node: TypeAlias = list[Any] | None

_BITS = 5
_WIDTH = 1 << _BITS
_MASK = _WIDTH - 1


class PersistentVector:
    """Indices are not checked: they must be from 0 up to, but not including, `length`."""

    __slots__ = ("_root", "_shift", "length")

    def __init__(self, length: int = 0, root: _Node = None, shift: int = 0) -> None:
        self.length = length
        self._root = root
        self._shift = shift  # of the bits of an index that choose an entry of the root

    @classmethod
    def of(cls, items: Sequence[Any]) -> "PersistentVector":
        nodes, shift = _grouped(items), 0
        while len(nodes) > 1:
            nodes, shift = _grouped(nodes), shift + _BITS
        return cls(len(items), nodes[0] if nodes else None, shift)

    def get(self, index: int) -> Any:
        node, shift = self._root, self._shift
        while shift >= 0 and node is not None:
            node = node[index >> shift & _MASK]
            shift -= _BITS
        return node

    def with_item(self, index: int, item: Any) -> "PersistentVector":
        root = _with_item(self._root, self._shift, index, item)
        return PersistentVector(self.length, root, self._shift)

    def resized(self, length: int) -> "PersistentVector":
        """Cut short, or extended with empty slots."""
        root, shift = self._root, self._shift
        if length < self.length:
            root = _truncated(root, shift, length)
        while length > _WIDTH << shift:
            root, shift = root and _padded([root]), shift + _BITS
        return PersistentVector(length, root, shift)

    def filled(self) -> Iterator[tuple[int, Any]]:
        """The index and the item of each slot that is not empty, in order."""
        return _filled(self._root, self._shift, 0)


def _padded(entries: Sequence[Any]) -> list[Any]:
    return [*entries, *[None] * (_WIDTH - len(entries))]


def _grouped(entries: Sequence[Any]) -> list[list[Any]]:
    return [_padded(entries[start : start + _WIDTH]) for start in range(0, len(entries), _WIDTH)]


def _with_item(node: _Node, shift: int, index: int, item: Any) -> _Node:
    copy: list[Any] = [None] * _WIDTH if node is None else node.copy()
    entry = index >> shift & _MASK
    copy[entry] = _with_item(copy[entry], shift - _BITS, index, item) if shift else item
    return copy


def _truncated(node: _Node, shift: int, length: int) -> _Node:
    if node is None or not length:
        return None
    whole, rest = divmod(length, 1 << shift)
    kept = node[:whole]
    if rest:
        kept.append(_truncated(node[whole], shift - _BITS, rest))
    return _padded(kept)


def _filled(node: _Node, shift: int, start: int) -> Iterator[tuple[int, Any]]:
    for entry, child in enumerate(node or ()):
        if child is None:
            continue
        if shift:
            yield from _filled(child, shift - _BITS, start + (entry << shift))
        else:
            yield start + entry, child
