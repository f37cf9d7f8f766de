"""Which checkpoint a prefix means to a run, while others may be saving over it."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path

from asyncgraph.formats.checkpoint.reader import Checkpoint
from asyncgraph.graph.context import RunContext
from asyncgraph.graph.node import Node

_MAX_OPEN = 64  # as a loop may save to a new prefix on each turn

_given: ContextVar[Checkpoint | None] = ContextVar("asyncgraph_given_checkpoint", default=None)


@contextlib.contextmanager
def given(checkpoint: Checkpoint | None) -> Iterator[None]:
    """The runs that are started in this block may read it, wherever it is."""
    token = _given.set(checkpoint)
    try:
        yield
    finally:
        _given.reset(token)
        if checkpoint is not None:  # Copies of the context may outlive the block.
            checkpoint.release_files()


class OpenCheckpoints:
    """All of a run's nodes read the checkpoint that the first one opened, or that the run saved.

    A node that asks again, on a later turn of a loop, begins another restore, of the newest.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[str, tuple[Checkpoint, set[str]]] = {}  # each with its readers' names
        if (checkpoint := _given.get()) is not None:
            self.keep(checkpoint.prefix, checkpoint)

    @classmethod
    def of(cls, context: RunContext) -> "OpenCheckpoints":
        return context.run_resource("open checkpoints", cls)

    def __contains__(self, prefix: Path) -> bool:
        return os.path.abspath(prefix) in self._open

    def get(self, prefix: Path, reader: Node, allow: Callable[[Path], Path]) -> Checkpoint:
        with self._lock:
            found = self._open.get(os.path.abspath(prefix))
            if found is None or reader.name in found[1]:
                found = Checkpoint(prefix, allow), set()
            found[1].add(reader.name)
            self._store(prefix, found)
            return found[0]

    def keep(self, prefix: Path, checkpoint: Checkpoint) -> None:
        with self._lock:
            self._store(prefix, (checkpoint, set()))

    def forget(self, prefix: Path) -> None:
        with self._lock:
            self._open.pop(os.path.abspath(prefix), None)

    def _store(self, prefix: Path, entry: tuple[Checkpoint, set[str]]) -> None:
        self._open.pop(key := os.path.abspath(prefix), None)
        self._open[key] = entry
        if len(self._open) > _MAX_OPEN:
            del self._open[next(iter(self._open))]
