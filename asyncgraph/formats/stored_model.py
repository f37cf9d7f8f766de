"""What is known of a model once its file has been read, whatever kind of file that was."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from asyncgraph.errors import NotFoundError
from asyncgraph.formats.meta_graph import MetaGraph
from asyncgraph.formats.onnx_files import OnnxFile
from asyncgraph.formats.signatures import Signature, listed
from asyncgraph.graph.graph import Graph
from asyncgraph.graph.node_errors import suggest

DEFAULT_SIGNATURE = "serving_default"
INIT_SIGNATURE = "__saved_model_init_op"


@dataclass(frozen=True)
class StoredModel:
    """`models.readers` makes these, and `models.loading` loads them into sessions."""

    path: Path  # its own folder if it has one, else its file
    file: Path  # the one with its graph
    folder: Path  # the absolute path of the one that has that file
    meta: MetaGraph
    _: KW_ONLY
    checkpoint: Path | None = None  # the prefix
    absent_checkpoint: Path | None = None  # the prefix at which one was looked for in vain
    requires_checkpoint: bool = False  # if it has variables, as nothing else would set them
    init_ops: Sequence[str] = ()  # to run after restoring it
    training_ops: Sequence[str] = ()
    # The graph is all there is: it may read no file, and nothing says how to set its state up.
    is_self_contained: bool = False
    onnx: OnnxFile | None = None  # the file that its graph runs in ONNX Runtime

    @property
    def graph(self) -> Graph:
        return self.meta.graph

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
            hint = suggest(str(name), self.signatures).rstrip("?")
            raise NotFoundError(
                f"{self.path} has no signature {name!r}{hint}; it has {listed(self.signatures)}"
            )
        return self.meta.signatures[name]
