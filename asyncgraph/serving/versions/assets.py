"""Evidence that a version's assets are not all there. Unlike checkpoints, they have no checksum."""

import contextlib
import os
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from asyncgraph.errors import DataLossError, GraphError, NotFoundError
from asyncgraph.formats.stored_model import StoredModel
from asyncgraph.graph.file_access import FileAccess
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.kinds import has_trait
from asyncgraph.graph.node import Port
from asyncgraph.graph.registry import Trait
from asyncgraph.graph.traversal import post_order
from asyncgraph.runtime.session_resources import SessionResources
from asyncgraph.session.variables import variable_of

MAX_KEPT_BYTES = 16 << 20  # of each asset

_LINE_ENDS = (b"\n", b"\r")


class Asset(NamedTuple):
    """What is kept of a file, as it may be gone or overwritten by the time that it is compared."""

    size: int
    start: bytes
    last_byte: bytes


def read_assets(model: StoredModel) -> dict[str, Asset]:
    """By name, those that can be read."""
    found, files = {}, FileAccess(model.folder)
    for tensor, path in model.asset_paths.items():
        with contextlib.suppress(GraphError, OSError), files.for_reading(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            start = file.read(min(size, MAX_KEPT_BYTES))
            file.seek(max(size - 1, 0))
            found[model.meta.assets[tensor]] = Asset(size, start, file.read(1))
    return found


def refuse_cut_off(
    assets: Mapping[str, Asset], serving: Mapping[str, Asset], version: int | None
) -> None:
    """`serving` are those of `version`. An asset with a new name may be any that is now gone."""
    gone = [asset for name, asset in serving.items() if name not in assets]
    for name, asset in assets.items():
        earlier = [serving[name]] if name in serving else gone
        for old in earlier if asset not in earlier else ():
            if evidence := _evidence(asset, old):
                raise DataLossError(
                    f"the asset {name!r} looks like an unfinished copy of that of version "
                    f"{version}, which has {old.size:,} bytes: it {evidence}"
                )


def require_present(model: StoredModel, run: Graph, resources: SessionResources) -> None:
    """Of the assets that a signature's run reads. One that the init op reads has failed that."""
    missing = {name: path for name, path in model.asset_paths.items() if not os.path.exists(path)}
    readers = [node.name for node in run.nodes.values() if has_trait(node, Trait.READS_FILE)]
    if not (missing and readers):
        return
    sources = set(post_order(readers, lambda name: (it.node for it in run.nodes[name].inputs)))
    # In a TensorFlow 2 model, the init op puts each asset's path into a variable.
    variables = (run.nodes[name] for name in sources if has_trait(run.nodes[name], Trait.VARIABLE))
    cells = (variable_of(node, resources) for node in variables)
    values = (cell.read() for cell in cells if cell.is_initialized and cell.dtype.hasobject)
    held = [each for value in values for each in np.ravel(value)]
    for tensor, path in missing.items():
        if Port.parse(tensor).node in sources or path in held:
            raise NotFoundError(f"the asset {os.fsdecode(path)} is missing")


def _evidence(new: Asset, old: Asset) -> str | None:
    if not new.size:
        return "is empty"
    # Some tools give a copy its full size first.
    is_padded = new.last_byte == b"\0" and b"\0" not in old.start + old.last_byte
    if is_padded and old.start.startswith(new.start.rstrip(b"\0")):
        return "ends in zero bytes"
    if new.size >= old.size or new.last_byte in _LINE_ENDS or not old.start.startswith(new.start):
        return None
    if new.size < len(old.start):
        is_mid_line = old.start[new.size : new.size + 1] not in _LINE_ENDS
    else:  # What came next was not kept.
        is_mid_line = old.last_byte in _LINE_ENDS
    return f"stops after {new.size:,}, in the middle of a line" if is_mid_line else None
