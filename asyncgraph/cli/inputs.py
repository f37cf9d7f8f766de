"""Reading the values that `--input` names."""

import base64
import io
import json
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from asyncgraph.cli.csv_tables import read_decimal, read_table
from asyncgraph.cli.models import ModelArgument
from asyncgraph.cli.terminal import show_note
from asyncgraph.errors import InvalidArgumentError, prefixed
from asyncgraph.formats.files import decode_text, read_file
from asyncgraph.graph.spec import TensorSpec

_TABLE_SUFFIXES = (".csv", ".tsv")
_SUFFIXES = (".npy", ".npz", ".json", *_TABLE_SUFFIXES)
_NUMPY_MAGIC = (b"\x93NUMPY", b"PK\x03\x04")

# All that NumPy's readers let out when a file is damaged.
_NUMPY_ERRORS = (
    ValueError,
    TypeError,
    OverflowError,
    EOFError,
    OSError,
    SyntaxError,
    RuntimeError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_feeds(model: ModelArgument, options: Sequence[str]) -> dict[str, Any]:
    """Each option is `SOURCE` or `NAME=SOURCE`, where a source is a file or JSON text."""
    feeds = {}
    for option in options:
        for name, value in _named_values(model, option):
            port = model.input_tensor(name)
            if port in feeds:
                raise InvalidArgumentError(f"{port!r} is given twice")
            feeds[port] = value
    return feeds


def _named_values(model: ModelArgument, option: str) -> Iterator[tuple[str, Any]]:
    name, equals, source = option.partition("=")
    if not equals or option.lstrip().startswith(("[", "{", '"')) or _is_file(option):
        name, source = "", option
    is_table = source.lower().endswith(_TABLE_SUFFIXES)
    content = _read_table(model, name, source) if is_table else _read(source)
    if not isinstance(content, dict):
        yield name or _only_input(model, source), content
    elif list(content) == ["arr_0"] and "arr_0" not in model.graph.nodes:  # np.savez(path, array)
        yield name or _only_input(model, source), content["arr_0"]
    elif not name:
        yield from content.items()
    elif name in content or (len(content) == 1 and source.lower().endswith(".npz")):
        yield name, content.get(name, next(iter(content.values())))
    else:
        raise InvalidArgumentError(f"{source} has no value {name!r}, only {list(content)}")


def _only_input(model: ModelArgument, source: str) -> str:
    inputs = model.inputs()
    if len(set(inputs.values())) != 1:
        names = ", ".join(inputs) or "none"
        raise InvalidArgumentError(
            f"say which tensor {source} is for, with --input NAME={source}; "
            f"the model's inputs are: {names}"
        )
    return next(iter(inputs.values()))


def _read_table(model: ModelArgument, name: str, source: str) -> Any:
    def spec_of(name: str) -> TensorSpec:
        tensor = model.graph.tensor(model.input_tensor(name))
        return TensorSpec(tensor.dtype, tensor.shape)

    def wanted() -> TensorSpec:
        if not name and len(set(model.inputs().values())) > 1:
            raise InvalidArgumentError(
                f"its first row must name inputs, of {list(model.inputs())}; or else say which "
                "one the whole table is for, with --input NAME=FILE"
            )
        return spec_of(name or _only_input(model, source))

    path = Path(source)
    data = read_file(path)
    inputs = {key: spec_of(key) for key in [*model.all_inputs(), name] if key}
    with prefixed(f"{path}: "):
        return read_table(decode_text(data), inputs, wanted, lambda note: show_note(source, note))


def _read(source: str) -> Any:
    """A value, or a dict of values by name."""
    if not (source.lower().endswith(_SUFFIXES) or _is_file(source)):
        return _parse_json(source, f"{source!r} is not a file, and")
    data = read_file(Path(source))
    if data.startswith(_NUMPY_MAGIC) or source.lower().endswith((".npy", ".npz")):
        return _parse_numpy(data, source)
    return _parse_json(data, source)


def _is_file(source: str) -> bool:
    try:
        return bool(source) and Path(source).exists()
    except OSError:  # JSON text can be too long for a file's name.
        return False


def _parse_numpy(data: bytes, source: str) -> Any:
    if not data.startswith(_NUMPY_MAGIC):
        raise InvalidArgumentError(f"{source} is not a .npy or .npz file")
    file = io.BytesIO(data)
    try:
        loaded = np.load(file, allow_pickle=False)  # A pickle could run code.
        if isinstance(loaded, np.ndarray):
            if file.read().startswith(_NUMPY_MAGIC):
                raise ValueError("it holds several arrays in a row; save them with np.savez")
            return loaded
        arrays = dict(loaded)
    except _NUMPY_ERRORS as error:
        raise InvalidArgumentError(f"cannot read {source}: {error}") from error
    if not all(isinstance(each, np.ndarray) for each in arrays.values()):
        raise InvalidArgumentError(
            f"{source} is a zip file, but not of NumPy's arrays; save a spreadsheet as CSV"
        )
    return arrays


def _parse_json(text: str | bytes, subject: str) -> Any:
    def read_object(pairs: list[tuple[str, Any]]) -> dict[str, Any] | bytes:
        if len(pairs) == 1 and pairs[0][0] == "b64" and isinstance(pairs[0][1], str):
            return base64.b64decode(pairs[0][1], validate=True)
        result: dict[str, Any] = {}
        for key, value in pairs:
            if key in result:
                raise InvalidArgumentError(f"{key!r} is given twice")
            result[key] = value
        return result

    try:
        return json.loads(text, object_pairs_hook=read_object, parse_float=read_decimal)
    except (ValueError, RecursionError) as error:
        raise InvalidArgumentError(f"{subject} is not valid JSON: {error}") from error
