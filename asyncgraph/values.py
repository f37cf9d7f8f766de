"""The values that flow through a graph, and how Python objects become them.

A value is a NumPy array or scalar. Numeric scalars are kept as NumPy scalars, whose operators
are several times quicker than those of 0-d arrays. Strings are always `bytes` in object arrays.

No kernel writes to an input. An array that outlives its run or belongs to the caller (a
constant, a variable's value, a feed) is read-only, and so is every view of it. That one flag is
how results that need copying are told from fresh ones.
"""

import numbers
import reprlib
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from asyncgraph import dtypes
from asyncgraph.dtypes import DType
from asyncgraph.errors import InvalidArgumentError

# NumPy's stubs cannot express "an array or a scalar, of a dtype known at run time".
Value: TypeAlias = Any

MAX_INLINE_WORK = 100_000  # of `conversion_work`, which takes a few nanoseconds a unit
_PYTHON_OBJECT_WORK = 100
_MAX_FLOAT16 = 65504.0


class Handle:
    """The base of the values of dtype resource or variant, such as a variable or a tensor list.

    Each is a scalar, and has the few attributes of an array that the runtime looks at.
    """

    __slots__ = ()
    dtype = np.dtype(object)
    shape = ()
    ndim = 0
    size = 1

    def has_content_of(self, other: Any) -> bool:
        """Whether `other` is certain to behave exactly as this does."""
        return self is other

    def holdings(self) -> Iterable[Any]:
        """What a resource keeps beyond a run, newest first: arrays, or objects with `nbytes`."""
        return ()

    def release(self) -> None:
        """Called on each of a session's resources when it closes, to fail whoever still waits."""


class Boxed(Handle):
    """Any Python object, as a value of dtype variant."""

    __slots__ = ("content",)

    def __init__(self, content: Any) -> None:
        self.content = content


def to_value(obj: Any, dtype: DType | None = None) -> Value:
    """Convert `obj`, without copying an array that already fits.

    Integers become floats and floats narrow, but nothing is cut off or wrapped on its way into
    an integer. With no `dtype`, NumPy values keep theirs and Python numbers get 32 bits.
    """
    if dtype is None:
        dtype = _natural_dtype(obj)
    if dtype.kind == "handle":
        if dtype is dtypes.resource and not isinstance(obj, Handle):
            raise InvalidArgumentError(f"{reprlib.repr(obj)} is not a resource that a run gave")
        return obj if isinstance(obj, Handle) else Boxed(obj)
    target = dtype.dtype
    if dtype.kind == "quantized":
        array = _to_array(obj)
        if array.dtype != target:
            array = np.asarray(to_value(obj, dtypes.as_dtype(target[0]))).view(target)
        return array if array.ndim else array[()]
    given = type(obj)
    if given is target.type:
        return obj
    if dtype.kind == "float" and (given is float or given is int) and abs(obj) <= _MAX_FLOAT16:
        return target.type(obj)  # Nothing can overflow, which NumPy would warn of.
    if given is int and dtype.kind == "int":
        try:
            return target.type(obj)
        except OverflowError:
            raise InvalidArgumentError(f"{reprlib.repr(obj)} does not fit in {dtype}") from None
    if dtype is dtypes.string:
        return _to_strings(obj)
    array = obj if given is np.ndarray else _to_array(obj)
    if dtype.kind == "int" and _may_have_rounded(obj, array):
        array = np.array(obj, dtype=object)
    if array.dtype != target:
        array = _convert_numbers(array, dtype, obj)
    return array if array.ndim else array[()]


def read_only(value: Value) -> Value:
    """A view of `value` through which it cannot be changed."""
    if isinstance(value, np.ndarray) and value.flags.writeable:
        value = value.view()
        value.setflags(False)  # `write`; a keyword would double the time, on every feed
    return value


def snapshot(value: Value) -> Value:
    """A copy that nobody can change. Even a read-only array may have an owner who can."""
    if isinstance(value, np.ndarray) and not _is_all_of_bytes(value):
        value = value.copy()
        value.setflags(write=False)
    return value


def _is_all_of_bytes(array: np.ndarray) -> bool:
    """As what was read from a file is. Nobody can change those, and sharing them wastes nothing."""
    base = getattr(array.base, "base", array.base)
    return type(base) is bytes and len(base) == array.nbytes


def is_same(a: Value | None, b: Value | None) -> bool:
    """Equality to the bit, so that NaN is NaN and 0.0 is not -0.0."""
    if a is b:
        return True
    if isinstance(a, Handle):
        return a.has_content_of(b)
    if a is None or b is None or a.shape != b.shape:
        return False
    return bool(a.tolist() == b.tolist() if a.dtype.hasobject else a.tobytes() == b.tobytes())


def conversion_work(obj: Any, dtype: DType | None) -> int:
    """Roughly how many plain elements it would take as long to copy as to convert `obj`."""
    if dtype is dtypes.variant:
        return 0
    count = 1
    while isinstance(obj, (list, tuple)) and obj:
        count, obj = count * len(obj), obj[0]
    if isinstance(obj, np.ndarray):
        return count * obj.size * (1 if obj.dtype.kind in "biufcV" else _PYTHON_OBJECT_WORK)
    return count * _PYTHON_OBJECT_WORK


def _to_array(obj: Any) -> np.ndarray:
    try:
        return np.asarray(obj)
    except UnicodeDecodeError:  # Beside a `str`, NumPy would take `bytes` for ASCII text.
        return np.array(obj, object)
    except (ValueError, TypeError) as error:
        raise InvalidArgumentError(f"{reprlib.repr(obj)} is not a rectangular array") from error


def _may_have_rounded(obj: Any, array: np.ndarray) -> bool:
    """NumPy makes floats of a list in which huge integers stand beside floats."""
    is_mixed = isinstance(obj, (list, tuple)) and array.dtype == np.float64
    return is_mixed and bool((abs(array) >= 2**53).any())


def _natural_dtype(obj: Any) -> DType:
    if hasattr(obj, "dtype"):
        return dtypes.as_dtype(np.asarray(obj).dtype)
    array = _to_array(obj)
    first = obj
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if hasattr(first, "dtype") and array.dtype.kind != "O":
        return dtypes.as_dtype(array.dtype)
    if array.dtype.kind == "O" and isinstance(first, numbers.Real):
        return dtypes.int64 if all(type(item) is int for item in array.ravel()) else dtypes.float32
    if array.dtype.kind == "i":
        return dtypes.int32 if (array == array.astype(np.int32)).all() else dtypes.int64
    if array.dtype.kind == "f":
        return dtypes.float32
    return dtypes.as_dtype(array.dtype)


def _to_strings(obj: Any) -> np.ndarray:
    # Never through NumPy's fixed-width strings, which drop trailing NULs.
    try:
        array = np.array(obj, dtype=object)
    except ValueError as error:
        raise InvalidArgumentError(f"{reprlib.repr(obj)} is not a rectangular array") from error
    result = np.empty(array.size, dtype=object)
    for position, item in enumerate(array.reshape(-1)):
        if not isinstance(item, str | bytes):
            raise InvalidArgumentError(f"{reprlib.repr(item)} is not a string")
        try:
            result[position] = item.encode() if isinstance(item, str) else bytes(item)
        except UnicodeEncodeError as error:
            raise InvalidArgumentError(f"{reprlib.repr(item)} is not valid Unicode") from error
    return result.reshape(array.shape)


def _convert_numbers(array: np.ndarray, dtype: DType, original: Any) -> np.ndarray:
    if array.dtype.kind == "O":
        for item in array.reshape(-1):
            if not isinstance(item, numbers.Real | np.bool_):
                raise InvalidArgumentError(f"{reprlib.repr(item)} is not a number")
    elif array.dtype.kind not in "biufc" and array.dtype.name != "bfloat16":
        raise InvalidArgumentError(f"{reprlib.repr(original)} is not made of numbers")
    elif array.dtype.kind == "c" and dtype.kind != "complex":
        raise InvalidArgumentError(f"complex numbers do not fit in {dtype}")
    try:
        with np.errstate(all="ignore"):
            converted = array.astype(dtype.dtype)
            if dtype.kind in ("int", "bool"):
                _require_exact(array, converted, dtype)
    except (OverflowError, ValueError):
        raise InvalidArgumentError(f"{reprlib.repr(original)} does not fit in {dtype}") from None
    return converted


def _require_exact(array: np.ndarray, converted: np.ndarray, dtype: DType) -> None:
    changed = converted != array
    if array.dtype.kind == "f" and dtype.kind == "int":
        # Where conversion saturates, 2**63 becomes a number that compares equal as a float.
        changed |= array >= np.float64(np.iinfo(converted.dtype).max + 1)
    if np.any(changed):
        raise InvalidArgumentError(f"{array[changed][0]} does not fit in {dtype}")
