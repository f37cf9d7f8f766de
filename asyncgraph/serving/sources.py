"""Where a served model comes from: files, or a graph that was built in Python."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import NamedTuple

from asyncgraph.errors import InvalidArgumentError
from asyncgraph.formats.files import explained_os_errors
from asyncgraph.formats.graph_files import saved_model_file
from asyncgraph.graph.file_access import PathLike
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.tensor import Tensor
from asyncgraph.session import Session

_VERSION = re.compile(r"[0-9]{1,18}")  # which fits in an int64


@dataclass(frozen=True)
class GraphModel:
    """A graph with one signature, whose keys are those of `inputs` and `outputs`.

    The server runs a `Graph` in a session of its own. Give a `Session` instead to set its state up
    or share it; closing that stays with you.
    """

    graph: Graph | Session
    inputs: Mapping[str, Tensor | str]
    outputs: Mapping[str, Tensor | str]


@dataclass(frozen=True)
class ModelPath:
    """A folder of numbered versions, or one model: a SavedModel, a GraphDef or a `.meta` file.

    The `latest` versions that load are served, or all of them with `None`, or just those listed in
    `versions`. `labels` give versions names that requests can ask for.
    """

    path: PathLike
    _: KW_ONLY
    tags: Sequence[str] | None = None
    latest: int | None = 1
    versions: Sequence[int] | None = None
    labels: Mapping[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise InvalidArgumentError(f"{self.path!r} is not a path or a `GraphModel`")
        if self.latest is not None and self.latest < 1:
            raise InvalidArgumentError("`latest` must be at least 1")


class Found(NamedTuple):
    """One version, as it was when it was looked at."""

    place: Path | GraphModel
    files: frozenset[tuple[str, int, int]] = frozenset()  # the path, size and time of each


def default_name(path: PathLike) -> str:
    """That of the file or folder, or of the one above it if this is one of its versions."""
    place = _place_of(path)
    if _VERSION.fullmatch(place.name) and saved_model_file(place):
        return place.parent.name
    return place.name if place.is_dir() else place.stem


def is_versioned(source: ModelPath | GraphModel) -> bool:
    """Whether it is a folder in which versions may come and go: any that is not a model's own."""
    if isinstance(source, GraphModel):
        return False
    place = _place_of(source.path)
    with explained_os_errors("read", place):
        return place.is_dir() and not (saved_model_file(place) or any(place.glob("*.meta")))


def only_version(source: ModelPath | GraphModel) -> dict[int, Found]:
    if isinstance(source, GraphModel):
        return {1: Found(source)}
    place = _place_of(source.path)
    return {int(place.name) if _VERSION.fullmatch(place.name) else 1: Found(place)}


def list_versions(source: ModelPath) -> dict[int, Path]:
    """Those that may be served, newest first."""
    base = _place_of(source.path)
    with explained_os_errors("read", base):
        folders = (each for each in sorted(base.iterdir()) if _VERSION.fullmatch(each.name))
        found = {int(folder.name): folder for folder in folders if folder.is_dir()}
    wanted: Iterable[int] = found if source.versions is None else source.versions
    return {number: found[number] for number in sorted(wanted, reverse=True) if number in found}


def look_at(folder: Path) -> Found:
    files = set()
    for parent, _, names in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            try:
                details = os.stat(path)
            except OSError:  # It is gone already, or is a link to nothing.
                continue
            files.add((path, details.st_size, details.st_mtime_ns))
    return Found(folder, frozenset(files))


def is_current(found: Found) -> bool:
    return not isinstance(found.place, Path) or look_at(found.place) == found


def _place_of(path: PathLike) -> Path:
    place = Path(os.path.abspath(path))
    with explained_os_errors("read", place):
        return file.parent if (file := saved_model_file(place)) else place
