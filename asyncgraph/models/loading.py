"""Bringing a stored model to life in a session."""

import asyncio
import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from asyncgraph.analysis.interface import likely_outputs
from asyncgraph.errors import FailedPreconditionError, NotFoundError
from asyncgraph.formats.checkpoint.reader import Checkpoint
from asyncgraph.formats.checkpoint.writer import write_pieces
from asyncgraph.formats.files import explained_os_errors
from asyncgraph.formats.meta_graph import Saver
from asyncgraph.formats.stored_model import StoredModel
from asyncgraph.graph.attrs import ShapeAttr
from asyncgraph.graph.file_access import FileAccess, granted, listed_places
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node import Node, Port
from asyncgraph.session import Session
from asyncgraph.session.feeds import LIKELY_SHAPE
from asyncgraph.session.variables import VARIABLE_OPS


def session_for(model: StoredModel, **options: Any) -> Session:
    """One that may read the model's folder. Its variables have no values until `set_up`."""
    readable = [model.folder, *listed_places(options.pop("readable", ()))]
    options.setdefault("constant_variables", True)
    return Session(with_open_inputs(model), readable=readable, **options)


async def set_up(session: Session, model: StoredModel, timeout: float | None = None) -> None:
    """Restore the variables, and then run the init ops, each within `timeout`."""
    if model.checkpoint is not None and model.meta.saver is not None:
        await restore(session, model, model.checkpoint, timeout)
    elif model.checkpoint is not None:
        await session.restore(model.checkpoint)
    if model.init_ops:
        targets = [Port.parse(name).node for name in model.init_ops]
        await session.run(targets, model.asset_paths, timeout=timeout)


def require_checkpoint(model: StoredModel) -> None:
    """A SavedModel may set its variables up in its init op, but a MetaGraph cannot."""
    has_variables = any(node.op in VARIABLE_OPS for node in model.meta.graph.nodes.values())
    if model.checkpoint is None and has_variables and not model.is_saved_model:
        raise NotFoundError(f"{model.path} has variables, but there is no checkpoint beside it")


async def restore(
    session: Session, model: StoredModel, prefix: Path, timeout: float | None = None
) -> None:
    """Through the model's own saver, which alone knows the key of each variable and table."""
    saver = _saver_of(model)
    feeds = {**model.asset_paths, saver.prefix_tensor: os.fsencode(prefix)}
    # The model's own checkpoint must not reach out of its folder by a link. The caller's may.
    is_own = prefix.is_relative_to(model.folder)
    files = [] if is_own else await asyncio.to_thread(lambda: Checkpoint(prefix).files())
    with granted(FileAccess(readable=files)):
        await session.run(Port.parse(saver.restore_op).node, feeds, timeout=timeout)


async def save(session: Session, model: StoredModel, prefix: Path) -> None:
    """The saver writes in a folder of its own, so it can touch nothing else."""
    saver = _saver_of(model)
    with explained_os_errors("write", prefix):
        prefix.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(
            ".tmp", ".", prefix.parent, ignore_cleanup_errors=True
        )
    draft = Path(scratch.name) / "draft"
    try:
        with granted(FileAccess(writable=scratch.name)):
            feeds = {saver.prefix_tensor: os.fsencode(draft)}
            await session.run(Port.parse(saver.save_op).node, feeds)
        await asyncio.to_thread(lambda: write_pieces(prefix, Checkpoint(draft).pieces()))
    finally:
        await asyncio.shield(asyncio.to_thread(scratch.cleanup))


def likely_results(model: StoredModel) -> list[Port]:
    """For a model with no signature: the graph's likely outputs, other than its saver's."""
    saver = {Port.parse(name).node for name in model.meta.saver or ()}
    return [port for port in likely_outputs(model.meta.graph) if port.node not in saver]


def _saver_of(model: StoredModel) -> Saver:
    if model.meta.saver is None:
        raise FailedPreconditionError(f"{model.path} has no saver; see `Session.save`")
    return model.meta.saver


def with_open_inputs(model: StoredModel) -> Graph:
    """The shapes of a signature's inputs are only advice, so a run may feed others."""
    infos = (info for each in model.signatures.values() for info in each.inputs.values())
    fed = {Port.parse(name).node for info in infos for name in info.tensors}

    def opened(node: Node) -> Node:
        likely = {LIKELY_SHAPE: node.attrs["shape"]} if "shape" in node.attrs else {}
        return replace(node, attrs={**node.attrs, **likely, "shape": ShapeAttr(None)})

    return model.meta.graph.with_nodes(
        opened(node) if name in fed and node.op.startswith("Placeholder") else node
        for name, node in model.meta.graph.nodes.items()
    )
