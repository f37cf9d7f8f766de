"""A model with variables, as it lies on disk: a SavedModel, or a MetaGraph beside a checkpoint."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from asyncgraph.errors import InvalidArgumentError, NotFoundError
from asyncgraph.formats.checkpoint.pieces import FILE_SUFFIX, index_path, prefix_of
from asyncgraph.formats.files import explained_os_errors
from asyncgraph.formats.foreign import refuse_foreign_format
from asyncgraph.formats.graph_files import saved_model_file
from asyncgraph.formats.meta_graph import MetaGraph, load_meta_graph, load_tagged_graph
from asyncgraph.formats.signatures import Signature
from asyncgraph.graph.file_access import PathLike
from asyncgraph.graph.node_errors import suggest
from asyncgraph.limits import Limits

DEFAULT_SIGNATURE = "serving_default"
OWN_CHECKPOINT = "variables/variables"  # within a SavedModel's folder

_INIT_SIGNATURE = "__saved_model_init_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")
_META_FILE = re.compile(r"\.meta(\.pbtxt|\.txt)?$", re.I)


@dataclass(frozen=True)
class StoredModel:
    path: Path
    meta: MetaGraph
    folder: Path  # all that its nodes may read
    checkpoint: Path | None  # the prefix
    init_ops: list[str]  # to run after restoring it
    is_saved_model: bool

    @classmethod
    def of_meta_graph(cls, path: Path, limits: Limits) -> "StoredModel":
        meta, folder = load_meta_graph(path, limits), path.parent.absolute()
        prefix = folder / _META_FILE.sub("", path.name)
        is_in_old_format = prefix.name != path.name and prefix.is_file()  # for the reader to refuse
        has_checkpoint = is_in_old_format or index_path(prefix).exists()
        init_ops = meta.node_lists.get("table_initializer", [])
        return cls(path, meta, folder, prefix if has_checkpoint else None, init_ops, False)

    @classmethod
    def of_saved_model(
        cls, file: Path, tags: Iterable[str] | None, limits: Limits
    ) -> "StoredModel":
        meta, folder = load_tagged_graph(file, tags, limits), file.parent.absolute()
        # With any of its files there, a missing one is an error rather than a lack of variables.
        has_checkpoint = any(folder.glob(f"{OWN_CHECKPOINT}.*"))
        prefix = folder / OWN_CHECKPOINT if has_checkpoint else None
        return cls(file.parent, meta, folder, prefix, _init_ops_of(meta), True)

    @property
    def signatures(self) -> dict[str, Signature]:
        items = self.meta.signatures.items()
        return {key: each for key, each in items if not key.startswith("__saved_model_")}

    @property
    def asset_paths(self) -> dict[str, bytes]:
        folder = self.folder / "assets"
        return {tensor: os.fsencode(folder / name) for tensor, name in self.meta.assets.items()}

    def signature(self, name: str) -> Signature:
        if not isinstance(name, str) or name not in self.signatures:
            choices = ", ".join(map(repr, self.signatures)) or "none"
            hint = suggest(str(name), self.signatures).rstrip("?")
            raise NotFoundError(f"{self.path} has no signature {name!r}{hint}; it has {choices}")
        return self.meta.signatures[name]


def is_stored_model(path: Path) -> bool:
    """Whether it is a folder, a SavedModel's own file or a MetaGraph, rather than a GraphDef."""
    with explained_os_errors("read", path):
        return path.is_dir() or names_stored_model(path) or _meta_file_beside(path) is not None


def names_stored_model(path: Path) -> bool:
    """Whether a file of this name is taken for a SavedModel's own file or a MetaGraph."""
    return bool(saved_model_file(path) or _META_FILE.search(path.name))


def load_stored_model(
    path: PathLike,
    limits: Limits,
    tags: Iterable[str] | None = None,
    checkpoint: PathLike | None = None,
) -> StoredModel:
    """Read the graph, and find the checkpoint. One that is given replaces the model's own."""
    if not isinstance(path, str | os.PathLike):
        raise InvalidArgumentError(f"{path!r} is not the path of a model")
    path, wanted = Path(path), None if tags is None else _tag_set(tags)
    with explained_os_errors("read", path):
        if file := saved_model_file(path):
            model = StoredModel.of_saved_model(file, wanted, limits)
        elif _META_FILE.search(path.name):
            model = StoredModel.of_meta_graph(path, limits)
            if wanted not in (None, set(model.meta.tags)):
                raise NotFoundError(
                    f"{path} has one graph, whose tags are {sorted(model.meta.tags)}; "
                    "leave the tags out"
                )
        else:
            raise _not_a_model(path)
    if checkpoint is None:
        return model
    return replace(model, checkpoint=prefix_of(checkpoint).absolute())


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


def _init_ops_of(meta: MetaGraph) -> list[str]:
    if _INIT_SIGNATURE in meta.signatures:
        outputs = meta.signatures[_INIT_SIGNATURE].outputs.values()
        return [name for output in outputs for name in output.tensors]
    return next(filter(None, map(meta.node_lists.get, _INIT_COLLECTIONS)), [])


def _not_a_model(path: Path) -> Exception:
    if meta := _meta_file_beside(path):
        return InvalidArgumentError(f"{path} is a checkpoint, with no graph; did you mean {meta}?")
    if not path.is_dir():
        with path.open("rb") as file:
            refuse_foreign_format(path, file.read(16))
        return InvalidArgumentError(
            f"{path} is not a SavedModel's folder or a .meta file; for a GraphDef, see `load_graph`"
        )
    inside = sorted(each for each in path.iterdir() if each.is_dir() and saved_model_file(each))
    inside = inside or sorted(path.glob("*.meta"))
    hint = f"; did you mean {inside[-1]}?" if inside else ""
    return NotFoundError(f"{path} has no saved_model.pb or saved_model.pbtxt{hint}")
