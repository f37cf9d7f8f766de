"""Where a served model comes from: files, or a graph that was built in Python."""

import contextlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeAlias

from asyncgraph.errors import (
    DataLossError,
    GraphError,
    InvalidArgumentError,
    ResourceExhaustedError,
)
from asyncgraph.formats.checkpoint.pieces import FILE_SUFFIX
from asyncgraph.formats.files import explained_os_errors, require_local
from asyncgraph.formats.serving.config import ModelEntry
from asyncgraph.graph.file_access import PathLike
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.tensor import Tensor
from asyncgraph.limits import Limits
from asyncgraph.models import opening, readers
from asyncgraph.models.readiness import WARM_UP_FILE
from asyncgraph.session import Session

_NAME = re.compile(r"[^/:]+")


@dataclass(frozen=True)
class GraphModel:
    """A graph with one signature, whose keys are those of `inputs` and `outputs`.

    The server runs a `Graph` in a session of its own. Give a `Session` instead to set its state up
    or share it. The server does not close such a session.

    `watch` is a tensor in a loop, whose values clients can stream.
    """

    graph: Graph | Session
    inputs: Mapping[str, Tensor | str]
    outputs: Mapping[str, Tensor | str]
    _: KW_ONLY
    watch: Tensor | str | None = None


@dataclass(frozen=True)
class ModelPath:
    """A folder of numbered versions, or one SavedModel, ONNX file, GraphDef or `.meta` file.

    The `latest` versions that load are served, or all of them with `None`, or just those listed in
    `versions`. `labels` give versions names that requests can ask for.

    `watch` names a tensor in a loop of the default signature, whose values clients can stream, or
    maps signatures to such names.
    """

    path: PathLike
    _: KW_ONLY
    tags: Sequence[str] | None = None
    latest: int | None = 1
    versions: Sequence[int] | None = None
    labels: Mapping[str, int] = field(default_factory=dict)
    watch: str | Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            kind = type(self.path).__name__
            raise InvalidArgumentError(f"an object of type {kind} is not a path or a `GraphModel`")
        require_local(self.path)
        if self.latest is not None and self.latest < 1:
            raise InvalidArgumentError("`latest` must be at least 1")


Source: TypeAlias = PathLike | ModelPath | GraphModel
Sources: TypeAlias = Mapping[str, ModelPath | GraphModel]


class _Configured(dict[str, ModelPath | GraphModel]):
    """Those of a configuration, which may be none until it changes."""


def named_sources(models: Source | Mapping[str, Source], name: str | None = None) -> Sources:
    """A lone model gets `name`, or else that of its file or folder."""
    if isinstance(models, _Configured):
        return models
    if not isinstance(models, Mapping):
        source = _as_source(models)
        name = name or (default_name(source.path) if isinstance(source, ModelPath) else "default")
        models = {name: source}
    if not models:
        raise InvalidArgumentError("there is no model to serve")
    for key in models:
        if not (isinstance(key, str) and _NAME.fullmatch(key) and key.isprintable()):
            raise InvalidArgumentError(f"{key!r} cannot be a model's name, which has no / or :")
    return {key: _as_source(source) for key, source in models.items()}


def configured_sources(entries: Mapping[str, ModelEntry]) -> Sources:
    sources = {name: ModelPath(**entry._asdict()) for name, entry in entries.items()}
    return _Configured(named_sources(sources) if sources else {})


def _as_source(source: Source) -> ModelPath | GraphModel:
    return source if isinstance(source, ModelPath | GraphModel) else ModelPath(source)


class Snapshot(NamedTuple):
    """One version, as it was when it was looked at."""

    place: Path | GraphModel
    files: frozenset[tuple[str, int, int]] = frozenset()  # the path, size and time of each
    assets: frozenset[str] | None = None  # the files that its graph lists, if that could be read


def default_name(path: PathLike) -> str:
    """That of the file or folder, or of the one above it if this is one of its versions."""
    place = _place_of(path)
    if opening.version_number(place) is not None and readers.model_file(place):
        return place.parent.name
    return place.name if place.is_dir() else place.stem


def is_versioned(source: ModelPath | GraphModel) -> bool:
    return isinstance(source, ModelPath) and opening.has_versions(_place_of(source.path))


def are_one_model(first: ModelPath | GraphModel, second: ModelPath | GraphModel) -> bool:
    """Whether they differ at most in which versions they serve, and in their labels."""
    if not (isinstance(first, ModelPath) and isinstance(second, ModelPath)):
        return False
    is_same_place = os.path.abspath(first.path) == os.path.abspath(second.path)
    return is_same_place and (first.tags, first.watch) == (second.tags, second.watch)


def only_version(source: ModelPath | GraphModel) -> tuple[int, Snapshot]:
    if isinstance(source, GraphModel):
        return 1, Snapshot(source)
    place = _place_of(source.path)
    number = opening.version_number(place)
    return 1 if number is None else number, Snapshot(place)


def list_versions(source: ModelPath) -> dict[int, Path]:
    """Those that may be served, newest first."""
    found = opening.list_versions(_place_of(source.path))
    wanted = found if source.versions is None else source.versions
    return {number: folder for number, folder in found.items() if number in wanted}


def snapshot_of(folder: Path, last: Snapshot | None, limits: Limits) -> Snapshot:
    """Only the model's own files count. The `last` one saves reading the same graph again."""
    graph_file = readers.model_file(folder)
    graph = _stamps([graph_file] if graph_file else [])
    if graph and last is not None and last.assets is not None and graph <= last.files:
        assets: frozenset[str] | None = last.assets
    else:
        assets = _listed_assets(graph_file, limits) if graph_file else None
    prefix = folder / readers.OWN_CHECKPOINT
    beside = prefix.parent.glob(f"{prefix.name}.*")
    checkpoint = (each for each in beside if FILE_SUFFIX.sub("", each.name) == prefix.name)
    listed = (folder / name for name in assets or () if _stays_inside(name))
    return Snapshot(folder, graph | _stamps([*checkpoint, *listed, folder / WARM_UP_FILE]), assets)


def is_current(old: Snapshot, limits: Limits) -> bool:
    return not isinstance(old.place, Path) or snapshot_of(old.place, old, limits) == old


def _listed_assets(graph_file: Path, limits: Limits) -> frozenset[str] | None:
    try:
        return readers.listed_files(graph_file, limits)
    except (DataLossError, InvalidArgumentError, ResourceExhaustedError):
        return frozenset()  # Loading reports it, and it stays so until the file changes.
    except GraphError:
        return None


def _stays_inside(name: str) -> bool:
    """A graph could name any folder, and have all of it walked at each look."""
    return not Path(name).anchor and ".." not in Path(name).parts


def _stamps(paths: Iterable[Path]) -> frozenset[tuple[str, int, int]]:
    """Of each file, and of all the files in each folder."""
    stamps = set()
    for path in paths:
        with contextlib.suppress(OSError, ValueError):  # It is not there, or is a link to nothing.
            for file in filter(Path.is_file, path.rglob("*") if path.is_dir() else [path]):
                details = file.stat()
                stamps.add((str(file), details.st_size, details.st_mtime_ns))
    return frozenset(stamps)


def _place_of(path: PathLike) -> Path:
    place = Path(os.path.abspath(path))
    with explained_os_errors("read", place):
        return readers.own_folder(place) or place
