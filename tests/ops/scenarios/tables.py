"""Scenarios for mutable tables and for tables that are read from files."""

import numpy as np

from asyncgraph import ops
from asyncgraph.errors import AbortedError, NotFoundError, OutOfRangeError, UnimplementedError
from asyncgraph.errors import FailedPreconditionError as NotNow
from asyncgraph.errors import InvalidArgumentError as Invalid
from tests.ops.scenarios import Scenario, both, call, made_by, op, steps
from tests.ops.scenarios.handles import COUNT, FILL, find, table

TYPES = {"key_dtype": "string", "value_dtype": "int32"}
PAIRS = {"key_dtype": "int64", "value_dtype": "float32", "value_shape": [2]}
i64 = np.int64


def mutable(op_name="MutableHashTableV2", **attrs):
    return made_by(op_name, **TYPES | attrs)


def dense(empty="", deleted="-", op_name="MutableDenseHashTableV2", **attrs):
    attrs = {"value_dtype": "int32", "initial_num_buckets": 4, **attrs}
    return made_by(op_name, empty, deleted, **attrs)


def insert(keys, values):
    return op(ops.lookup_table_insert, keys, values)


def remove(keys):
    return op(ops.lookup_table_remove, keys)


def restore(keys, values):
    """As from a checkpoint: TensorFlow takes a matrix of keys only if it cannot see the rank."""
    return lambda handle: ops.lookup_table_import(
        handle, ops.placeholder_with_default(keys, shape=None), values
    )


def export(keys="string", values="int32"):
    return op(ops.lookup_table_export, Tkeys=keys, Tvalues=values)


AB = insert(["a", "b"], [1, 2])
OF_PAIRS = mutable("MutableHashTableOfTensorsV2", **PAIRS)
ONE_PAIR = insert(i64([7]), [[1.0, 2.0]])
CHANGED = (AB, insert(["b", "c", "c"], [3, 4, 5]), remove(["a", "z"]), find(["a", "b", "c"]))
KINDS = {
    "named": mutable(),
    "anonymous": mutable("AnonymousMutableHashTable"),
    "dense": dense(),
    "anonymous dense": dense(op_name="AnonymousMutableDenseHashTable"),
}

TABLES = {
    **{f"{kind} changes": (steps(make, *CHANGED), [-1, 3, 5]) for kind, make in KINDS.items()},
    "starts empty": (steps(mutable(), both(find("a"), COUNT)), (-1, i64(0))),
    "has a default for each key": (
        steps(mutable(), AB, find(["x", "a", "y"], [7, 8, 9])),
        [7, 1, 9],
    ),
    "has too few defaults": (steps(mutable(), find(["x", "a", "y"], [7, 8])), Invalid),
    "has too few values": (steps(mutable(), insert(["a", "b"], [1]), COUNT), Invalid),
    "is given other dtypes": (steps(mutable(), insert(["a"], [1.0]), COUNT), Invalid),
    "forgets on import": (steps(mutable(), AB, restore(["c"], [3]), export()), (["c"], [3])),
    "exports nothing": (
        steps(OF_PAIRS, export("int64", "float32")),
        (i64([]), np.zeros((0, 2), "f")),
    ),
    "holds vectors": (
        steps(OF_PAIRS, ONE_PAIR, find(i64([[7], [8]]), [0.0, 9.0])),
        [[[1.0, 2.0]], [[0.0, 9.0]]],
    ),
    "has a default vector for each key": (
        steps(OF_PAIRS, ONE_PAIR, find(i64([8, 7]), [[3.0, 4.0], [5.0, 6.0]])),
        [[3.0, 4.0], [1.0, 2.0]],
    ),
    "holds vectors of strings": (
        steps(
            mutable("AnonymousMutableHashTableOfTensors", **PAIRS | {"value_dtype": "string"}),
            restore(i64([1]), [["a", "b"]]),
            find(i64([2, 1]), ["", "?"]),
        ),
        [["", "?"], ["a", "b"]],
    ),
    "has a scalar default for vectors": (steps(OF_PAIRS, find(i64([1]), 0.0)), Invalid),
    "dense exports buckets": (
        steps(dense(i64(-1), i64(-2)), insert(i64([6, 2]), [1, 2]), export("int64")),
        (i64([[-1], [-1], [6], [2]]), [[0], [0], [1], [2]]),
    ),
    "dense imports buckets": (
        steps(
            dense(i64(-1), i64(-2)),
            restore(i64([[-1], [-2], [6], [2]]), [[0], [9], [1], [2]]),
            both(find(i64([2, 3])), COUNT),
        ),
        ([2, -1], i64(2)),
    ),
    "dense has vectors as keys": (
        steps(
            dense(i64([0, 0]), i64([0, 1]), value_dtype="float32", value_shape=[2]),
            insert(i64([[0, 2]]), [[1.0, 2.0]]),
            find(i64([[2, 0], [0, 2]]), [0.0, 9.0]),
        ),
        [[0.0, 9.0], [1.0, 2.0]],
    ),
    "dense is given its empty key": (steps(dense(), insert([""], [1]), COUNT), Invalid),
    "dense is asked for its deleted key": (steps(dense(), find(["-"])), Invalid),
    "dense has one key for both": (steps(dense("", ""), COUNT), Invalid),
    "fixed is anonymous": (steps(mutable("AnonymousHashTable"), FILL, find("b")), 2),
    "fixed exports": (steps(table(), restore(["a"], [1]), export()), (["a"], [1])),
    "fixed exports too soon": (steps(table(), export()), AbortedError),
    "fixed is added to": (steps(table(), FILL, AB, COUNT), UnimplementedError),
    "is of the first version, with scalars": (
        steps(
            made_by("MutableHashTable", key_dtype="string", value_dtype="int32"),
            call("LookupTableInsert", ["a"], [1]),
            call("LookupTableFind", ["a", "b"], 0),
        ),
        [1, 0],
    ),
    "is of the first version": (
        steps(
            made_by("MutableHashTableOfTensors", **PAIRS),
            call("LookupTableInsert", i64([1]), [[2.0, 3.0]]),
            call("LookupTableExport", Tkeys="int64", Tvalues="float32"),
        ),
        (i64([1]), [[2.0, 3.0]]),
    ),
}

SCENARIOS = [Scenario(behaviour, *row) for behaviour, row in TABLES.items()]


def file_scenarios(folder):
    """Scenarios whose files are written to `folder` as their graphs are built."""

    def path_of(content):
        if content is not None:
            (folder / "file").write_bytes(content)
        return str(folder / "file")

    def load(content, key=-2, value=-1, **attrs):
        return lambda handle: ops.initialize_table_from_text_file(
            handle, path_of(content), key_index=key, value_index=value, **attrs
        )

    words, abc = table("string", "int64"), find(["a b", "c", "d"], i64(-1))
    rows = {
        "numbers lines": (steps(words, load(b"a b\r\nc\n"), abc), i64([0, 1, -1])),
        "numbers some lines": (
            steps(words, load(b"c\nd\n\n", vocab_size=1, offset=5), abc),
            i64([-1, 5, -1]),
        ),
        "gives lines": (
            steps(table("int64", "string"), load(b"a\n\xff", -1, -2), find(i64(1), "")),
            b"\xff",
        ),
        "reads columns": (
            steps(
                table("int64", "float32"),
                load(b"1.5,x,7\n-2,,8\n", 2, 0, delimiter=","),
                find(i64([8, 7]), 0.0),
            ),
            [-2.0, 1.5],
        ),
        "is loaded twice": (steps(words, load(b"c"), load(b"c", offset=1), abc), i64([-1, 0, -1])),
        "has too few lines": (steps(words, load(b"a\n", vocab_size=2), COUNT), Invalid),
        "has no lines": (steps(words, load(b""), COUNT), OutOfRangeError),
        "has an empty line": (steps(words, load(b"a\n\nb"), COUNT), Invalid),
        "has a line twice": (steps(words, load(b"a\na"), COUNT), NotNow),
        "lacks a column": (steps(words, load(b"a\t1\nb", 0, 1), COUNT), Invalid),
        "lacks a number": (steps(words, load(b"a\tb", 0, 1), COUNT), Invalid),
        "has line numbers for strings": (steps(words, load(b"1", -1, -2), COUNT), Invalid),
        "is missing": (steps(words, load(None), COUNT), NotFoundError),
        "is read whole": (lambda: ops.read_file(path_of(b"\0\xff\r\n")), b"\0\xff\r\n"),
        "is missing when read": (lambda: ops.read_file(path_of(None)), NotFoundError),
    }
    return {behaviour: Scenario(behaviour, *row) for behaviour, row in rows.items()}
