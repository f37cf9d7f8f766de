"""The kinds of model file, and a reader for each. No other module tells them apart.

To add a kind, write a function that gives a `StoredModel`, and list it in `_KINDS`.
"""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, TypeAlias

from asyncgraph.errors import InvalidArgumentError, NotFoundError
from asyncgraph.formats.checkpoint.pieces import FILE_SUFFIX, index_path
from asyncgraph.formats.files import explained_os_errors
from asyncgraph.formats.graph_files import load_graph, refuse_foreign_format, saved_model_file
from asyncgraph.formats.meta_graph import (
    MetaGraph,
    load_asset_names,
    load_meta_graph,
    load_tagged_graph,
)
from asyncgraph.formats.onnx_files import external_file_names
from asyncgraph.formats.stored_model import INIT_SIGNATURE, StoredModel
from asyncgraph.graph.file_access import PathLike
from asyncgraph.limits import Limits
from asyncgraph.models.onnx_graphs import stored_onnx_model

OWN_CHECKPOINT = "variables/variables"  # within a model's folder

_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")
_ONNX_FILE = "model.onnx"  # the one that a folder stands for, if it has several
_META_FILE = re.compile(r"\.meta(\.pbtxt|\.txt)?$", re.I)

_Reader: TypeAlias = Callable[[Path, set[str] | None, Limits], StoredModel]


def _read_saved_model(file: Path, tags: set[str] | None, limits: Limits) -> StoredModel:
    meta, folder = load_tagged_graph(file, tags, limits), file.parent.absolute()
    prefix = folder / OWN_CHECKPOINT
    # With any of its files there, a missing one is an error rather than a lack of variables.
    has_checkpoint = any(folder.glob(f"{OWN_CHECKPOINT}.*"))
    if INIT_SIGNATURE in meta.signatures:
        outputs = meta.signatures[INIT_SIGNATURE].outputs.values()
        init_ops = [name for output in outputs for name in output.tensors]
    else:
        init_ops = next(filter(None, map(meta.node_lists.get, _INIT_COLLECTIONS)), [])
    return StoredModel(
        file.parent,
        file,
        folder,
        meta,
        checkpoint=prefix if has_checkpoint else None,
        absent_checkpoint=None if has_checkpoint else file.parent / OWN_CHECKPOINT,
        init_ops=init_ops,
    )


def read_meta_graph(file: Path, tags: set[str] | None, limits: Limits) -> StoredModel:
    meta, folder = load_meta_graph(file, limits), file.parent.absolute()
    if tags not in (None, set(meta.tags)):
        raise NotFoundError(
            f"{file} has one graph, whose tags are {sorted(meta.tags)}; leave the tags out"
        )
    prefix = folder / _META_FILE.sub("", file.name)
    is_in_old_format = prefix.name != file.name and prefix.is_file()  # for restoring to refuse
    return StoredModel(
        file,
        file,
        folder,
        meta,
        checkpoint=prefix if is_in_old_format or index_path(prefix).exists() else None,
        requires_checkpoint=True,
        init_ops=meta.node_lists.get("table_initializer", []),
        training_ops=meta.node_lists.get("train_op", []),
    )


def _read_graph_def(file: Path, tags: set[str] | None, limits: Limits) -> StoredModel:
    """Tags are ignored, as a server has one set of them for all of its models."""
    meta = MetaGraph(load_graph(file, limits=limits))
    return StoredModel(file, file, file.parent.absolute(), meta, is_self_contained=True)


def _onnx_file(path: Path) -> Path | None:
    if not path.is_dir():
        return path if path.suffix.lower() == ".onnx" else None
    try:
        inside = list(path.iterdir())
    except OSError:  # A server looks at versions that are being removed.
        return None
    if any(each.name.isdigit() and each.is_dir() for each in inside):  # It has versions.
        return None
    files = [each for each in inside if each.suffix.lower() == ".onnx" and not each.is_dir()]
    if len(files) == 1:
        return files[0]
    return path / _ONNX_FILE if path / _ONNX_FILE in files else None


def _read_onnx(file: Path, tags: set[str] | None, limits: Limits) -> StoredModel:
    """Tags are ignored, as for a GraphDef."""
    return stored_onnx_model(own_folder(file) or file, file, limits)


def _assets_of_saved_model(file: Path, limits: Limits) -> frozenset[str]:
    return frozenset(f"assets/{name}" for name in load_asset_names(file, limits))


def _refuse_graph_def(file: Path, tags: set[str] | None, limits: Limits) -> StoredModel:
    with file.open("rb") as opened:
        refuse_foreign_format(file, opened.read(16))
    raise InvalidArgumentError(
        f"{file} is not a SavedModel's folder or a .meta file; for a GraphDef, see `load_graph`"
    )


class _Kind(NamedTuple):
    find: Callable[[Path], Path | None]  # the graph's file, if the path is that or its folder
    read: _Reader
    listed_files: Callable[[Path, Limits], frozenset[str]] = lambda file, limits: frozenset()


_TENSORFLOW_KINDS = (
    _Kind(saved_model_file, _read_saved_model, _assets_of_saved_model),
    _Kind(lambda path: path if _META_FILE.search(path.name) else None, read_meta_graph),
)
_ONNX = _Kind(_onnx_file, _read_onnx, external_file_names)
# A GraphDef can have any name, so it is whatever none of these finds.
_KINDS = (*_TENSORFLOW_KINDS, _ONNX)


def read_model(
    path: PathLike,
    limits: Limits,
    tags: Iterable[str] | None = None,
    *,
    otherwise: _Reader = _read_graph_def,
) -> StoredModel:
    """Read one model's graph. `otherwise` reads a file whose name does not tell its kind."""
    return _read_any_of(_KINDS, otherwise, _as_path(path), limits, tags)


def read_tensorflow_model(
    path: PathLike, limits: Limits, tags: Iterable[str] | None
) -> StoredModel:
    """A SavedModel or a MetaGraph."""
    return _read_any_of(_TENSORFLOW_KINDS, _refuse_graph_def, _as_path(path), limits, tags)


def read_onnx_model(path: PathLike, limits: Limits) -> StoredModel:
    """The file may have any name."""
    path = _as_path(path)
    with explained_os_errors("read", path):
        file = _onnx_file(path) if path.is_dir() else path
        if file is None:
            hint = suggest_model_in(path)
            if saved_model_file(path):
                hint = "; load it as a `SavedModel`"
            raise NotFoundError(f"{path} has no {_ONNX_FILE}{hint}")
        return _read_onnx(file, None, limits)


def _as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InvalidArgumentError(f"{path!r} is not the path of a model")
    return Path(path)


def _read_any_of(
    kinds: Iterable[_Kind],
    otherwise: _Reader,
    path: Path,
    limits: Limits,
    tags: Iterable[str] | None,
) -> StoredModel:
    wanted = None if tags is None else _tag_set(tags)
    with explained_os_errors("read", path):
        for kind in kinds:
            if file := kind.find(path):
                return kind.read(file, wanted, limits)
        if meta := _meta_file_beside(path):
            raise InvalidArgumentError(
                f"{path} is a checkpoint, with no graph; did you mean {meta}?"
            )
        if path.is_dir():
            hint = suggest_model_in(path)
            raise NotFoundError(f"{path} has no saved_model.pb or saved_model.pbtxt{hint}")
        return otherwise(path, wanted, limits)


def model_file(path: Path) -> Path | None:
    """The file with the graph, if `path` is that or its folder, and its name tells its kind."""
    return next(filter(None, (kind.find(path) for kind in _KINDS)), None)


def own_folder(path: Path) -> Path | None:
    """The folder that stands for the model at `path`, if its kind has one."""
    for kind in _TENSORFLOW_KINDS:
        if (file := kind.find(path)) and kind.find(file.parent):
            return file.parent
    # An ONNX file has a name of its own, unless it is a numbered version.
    if (file := _onnx_file(path)) and (file != path or file.parent.name.isdigit()):
        return file.parent if model_file(file.parent) == file else None
    return None


def holds_model(folder: Path) -> bool:
    return bool(model_file(folder) or any(folder.glob("*.meta")))


def listed_files(file: Path, limits: Limits) -> frozenset[str]:
    """The assets or external data of a `model_file`, by their paths from its folder."""
    return next(kind for kind in _KINDS if kind.find(file)).listed_files(file, limits)


def suggest_model_in(folder: Path) -> str:
    """The end of a message, for a folder that is no model itself."""
    inside = sorted(each for each in folder.iterdir() if each.is_dir() and model_file(each))
    inside = inside or sorted(folder.glob("*.meta")) or sorted(folder.glob("*.onnx"))
    return f"; did you mean {inside[-1]}?" if inside else ""


def _tag_set(tags: Iterable[str]) -> set[str]:
    listed = list(tags) if isinstance(tags, Iterable) and not isinstance(tags, str) else [tags]
    names = [tag for tag in listed if isinstance(tag, str)]
    if len(names) < len(listed):
        raise InvalidArgumentError(f"{tags!r} is not a tag or a list of tags")
    return set(names)


def _meta_file_beside(path: Path) -> Path | None:
    """If `path` is the prefix of a checkpoint, or one of its files."""
    if path.exists() and not FILE_SUFFIX.search(path.name):
        return None
    meta = Path(FILE_SUFFIX.sub("", str(path)) + ".meta")
    return meta if meta.is_file() else None
