"""Evidence that a version's assets are not all there. Unlike checkpoints, they have no checksum."""

import contextlib
import os
from collections.abc import Mapping
from typing import NamedTuple

from asyncgraph.errors import DataLossError, GraphError
from asyncgraph.formats.stored_model import StoredModel
from asyncgraph.graph.file_access import FileAccess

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
