"""A graph together with all that it takes to run it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

import numpy as np

from asyncgraph import errors, ops
from asyncgraph.errors import prefixed
from asyncgraph.formats.meta_graph import RunnerOps
from asyncgraph.formats.stored_model import DEFAULT_SIGNATURE, StoredModel
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.tensor import Tensor
from asyncgraph.limits import Limits
from asyncgraph.models.calls import flat_names
from asyncgraph.models.loading import likely_results
from asyncgraph.models.readers import read_meta_graph, read_model
from asyncgraph.profiling.synthetic_inputs import synthetic_feeds
from asyncgraph.session.run_types import Feeds
from asyncgraph.session.runners import Op, QueueRunner

_CPU = "/CPU:0"


@dataclass(eq=False)
class WorkItem:
    """A graph for a `SingleMachine` to measure, with the `fetches` and `feeds` of its runs.

    `init_ops` run once, together and without feeds, and may take `expected_init_time` seconds
    longer than a run. `queue_runners` then keep going in the background.
    """

    graph: Graph
    fetches: Sequence[Op] = ()
    feeds: Feeds = field(default_factory=dict)
    _: KW_ONLY
    init_ops: Sequence[Op] = ()
    queue_runners: Sequence[QueueRunner] = ()
    expected_init_time: float = 0.0
    id: str = ""
    model: StoredModel | None = field(default=None, repr=False)  # to restore before `init_ops`

    def __post_init__(self) -> None:
        if not isinstance(self.graph, Graph):
            raise errors.InvalidArgumentError(f"{self.graph!r} is not a Graph; see `load_graph`")
        self.fetches = listed_ops(self.fetches, "fetches")
        self.init_ops = listed_ops(self.init_ops, "init_ops")
        runners = self.queue_runners
        is_list = isinstance(runners, Sequence)
        if not (is_list and all(isinstance(each, QueueRunner) for each in runners)):
            raise errors.InvalidArgumentError(f"{runners!r} is not a list of QueueRunners")

    @classmethod
    def from_meta_graph(
        cls, path: str | os.PathLike[str], *, limits: Limits | None = None
    ) -> "WorkItem":
        """Load a MetaGraph file or a SavedModel, and generate feeds for its placeholders.

        The fetches are a MetaGraph's `train_op` collection, else the outputs of the default
        signature or of all, else the nodes that nothing depends on. Variables come from the
        checkpoint if there is one, and else from their initialisers.
        """
        limits = limits or Limits()
        item = unfed_item(read_model(path, limits, otherwise=read_meta_graph))
        item.feeds = synthetic_feeds(item.graph, map(str, item.fetches), (), limits)
        return item

    @classmethod
    def trivial(
        cls, stages: int, width: int, size: int, *, queue: bool = False, devices: Sequence[str] = ()
    ) -> "WorkItem":
        """A graph for trying tools out: `x`, then `stages` layers of `width` nodes, then `y`.

        Every tensor is float32[size, 1], and `x` is fed. The nodes of a layer are spread over
        `devices`. With `queue`, a runner passes the last layer to `y` through one.
        """
        if stages < 0 or width < 1:
            raise errors.InvalidArgumentError("`stages` must be 0 or more, and `width` 1 or more")
        shape = [1 if size < 0 else size, 1]
        runners = []
        with Graph() as graph:
            with graph.device(_CPU):
                layer = [ops.random_standard_normal(shape, dtype="float32", name="x")]
            for _ in range(stages):
                layer = [_stage_node(layer, devices, index) for index in range(width)]
            with graph.device(_CPU):
                if queue:
                    fifo = ops.fifo_queue(["float32"] * len(layer), name="queue")
                    ops.enqueue(fifo, tuple(layer) if len(layer) > 1 else layer[0], name="enqueue")
                    item = ops.dequeue(fifo, name="dequeue")
                    layer = list(item) if len(layer) > 1 else [item]
                    ops.queue_close(fifo, cancel_pending_enqueues=True, name="cancel")
                    runners.append(QueueRunner("enqueue", cancel_op="cancel"))
                ops.add_n(layer, name="y")
        feeds = {"x": np.zeros(shape, np.float32)}
        return cls(
            graph, ["y"], feeds, queue_runners=runners, id=f"ns:{stages}/w:{width}/ts:{size}"
        )


def listed_ops(ops: Op | Iterable[Op], name: str) -> list[Op]:
    listed: list[Op] = list(ops) if isinstance(ops, Iterable) and not isinstance(ops, Op) else [ops]
    if isinstance(ops, Mapping) or not all(isinstance(each, Op) for each in listed):
        raise errors.InvalidArgumentError(f"`{name}` must list tensors, nodes or names")
    return listed


def unfed_item(model: StoredModel) -> WorkItem:
    meta, signatures = model.meta, model.signatures
    if DEFAULT_SIGNATURE in signatures:
        signatures = {DEFAULT_SIGNATURE: signatures[DEFAULT_SIGNATURE]}
    signed = [name for each in signatures.values() for name in flat_names(each.outputs).values()]
    with prefixed(f"{model.path}: "):
        runners = list(map(_queue_runner, meta.queue_runners))
        init_ops = meta.initializers if model.checkpoint is None else []
    return WorkItem(
        meta.graph,
        list(dict.fromkeys(model.training_ops or signed or map(str, likely_results(model)))),
        init_ops=init_ops,
        queue_runners=runners,
        id=model.path.name,
        model=model,
    )


def _queue_runner(runner: RunnerOps) -> QueueRunner:
    kinds = errors.GraphError.__subclasses__()
    closed = [kind for kind in kinds if kind.code in runner.closed_codes]
    return QueueRunner(
        runner.enqueue, runner.close, runner.cancel, closed or [errors.OutOfRangeError]
    )


def _stage_node(layer: list[Tensor], devices: Sequence[str], index: int) -> Tensor:
    with layer[0].graph.device(devices[index % len(devices)] if devices else ""):
        return ops.add_n(layer) if len(layer) > 1 else ops.sign(layer[0])
