"""A user's value becomes a tensor exactly, or is refused, by every route."""

import asyncio
from collections import UserList, deque
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import asyncgraph as ag
from asyncgraph import errors, ops
from asyncgraph.costs import MAX_INLINE_WORK
from asyncgraph.exact_arrays import exact_array
from asyncgraph.values import conversion_work, to_value

pytestmark = pytest.mark.one_loop

ID = 2**60 + 1  # which no float holds
MASKED = np.ma.array([1, 2], mask=[False, True])
DATES = np.array(["2020-01-01"], "datetime64[ns]")


class Table:
    """As those of Polars and Arrow are: NumPy gets one dtype for all of its columns."""

    def __init__(self, **columns):
        self._columns, self.columns = columns, list(columns)

    def __getitem__(self, name):
        return self._columns[name]

    def __array__(self, dtype=None, copy=None):
        return np.stack(list(self._columns.values()), 1)


class Column:
    """As those of Polars and Arrow are: NumPy gets NaN for a null."""

    null_count = 1

    def to_list(self):
        return [1, None]

    def __array__(self, dtype=None, copy=None):
        return np.array([1, np.nan])


class Lazy:
    """As a variable of a netCDF file is: NumPy gets a masked array."""

    def __array__(self, dtype=None, copy=None):
        return MASKED


async def fed(value, dtype):
    with ag.Graph() as graph:
        x = ops.placeholder(dtype)
    async with ag.Session(graph, optimize=False) as session:
        return await session.run(x, {x: value})


async def batched(value, dtype):
    """Beside a second call, so that the two are merged if they can be."""
    batcher = ag.Batcher(lambda inputs: fed(inputs["x"], dtype))
    calls = (batcher.run({"x": value}) for _ in range(2))
    _, result = await asyncio.gather(*calls, return_exceptions=True)
    if isinstance(result, Exception):
        raise result
    return result


async def constant(value, dtype):
    with ag.Graph():
        return ops.constant(value, dtype).node.attrs["value"]


async def returned(value, dtype):
    async def give():
        return value

    with ag.Graph() as graph:
        result = ops.call(give, dtype=dtype)
    async with ag.Session(graph, optimize=False) as session:
        return await session.run(result)


async def queued(value, dtype):
    with ag.Graph() as graph:
        handle = ops.fifo_queue(dtype)
    async with ag.Session(graph, optimize=False) as session:
        queue = await session.queue(handle)
        await queue.put(value)
        return await queue.get()


each_route = pytest.mark.parametrize("route", [fed, batched, constant, returned, queued])

EXACT = [
    (pd.DataFrame({"id": [ID], "n": [2.0]}), "int64", [[ID, 2]]),
    ([pd.DataFrame({"id": [ID], "n": [2.0]})], "int64", [[[ID, 2]]]),
    (pd.DataFrame({"id": np.uint64([ID]), "n": [-2]}), "int64", [[ID, -2]]),
    (pd.DataFrame({"id": pd.array([ID], "Int64"), "n": [2.0]}), "int64", [[ID, 2]]),
    (pd.DataFrame({"id": pd.Categorical([ID]), "n": [2.0]}), "int64", [[ID, 2]]),
    (pd.DataFrame({"is": [True], "n": [0.5]}), "float32", [[1, 0.5]]),
    (Table(id=np.array([ID]), n=np.array([2.0])), "int64", [[ID, 2]]),
    (pd.Series(["a\0", "b"], dtype="category"), "string", [b"a\0", b"b"]),
    ([ID, 2.0], "int64", [ID, 2]),
    ([[(1, 2.5)], [(3, 4)]], "float32", [[[1, 2.5]], [[3, 4]]]),
    (deque([ID, 2.0]), "int64", [ID, 2]),
    (UserList([ID, 2.0]), "int64", [ID, 2]),
    (UserList([b"a\0"]), "string", [b"a\0"]),
    (pd.DataFrame({"tocoo": [1]}), "int32", [[1]]),
    ([np.array([ID]), [2.0]], "int64", [[ID], [2]]),
    ([np.array([ID]), np.array([2.0])], "int64", [[ID], [2]]),
    ([np.uint64(ID), np.int64(-1)], "int64", [ID, -1]),
    ([2**63 + 1, 1], "uint64", [2**63 + 1, 1]),
    ([Decimal(ID), Fraction(4, 2)], "int64", [ID, 2]),
    ([Decimal("0.5"), 1], "bfloat16", [0.5, 1]),
    ([2**60, 1j], "complex64", [2**60, 1j]),
    (np.ma.array([1, 2], mask=False), "int32", [1, 2]),
    ([b"a\0", np.bytes_(b"b\0"), "é\0"], "string", [b"a\0", b"b\0", "é\0".encode()]),
    ([np.array(b"a\0", object), np.array(b"b", object)], "string", [b"a\0", b"b"]),
    ([np.array([b"a"]), [b"b\0"]], "string", [[b"a"], [b"b\0"]]),
]

REFUSED = [
    (MASKED, "int32", "no mask"),
    ([MASKED, MASKED], "float32", "no mask"),
    ([[[1, 2]], (MASKED,)], "float32", "no mask"),
    (deque([MASKED]), "float32", "no mask"),
    (list(MASKED), "float32", "no mask"),
    (Lazy(), "int32", "no mask"),
    (UserList(["a", 1]), "string", "1 is not a string"),
    (np.ma.masked, "float64", "no mask"),
    (np.ma.array(["a", "b"], mask=MASKED.mask), "string", "no mask"),
    (MASKED, "qint8", "no mask"),
    (pd.DataFrame({"id": [ID], "n": [0.5]}), "int64", "0.5 does not fit"),
    (pd.Series([1, None], dtype="Int64"), "float32", "<NA> is not a number"),
    (pd.Series(["a", None], dtype="string"), "string", "<NA> is not a string"),
    (pd.Series([ID, None], dtype="category"), "int64", "have a gap"),
    (pd.Series([1, None], dtype="category"), "bool", "have a gap"),
    (pd.Series(["a", None], dtype="category"), "string", "have a gap"),
    ([[1, 2], [3], [4, 5, 6]], "int32", "not a rectangular array"),
    ([["a"], ["b", "c"]], "string", "not a rectangular array"),
    ([10**400, 0.5], "float32", "does not fit"),
    (pd.Series(DATES), "int64", "not made of numbers"),
    (pd.DataFrame({"at": DATES, "n": [1]}), "int64", "is not a number"),
    ([DATES, [1]], "int64", "dates and durations"),
    ([np.timedelta64(1, "s"), 0.5], "float32", "is not a number"),
    (Column(), "float32", "None is not a number"),
    (Table(n=Column()), "float32", "None is not a number"),
    ([1.0, None], "float32", "None is not a number"),
    ([Decimal("0.5")], "int32", "does not fit"),
    ([np.uint64(2**63), -1], "uint64", "does not fit"),
    ([2**60, np.complex64(1j)], "float64", "complex numbers do not fit"),
    (scipy.sparse.csr_array(np.eye(2)), "float64", "toarray"),
]


@each_route
async def test_nothing_is_lost_on_the_way(route):
    for value, dtype, expected in EXACT:
        result = await route(value, dtype)
        assert (result.tolist(), ag.dtypes.as_dtype(result.dtype)) == (expected, dtype), value


@each_route
async def test_what_would_be_lost_is_named(route):
    for value, dtype, cause in REFUSED:
        with pytest.raises(errors.InvalidArgumentError, match=cause):
            await route(value, dtype)


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        ([1, 0.5], "float32", [1, 0.5]),
        ([2**30, 2.0**40 + 1], "float32", [2**30, 2**40]),
        ([2**24 + 1, 0.5], "float64", [2**24 + 1, 0.5]),
        ([2**63 + 1, 1], "uint64", [2**63 + 1, 1]),
        (pd.DataFrame({"id": [2**24 + 1], "n": [0.1]}), "float64", [[2**24 + 1, 0.1]]),
        (pd.DataFrame({"id": np.uint64([ID]), "n": [-2]}), "int64", [[ID, -2]]),
        (pd.Series([ID], dtype="Int64"), "int64", [ID]),
    ],
)
def test_a_dtype_that_nobody_chose_holds_every_integer(value, dtype, expected, tmp_path):
    ag.save_checkpoint(tmp_path / "saved", {"x": value})
    result = ag.load_checkpoint(tmp_path / "saved")["x"]
    assert (result.dtype, result.tolist()) == (dtype, expected)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([ID, 0.5], f"no dtype holds both {ID}"),
        ([np.int64(ID), np.float32(0.5)], f"no dtype holds both {ID}"),
        (pd.DataFrame({"id": [ID], "n": [0.5]}), f"no dtype holds both {ID}"),
        (pd.Series([ID, None], dtype="category"), f"no dtype holds both {ID}"),
        (pd.Series([ID, None], dtype="category"), "have a gap"),
        (pd.Series([ID, None], dtype="Int64"), "<NA> is not a number"),
        ([2**63, -1], "does not fit in int64"),
        (MASKED, "no mask"),
        (DATES, "no tensor holds datetime64"),
    ],
)
def test_what_no_dtype_holds_is_not_saved(value, cause, tmp_path):
    with pytest.raises(errors.InvalidArgumentError, match=cause):
        ag.save_checkpoint(tmp_path / "saved", {"x": value})


def test_a_frame_of_floats_keeps_its_nans_and_its_memory():
    frame = pd.DataFrame(np.array([[np.nan, 1e300]]))
    value = to_value(frame)
    np.testing.assert_array_equal(value, [[np.nan, 1e300]])
    assert np.shares_memory(value, frame.to_numpy())


def test_a_nan_beside_small_integers_needs_no_python_objects():
    assert exact_array(pd.DataFrame({"id": [1], "n": [np.nan]})).dtype == np.float64


def test_an_infinity_beside_small_integers_needs_no_python_objects():
    assert exact_array([1, np.inf]).dtype == np.float64


def test_a_large_frame_is_not_converted_on_the_loop():
    assert conversion_work(pd.DataFrame(np.zeros((1000, 10))), ag.dtypes.int64) > MAX_INLINE_WORK
