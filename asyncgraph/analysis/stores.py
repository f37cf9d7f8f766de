"""The shapes that a graph's nodes put into its queues and tensor arrays, for `inference`."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence

from asyncgraph import dtypes
from asyncgraph.errors import GraphError
from asyncgraph.graph.binding import BoundNode
from asyncgraph.graph.spec import TensorSpec, common_shapes
from asyncgraph.shapes import Shape

_ANYTHING: tuple[Shape, ...] = (None,)


class Stores:
    """What each store's items have in common. When that changes, its readers are revisited."""

    def __init__(self, revisit: Callable[[str], None]) -> None:
        self._revisit = revisit
        self._written: dict[Hashable, tuple[Shape, ...]] = {}
        self._readers: defaultdict[Hashable, set[str]] = defaultdict(set)
        self._awaited: deque[Hashable] = deque()

    def read(self, store: Hashable, reader: str) -> tuple[Shape, ...] | None:
        """`None` while nothing has been written."""
        self._readers[store].add(reader)
        if store not in self._written:
            self._awaited.append(store)
        return self._written.get(store)

    def note_uses(
        self, bound: BoundNode | None, inputs: Sequence[TensorSpec], outputs: Sequence[TensorSpec]
    ) -> None:
        """Record what a node writes. Where a handle goes out of sight, anything may be written."""
        used = [(i, store) for i, spec in enumerate(inputs) if (store := _store_of(spec))]
        passed_on = set(map(_store_of, outputs)) if used else set()
        for position, store in used:
            if bound is None or bound.input_args[position].dtype is not dtypes.resource:
                if store not in passed_on:
                    self._write(store, _ANYTHING)
            elif position == 0 and bound.op.stores is not None:
                try:
                    self._write(store, tuple(bound.apply(bound.op.stores, inputs)))
                except GraphError:
                    self._write(store, _ANYTHING)

    def release_readers(self) -> bool:
        """Stop waiting for one store's first writer, and say whether any store was waited for.

        Its items must come from outside the graph.
        """
        while self._awaited:
            store = self._awaited.popleft()
            if store not in self._written:
                self._write(store, _ANYTHING)
                return True
        return False

    def _write(self, store: Hashable, shapes: tuple[Shape, ...]) -> None:
        old = self._written.get(store)
        self._written[store] = shapes if old is None else common_shapes(old, shapes)
        if self._written[store] != old:
            for reader in self._readers[store]:
                self._revisit(reader)


def _store_of(spec: TensorSpec) -> Hashable:
    return None if spec.content is None else spec.content.store
