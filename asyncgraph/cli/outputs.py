"""Printing and saving results."""

import base64
import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from asyncgraph.dtypes import as_dtype
from asyncgraph.errors import InvalidArgumentError, NotFoundError
from asyncgraph.formats.files import explained_os_errors, write_atomically
from asyncgraph.reports.display import printable
from asyncgraph.shapes import format_shape
from asyncgraph.values import Value, to_value


def print_results(results: Mapping[str, Value]) -> None:
    for name, result in results.items():
        value = np.asarray(to_value(result))
        print(f"{printable(name)}  {as_dtype(value.dtype)}{format_shape(value.shape)}")
        print(np.array2string(value, separator=", ", floatmode="unique"))


def check_destination(path: Path, result_count: int) -> None:
    """Refuse before the run what could not be saved after it."""
    suffix = path.suffix.lower()
    if suffix not in (".npy", ".npz", ".json"):
        raise InvalidArgumentError(f"cannot save as {path}: use .npy, .npz or .json")
    if suffix == ".npy" and result_count != 1:
        raise InvalidArgumentError(f"a .npy file holds one output, not {result_count}: use .npz")
    require_folder_of(path)


def require_folder_of(path: Path) -> None:
    with explained_os_errors("write", path):
        has_folder = path.parent.is_dir()
    if not has_folder:
        raise NotFoundError(f"cannot save as {path}: there is no folder {path.parent}")


def save_results(results: Mapping[str, Value], path: Path) -> None:
    arrays = {name: np.asarray(to_value(value)) for name, value in results.items()}
    buffer = io.BytesIO()
    if path.suffix.lower() == ".json":
        lists = {name: _widened(array).tolist() for name, array in arrays.items()}
        buffer.write(json.dumps(lists, default=_as_json).encode() + b"\n")
    else:
        plain = {name: _without_objects(name, _widened(array)) for name, array in arrays.items()}
        if path.suffix.lower() == ".npy":
            np.save(buffer, *plain.values())
        else:
            np.savez(buffer, **plain)
    write_atomically(path, buffer.getvalue())


def _widened(array: np.ndarray) -> np.ndarray:
    if as_dtype(array.dtype).kind == "quantized":
        return array.view(array.dtype[0])
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def _without_objects(name: str, array: np.ndarray) -> Any:
    """Object arrays would be pickled, which careful readers refuse to load."""
    if array.dtype != object:
        return array
    if any(item.endswith(b"\0") for item in array.ravel()):
        raise InvalidArgumentError(f"NumPy's files would drop NULs from {name!r}: use .json")
    return array.astype(bytes)


def _as_json(item: bytes | complex) -> Any:
    if isinstance(item, complex):
        return {"real": item.real, "imag": item.imag}
    try:
        return item.decode()
    except UnicodeDecodeError:
        return {"b64": base64.b64encode(item).decode()}
