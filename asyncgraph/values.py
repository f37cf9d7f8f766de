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
from asyncgraph.exact_arrays import exact_array

# NumPy's stubs cannot express "an array or a scalar, of a dtype known at run time".
Value: TypeAlias = Any

_PYTHON_OBJECT_WORK = 100
_MAX_FLOAT16 = 65504.0
_MAX_WHOLE_FLOAT32 = 2**24  # up to which it holds every integer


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
    an integer. With no `dtype`, NumPy values keep theirs, and Python numbers get 32 bits unless
    an integer among them needs more.
    """
    if dtype is None:
        if type(obj) is float:
            return to_value(obj, dtypes.float32)
        array = exact_array(obj)
        return to_value(array, _natural_dtype(obj, array))
    if dtype.kind == "handle":
        if dtype is dtypes.resource and not isinstance(obj, Handle):
            raise InvalidArgumentError(f"{reprlib.repr(obj)} is not a resource that a run gave")
        return obj if isinstance(obj, Handle) else Boxed(obj)
    target = dtype.dtype
    if dtype.kind == "quantized":
        array = exact_array(obj)
        if array.dtype != target:
            array = np.asarray(to_value(array, dtypes.as_dtype(target[0]))).view(target)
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
    array = obj if given is np.ndarray else exact_array(obj)
    if dtype is dtypes.string:
        return _to_strings(array)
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
    size = getattr(obj, "size", 1)  # as of a DataFrame
    return count * (size if type(size) is int else 1) * _PYTHON_OBJECT_WORK


def _natural_dtype(obj: Any, array: np.ndarray) -> DType:
    first = obj
    while isinstance(first, list | tuple) and first:
        first = first[0]
    is_typed = hasattr(first, "dtype") or hasattr(first, "dtypes")
    if array.dtype.kind in "mM":
        raise InvalidArgumentError(f"no tensor holds {array.dtype}; give numbers or strings")
    if array.dtype.kind == "O":
        is_numeric = array.size and isinstance(array.item(0), numbers.Number | np.bool_)
        return _dtype_for_numbers(array, is_typed) if is_numeric else dtypes.string
    if is_typed or array.dtype.kind not in "if":
        return dtypes.as_dtype(array.dtype)
    if array.dtype.kind == "i":
        return dtypes.int32 if (array == array.astype(np.int32)).all() else dtypes.int64
    if (abs(array) > _MAX_WHOLE_FLOAT32).any():
        return _dtype_for_numbers(np.array(obj, object), is_typed)
    return dtypes.float32


def _dtype_for_numbers(array: np.ndarray, is_typed: bool) -> DType:
    """For an array of objects. Nobody chose to round its integers, so the dtype holds them all."""
    is_complex = _has_complex_numbers(array)
    whole = [int(item) for item in array.ravel() if isinstance(item, numbers.Integral | np.bool_)]
    if len(whole) == array.size:
        return dtypes.uint64 if min(whole) >= 0 and max(whole) >= 2**63 else dtypes.int64
    if is_complex:
        choices = [dtypes.complex128]
    else:
        choices = [dtypes.float64] if is_typed else [dtypes.float32, dtypes.float64]
    for dtype in choices:
        held = _convert_numbers(np.array(whole, object), dtype, array).tolist()
        rounded = [item for item, kept in zip(whole, held, strict=True) if item != kept]
        if not rounded:
            return dtype
    raise InvalidArgumentError(
        f"no dtype holds both {reprlib.repr(rounded[0])} and the floats beside it; "
        f"give the integers on their own{_note_on_gaps(array)}"
    )


def _to_strings(array: np.ndarray) -> np.ndarray:
    array = array.astype(object, copy=False)
    result = np.empty(array.size, dtype=object)
    for position, item in enumerate(array.ravel().tolist()):
        if not isinstance(item, str | bytes):
            note = _note_on_gaps(array)
            raise InvalidArgumentError(f"{reprlib.repr(item)} is not a string{note}")
        try:
            result[position] = item.encode() if isinstance(item, str) else bytes(item)
        except UnicodeEncodeError as error:
            raise InvalidArgumentError(f"{reprlib.repr(item)} is not valid Unicode") from error
    return result.reshape(array.shape)


def _convert_numbers(array: np.ndarray, dtype: DType, original: Any) -> np.ndarray:
    kind = array.dtype.kind
    is_complex = kind == "c"
    if kind == "O":
        is_complex = _has_complex_numbers(array)
        if dtype is dtypes.bfloat16 and not is_complex:  # which takes few types of object
            array = _convert_numbers(array, dtypes.float64, original)
    elif kind not in "biufc" and array.dtype.name != "bfloat16":
        raise InvalidArgumentError(f"{reprlib.repr(original)} is not made of numbers")
    if is_complex and dtype.kind != "complex":
        raise InvalidArgumentError(f"complex numbers do not fit in {dtype}")
    try:
        return _cast(array, dtype)
    except (OverflowError, ValueError) as error:
        note = _note_on_gaps(array) if isinstance(error, ValueError) else ""
        shown = "nan" if note else reprlib.repr(original)
        raise InvalidArgumentError(f"{shown} does not fit in {dtype}{note}") from None


@np.errstate(all="ignore")  # A `with` block would take twice as long as casting a short list.
def _cast(array: np.ndarray, dtype: DType) -> np.ndarray:
    converted = array.astype(dtype.dtype)
    if dtype.kind in ("int", "bool"):
        _require_exact(array, converted, dtype)
    return converted


def _note_on_gaps(array: np.ndarray) -> str:
    """pandas gives NaN for a gap among categories or strings, which the user never wrote."""
    has_gap = array.dtype.hasobject and any(type(it) is float and it != it for it in array.flat)
    return "; the values have a gap (NaN), which `fillna` can fill" if has_gap else ""


def _has_complex_numbers(objects: np.ndarray) -> bool:
    """Anything that is no number at all is refused."""
    one_of_each = {type(item): item for item in objects.reshape(-1)}.values()
    for item in one_of_each:
        if not isinstance(item, numbers.Number | np.bool_) or isinstance(item, np.timedelta64):
            raise InvalidArgumentError(f"{reprlib.repr(item)} is not a number")
    return any(map(np.iscomplexobj, one_of_each))


def _require_exact(array: np.ndarray, converted: np.ndarray, dtype: DType) -> None:
    changed = converted != array
    if array.dtype.kind in "fV" and dtype.kind == "int":
        # Where conversion saturates, 2**63 becomes a number that compares equal as a float.
        changed |= array >= np.float64(np.iinfo(converted.dtype).max + 1)
    if np.count_nonzero(changed):
        note = _note_on_gaps(array)
        raise InvalidArgumentError(f"{array[changed][0]} does not fit in {dtype}{note}")
