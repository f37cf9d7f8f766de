"""Any container as a NumPy array, without the losses of `np.asarray`.

That drops masks and trailing NULs, and rounds integers that stand beside floats or gaps. Here what
no dtype of NumPy's can hold comes as an array of objects.
"""

import reprlib
from collections import UserList, deque
from typing import Any

import numpy as np

from asyncgraph.errors import InvalidArgumentError

_SEQUENCES = (list, tuple, deque, UserList)
_SEQUENCE_TYPES = frozenset(_SEQUENCES)
_PLAIN_DTYPES: dict[frozenset[type], type] = {
    frozenset([float]): np.float64,
    frozenset([float, int]): np.float64,
    frozenset([int]): np.int64,
    frozenset([bool]): np.bool_,
    frozenset([str]): object,
    frozenset([bytes]): object,
}
_FEW = 32
_MAX_DEPTH = 64  # NumPy's, and a list may hold itself
_FIRST_ROUNDED = 2**53  # by float64


def exact_array(obj: Any) -> np.ndarray:
    """It shares the memory of an array, where it can."""
    try:
        return _from_sequence(obj) if isinstance(obj, _SEQUENCES) else _from_one(obj)
    except InvalidArgumentError:
        raise
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidArgumentError(f"{reprlib.repr(obj)} is not a rectangular array") from error


def _from_sequence(sequence: Any) -> np.ndarray:
    items, types, shape = _flattened(sequence)
    # NumPy takes as long to find a list's type and shape as to convert it, and these are known.
    if dtype := _PLAIN_DTYPES.get(types):
        try:
            array: np.ndarray = np.fromiter(items, dtype, len(items))
            if len(types) == 1 or not _may_be_rounded(array):
                return array if len(shape) == 1 else array.reshape(shape)
        except OverflowError:
            pass  # An integer needs uint64, or more.
    is_alike = types == {np.ndarray} and len({item.dtype for item in items}) == 1
    if is_alike and not items[0].dtype.hasobject:
        return np.asarray(sequence)
    if any(hasattr(each, "__len__") and not issubclass(each, str | bytes) for each in types):
        return _stacked([exact_array(item) for item in sequence])
    if any(issubclass(each, str | bytes) for each in types):
        return np.array(sequence, object)
    array = np.asarray(sequence)
    return np.array(sequence, object) if _may_be_rounded(array) else array


def _flattened(sequence: Any) -> tuple[Any, frozenset[type], list[int]]:
    """The first level of items that are not all sequences, with their types and their shape."""
    items, shape = sequence, [len(sequence)]
    for _ in range(_MAX_DEPTH):
        types = frozenset(map(type, items)) if len(items) < _FEW else _types_of_many(items)
        if not types or not types <= _SEQUENCE_TYPES:
            return items, types, shape
        if len(items) == 1:
            items = items[0]
            shape.append(len(items))
            continue
        (length,) = set(map(len, items))  # or a ValueError, if they are ragged
        shape.append(length)
        items, rows = [], items
        for row in rows:
            items.extend(row)
    raise ValueError("too deep")


def _types_of_many(items: Any) -> frozenset[type]:
    """Counting is quicker than hashing, and most lists have one type."""
    types = list(map(type, items))
    return frozenset(types[:1] if types.count(types[0]) == len(types) else types)


def _stacked(rows: list[np.ndarray]) -> np.ndarray:
    kinds = {row.dtype.kind for row in rows}
    if len(kinds) == 1:
        return np.stack(rows)
    if kinds & set("mM"):  # As objects, NumPy would turn some of them into integers.
        raise InvalidArgumentError("dates and durations cannot be mixed with other values")
    if kinds <= set("biufc") and not _may_be_rounded(array := np.array(rows)):
        return array
    return np.stack([row.astype(object) for row in rows])


def _from_one(obj: Any) -> np.ndarray:
    if isinstance(obj, str | bytes):
        return np.array(obj, object)
    if hasattr(type(obj), "tocoo"):  # A table has its columns as attributes.
        raise InvalidArgumentError("a tensor is dense; give a sparse matrix's `toarray()`")
    array = np.asanyarray(obj)  # `__array__` may give a masked one.
    if np.count_nonzero(getattr(array, "mask", 0)):
        raise InvalidArgumentError(
            "a tensor has no mask; say what the masked values are, with `array.filled(value)`"
        )
    array = np.asarray(array)
    if array.dtype.kind != "f":
        return array
    if hasattr(obj, "isna"):  # pandas
        columns = obj.dtypes if array.ndim == 2 else [obj.dtype]
        kinds = {each.kind if isinstance(each, np.dtype) else None for each in columns}
        # Only pandas' own dtypes have gaps.
        if _may_be_changed(array) if None in kinds else kinds != {"f"} and _may_be_rounded(array):
            return np.asarray(obj.astype(object))
    elif hasattr(obj, "columns") and _may_be_changed(array):  # a table of Polars or Arrow
        names = getattr(obj, "column_names", obj.columns)
        return _stacked([_from_one(obj[name]) for name in names]).T
    elif hasattr(obj, "null_count") and _may_be_changed(array):  # a column of one
        return _from_sequence(obj.to_pylist() if hasattr(obj, "to_pylist") else obj.to_list())
    return array


def _may_be_changed(floats: np.ndarray) -> bool:
    """Tables put NaN in the place of a gap."""
    return _may_be_rounded(floats) or bool(np.isnan(floats).any())


def _may_be_rounded(array: np.ndarray) -> bool:
    if array.dtype.char not in "dD":
        return False
    sizes = abs(array.real)
    return bool(((sizes >= _FIRST_ROUNDED) & (sizes < np.inf)).any())
